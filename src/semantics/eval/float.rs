//! One lane of the ops on floats.
//!
//! Work is done in `f64` and rounded to the operand's width. For the four basic operations and the square root,
//! that equals rounding once, as `f64` has more than twice the digits of the narrower types.

use super::Undefined;
use crate::ir::{Op, Scalar};

pub fn eval(op: Op, ty: Scalar, lanes: [u64; 4]) -> Result<u64, Undefined> {
    let [a, b, c, _] = lanes.map(|lane| ty.decode(lane));
    let unordered = a.is_nan() || b.is_nan();
    Ok(match op {
        Op::FNeg => lanes[0] ^ ty.sign_bit(),
        Op::FAbs => lanes[0] & !ty.sign_bit(),
        Op::FEq => (a == b).into(),
        Op::FNe => (!unordered && a != b).into(),
        Op::FLt => (a < b).into(),
        Op::FLe => (a <= b).into(),
        Op::FUEq => (unordered || a == b).into(),
        Op::FUNe => (a != b).into(),
        Op::FULt => (unordered || a < b).into(),
        Op::FULe => (unordered || a <= b).into(),
        Op::IsNan => a.is_nan().into(),
        Op::IsInf => a.is_infinite().into(),
        _ if is_outside_domain(op, a, b, c) => return Err(Undefined::Value),
        _ => ty.encode(arithmetic(op, ty, a, b, c)),
    })
}

/// The cases that `GLSL.std.450` and SPIR-V leave undefined.
fn is_outside_domain(op: Op, a: f64, b: f64, c: f64) -> bool {
    match op {
        Op::FRem | Op::FMod => b == 0.0,
        Op::FClamp | Op::NClamp => b > c,
        Op::SmoothStep => a >= b,
        Op::Sqrt => a < 0.0,
        Op::Rsqrt | Op::Log | Op::Log2 => a <= 0.0,
        Op::Pow => a < 0.0 || (a == 0.0 && b <= 0.0),
        Op::Asin | Op::Acos => a.abs() > 1.0,
        Op::Atan2 => a == 0.0 && b == 0.0,
        Op::Acosh => a < 1.0,
        Op::Atanh => a.abs() >= 1.0,
        _ => false,
    }
}

fn arithmetic(op: Op, ty: Scalar, a: f64, b: f64, c: f64) -> f64 {
    let round = |value| ty.decode(ty.encode(value));
    match op {
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        // Vulkan defines both by these formulas, and drivers follow them even where the exact remainder differs.
        Op::FRem => a - round(b * libm::trunc(round(a / b))),
        Op::FMod => a - round(b * libm::floor(round(a / b))),
        Op::FFma if ty.bits == 32 => libm::fmaf(a as f32, b as f32, c as f32).into(),
        Op::FFma => libm::fma(a, b, c),
        // A driver may give -1, 0 or 1 for a NaN.
        Op::FSign if a.is_nan() => 0.0,
        Op::FSign if a == 0.0 => a,
        Op::FSign => libm::copysign(1.0, a),
        Op::Floor => libm::floor(a),
        Op::Ceil => libm::ceil(a),
        Op::FTrunc => libm::trunc(a),
        Op::Round | Op::RoundEven => libm::roundeven(a),
        Op::Fract => a - libm::floor(a),
        Op::FMin | Op::NMin => min(a, b),
        Op::FMax | Op::NMax => max(a, b),
        Op::FClamp | Op::NClamp => min(max(a, b), c),
        Op::Mix => round(a * round(1.0 - c)) + round(b * c),
        Op::Step => f64::from(u8::from(b.partial_cmp(&a) != Some(std::cmp::Ordering::Less))),
        Op::SmoothStep => {
            let t = min(max(round(round(c - a) / round(b - a)), 0.0), 1.0);
            round(t * t) * round(3.0 - 2.0 * t)
        }
        Op::Sqrt => libm::sqrt(a),
        Op::Rsqrt => 1.0 / libm::sqrt(a),
        Op::Exp => libm::exp(a),
        Op::Exp2 => libm::exp2(a),
        Op::Log => libm::log(a),
        Op::Log2 => libm::log2(a),
        Op::Pow => libm::pow(a.abs(), b),
        Op::Sin => libm::sin(a),
        Op::Cos => libm::cos(a),
        Op::Tan => libm::tan(a),
        Op::Asin => libm::asin(a),
        Op::Acos => libm::acos(a),
        Op::Atan => libm::atan(a),
        Op::Atan2 => libm::atan2(a, b),
        Op::Sinh => libm::sinh(a),
        Op::Cosh => libm::cosh(a),
        Op::Tanh => libm::tanh(a),
        Op::Asinh => libm::asinh(a),
        Op::Acosh => libm::acosh(a),
        Op::Atanh => libm::atanh(a),
        Op::Radians => a * round(std::f64::consts::PI / 180.0),
        Op::Degrees => a * round(180.0 / std::f64::consts::PI),
        _ => unreachable!("{op} is not a lanewise float op"),
    }
}

/// `None` for a power above that of the type's largest number, which `GLSL.std.450` leaves undefined.
pub(super) fn ldexp(ty: Scalar, x: u64, power: i64) -> Option<u64> {
    let largest = ty.decode(ty.encode(f64::INFINITY) - 1);
    (power <= libm::frexp(largest).1.into()).then(|| ty.encode(libm::ldexp(ty.decode(x), power.max(-4096) as i32)))
}

/// −0 is below +0, and a NaN yields the other operand.
pub(super) fn min(a: f64, b: f64) -> f64 {
    if a.is_nan() || b < a || (b == a && b.is_sign_negative()) { b } else { a }
}

pub(super) fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

pub(super) fn convert(op: Op, from: Scalar, to: Scalar, lane: u64) -> Result<u64, Undefined> {
    Ok(match op {
        // Going through `f64` would round a 64-bit integer twice.
        Op::UToF if to.bits == 32 => (lane as f32).to_bits().into(),
        Op::SToF if to.bits == 32 => (from.signed(lane) as f32).to_bits().into(),
        Op::UToF => to.encode(lane as f64),
        Op::SToF => to.encode(from.signed(lane) as f64),
        Op::FConvert => to.encode(from.decode(lane)),
        _ => {
            let whole = libm::trunc(from.decode(lane));
            let half_range = to.sign_bit() as f64;
            let range = if op == Op::FToS { -half_range..half_range } else { 0.0..2.0 * half_range };
            if !range.contains(&whole) {
                return Err(Undefined::Behaviour);
            }
            whole as i128 as u64
        }
    })
}
