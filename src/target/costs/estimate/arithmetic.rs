//! What any driver does to scalar arithmetic: it expands the compound ops, folds constants, drops identities and
//! merges the constants of a chain. Only a price comes of this, never code, so it need not be exact.

use super::graph::{Graph, Lane, Work};
use crate::ir::{Op, Scalar};
use crate::semantics::eval;
use crate::semantics::geometry::LaneBuilder;
use std::f64::consts::{LN_2, LOG2_E};

impl LaneBuilder for Graph<'_> {
    type Lane = Lane;

    fn same(&mut self, op: Op, args: &[Lane]) -> Lane {
        self.op(op, self.nodes[args[args.len() - 1]].scalar, args)
    }

    fn compare(&mut self, op: Op, a: Lane, b: Lane) -> Lane {
        self.op(op, Scalar::BOOL, &[a, b])
    }

    fn number(&mut self, like: Lane, value: u8) -> Lane {
        self.like(like, value.into())
    }
}

impl Graph<'_> {
    /// The lane that a lanewise op gives.
    pub fn op(&mut self, op: Op, result: Scalar, args: &[Lane]) -> Lane {
        if let Some(lane) = self.fold(op, result, args).or_else(|| self.expand(op, args)) {
            return lane;
        }
        let mut sorted = [args[0]; 4];
        let sorted = &mut sorted[..args.len()];
        sorted.copy_from_slice(args);
        if op.is_commutative() {
            // A constant goes second.
            sorted[..2].sort_unstable_by_key(|&arg| (self.bits(arg).is_some(), arg));
        }
        self.simplify(op, sorted).unwrap_or_else(|| self.shared(Work::Op(op, self.precise), result, sorted))
    }

    fn like(&mut self, lane: Lane, value: f64) -> Lane {
        let scalar = self.nodes[lane].scalar;
        self.constant(scalar, if scalar.is_float() { scalar.encode(value) } else { value as u64 })
    }

    fn value(&self, lane: Lane) -> Option<f64> {
        let (scalar, bits) = (self.nodes[lane].scalar, self.bits(lane)?);
        Some(if scalar.is_float() { scalar.decode(bits) } else { scalar.signed(bits) as f64 })
    }

    fn fold(&mut self, op: Op, result: Scalar, args: &[Lane]) -> Option<Lane> {
        if op == Op::Select {
            let chosen = self.bits(args[0]).map(|condition| if condition != 0 { args[1] } else { args[2] });
            return chosen.or((args[1] == args[2]).then_some(args[1]));
        }
        let mut lanes = [0; 4];
        for (bits, &arg) in lanes.iter_mut().zip(args) {
            *bits = self.bits(arg)?;
        }
        let bits = eval::one_lane(op, self.nodes[args[0]].scalar, result, lanes).ok()?;
        Some(self.constant(result, bits))
    }

    /// The parts of a compound op, where another instruction may share them or fuse with them.
    fn expand(&mut self, op: Op, args: &[Lane]) -> Option<Lane> {
        use Op::*;
        Some(match (op, args) {
            (FSub, &[a, b]) => {
                let negated = self.same(FNeg, &[b]);
                self.same(FAdd, &[a, negated])
            }
            (FFma, &[a, b, c]) if !self.precise => self.multiply_add(a, b, c),
            (Step, &[edge, x]) => {
                let operands = [self.compare(FLt, x, edge), self.like(x, 0.0), self.like(x, 1.0)];
                self.same(Select, &operands)
            }
            (SmoothStep, &[low, high, x]) => {
                let distances = [self.same(FSub, &[x, low]), self.same(FSub, &[high, low])];
                let operands = [self.same(FDiv, &distances), self.like(x, 0.0), self.like(x, 1.0)];
                let (t, slope, offset) = (self.same(FClamp, &operands), self.like(x, -2.0), self.like(x, 3.0));
                let factors = [self.same(FMul, &[t, t]), self.multiply_add(t, slope, offset)];
                self.same(FMul, &factors)
            }
            (FMod, &[a, b]) => {
                let quotient = self.same(FDiv, &[a, b]);
                let factors = [self.same(Floor, &[quotient]), self.same(FNeg, &[b])];
                self.multiply_add(factors[0], factors[1], a)
            }
            (Mix, &[a, b, share]) if !self.precise => {
                if let Some(&[condition, yes, no]) = self.computed_by(share, Select)
                    && [yes, no].iter().all(|&end| matches!(self.value(end), Some(0.0 | 1.0)))
                {
                    let [yes, no] = [yes, no].map(|end| if self.value(end) == Some(0.0) { a } else { b });
                    return Some(self.same(Select, &[condition, yes, no]));
                }
                let difference = self.same(FSub, &[b, a]);
                self.multiply_add(difference, share, a)
            }
            (FDiv, &[a, b]) if self.value(a) != Some(1.0) => {
                let one = self.like(a, 1.0);
                let reciprocal = self.same(FDiv, &[one, b]);
                self.same(FMul, &[a, reciprocal])
            }
            (FDiv, &[_, b]) => self.same(Rsqrt, &[self.computed_by(b, Sqrt)?[0]]),
            (Exp, &[a]) => {
                let exponent = self.scale(a, LOG2_E);
                self.same(Exp2, &[exponent])
            }
            (Log, &[a]) => {
                let logarithm = self.same(Log2, &[a]);
                self.scale(logarithm, LN_2)
            }
            (Pow, &[a, b]) => match self.value(b) {
                Some(1.0) => a,
                Some(0.5) => self.same(Sqrt, &[a]),
                Some(2.0) => self.same(FMul, &[a, a]),
                _ => {
                    let logarithm = self.same(Log2, &[a]);
                    let exponent = self.same(FMul, &[logarithm, b]);
                    self.same(Exp2, &[exponent])
                }
            },
            (UMod | SRem, &[a, b]) if self.bits(b).is_none_or(|bits| !bits.is_power_of_two()) => {
                let quotient = self.same(if op == UMod { UDiv } else { SDiv }, &[a, b]);
                let whole = self.same(IMul, &[quotient, b]);
                self.same(ISub, &[a, whole])
            }
            _ => return None,
        })
    }

    fn multiply_add(&mut self, a: Lane, b: Lane, c: Lane) -> Lane {
        let product = self.same(Op::FMul, &[a, b]);
        self.same(Op::FAdd, &[product, c])
    }

    fn scale(&mut self, lane: Lane, factor: f64) -> Lane {
        let factor = self.like(lane, factor);
        self.same(Op::FMul, &[lane, factor])
    }

    /// A simpler form of an op whose second operand is a constant, or that undoes its operand's op.
    fn simplify(&mut self, op: Op, args: &[Lane]) -> Option<Lane> {
        use Op::*;
        let &[a, b] = args else {
            return self.computed_by(args[0], op).filter(|_| matches!(op, FNeg | INeg | Not)).map(|inner| inner[0]);
        };
        Some(match (op, self.value(b)?) {
            (FAdd | IAdd | ISub | Or | Xor | Shl | UShr | SShr, 0.0)
            | (FMul | IMul | UDiv | SDiv, 1.0)
            | (And, -1.0) => a,
            (FMul | IMul | And, 0.0) | (Or, -1.0) => b,
            (FMul, -1.0) => self.same(FNeg, &[a]),
            (FMin | FMax, bound) => {
                let &[inner, other] = self.computed_by(a, if op == FMin { FMax } else { FMin })? else { return None };
                let (low, high) = if self.value(other)? < bound { (other, b) } else { (b, other) };
                self.same(FClamp, &[inner, low, high])
            }
            (FAdd | FMul | IAdd | IMul | And | Or | Xor, _)
                if !self.precise && self.nodes[a].work == Work::Op(op, false) =>
            {
                let &[inner, other] = self.computed_by(a, op)? else { return None };
                self.bits(other)?;
                let merged = self.fold(op, self.nodes[a].scalar, &[other, b])?;
                self.same(op, &[inner, merged])
            }
            _ => return None,
        })
    }
}
