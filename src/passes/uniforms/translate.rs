//! Turns a shader's instructions into the steps of a [`Program`].
//!
//! Vectors are taken apart, and compound functions are written out, so that each form of the evaluator needs few ops.
//! The evaluator also runs what the shader would have skipped, so each op that could trap gets harmless operands.

use super::program::{Id, Program, Source, Step};
use crate::ir::{Op, Scalar, Shape};
use crate::semantics::geometry::{self, LaneBuilder, Lanes};
use crate::support::hash::HashMap;

#[derive(Default)]
pub struct Translator {
    pub program: Program,
    ids: HashMap<(Step, Scalar), Id>,
    inputs: HashMap<(usize, u32), Id>,
}

impl Translator {
    fn add(&mut self, step: Step, scalar: Scalar) -> Id {
        *self.ids.entry((step, scalar)).or_insert_with_key(|key| {
            self.program.steps.push(key.clone());
            self.program.steps.len() - 1
        })
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u32) -> Id {
        self.add(Step::Constant(bits), scalar)
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.constant(Scalar::I32, value)
    }

    fn float(&mut self, value: f32) -> Id {
        self.constant(Scalar::F32, value.to_bits())
    }

    /// Variables with one binding are one source, and each word of it is read as one type.
    pub fn input(&mut self, source: Source, offset: u32, scalar: Scalar) -> Id {
        let sources = &mut self.program.sources;
        let source = sources.iter().position(|known| known.binding == source.binding).unwrap_or_else(|| {
            sources.push(source);
            sources.len() - 1
        });
        let known = self.inputs.get(&(source, offset)).copied();
        let id = known.unwrap_or_else(|| self.add(Step::Input { source, offset }, scalar));
        self.inputs.insert((source, offset), id);
        self.scalar_op(Op::Bitcast, scalar, &[id])
    }

    /// The lanes of an [evaluable](crate::analysis::uniform_data::is_evaluable) op. `first` is its first operand's shape.
    pub fn op(&mut self, (op, index): (Op, u32), (first, result): (Shape, Shape), args: &[Lanes<Id>]) -> Lanes<Id> {
        let part = |length: usize| index as usize * length..(index as usize + 1) * length;
        match op {
            Op::Splat => std::iter::repeat_n(args[0][0], result.lanes()).collect(),
            Op::Construct => args.iter().flatten().copied().collect(),
            Op::Extract => args[0][part(result.lanes())].into(),
            Op::Insert => {
                let mut lanes = args[0].clone();
                lanes[part(args[1].len())].copy_from_slice(&args[1]);
                lanes
            }
            Op::Determinant => [self.determinant(&args[0], first.rows.into())][..].into(),
            Op::Raw => self.inverse(&args[0], first.rows.into()),
            _ if op.signature().is_lanewise() || matches!(op, Op::Select | Op::Bitcast) => {
                let operands = |lane: usize| args.iter().map(|arg| arg[lane % arg.len()]).collect::<Lanes<Id>>();
                (0..result.lanes()).map(|lane| self.scalar_op(op, result.scalar, &operands(lane))).collect()
            }
            _ => geometry::expand(self, op, first, result, args),
        }
    }

    /// Expands along the first column. Equal steps are one step, so the minors of an inverse share their work.
    fn determinant(&mut self, matrix: &[Id], size: usize) -> Id {
        let terms = (0..size).map(|row| {
            let cofactor = self.cofactor(matrix, size, (0, row));
            self.same(Op::FMul, &[matrix[row], cofactor])
        });
        let terms: Lanes<Id> = terms.collect();
        terms[1..].iter().fold(terms[0], |sum, &term| self.same(Op::FAdd, &[sum, term]))
    }

    fn cofactor(&mut self, matrix: &[Id], size: usize, (column, row): (usize, usize)) -> Id {
        let kept = (0..size * size).filter(|at| at / size != column && at % size != row);
        let minor = match kept.map(|at| matrix[at]).collect::<Lanes<Id>>()[..] {
            [only] => only,
            ref rest => self.determinant(rest, size - 1),
        };
        if (column + row) % 2 == 0 { minor } else { self.same(Op::FNeg, &[minor]) }
    }

    fn inverse(&mut self, matrix: &[Id], size: usize) -> Lanes<Id> {
        let determinant = self.determinant(matrix, size);
        let lane = |at: usize| {
            let cofactor = self.cofactor(matrix, size, (at % size, at / size));
            self.same(Op::FDiv, &[cofactor, determinant])
        };
        (0..size * size).map(lane).collect()
    }

    fn scalar_op(&mut self, op: Op, scalar: Scalar, args: &[Id]) -> Id {
        use Op::{And, Bitcast, FToS, FToU, SShr, Shl, UDiv, UMax, UMod, UShr};
        let (a, b, c) = (args[0], args[args.len().min(2) - 1], args[args.len() - 1]);
        let is_constant =
            |id: Id, fits: fn(u32) -> bool| matches!(self.program.steps[id].0, Step::Constant(bits) if fits(bits));
        let safe: Lanes<Id> = match op {
            Bitcast if self.program.scalar(a) == scalar => return a,
            Shl | UShr | SShr if !is_constant(b, |bits| bits < 32) => [a, self.with_word(And, b, 31)][..].into(),
            UDiv | UMod if !is_constant(b, |bits| bits != 0) => [a, self.with_word(UMax, b, 1)][..].into(),
            FToU => [self.within(a, 0.0, 4_294_967_040.0)][..].into(),
            FToS => [self.within(a, -2_147_483_648.0, 2_147_483_520.0)][..].into(),
            _ => match self.written_out(op, [a, b, c]) {
                Some(id) => return id,
                None => args.into(),
            },
        };
        self.add(Step::Op(op, safe[..].into()), scalar)
    }

    pub fn with_word(&mut self, op: Op, operand: Id, word: u32) -> Id {
        let word = self.word(word);
        self.same(op, &[operand, word])
    }

    /// A NaN becomes `least`.
    fn within(&mut self, value: Id, least: f32, greatest: f32) -> Id {
        let limits = [self.float(least), self.float(greatest)];
        self.same(Op::NClamp, &[value, limits[0], limits[1]])
    }

    /// The definition of a compound op, in the order in which `eval` computes it.
    fn written_out(&mut self, op: Op, [a, b, c]: [Id; 3]) -> Option<Id> {
        use Op::*;
        let mut two = |first: Op, operands: &[Id], second: Op, last: Id| {
            let inner = self.same(first, operands);
            self.same(second, &[inner, last])
        };
        Some(match op {
            UClamp => two(UMax, &[a, b], UMin, c),
            SClamp => two(SMax, &[a, b], SMin, c),
            FClamp => two(FMax, &[a, b], FMin, c),
            NClamp => two(NMax, &[a, b], NMin, c),
            FFma => two(FMul, &[a, b], FAdd, c),
            Fract => {
                let whole = self.same(Floor, &[a]);
                self.same(FSub, &[a, whole])
            }
            FMod => {
                let quotient = self.same(FDiv, &[a, b]);
                let whole = self.same(Floor, &[quotient]);
                let multiple = self.same(FMul, &[b, whole]);
                self.same(FSub, &[a, multiple])
            }
            Mix => {
                let one = self.float(1.0);
                let rest = self.same(FSub, &[one, c]);
                let terms = [self.same(FMul, &[a, rest]), self.same(FMul, &[b, c])];
                self.same(FAdd, &terms)
            }
            Op::Step => {
                let operands = [self.compare(FLt, b, a), self.float(0.0), self.float(1.0)];
                self.same(Select, &operands)
            }
            SmoothStep => {
                let distances = [self.same(FSub, &[c, a]), self.same(FSub, &[b, a])];
                let share = self.same(FDiv, &distances);
                let (t, two, three) = (self.within(share, 0.0, 1.0), self.float(2.0), self.float(3.0));
                let twice = self.same(FMul, &[two, t]);
                let factors = [self.same(FMul, &[t, t]), self.same(FSub, &[three, twice])];
                self.same(FMul, &factors)
            }
            Radians | Degrees => {
                let factor = self.float(if op == Radians { 1f32.to_radians() } else { 1f32.to_degrees() });
                self.same(FMul, &[a, factor])
            }
            _ => return None,
        })
    }
}

impl LaneBuilder for Translator {
    type Lane = Id;

    fn same(&mut self, op: Op, args: &[Id]) -> Id {
        self.scalar_op(op, self.program.scalar(args[args.len() - 1]), args)
    }

    fn compare(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.scalar_op(op, Scalar::BOOL, &[a, b])
    }

    fn number(&mut self, like: Id, value: u8) -> Id {
        if self.program.scalar(like).is_float() { self.float(value.into()) } else { self.word(value.into()) }
    }
}
