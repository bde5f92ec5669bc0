//! What can be known of a value without running the shader: known bits and intervals.
//!
//! A fact holds for every lane, on every input. An undefined result is any value, so an op that may have one, or
//! undefined behaviour, yields no fact. Facts about integers never rest on facts about floats, which hold only as
//! long as nothing is rounded differently.
//!
//! One exception is made for floats: outside its domain, a function is taken to give a NaN or a value in its range.

mod bits;
mod float;
mod integer;
pub mod order;
mod real;
#[cfg(test)]
mod tests;

use super::float_safety::hints::{self, Hints};
use crate::ir::{Datum, Op, Scalar, Shape};

/// Bounds on a float that hold unless it is a NaN. They do not tell the two zeros apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatRange {
    pub lo: f64,
    pub hi: f64,
    /// It is a whole number or infinite.
    pub whole: bool,
    /// It is never a NaN.
    pub number: bool,
}

/// The parts that do not fit the value's type say nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    /// The bits of an integer or boolean that are 0, within its width.
    pub zeros: u64,
    pub ones: u64,
    /// The least and the greatest value, read as unsigned.
    pub unsigned: (u64, u64),
    pub signed: (i64, i64),
    pub float: FloatRange,
    /// What a float may be on ordinary inputs. Unlike the rest, these are assumptions.
    pub hints: Hints,
}

impl Facts {
    /// What holds for any value of this type.
    pub fn unknown(scalar: Scalar) -> Facts {
        Facts {
            zeros: 0,
            ones: 0,
            unsigned: (0, scalar.mask()),
            signed: (scalar.signed(scalar.sign_bit()), (scalar.mask() >> 1) as i64),
            float: FloatRange { lo: f64::NEG_INFINITY, hi: f64::INFINITY, whole: false, number: false },
            hints: Hints::empty(),
        }
    }

    pub fn of_constant(datum: &Datum) -> Facts {
        let (scalar, lanes) = (datum.shape.scalar, || datum.lanes.iter().copied());
        let unknown = Facts::unknown(scalar);
        if scalar.is_float() {
            let float = FloatRange {
                lo: datum.floats().fold(f64::INFINITY, f64::min),
                hi: datum.floats().fold(f64::NEG_INFINITY, f64::max),
                whole: datum.floats().all(|lane| lane == libm::trunc(lane)),
                number: !datum.floats().any(f64::is_nan),
            };
            let float = if float.number { float } else { unknown.float };
            return Facts { float, hints: Hints::of_constant(datum), ..unknown };
        }
        let signed = || lanes().map(|lane| scalar.signed(lane));
        Facts {
            zeros: lanes().fold(scalar.mask(), |zeros, lane| zeros & !lane),
            ones: lanes().fold(scalar.mask(), |ones, lane| ones & lane),
            unsigned: (lanes().fold(u64::MAX, u64::min), lanes().fold(0, u64::max)),
            signed: (signed().fold(i64::MAX, i64::min), signed().fold(i64::MIN, i64::max)),
            ..unknown
        }
    }

    /// What follows from both, or `None` if they contradict each other.
    pub fn meet(&self, other: &Facts) -> Option<Facts> {
        let met = Facts {
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            unsigned: (self.unsigned.0.max(other.unsigned.0), self.unsigned.1.min(other.unsigned.1)),
            signed: (self.signed.0.max(other.signed.0), self.signed.1.min(other.signed.1)),
            float: FloatRange {
                lo: self.float.lo.max(other.float.lo),
                hi: self.float.hi.min(other.float.hi),
                whole: self.float.whole || other.float.whole,
                number: self.float.number || other.float.number,
            },
            hints: self.hints | other.hints,
        };
        let ordered = met.unsigned.0 <= met.unsigned.1 && met.signed.0 <= met.signed.1 && met.float.lo <= met.float.hi;
        (ordered && met.zeros & met.ones == 0).then_some(met)
    }

    /// What holds for a value that may be either of two.
    pub fn join(&self, other: &Facts) -> Facts {
        Facts {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            unsigned: (self.unsigned.0.min(other.unsigned.0), self.unsigned.1.max(other.unsigned.1)),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
            float: self.float.join(other.float),
            hints: self.hints.join(other.hints),
        }
    }

    /// The bits of every lane of an integer or boolean, if all are known.
    pub fn only_value(&self, scalar: Scalar) -> Option<u64> {
        (!scalar.is_float() && self.zeros | self.ones == scalar.mask()).then_some(self.ones)
    }
}

/// An operand, as [`transfer`] sees it.
#[derive(Clone, Copy, Debug)]
pub struct Known<'a> {
    pub shape: Shape,
    pub facts: &'a Facts,
    /// Equal for operands that are the same value, as in `x * x`.
    pub identity: usize,
}

/// The facts of a well-typed numeric op's result.
pub fn transfer(op: Op, result: Shape, args: &[Known]) -> Facts {
    let facts = bounds(op, result, args);
    if result.scalar.is_float() { Facts { hints: hints::transfer(op, args, facts.float), ..facts } } else { facts }
}

fn bounds(op: Op, result: Shape, args: &[Known]) -> Facts {
    let (first, unknown) = (args[0], Facts::unknown(result.scalar));
    let is_inside = |index: Known| index.facts.unsigned.1 < first.shape.lanes() as u64;
    match op {
        Op::Declared | Op::Across | Op::SDot | Op::UDot | Op::SUDot => unknown,
        Op::UAddCarry | Op::USubBorrow => {
            let [zero, one] = [0, 1].map(|bits| Facts::of_constant(&Datum::splat(result, bits)));
            zero.join(&one)
        }
        Op::Insert => first.facts.join(args[1].facts),
        Op::Splat | Op::Extract | Op::Transpose => *first.facts,
        Op::Bitcast if first.shape == result => *first.facts,
        Op::Construct => args[1..].iter().fold(*first.facts, |all, part| all.join(part.facts)),
        Op::ExtractDyn if is_inside(args[1]) => *first.facts,
        Op::InsertDyn if is_inside(args[2]) => first.facts.join(args[1].facts),
        Op::Select => match first.facts.only_value(Scalar::BOOL) {
            Some(taken) => *args[2 - taken as usize].facts,
            None => args[1].facts.join(args[2].facts),
        },
        _ if result.scalar.is_float() => Facts { float: float::transfer(op, result.scalar, args), ..unknown },
        _ if first.shape.scalar.is_float() => unknown,
        _ => integer::transfer(op, result.scalar, args),
    }
}
