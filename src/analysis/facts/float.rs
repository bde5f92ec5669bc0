//! Bounds on the results of float ops, within the errors that Vulkan allows.

use super::real::Format;
use super::{FloatRange, Known};
use crate::ir::{Op, Scalar};
use std::f64::consts::{FRAC_PI_2, PI};

const NOT_NEGATIVE: FloatRange = FloatRange::between(0.0, f64::INFINITY);
const ZERO_OR_ONE: FloatRange = FloatRange { lo: 0.0, hi: 1.0, whole: true, number: true };

/// The error allowed to a division, in units in the last place. A square root may be a division by `rsqrt`.
const DIVISION_ULPS: f64 = 2.5;
const RSQRT_ULPS: f64 = 2.0;

pub(super) fn transfer(op: Op, ty: Scalar, args: &[Known]) -> FloatRange {
    let format = Format::of(ty);
    let first = args[0];
    match op {
        Op::UToF => return converted(format, first.facts.unsigned.0 as f64, first.facts.unsigned.1 as f64),
        Op::SToF => return converted(format, first.facts.signed.0 as f64, first.facts.signed.1 as f64),
        Op::BToF => return ZERO_OR_ONE,
        Op::UnpackUnorm2x16 | Op::UnpackUnorm4x8 => return FloatRange { whole: false, ..ZERO_OR_ONE },
        Op::UnpackSnorm2x16 | Op::UnpackSnorm4x8 => return FloatRange { lo: -1.0, whole: false, ..ZERO_OR_ONE },
        _ if !first.shape.scalar.is_float() => return FloatRange::ANY,
        _ => {}
    }
    let operand = |index: usize| Format::of(first.shape.scalar).flush(args[index].facts.float);
    let a = operand(0);
    let product = || match first.identity == args[1].identity {
        true => FloatRange { number: a.number, ..format.multiply(a.magnitude(), a.magnitude()) },
        false => format.multiply(a, operand(1)),
    };
    let sum = |term: FloatRange, count: u8| (1..count).fold(term, |sum, _| format.add(sum, term));
    match op {
        Op::FNeg => a.negated(),
        Op::FAbs => a.magnitude(),
        Op::FConvert => format.round(a),
        Op::FAdd => format.add(a, operand(1)),
        Op::FSub => format.add(a, operand(1).negated()),
        Op::FMul => product(),
        Op::FFma | Op::Mad | Op::MadZ => format.add(product(), operand(2)),
        Op::FDiv => quotient(format, a, operand(1)),
        Op::Dot => sum(product(), first.shape.rows),
        Op::MatScale | Op::Outer => format.multiply(a, operand(1)),
        Op::MatVec | Op::VecMat | Op::MatMul => sum(format.multiply(a, operand(1)), args[1].shape.rows),
        Op::FMin | Op::NMin => least(a, operand(1), op == Op::NMin),
        Op::FMax | Op::NMax => greatest(a, operand(1), op == Op::NMax),
        Op::FClamp | Op::NClamp => clamp(a, operand(1), operand(2), op == Op::NClamp),
        Op::FSat => clamp(a, ZERO_OR_ONE.map(|_| 0.0), ZERO_OR_ONE.map(|_| 1.0), true),
        Op::Mix => blend(format, a, operand(1), operand(2)),
        _ => rounded(op, a).unwrap_or_else(|| function(op, format, a)),
    }
}

/// The bounds may have been rounded on their way to `f64`.
fn converted(format: Format, lo: f64, hi: f64) -> FloatRange {
    let is_exact = |bound: f64| bound.abs() < 1.0 / f64::EPSILON;
    let (lo, hi) = (if is_exact(lo) { lo } else { lo.next_down() }, if is_exact(hi) { hi } else { hi.next_up() });
    format.round(FloatRange { lo, hi, whole: true, number: true })
}

/// A GPU multiplies by the reciprocal, which is flushed to 0 for the largest divisors.
fn quotient(format: Format, a: FloatRange, b: FloatRange) -> FloatRange {
    if b.may_be_zero() {
        return FloatRange::ANY;
    }
    let reciprocal = format.loosen(FloatRange { lo: 1.0 / b.hi, hi: 1.0 / b.lo, ..b }, DIVISION_ULPS);
    format.multiply(a, reciprocal)
}

/// Given a NaN, the result is the other operand, or unless `skips_nan` perhaps the NaN.
fn least(a: FloatRange, b: FloatRange, skips_nan: bool) -> FloatRange {
    let limit = |range: FloatRange| if range.number { range.hi } else { a.hi.max(b.hi) };
    let number = if skips_nan { a.number || b.number } else { a.number && b.number };
    FloatRange { hi: limit(a).min(limit(b)), number, ..a.join(b) }
}

fn greatest(a: FloatRange, b: FloatRange, skips_nan: bool) -> FloatRange {
    least(a.negated(), b.negated(), skips_nan).negated()
}

/// With its limits the wrong way round, a clamp gives one of its operands.
fn clamp(x: FloatRange, lo: FloatRange, hi: FloatRange, skips_nan: bool) -> FloatRange {
    let clamped = least(greatest(x, lo, skips_nan), hi, skips_nan);
    if lo.hi <= hi.lo { clamped } else { FloatRange { number: false, ..x.join(lo).join(hi) } }
}

/// Drivers compute `x * (1 - a) + y * a` or `x + (y - x) * a`. Both keep a sign that `x` and `y` share.
fn blend(format: Format, x: FloatRange, y: FloatRange, a: FloatRange) -> FloatRange {
    if a.lo < 0.0 || a.hi > 1.0 {
        return FloatRange::ANY;
    }
    let ends = x.join(y);
    let size = ends.magnitude().hi;
    let is_moderate = size < format.greatest / 4.0;
    let error = if is_moderate { 8.0 * (size * format.epsilon).max(format.least_normal) } else { f64::INFINITY };
    let raise = |bound: f64| if bound > 0.0 { bound + error } else { (bound + error).min(0.0) };
    let number = ends.number && a.number && is_moderate;
    format.round(FloatRange { lo: -raise(-ends.lo), hi: raise(ends.hi), whole: false, number })
}

/// The ops whose results are whole numbers.
fn rounded(op: Op, a: FloatRange) -> Option<FloatRange> {
    let range = match op {
        Op::Floor => a.map(libm::floor),
        Op::Ceil => a.map(libm::ceil),
        Op::FTrunc => a.map(libm::trunc),
        Op::Round | Op::RoundEven => FloatRange { lo: libm::floor(a.lo), hi: libm::ceil(a.hi), ..a },
        Op::FSign if a.number => a.map(|bound| if bound == 0.0 { 0.0 } else { bound.signum() }),
        Op::FSign => FloatRange::between(-1.0, 1.0),
        Op::Step => ZERO_OR_ONE,
        _ => return None,
    };
    Some(FloatRange { whole: true, ..range })
}

/// The functions whose bounds rest on their first operand alone.
fn function(op: Op, format: Format, a: FloatRange) -> FloatRange {
    // Vulkan's absolute error for `sin` and `cos`. The inverse functions get 4096 units, or 5 at 16 bits.
    let slack = if format.epsilon > f32::EPSILON.into() { 1.0 / 128.0 } else { 1.0 / 2048.0 };
    let around = |lo: f64, hi: f64| format.round(FloatRange::between(lo - 8.0 * slack, hi + 8.0 * slack));
    match op {
        // For a tiny negative operand it rounds to 1.
        Op::Fract => FloatRange { number: a.number && a.is_bounded(), ..FloatRange::between(0.0, 1.0) },
        Op::SmoothStep => format.loosen(FloatRange::between(0.0, 1.0), 4.0),
        Op::Sqrt if a.lo >= 0.0 => format.loosen(a.map(libm::sqrt), DIVISION_ULPS + RSQRT_ULPS),
        Op::Rsqrt if a.lo > 0.0 => {
            format.loosen(FloatRange { lo: 1.0 / libm::sqrt(a.hi), hi: 1.0 / libm::sqrt(a.lo), ..a }, RSQRT_ULPS)
        }
        Op::Sqrt | Op::Rsqrt | Op::Length | Op::Distance => NOT_NEGATIVE,
        // Drivers turn whole powers into products, which keep the sign of a negative base.
        Op::Pow if a.lo >= 0.0 => NOT_NEGATIVE,
        Op::Exp => exponential(format, a, libm::exp),
        Op::Exp2 => exponential(format, a, libm::exp2),
        Op::Log | Op::Log2 if a.lo > 0.0 => {
            let logarithm = format.loosen(a.map(if op == Op::Log { libm::log } else { libm::log2 }), 3.0);
            format.add(logarithm, FloatRange { lo: -slack, hi: slack, whole: false, number: true })
        }
        Op::Sin | Op::Cos => format.round(FloatRange::between(-1.0 - slack, 1.0 + slack)),
        Op::Asin | Op::Atan => around(-FRAC_PI_2, FRAC_PI_2),
        Op::Acos => around(0.0, PI),
        Op::Atan2 => around(-PI, PI),
        _ => FloatRange::ANY,
    }
}

/// The error grows with the operand. Past 1100 the result is 0 or infinite in every type.
fn exponential(format: Format, a: FloatRange, function: fn(f64) -> f64) -> FloatRange {
    let at = |x: f64| {
        let exact = function(x);
        format.loosen(FloatRange::between(exact, exact.max(f64::MIN_POSITIVE)), 3.0 + 2.0 * x.abs().min(1100.0))
    };
    FloatRange { lo: at(a.lo).lo, hi: at(a.hi).hi, whole: false, number: a.number }
}
