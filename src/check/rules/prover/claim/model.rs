//! Turns the solver's model into values for a rule's variables.

use super::Pin;
use crate::analysis::facts::Facts;
use crate::check::rules::case::Case;
use crate::check::rules::instance::Instance;
use crate::ir::Scalar;
use crate::rules::expr::Query;
use crate::semantics::smt::solver::{Literal, Model};

/// The case that a model describes. Anything that the model leaves out is 0.
pub fn case(instance: &Instance, model: &Model, pins: &[Pin]) -> Case {
    let read = |name: String, scalar: Scalar| match *model.get(&name)? {
        Literal::Bits(bits) => Some(bits),
        Literal::Real(real) => Some(scalar.encode(real)),
    };
    let bits = |name| read(name, Scalar::float(64));
    let mut case = Case::new(instance);
    for (slot, value) in case.values.iter_mut().enumerate() {
        for lane in 0..value.lanes.len() {
            let name = format!("value_{slot}_{}", if instance.is_lanewise() { 0 } else { lane });
            let index = (0..2).filter_map(|bit| Some(bits(format!("index_{slot}_{bit}"))? << bit)).sum();
            let pinned = pins.iter().find(|pin| pin.0 == slot).map(|pin| pin.1);
            value.lanes[lane] = pinned.or_else(|| read(name, value.shape.scalar)).unwrap_or(index);
        }
        case.variations[slot] = bits(format!("variation_{slot}")).unwrap_or(0) as u8;
    }
    case.hints = (0..64).filter_map(|place| Some(bits(format!("hint_{place}"))? << place)).sum();
    for (query, slot) in instance.analysed() {
        let Some(answer) = bits(format!("{}_{slot}", query.name())) else { continue };
        let scalar = instance.shapes[slot].scalar;
        let facts = case.widenings[slot].get_or_insert(Facts::unknown(scalar));
        match query {
            Query::Zeros => facts.zeros = answer,
            Query::Ones => facts.ones = answer,
            Query::Lo if scalar.is_float() => facts.float.lo = f64::from_bits(answer),
            Query::Hi if scalar.is_float() => facts.float.hi = f64::from_bits(answer),
            Query::Lo => facts.unsigned.0 = answer,
            Query::Hi => facts.unsigned.1 = answer,
            Query::SignedLo => facts.signed.0 = scalar.signed(answer),
            Query::SignedHi => facts.signed.1 = scalar.signed(answer),
            Query::IsWhole => facts.float.whole = answer == 1,
            _ => facts.float.number = answer == 1,
        }
    }
    case
}
