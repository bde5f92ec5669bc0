//! The floats that real content has: 0, 1, equal and opposite values, and large ones beside small ones.

use super::super::case::Case;
use super::super::instance::Instance;
use super::values::fraction;
use crate::check::random::dice::Dice;
use crate::ir::{Datum, Scalar};
use crate::rules::syntax::{Slot, Sort};

/// The variables that take any float.
fn floats(instance: &Instance) -> Vec<Slot> {
    let is_float = |slot: Slot| instance.sort(slot) != Sort::Lane && instance.shapes[slot].scalar.is_float();
    (0..instance.slots.len()).filter(|&slot| instance.is_free(slot) && is_float(slot)).collect()
}

/// The base-2 logarithms of the least and the greatest ordinary magnitude. Halves use their whole range. Other floats
/// are within 2^±30, or less if a product of all but one of the variables would otherwise overflow.
fn exponents(scalar: Scalar, variables: usize) -> (f64, f64) {
    let wide = 120.0 / (variables.max(5) - 1) as f64;
    if scalar.bits == 16 { (-14.0, 16.0) } else { (-wide, wide) }
}

fn is_within((least, greatest): (f64, f64), value: f64) -> bool {
    value == 0.0 || (least..=greatest).contains(&libm::log2(value.abs()))
}

/// Whether every `?x` is ordinary. A constant need only be finite, since a guard may ask for an extreme one.
pub fn is_ordinary(instance: &Instance, case: &Case) -> bool {
    let slots = floats(instance);
    slots.iter().all(|&slot| {
        let (value, is_constant) = (&case.values[slot], instance.sort(slot) == Sort::Constant);
        let range = exponents(value.shape.scalar, slots.len());
        value.floats().all(|lane| is_within(range, lane) || is_constant && lane.is_finite())
    })
}

/// `case`, with new values for some of its floats. They may be made from `known`, the values of the rule's nodes.
pub fn change(instance: &Instance, case: &Case, known: &[Option<Datum>], dice: &mut Dice) -> Case {
    let (slots, mut case) = (floats(instance), case.clone());
    let known = known.iter().flatten().filter(|value| value.shape.scalar.is_float());
    let mut related: Vec<f64> = known.flat_map(Datum::floats).collect();
    for _ in 0..dice.pick(&[1, 1, 2, slots.len()]).min(slots.len()) {
        let value = &mut case.values[dice.pick(&slots)];
        let (scalar, count) = (value.shape.scalar, value.lanes.len());
        let range = exponents(scalar, slots.len());
        let only = dice.chance(40).then(|| dice.below(count as u32) as usize);
        // A transform has mostly zeros and ones, and a large translation that another may cancel.
        let far = (value.shape.columns > 1 && dice.chance(50)).then(|| draw(scalar, range, &[], dice));
        for index in (0..count).filter(|&index| only.is_none_or(|only| only == index)) {
            value.lanes[index] = scalar.encode(match far {
                Some(far) => dice.pick(&[0.0, 1.0, 1.0, -1.0, far, far]),
                None => draw(scalar, range, &related, dice),
            });
            related.push(scalar.decode(value.lanes[index]));
        }
    }
    case
}

fn draw(scalar: Scalar, range: (f64, f64), related: &[f64], dice: &mut Dice) -> f64 {
    let mut between = |(low, high): (f64, f64)| libm::exp2(low + (high - low) * fraction(dice));
    let (any, moderate, gap) = (between(range), between((-3.0, 8.0)), between((libm::log2(scalar.epsilon()), -4.0)));
    let other = if related.is_empty() { 1.0 } else { dice.pick(related) };
    let gap = if dice.chance(50) { gap } else { -gap };
    let size = match dice.below(16) {
        0 | 1 => 0.0,
        2 | 3 => 1.0,
        4 => 1.0 + gap,
        5..8 => moderate,
        8..10 => any,
        10 => libm::round(any),
        11 | 12 => other,
        13 | 14 => other * (1.0 + gap),
        _ => dice.pick(&[other + 1.0, 1.0 / other]),
    };
    let size = Some(scalar.decode(scalar.encode(size))).filter(|&size| is_within(range, size)).unwrap_or(moderate);
    if size != 0.0 && dice.chance(40) { -size } else { size }
}
