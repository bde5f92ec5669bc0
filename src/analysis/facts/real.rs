//! Interval arithmetic that holds however a GPU rounds: up or down, not at all between a product and a sum, and with
//! denormals kept or flushed.

use super::FloatRange;
use crate::ir::Scalar;

/// The limits of a float type.
#[derive(Clone, Copy)]
pub(super) struct Format {
    /// The distance from 1 to the next float.
    pub epsilon: f64,
    pub least_normal: f64,
    pub greatest: f64,
}

impl Format {
    pub fn of(scalar: Scalar) -> Format {
        let greatest = match scalar.bits {
            16 => 65504.0,
            32 => f32::MAX.into(),
            _ => f64::MAX,
        };
        Format { epsilon: scalar.epsilon(), least_normal: scalar.least_normal(), greatest }
    }

    /// A float of this type that no rounding or flushing of `value` exceeds.
    fn above(self, value: f64) -> f64 {
        if value > self.greatest {
            return f64::INFINITY;
        }
        if value.abs() < self.least_normal {
            return if value > 0.0 { self.least_normal } else { 0.0 };
        }
        let spare = (self.epsilon / f64::EPSILON) as u64 - 1;
        f64::from_bits((value.to_bits() + if value > 0.0 { spare } else { 0 }) & !spare).max(-self.greatest)
    }

    /// The results of rounding the real numbers of `exact`.
    pub fn round(self, exact: FloatRange) -> FloatRange {
        FloatRange { lo: -self.above(-exact.lo), hi: self.above(exact.hi), ..exact }
    }

    /// As [`Self::round`], for a result of the right sign that may be off by so many units in the last place.
    pub fn loosen(self, exact: FloatRange, ulps: f64) -> FloatRange {
        // One more unit covers the error in working out the bounds.
        let share = (ulps + 1.0) * self.epsilon;
        let raise = |bound: f64| match bound {
            _ if bound > 0.0 => bound.max(self.least_normal) * (1.0 + share),
            _ if share < 1.0 => bound.max(-self.greatest) * (1.0 - share),
            _ => 0.0,
        };
        self.round(FloatRange { lo: -raise(-exact.lo), hi: raise(exact.hi), whole: false, number: exact.number })
    }

    /// What an operand may be read as.
    pub fn flush(self, range: FloatRange) -> FloatRange {
        let lo = if range.lo < self.least_normal { range.lo.min(0.0) } else { range.lo };
        let hi = if range.hi > -self.least_normal { range.hi.max(0.0) } else { range.hi };
        FloatRange { lo, hi, ..range }
    }

    pub fn add(self, a: FloatRange, b: FloatRange) -> FloatRange {
        let cancels = |a: FloatRange, b: FloatRange| a.hi == f64::INFINITY && b.lo == f64::NEG_INFINITY;
        self.round(FloatRange {
            lo: -sum_above(-a.lo, -b.lo),
            hi: sum_above(a.hi, b.hi),
            whole: a.whole && b.whole,
            number: a.number && b.number && !cancels(a, b) && !cancels(b, a),
        })
    }

    pub fn multiply(self, a: FloatRange, b: FloatRange) -> FloatRange {
        let highest = |a: FloatRange| {
            let above = |x: f64| product_above(x, b.lo).max(product_above(x, b.hi));
            above(a.lo).max(above(a.hi))
        };
        let is_nan = |a: FloatRange, b: FloatRange| a.may_be_zero() && !b.is_bounded();
        self.round(FloatRange {
            lo: -highest(a.negated()),
            hi: highest(a),
            whole: a.whole && b.whole,
            number: a.number && b.number && !is_nan(a, b) && !is_nan(b, a),
        })
    }
}

/// An `f64` that is no less than the exact sum.
fn sum_above(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let (larger, smaller) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    match sum {
        _ if sum.is_nan() => f64::INFINITY,
        _ if smaller > sum - larger => sum.next_up(),
        _ => sum,
    }
}

/// An `f64` that is no less than the exact product, where 0 times infinity is 0.
fn product_above(a: f64, b: f64) -> f64 {
    let is_short = |factor: f64| f64::from(factor as f32) == factor;
    match a * b {
        _ if a == 0.0 || b == 0.0 => 0.0,
        product if is_short(a) && is_short(b) => product,
        product if product == 0.0 && product.is_sign_negative() => 0.0,
        product => product.next_up(),
    }
}

impl FloatRange {
    pub(super) const ANY: FloatRange = FloatRange::between(f64::NEG_INFINITY, f64::INFINITY);

    /// These bounds, or a NaN.
    pub(super) const fn between(lo: f64, hi: f64) -> FloatRange {
        FloatRange { lo, hi, whole: false, number: false }
    }

    pub fn join(self, other: FloatRange) -> FloatRange {
        FloatRange {
            lo: self.lo.min(other.lo),
            hi: self.hi.max(other.hi),
            whole: self.whole && other.whole,
            number: self.number && other.number,
        }
    }

    pub fn may_be_zero(self) -> bool {
        self.lo <= 0.0 && self.hi >= 0.0
    }

    pub(super) fn is_bounded(self) -> bool {
        self.lo.is_finite() && self.hi.is_finite()
    }

    pub(super) fn negated(self) -> FloatRange {
        FloatRange { lo: -self.hi, hi: -self.lo, ..self }
    }

    pub fn magnitude(self) -> FloatRange {
        FloatRange { lo: self.lo.max(-self.hi).max(0.0), hi: self.hi.max(-self.lo), ..self }
    }

    /// Under a function that never falls.
    pub(super) fn map(self, function: impl Fn(f64) -> f64) -> FloatRange {
        FloatRange { lo: function(self.lo), hi: function(self.hi), ..self }
    }
}
