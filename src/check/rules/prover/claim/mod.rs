//! Encodes a rule at one typing as a formula whose solutions are the rule's counterexamples.

mod guard;
mod model;

pub use model::case;

use super::super::case::Case;
use super::super::instance::{Instance, Node, NodeKind};
use super::number::{Numbers, Unsupported};
use crate::ir::{Datum, Freedoms, Kind, Op, Scalar, Shape};
use crate::rules::expr::Expr;
use crate::rules::syntax::{self, Claim, Index, Slot};
use crate::semantics::smt::bitwise::bit_at;
use crate::semantics::smt::ieee;
use crate::semantics::smt::ops::{Encoder, Outcome, Theory, Value};
use crate::semantics::smt::term::{Sort, Term};
use std::cell::Cell;

/// A variable that is fixed to a value, given as bits.
pub type Pin = (Slot, u64);

/// Both sides of an instance, as terms.
pub struct Encoding<'t, 'i> {
    instance: &'i Instance<'i>,
    encoder: Encoder<'t>,
    numbers: Numbers<'t>,
    pins: &'i [Pin],
    /// The pinned values, for evaluating expressions that depend only on them.
    pinned: Case,
    is_one_lane: bool,
    nodes: Vec<Value<'t>>,
    /// The precondition: the rule matches, its guard holds, its constants have values, and `nnan` and `ninf` hold.
    applies: Cell<Term<'t>>,
}

/// The condition under which the rule is wrong. Only a lanewise rule may have `pins`.
///
/// It splits into cases on the first two `$i` or `select` conditions, since the sides then often become one term.
pub fn failure<'t>(instance: &Instance, encoder: Encoder<'t>, pins: &[Pin]) -> Result<Term<'t>, Unsupported> {
    let mut cases = vec![(encoder.terms.truth(true), pins.to_vec())];
    for (slot, choices) in
        (0..instance.slots.len()).filter_map(|slot| Some((slot, choices(instance, encoder, slot)?))).take(2)
    {
        let split = |(is_so, pins): (Term<'t>, Vec<Pin>)| {
            (0..).zip(&choices).map(move |(value, &is_it)| (is_so & is_it, [&pins[..], &[(slot, value)]].concat()))
        };
        cases = cases.into_iter().flat_map(split).collect();
    }
    let fails = |any, (is_so, pins): &(Term<'t>, Vec<Pin>)| Ok(any | *is_so & pinned_failure(instance, encoder, pins)?);
    cases.iter().try_fold(encoder.terms.truth(false), fails)
}

/// If the variable is a `$i` or the condition of a `select`, a test for each value that it can have.
fn choices<'t>(instance: &Instance, encoder: Encoder<'t>, slot: Slot) -> Option<Vec<Term<'t>>> {
    let Some(node) = instance.slots[slot] else {
        return Some(
            (0..instance.shapes[slot].parts().1).map(|place| spells(index(encoder, slot), place.into())).collect(),
        );
    };
    let is_chosen_by = |user: &Node| matches!(&user.kind, NodeKind::Op(Op::Select, _, args) if args[0] == node);
    (instance.is_lanewise() && instance.is_free(slot) && instance.nodes.iter().any(is_chosen_by)).then(|| {
        let condition = variable(encoder, slot, 0, Scalar::BOOL);
        vec![!condition, condition]
    })
}

/// The two bits of a `$i`.
fn index(encoder: Encoder<'_>, slot: Slot) -> [Term<'_>; 2] {
    [0, 1].map(|bit| encoder.terms.symbol(format!("index_{slot}_{bit}"), Sort::Bool))
}

fn spells<'t>([low, high]: [Term<'t>; 2], place: usize) -> Term<'t> {
    (if place & 1 == 1 { low } else { !low }) & (if place & 2 == 2 { high } else { !high })
}

fn pinned_failure<'t>(instance: &Instance, encoder: Encoder<'t>, pins: &[Pin]) -> Result<Term<'t>, Unsupported> {
    let folded = Encoding::new(instance, encoder, pins)?;
    let mut failure = folded.failure(None);
    if instance.depends_on_driver() {
        let contrary = Encoding::new(instance, Encoder { contrary: true, ..encoder }, pins)?;
        failure = failure | contrary.failure(instance.is_one_way().then(|| &folded.nodes[instance.left]));
    }
    Ok(failure)
}

/// The condition under which the rule applies and its left side is defined.
pub fn relevance<'t>(instance: &Instance, encoder: Encoder<'t>) -> Result<Term<'t>, Unsupported> {
    let encoding = Encoding::new(instance, encoder, &[])?;
    let left = &encoding.nodes[instance.left];
    Ok(encoding.applies.get() & !left.traps & encoder.terms.any(left.lanes.iter().map(|lane| !lane.undefined)))
}

/// The symbol for a lane of a variable.
pub fn variable<'t>(encoder: Encoder<'t>, slot: Slot, lane: usize, scalar: Scalar) -> Term<'t> {
    encoder.terms.symbol(format!("value_{slot}_{lane}"), encoder.theory.sort(scalar))
}

impl<'t, 'i> Encoding<'t, 'i> {
    fn new(instance: &'i Instance<'i>, encoder: Encoder<'t>, pins: &'i [Pin]) -> Result<Self, Unsupported> {
        let mut pinned = Case::new(instance);
        pins.iter().for_each(|&(slot, bits)| pinned.values[slot] = Datum::splat(instance.shapes[slot], bits));
        let floats = instance.nodes.iter().map(|node| node.shape.scalar).filter(|scalar| scalar.is_float());
        let numbers = Numbers { encoder, precision: floats.fold(Scalar::F32, Scalar::max) };
        let (is_one_lane, applies) = (instance.is_lanewise(), Cell::new(encoder.terms.truth(true)));
        let mut encoding =
            Encoding { instance, encoder, numbers, pins, pinned, is_one_lane, nodes: Vec::new(), applies };
        for node in &instance.nodes {
            let value = encoding.node(&node.kind, encoding.shape(node.shape))?;
            encoding.nodes.push(value);
        }
        encoding.require_match()?;
        Ok(encoding)
    }

    fn shape(&self, shape: Shape) -> Shape {
        if self.is_one_lane { shape.scalar.into() } else { shape }
    }

    fn require(&self, condition: Term<'t>) {
        self.applies.set(self.applies.get() & condition);
    }

    fn value(&self, slot: Slot) -> &Value<'t> {
        &self.nodes[self.instance.slots[slot].expect("only a `$i` has no node")]
    }

    fn literal(&self, scalar: Scalar, bits: u64) -> Term<'t> {
        let terms = self.encoder.terms;
        if scalar.kind == Kind::Bool { terms.truth(bits != 0) } else { terms.bits(bits.into(), scalar.bits.into()) }
    }

    fn index(&self, slot: Slot) -> [Term<'t>; 2] {
        match self.pins.iter().find(|pin| pin.0 == slot) {
            Some(&(_, place)) => [1, 2].map(|bit| self.encoder.terms.truth(place & bit != 0)),
            None => index(self.encoder, slot),
        }
    }

    fn is_part(&self, index: Index, place: usize) -> Term<'t> {
        match index {
            Index::Fixed(part) => self.encoder.terms.truth(part as usize == place),
            Index::Bound(slot) => spells(self.index(slot), place),
        }
    }

    fn node(&self, kind: &NodeKind, shape: Shape) -> Result<Value<'t>, Unsupported> {
        let (lanes, scalar) = (0..shape.lanes(), shape.scalar);
        Ok(match *kind {
            NodeKind::Variable(slot) => match self.pins.iter().find(|pin| pin.0 == slot) {
                Some(&(_, bits)) => Value::new(shape, lanes.map(|_| self.literal(scalar, bits))),
                None => Value::new(shape, lanes.map(|lane| variable(self.encoder, slot, lane, scalar))),
            },
            NodeKind::Literal(_, number) if self.encoder.theory.sort(scalar) == Sort::Real => {
                self.constant(&Expr::Literal(number), shape)?
            }
            NodeKind::Literal(bits, _) => Value::new(shape, lanes.map(|_| self.literal(scalar, bits))),
            NodeKind::Computed(expr) => self.constant(expr, shape)?,
            NodeKind::Op(op, index, ref args) => {
                let args: Vec<&Value> = args.iter().map(|&arg| &self.nodes[arg]).collect();
                self.encoder.encode(op, &|place| self.is_part(index, place), shape, &args)
            }
        })
    }

    fn require_match(&self) -> Result<(), Unsupported> {
        let (instance, terms) = (self.instance, self.encoder.terms);
        for slot in (0..instance.slots.len()).filter(|&slot| instance.sort(slot) == syntax::Sort::Lane) {
            let count = instance.shapes[slot].parts().1.into();
            self.require(terms.any((0..count).map(|place| self.is_part(Index::Bound(slot), place))));
        }
        for &(a, b) in &instance.aliases {
            self.require(is_same(&self.nodes[a], &self.nodes[b]));
        }
        for value in instance.assumed_floats().map(|at| &self.nodes[at]) {
            for lane in &value.lanes {
                let float = self.encoder.float(lane.value);
                for (freedom, is_so, pole) in [
                    (Freedoms::NNAN, float.is_nan(), lane.poles[0]),
                    (Freedoms::NINF, float.is_infinite(), lane.poles[1]),
                ] {
                    if instance.rule.needs.contains(freedom) {
                        self.require(value.traps | !(is_so & !lane.undefined | pole));
                    }
                }
            }
        }
        if let Some(guard) = &instance.rule.guard {
            for lane in 0..self.lanes(guard) {
                let (truth, has_value) = self.expr(guard, lane)?;
                self.require(has_value & self.numbers.truth(truth).unwrap_or(terms.truth(false)));
            }
        }
        Ok(())
    }

    /// `excuse` is another result that the left side may give, which the right side may match instead.
    fn failure(&self, excuse: Option<&Value<'t>>) -> Term<'t> {
        let (instance, terms) = (self.instance, self.encoder.terms);
        let (left, right) = (&self.nodes[instance.left], &self.nodes[instance.right]);
        let both_ways = terms.truth(!instance.is_one_way());
        // A step of a lowering may be infinite. The reals cannot express that, so those inputs are left to the tester.
        let counts = terms.truth(self.encoder.theory != Theory::Real || instance.rule.claim != Claim::Lowers);
        let lanes = (0..left.lanes.len()).map(|lane| {
            let (a, b) = (left.lane(lane), right.lane(lane));
            let is_excused = terms.any(excuse.map(|other| self.agree(other.lane(lane), b)));
            let is_lost = b.undefined & (counts | !self.meets_a_pole());
            !a.undefined & (is_lost | !b.undefined & !self.agree(a, b) & !is_excused)
                | both_ways & a.undefined & !b.undefined
        });
        self.applies.get() & (!left.traps & (right.traps | terms.any(lanes)) | both_ways & left.traps & !right.traps)
    }

    fn meets_a_pole(&self) -> Term<'t> {
        let lanes = self.nodes[self.instance.left + 1..].iter().flat_map(|value| &value.lanes);
        self.encoder.terms.any(lanes.map(|lane| lane.poles[1]))
    }

    fn agree(&self, a: Outcome<'t>, b: Outcome<'t>) -> Term<'t> {
        let (a, b, instance) = (a.value, b.value, self.instance);
        if self.encoder.theory == Theory::Bitwise && a.sort != Sort::Bool {
            // The sides differ if there is a place at which they do.
            let place = self.encoder.terms.symbol("place".into(), Sort::Bits(a.width().ilog2()));
            return bit_at(a, place).equals(bit_at(b, place));
        }
        if a.sort == Sort::Real || !instance.nodes[instance.left].shape.scalar.is_float() {
            return a.equals(b);
        }
        let zeros = self.encoder.terms.truth(instance.rule.needs.contains(Freedoms::NSZ));
        a.equals(b) | ieee::is_nan(a) & ieee::is_nan(b) | zeros & ieee::is_zero(a) & ieee::is_zero(b)
    }
}

fn is_same<'t>(a: &Value<'t>, b: &Value<'t>) -> Term<'t> {
    let terms = a.traps.terms;
    if a.shape != b.shape {
        return terms.truth(false);
    }
    let lanes = a.lanes.iter().zip(&b.lanes);
    terms.all(lanes.map(|(a, b)| a.undefined.equals(b.undefined) & (a.undefined | a.value.equals(b.value))))
}
