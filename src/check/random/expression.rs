//! Expressions: small trees over every numeric op of the table.
//!
//! A tree draws on few leaves, favours the ops that algebra is about and often repeats its parent's op, which is
//! how it comes to hold the patterns that rules look for.

use super::dice::Dice;
use super::guard::{is_exact, is_in_vulkan};
use super::program::Generator;
use crate::ir::{self, Domain, Flags, InstData, Kind, Op, Operand, Scalar, Shape, Signature, Type, Value, spv};
use Op::*;
use std::sync::LazyLock;

/// How often to draw an op before settling for a leaf. Most ops cannot give a given type.
const DRAWS: usize = 30;

const INT_OPS: &[Op] = &[
    IAdd, IAdd, IAdd, ISub, ISub, IMul, IMul, INeg, And, And, Or, Xor, Not, Shl, UShr, SShr, UDiv, UMod, UMin, SMax,
    Select, SDiv, SRem, SMin, UMax,
];
const FLOAT_OPS: &[Op] =
    &[FAdd, FAdd, FAdd, FSub, FSub, FMul, FMul, FMul, FMul, FDiv, FNeg, FNeg, FAbs, FMin, FMax, Sqrt, Select];
const BOOL_OPS: &[Op] = &[And, Or, Xor, Not, Select, IEq, INe, ULt, ULe, SLt, SLe];
const FLOAT_TESTS: &[Op] = &[And, Or, Not, FLt, FLt, FLe, FEq, FUNe];
const COMPOSITE_OPS: &[Op] = &[Splat, Construct, Construct, Extract, Extract, Dot, MatVec, MatMul];

fn spirv_ops() -> &'static [Op] {
    static OPS: LazyLock<Vec<Op>> = LazyLock::new(|| Op::numeric().filter(|op| !op.is_machine()).collect());
    &OPS
}

impl Generator {
    /// A statement that computes a value.
    pub fn compute(&mut self, dice: &mut Dice) {
        let shape = self.style.shape(dice);
        let (ty, mut own) = (self.numeric_type(dice, shape), dice.fork());
        if self.style.portable && dice.chance(30) {
            return self.observe_inexact(&mut own, ty);
        }
        let is_idiom = dice.chance(self.style.idioms) && self.step.depth > 0;
        let idiom = if is_idiom { self.idiom(&mut own) } else { None };
        let value = idiom.unwrap_or_else(|| self.expression(own, ty, self.step.depth, None));
        self.offer(dice, value);
    }

    /// Stores the result of one op that GPUs may round differently, on operands of modest size.
    fn observe_inexact(&mut self, dice: &mut Dice, ty: Type) {
        let draw = |_| {
            let op = Some(dice.pick(spirv_ops())).filter(|&op| !is_exact(op))?;
            Some((op, self.operand_shapes(dice, op, self.shape(ty))?))
        };
        let Some((op, shapes)) = (0..DRAWS).find_map(draw) else { return };
        let mut input = |shape| {
            let ty = self.numeric_type(dice, shape);
            self.input(dice, ty)
        };
        let args = shapes.into_iter().map(&mut input).collect();
        let value = self.guarded(dice, op, ty, args);
        self.observe(value);
    }

    /// A value of type `ty` with at most `depth` levels of ops.
    pub fn expression(&mut self, mut dice: Dice, ty: Type, depth: u8, parent: Option<Op>) -> Value {
        let is_leaf = depth == 0 || (parent.is_some() && dice.keyed(0).chance(35));
        let drawn =
            self.module.decls.shape(ty).filter(|_| !is_leaf).and_then(|shape| self.draw(&mut dice, shape, parent));
        let Some((op, shapes)) = drawn else { return self.operand(dice, ty) };
        let is_move = op.is_move() && op != Bitcast || matches!(op, Select | ExtractDyn | InsertDyn);
        let mut arg = |shape| {
            let flips = dice.chance(if self.style.signed == 50 { 30 } else { 3 }) && !is_move;
            let signed = match self.shape(ty).scalar.kind {
                Kind::Int => self.module.decls.is_signed(ty) != flips,
                _ => dice.chance(self.style.signed),
            };
            let ty = self.module.decls.numeric_type(shape, signed);
            self.expression(dice.fork(), ty, depth - 1, Some(op))
        };
        let args = shapes.into_iter().map(&mut arg).collect();
        let value = self.guarded(&mut dice, op, ty, args);
        self.recent.push(value);
        value
    }

    /// A leaf: a constant, a value from this or an earlier statement, or an input.
    pub fn operand(&mut self, mut dice: Dice, ty: Type) -> Value {
        let shape = self.module.decls.shape(ty);
        let is_bool = shape.is_some_and(|shape| shape.scalar == Scalar::BOOL);
        if dice.chance(self.style.constants / if is_bool { 3 } else { 1 }) {
            return self.spec_constant(&dice, ty).unwrap_or_else(|| self.constant(&mut dice, ty)).into();
        }
        let (repeats, is_fresh, which) = (dice.chance(50), dice.chance(15), dice.next() as usize);
        let recent: Vec<Value> = self.recent.iter().copied().filter(|&value| self.type_of(value) == ty).collect();
        if repeats && !recent.is_empty() {
            return recent[which % recent.len()];
        }
        let offered = if is_fresh { None } else { self.take_offer(&dice, ty) };
        let value = offered.unwrap_or_else(|| match shape {
            Some(_) => self.input(&mut dice, ty),
            None => self.assemble(&mut dice, ty),
        });
        self.recent.push(value);
        value
    }

    /// An op that can give `result`, and the shapes of its operands.
    fn draw(&self, dice: &mut Dice, result: Shape, parent: Option<Op>) -> Option<(Op, Vec<Shape>)> {
        let common = match result.scalar.kind {
            Kind::Bool if self.style.wants_float(dice) => FLOAT_TESTS,
            Kind::Bool => BOOL_OPS,
            Kind::Int => INT_OPS,
            Kind::Float => FLOAT_OPS,
        };
        let composite = if result.is_scalar() { 1 } else { 4 };
        let favoured =
            dice.weighted(&[(10, common), (composite, COMPOSITE_OPS), (6, spirv_ops()), (3, parent.as_slice())]);
        (0..DRAWS).find_map(|attempt| {
            let ops = if favoured.is_empty() || attempt > DRAWS / 2 { common } else { favoured };
            let op = Some(dice.pick(ops)).filter(|&op| !self.style.portable || is_exact(op))?;
            Some((op, self.operand_shapes(dice, op, result)?))
        })
    }

    /// Operands from which `op` gives `result`, if the first guess at them does.
    pub fn operand_shapes(&self, dice: &mut Dice, op: Op, result: Shape) -> Option<Vec<Shape>> {
        use Signature::*;
        let (style, signature) = (&self.style, op.signature());
        let matrix = |rows, columns| Shape { rows, columns, ..result };
        let (lane, index, size) = (matrix(1, 1), Shape::from(Scalar::I32), style.rows(dice));
        let any = |dice: &mut Dice, domain: Domain| {
            let other = Scalar { bits: dice.pick(&[8, 16, 32, 64]), ..style.scalar(dice, domain) };
            result.of(if dice.chance(50) { style.computable(other) } else { style.scalar(dice, domain) })
        };
        let shapes = match signature {
            Same(_, count) | Geometric(count) => vec![result; count.into()],
            Shift => vec![result, if dice.chance(85) { result } else { any(dice, Domain::Int) }],
            BitField(count) => [vec![result; count.into()], vec![index; 2]].concat(),
            Compare(domain) => vec![result.of(style.scalar(dice, domain)); 2],
            Test => vec![result.of(style.scalar(dice, Domain::Float))],
            Choose if result.is_matrix() => vec![Scalar::BOOL.into(), result, result],
            Choose => vec![result.of(Scalar::BOOL), result, result],
            Widen | Narrow => vec![any(dice, Domain::Int)],
            Convert(from, _) => vec![any(dice, from)],
            Reinterpret => {
                let domain = dice.pick(&[Domain::Int, Domain::Float]);
                let from = any(dice, domain).scalar;
                let rows = u32::from(result.rows) * u32::from(result.scalar.bits) / u32::from(from.bits);
                let changes_kind = from.is_float() || result.scalar.is_float();
                vec![Some(Shape::vector(from, rows as u8)).filter(|_| !(style.portable && changes_kind))?]
            }
            Reduce(_, count) => vec![matrix(size, 1); count.into()],
            Measure(count) => vec![matrix(if dice.chance(15) { 1 } else { size }, 1); count.into()],
            CrossProduct => vec![result; 2],
            Refraction => vec![result, result, lane],
            MatrixVector => vec![matrix(result.rows, size), matrix(size, 1)],
            VectorMatrix => vec![matrix(size, 1), matrix(size, result.rows)],
            MatrixMatrix => vec![matrix(result.rows, size), matrix(size, result.columns)],
            MatrixScalar => vec![result, lane],
            OuterProduct => vec![matrix(result.rows, 1), matrix(result.columns, 1)],
            Transposed => vec![matrix(result.columns, result.rows)],
            Broadcast => vec![lane],
            Compose => vec![result.parts().0; result.parts().1.into()],
            Project => vec![if result.is_scalar() { matrix(size, 1) } else { matrix(result.rows, size) }],
            Index => vec![matrix(size, 1), index],
            Update => vec![result, lane, index],
            // Dot products of bytes need a capability.
            Fixed(1, operand, _) => vec![operand],
            Scale => vec![result, result.of(Scalar::I32)],
            Square => vec![matrix(size, size)],
            Fixed(..) | Replace | Shared | Scalars | Structural => return None,
        };
        let exists = |shape: &Shape| {
            let is_sized = (1..=4).contains(&shape.rows) && !(shape.scalar.is_float() && shape.scalar.bits == 8);
            is_sized && (!shape.is_matrix() || shape.scalar.is_float() && shape.rows > 1)
        };
        let fits = shapes.iter().all(exists) && signature.admits(&shapes, 0, result);
        (fits && is_in_vulkan(op, result, style.version)).then_some(shapes)
    }

    /// Appends an op, with the statement's flags if it is float arithmetic.
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let scalar = self.module.decls.shape(ty).map(|shape| shape.scalar);
        let is_arithmetic = op.is_numeric() && !op.is_move() && !matches!(op, Select | ExtractDyn | InsertDyn);
        let flags = match scalar {
            Some(scalar) if scalar.is_float() && is_arithmetic => {
                Flags { relaxed: self.flags.relaxed && scalar == Scalar::F32, ..self.flags }
            }
            _ => Flags::default(),
        };
        self.push(InstData { flags, ..InstData::new(op, ty, args.iter().copied()) })
    }

    /// Appends a SPIR-V instruction that has no op, and whose operands are all values.
    pub fn raw(&mut self, opcode: spv::Op, ty: Type, args: &[Value]) -> Value {
        self.push_raw(ir::Raw::new(opcode, args.iter().map(|_| Operand::Arg)), ty, args)
    }

    pub fn push_raw(&mut self, raw: ir::Raw, ty: Type, args: &[Value]) -> Value {
        let template = self.module.decls.intern_template(raw);
        self.push(InstData::new(Op::Raw, ty, args.iter().copied()).with_imm(template.as_u32()))
    }

    pub fn with_constant(&mut self, op: Op, value: Value, lane: u64) -> Value {
        let ty = self.type_of(value);
        let constant = self.splat(ty, lane);
        self.op(op, ty, &[value, constant])
    }

    pub fn extract(&mut self, whole: Value, index: u32) -> Value {
        let ty = self.parts(self.type_of(whole))[index as usize];
        self.push(InstData::new(Extract, ty, [whole]).with_imm(index))
    }
}
