//! Error analysis of a small expression, one step at a time.
//!
//! The expression's variables count as exact. A step is accurate if it keeps the relative error of its operands small,
//! and is finite wherever they are. That fails for a sum whose rounded terms may cancel, for `0 * inf` and `inf - inf`,
//! for an ill-conditioned function of a rounded value, and for an intermediate result that leaves the type's range.

use super::edges::is_move;
use super::hints::{Hints, is_power_of_two};
use crate::analysis::facts::{self, Facts, FloatRange, Known};
use crate::ir::{Datum, Op, Scalar, Shape};
use smallvec::SmallVec;

const GREATEST_HALF: f64 = 65504.0;

/// What is known about the result of a step.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    shape: Shape,
    facts: Facts,
    /// Equal for estimates of the same value.
    identity: Option<usize>,
    /// It has no rounding error.
    is_exact: bool,
    /// Multiplying by it is exact.
    is_power_of_two: bool,
    /// It is one product of exact operands, and one of those is [`Hints::APPROXIMATE`]. Rounding it does no more harm
    /// than the error that it has already.
    is_in_doubt: bool,
}

impl Estimate {
    /// `identity` tells the expression's variables apart.
    pub fn variable(shape: Shape, facts: Facts, identity: usize) -> Estimate {
        Estimate { shape, facts, identity: Some(identity), is_exact: true, is_power_of_two: false, is_in_doubt: false }
    }

    /// `is_exact` is false for a constant that was computed and rounded.
    pub fn constant(datum: &Datum, is_exact: bool) -> Estimate {
        let is_power_of_two = datum.shape.scalar.is_float() && datum.floats().all(is_power_of_two);
        Estimate {
            shape: datum.shape,
            facts: Facts::of_constant(datum),
            identity: None,
            is_exact,
            is_power_of_two,
            is_in_doubt: false,
        }
    }

    fn range(&self) -> FloatRange {
        self.facts.float
    }

    fn may_be_infinite(&self) -> bool {
        self.facts.hints.contains(Hints::INFINITE)
    }

    fn has_one_sign(&self) -> bool {
        self.range().lo >= 0.0 || self.range().hi <= 0.0
    }

    /// One of its lanes.
    fn lane(&self) -> Estimate {
        Estimate { shape: self.shape.scalar.into(), ..*self }
    }
}

/// The estimate of an op's result, taken to be rounded.
fn rounded(op: Op, shape: Shape, args: &[Estimate]) -> Estimate {
    let identity = |at: usize| args[at].identity.map_or(at, |identity| identity + args.len());
    let known = |at: usize| Known { shape: args[at].shape, facts: &args[at].facts, identity: identity(at) };
    let facts = facts::transfer(op, shape, &(0..args.len()).map(known).collect::<SmallVec<[Known; 4]>>());
    Estimate { shape, facts, identity: None, is_exact: false, is_power_of_two: false, is_in_doubt: false }
}

/// The precision at which the steps run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// 16 bits, or `RelaxedPrecision`. Values use their whole range, so intervals must show that each step fits.
    Half,
    /// 32 bits or more. Steps on ordinary values stay in range.
    Full,
}

impl Precision {
    /// The estimate of an op's result, or `None` unless the op is accurate. The last step of an expression has the
    /// value that is wanted, so it does not matter whether that is in range.
    pub fn step(self, op: Op, shape: Shape, args: &[Estimate], is_last: bool) -> Option<Estimate> {
        use Op::*;
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        let (result, are_exact) = (rounded(op, shape, args), args.iter().all(|arg| arg.is_exact));
        if is_move(op) || matches!(op, FNeg | FAbs | FMin | FMax | NMin | NMax | FClamp | NClamp | FSat) {
            return Some(Estimate {
                is_exact: are_exact,
                is_power_of_two: args.len() == 1 && a.is_power_of_two,
                ..result
            });
        }
        if !shape.scalar.is_float() {
            return are_exact.then_some(Estimate { is_exact: true, ..result });
        }
        let (is_accurate, may_underflow) = match op {
            FMul | MatScale | Outer => {
                let product = Estimate { shape, facts: result.facts, ..product(a, b)? };
                return (is_last || self.holds(product, true)).then_some(product);
            }
            FAdd => (self.adds(a, b), false),
            FSub => (self.adds(a, Estimate { facts: rounded(FNeg, b.shape, &[b]).facts, ..b }), false),
            FFma | Mad | MadZ => (self.adds(self.term(a, b)?, args[2]), false),
            Dot | MatVec | VecMat | MatMul => (self.term(a, b)?.has_one_sign(), false),
            Length | Normalize => {
                let vector = Estimate { identity: Some(0), ..a };
                (self.holds(rounded(Dot, shape.scalar.into(), &[vector, vector]), true), false)
            }
            Mix => (self.blends(a, b, args[2]), false),
            FDiv => (is_last && are_exact || !b.range().may_be_zero(), true),
            Rcp | Rsqrt | Rsq => (is_last && are_exact || !a.range().may_be_zero(), true),
            Sqrt => (true, false),
            FConvert | Radians | Degrees => (true, true),
            Cross | Reflect | Refract | FaceForward | Distance | SmoothStep | FMod | FRem | Determinant => {
                (false, false)
            }
            Floor | Ceil | FTrunc | Round | RoundEven | Fract | FSign | Step => (are_exact, false),
            _ => (are_exact, true),
        };
        (is_accurate && (is_last || self.holds(result, may_underflow))).then_some(result)
    }

    /// Whether an intermediate result is within range.
    fn holds(self, value: Estimate, may_underflow: bool) -> bool {
        let size = value.range().magnitude();
        let least = if may_underflow { Scalar::float(16).least_normal() } else { 0.0 };
        self == Precision::Full || size.hi <= GREATEST_HALF && size.lo >= least
    }

    /// The factor by which one step may magnify a relative error.
    fn max_condition(self) -> f64 {
        match self {
            Precision::Half => 2.0,
            Precision::Full => 16.0,
        }
    }

    /// A product inside an op that goes on to add it.
    fn term(self, a: Estimate, b: Estimate) -> Option<Estimate> {
        product(a, b).filter(|&term| self.holds(term, true))
    }

    fn adds(self, a: Estimate, b: Estimate) -> bool {
        let (x, y) = (a.range(), b.range());
        if x.lo >= 0.0 && y.lo >= 0.0 || x.hi <= 0.0 && y.hi <= 0.0 {
            return true;
        }
        let least = FloatRange { lo: x.lo + y.lo, hi: x.hi + y.hi, ..x }.magnitude().lo;
        let is_small = |term: Estimate| term.is_exact || term.range().magnitude().hi <= least * self.max_condition();
        // Where such terms cancel exactly over the reals, the product is a float, so they still do.
        let is_no_worse = a.is_in_doubt && b.is_exact || a.is_exact && b.is_in_doubt;
        (is_no_worse || is_small(a) && is_small(b)) && !(a.may_be_infinite() && b.may_be_infinite())
    }

    /// Drivers may compute `x + (y - x) * t`, which loses the smaller end unless the two are of like size.
    fn blends(self, x: Estimate, y: Estimate, t: Estimate) -> bool {
        let size = x.range().join(y.range()).magnitude();
        let are_alike = size.hi.is_finite() && size.hi <= size.lo * self.max_condition();
        are_alike && t.range().lo >= 0.0 && t.range().hi <= 1.0
    }
}

/// One lane of a product. `None` if it may be `0 * inf`.
fn product(a: Estimate, b: Estimate) -> Option<Estimate> {
    let is_nan = |a: Estimate, b: Estimate| a.may_be_infinite() && b.range().may_be_zero();
    let is_exact = a.is_exact && b.is_exact && (a.is_power_of_two || b.is_power_of_two);
    let is_in_doubt = a.is_exact && b.is_exact && (a.facts.hints | b.facts.hints).contains(Hints::APPROXIMATE);
    let product = Estimate { is_exact, is_in_doubt, ..rounded(Op::FMul, a.shape.scalar.into(), &[a.lane(), b.lane()]) };
    (!is_nan(a, b) && !is_nan(b, a)).then_some(product)
}

/// The magnitude hints of an op's result at 32 bits or more, or `None` if the op may leave the type's range.
///
/// `operands` are the operands' hints. `is_extreme` says whether anything in the rewrite is [`Hints::EXTREME`].
pub fn stays_in_range(op: Op, operands: &[Hints], is_extreme: bool, is_last: bool) -> Option<Hints> {
    use Op::*;
    let exponentials = operands.iter().filter(|hints| hints.contains(Hints::EXPONENTIAL)).count();
    let is_safe = match op {
        Length | Distance | Normalize => !is_extreme && exponentials == 0,
        FMul | FDiv | Rcp | Pow | MatScale | Outer | FConvert if is_last => true,
        FMul | FDiv | Rcp | Pow | MatScale | Outer | FConvert => !is_extreme && exponentials < 2,
        FFma | Mad | MadZ | Dot | Cross | MatVec | VecMat | MatMul => !is_extreme && exponentials < 2,
        _ => true,
    };
    is_safe.then(|| operands.iter().copied().collect::<Hints>() & Hints::MAGNITUDE)
}

/// Whether each lane of a new constant is 0 or a normal number of type `scalar`.
pub fn is_in_range(constant: &Datum, scalar: Scalar) -> bool {
    let is_normal = |lane: f64| lane.abs() >= scalar.least_normal() && scalar.decode(scalar.encode(lane)).is_finite();
    constant.floats().all(|lane| lane == 0.0 || is_normal(lane))
}

/// Whether folding a product, quotient or power of these constants lost a lane by underflow.
pub fn underflows<'a>(op: Op, operands: impl Iterator<Item = &'a Datum>, result: &Datum) -> bool {
    let zeros = |datum: &Datum| datum.floats().filter(|&lane| lane == 0.0).count();
    matches!(op, Op::FMul | Op::FDiv | Op::Pow | Op::Exp | Op::Exp2) && zeros(result) > operands.map(zeros).sum()
}
