//! One lane of the ops that only GPUs have. Each is defined for all operands.

use super::float::{max, min};
use crate::ir::{Kind, Op, Scalar};
use std::f64::consts::TAU;

/// `from` is the type of the operands. The caller cuts the result to its width.
pub(super) fn eval(op: Op, from: Scalar, to: Scalar, [a, b, c, _]: [u64; 4]) -> u64 {
    let choose = |taken: bool| if taken { b } else { c };
    match op {
        Op::BToF => to.encode(a as f64),
        Op::BToI | Op::PreEx2 | Op::PreSin => a,
        Op::BMask => a.wrapping_neg(),
        Op::FSelLt => choose(from.decode(a) < 0.0),
        Op::FSelLe => choose(from.decode(a) <= 0.0),
        Op::FSelEq => choose(from.decode(a) == 0.0),
        Op::ISelLt => choose(from.signed(a) < 0),
        Op::ISelLe => choose(from.signed(a) <= 0),
        Op::ISelEq => choose(a == 0),
        _ if from.kind == Kind::Float => from.encode(float(op, from, [a, b, c].map(|lane| from.decode(lane)))),
        _ => integer(op, from, a, b, c),
    }
}

fn float(op: Op, ty: Scalar, [a, b, c]: [f64; 3]) -> f64 {
    match op {
        Op::Mad => ty.decode(ty.encode(a * b)) + c,
        Op::MadZ => truncated_product(ty, a, b) + c,
        Op::FMulZ if a.abs() < ty.least_normal() || b.abs() < ty.least_normal() => 0.0,
        Op::FMulZ | Op::FScale => a * b,
        Op::FSat => min(max(a, 0.0), 1.0),
        Op::Rcp => 1.0 / a,
        Op::Rsq => 1.0 / libm::sqrt(a),
        Op::Lg2 => libm::log2(a),
        Op::Ex2 => libm::exp2(a),
        Op::SinR => libm::sin(a),
        Op::CosR => libm::cos(a),
        Op::SinT => libm::sin((a - libm::trunc(a)) * TAU),
        Op::CosT => libm::cos((a - libm::trunc(a)) * TAU),
        Op::FMin3 => min(min(a, b), c),
        Op::FMax3 => max(max(a, b), c),
        Op::FMed3 => max(min(a, b), min(max(a, b), c)),
        _ => unreachable!("{op} is not a float op of a GPU"),
    }
}

fn truncated_product(ty: Scalar, a: f64, b: f64) -> f64 {
    let nearest = ty.encode(a * b);
    let rounded = ty.decode(nearest);
    let overshot = match rounded.is_infinite() {
        true => a.is_finite() && b.is_finite(),
        false => libm::fma(a.abs(), b.abs(), -rounded.abs()) < 0.0,
    };
    ty.decode(nearest - u64::from(overshot))
}

fn integer(op: Op, ty: Scalar, a: u64, b: u64, c: u64) -> u64 {
    let (sa, sb, sc) = (ty.signed(a), ty.signed(b), ty.signed(c));
    let amount = |by: u64| by % u64::from(ty.bits);
    let unsigned_high = ((u128::from(a) * u128::from(b)) >> ty.bits) as u64;
    let signed_high = ((i128::from(sa) * i128::from(sb)) >> ty.bits) as u64;
    let low_product = |mask: u64| (a & mask) * (b & mask);
    let cross_product = (a & 0xffff).wrapping_mul(b >> 16);
    match op {
        Op::UMulHi => unsigned_high,
        Op::SMulHi => signed_high,
        Op::IMad => a.wrapping_mul(b).wrapping_add(c),
        Op::UMadHi => unsigned_high.wrapping_add(c),
        Op::SMadHi => signed_high.wrapping_add(c),
        Op::UMul16 => low_product(0xffff),
        Op::UMad16 => low_product(0xffff).wrapping_add(c),
        Op::UMadH16 => cross_product.wrapping_add(c),
        Op::MadSh16 => (cross_product << 16).wrapping_add(c),
        Op::UMulW => a.wrapping_mul(b & 0xffff),
        Op::SMulW => a.wrapping_mul(b as i16 as u64),
        Op::UMulWH => a.wrapping_mul(b >> 16),
        Op::UMul24 => low_product(0xff_ffff),
        Op::UMad24 => low_product(0xff_ffff).wrapping_add(c),
        Op::Sad => sa.abs_diff(sb).wrapping_add(c),
        Op::USad => a.abs_diff(b).wrapping_add(c),
        Op::Add3 => a.wrapping_add(b).wrapping_add(c),
        Op::ShlM => a << amount(b),
        Op::UShrM => a >> amount(b),
        Op::SShrM => (sa >> amount(b)) as u64,
        Op::RotL => a << amount(b) | a >> amount(b.wrapping_neg()),
        Op::RotR => a >> amount(b) | a << amount(b.wrapping_neg()),
        Op::ShlAdd => (a << amount(b)).wrapping_add(c),
        Op::AddShl => a.wrapping_add(b) << amount(c),
        Op::ShlOr => a << amount(b) | c,
        Op::AndOr => a & b | c,
        Op::Or3 => a | b | c,
        Op::Xor3 => a ^ b ^ c,
        Op::XorAdd => (a ^ b).wrapping_add(c),
        Op::BitSel => a & b | !a & c,
        Op::UMin3 => a.min(b).min(c),
        Op::UMax3 => a.max(b).max(c),
        Op::UMed3 => a.min(b).max(a.max(b).min(c)),
        Op::SMin3 => sa.min(sb).min(sc) as u64,
        Op::SMax3 => sa.max(sb).max(sc) as u64,
        Op::SMed3 => sa.min(sb).max(sa.max(sb).min(sc)) as u64,
        _ => unreachable!("{op} is not an integer op of a GPU"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(op: Op, [a, b, c]: [f32; 3]) -> f32 {
        let lanes = [a, b, c, 0.0].map(|value| u64::from(value.to_bits()));
        f32::from_bits(eval(op, Scalar::F32, Scalar::F32, lanes) as u32)
    }

    fn integers(op: Op, [a, b, c]: [i32; 3]) -> u32 {
        eval(op, Scalar::I32, Scalar::I32, [a, b, c, 0].map(|value| u64::from(value as u32))) as u32
    }

    #[test]
    fn saturating_a_nan_gives_zero() {
        assert_eq!(floats(Op::FSat, [f32::NAN, 0.0, 0.0]).to_bits(), 0);
    }

    #[test]
    fn zero_wins_only_over_a_zero_or_a_denormal() {
        assert_eq!(floats(Op::FMulZ, [f32::INFINITY, 2.0, 0.0]), f32::INFINITY);
        assert_eq!(floats(Op::FMulZ, [f32::INFINITY, 1e-40, 0.0]), 0.0);
    }

    #[test]
    fn a_product_is_rounded_or_truncated() {
        // 5 * (1 + 2^-23) is a quarter of a step above 5 + 2^-21, and 7 * (1 + 2^-23) a quarter below 7 + 2^-20.
        let (factor, step) = (1.0 + f32::EPSILON, 4.0 * f32::EPSILON);
        assert_eq!([Op::Mad, Op::MadZ].map(|op| floats(op, [5.0, factor, -5.0])), [step, step]);
        assert_eq!([Op::Mad, Op::MadZ].map(|op| floats(op, [-7.0, factor, 7.0])), [-2.0 * step, -step]);
        assert_eq!(floats(Op::MadZ, [f32::MAX, 2.0, 0.0]), f32::MAX);
    }

    #[test]
    fn high_halves_and_distances() {
        assert_eq!(integers(Op::UMulHi, [0x10000, 0x10000, 0]), 1);
        assert_eq!(integers(Op::UMulHi, [5, 1, 0]), 0);
        assert_eq!(integers(Op::SMulHi, [-5, 1, 0]), u32::MAX);
        assert_eq!(integers(Op::Sad, [i32::MAX, -2, 0]), 0x8000_0001);
        assert_eq!(integers(Op::USad, [-5, 0, 0]), 4_294_967_291);
    }
}
