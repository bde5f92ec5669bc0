//! Random lanes, mostly edge cases or related to another value in the same case.

use crate::check::random::dice::Dice;
use crate::ir::{Kind, Scalar};
use crate::rules::expr::Number;

/// Which floats are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floats {
    All,
    /// Finite, and of a size that a few ops cannot take out of range.
    Moderate,
    /// Moderate and not negative, so that roots and logarithms have values.
    Positive,
}

/// A lane of this type. `kin` is a number from the rule or from the case, which the lane may be made from.
pub fn lane(scalar: Scalar, floats: Floats, kin: Option<Number>, dice: &mut Dice) -> u64 {
    let bits = match (scalar.kind, kin.filter(|_| dice.chance(35))) {
        (Kind::Bool, _) => dice.next(),
        (Kind::Int, Some(Number::Int(kin))) => integer_near(scalar, kin as u64, dice),
        (Kind::Int, _) => integer(scalar, dice),
        (Kind::Float, Some(Number::Int(kin))) => float_near(scalar, floats, kin as f64, dice),
        (Kind::Float, Some(Number::Real(kin))) => float_near(scalar, floats, kin, dice),
        (Kind::Float, _) => float(scalar, floats, dice),
    };
    bits & scalar.mask()
}

pub fn integer(scalar: Scalar, dice: &mut Dice) -> u64 {
    let width = u32::from(scalar.bits);
    let (bit, other) = (1u64 << dice.below(width), 1u64 << dice.below(width));
    let nudge = u64::from(dice.below(3)).wrapping_sub(1);
    match dice.below(20) {
        0..3 => dice.below(4).into(),
        3..6 => dice.below(width + 2).into(),
        6 => (8u64 << dice.below(4)).wrapping_add(nudge),
        7 => !u64::from(dice.below(4)),
        8 => scalar.sign_bit().wrapping_add(nudge),
        9 | 10 => bit,
        11 => bit - 1,
        12 => bit.wrapping_neg(),
        13 => dice.pick(&[bit.wrapping_add(other), bit.wrapping_sub(other), bit + 1, !bit]),
        14 | 15 => dice.next() & (bit - 1),
        16 => dice.next().wrapping_mul(bit),
        17 => dice.next() | bit.wrapping_neg(),
        _ => dice.next(),
    }
}

fn integer_near(scalar: Scalar, kin: u64, dice: &mut Dice) -> u64 {
    let (amount, small) = (kin % u64::from(scalar.bits), u64::from(dice.below(8)));
    match dice.below(18) {
        0..4 => kin,
        4 => kin.wrapping_add(1),
        5 => kin.wrapping_sub(1),
        6 => !kin,
        7 => kin.wrapping_neg(),
        8 => kin & dice.next(),
        9 => kin | dice.next(),
        10 => !kin & dice.next(),
        11 => u64::from(scalar.bits).wrapping_sub(kin).wrapping_sub(small / 6),
        12 => dice.pick(&[1 << amount, (1 << amount) - 1]),
        13 => dice.pick(&[scalar.mask() >> amount, u64::MAX << amount]),
        14 => dice.next() << amount,
        15 => kin.wrapping_mul(small),
        16 => dice.pick(&[kin.trailing_zeros(), kin.count_ones(), 64 - kin.leading_zeros()]).into(),
        _ => dice.next() % kin.max(1),
    }
}

pub fn fraction(dice: &mut Dice) -> f64 {
    (dice.next() >> 11) as f64 / (1u64 << 53) as f64
}

pub fn float(scalar: Scalar, floats: Floats, dice: &mut Dice) -> u64 {
    let sign = if floats != Floats::Positive && dice.chance(45) { scalar.sign_bit() } else { 0 };
    let (infinity, nudge) = (scalar.encode(f64::INFINITY), u64::from(dice.below(3)));
    let magnitude = match dice.below(if floats == Floats::All { 24 } else { 14 }) {
        0 => 0.0,
        1 => 1.0,
        2 | 3 => f64::from(dice.below(17)) / 2.0,
        4 => libm::exp2(f64::from(dice.below(9)) - 4.0),
        5..9 => fraction(dice).max(1.0 / 64.0),
        9..14 => libm::exp2(fraction(dice) * 7.0 - 3.5),
        14 => 0.0,
        15 => f64::INFINITY,
        16 => return sign | dice.pick(&[scalar.encode(f64::NAN), infinity + 1, scalar.mask() >> 1]),
        17 => return sign | dice.pick(&[1, infinity - 1, scalar.encode(scalar.least_normal()) + nudge - 1]),
        18 => return sign | dice.next() & infinity,
        19 => return sign | (scalar.encode(libm::exp2(f64::from(dice.below(66)) - 1.0)) + nudge - 1),
        20 => integer(Scalar::int(scalar.bits), dice) as u32 as f64 / dice.pick(&[1.0, 2.0]),
        _ => return dice.next() & scalar.mask(),
    };
    sign | scalar.encode(magnitude)
}

fn float_near(scalar: Scalar, floats: Floats, kin: f64, dice: &mut Dice) -> u64 {
    let value = match dice.below(10) {
        0..3 => kin,
        3 => -kin,
        4 => dice.pick(&[1.0 / kin, 1.0 - kin]),
        5 => kin * 2.0 * fraction(dice),
        6 => kin + 2.0 * fraction(dice) - 1.0,
        7 => kin + dice.pick(&[-1.0, 1.0]),
        _ if floats == Floats::All => return scalar.encode(kin).wrapping_add(dice.pick(&[1, u64::MAX])),
        _ => kin,
    };
    let bits = scalar.encode(value);
    if floats == Floats::All || scalar.decode(bits).is_finite() { bits } else { float(scalar, floats, dice) }
}
