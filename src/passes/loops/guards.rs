//! Recognizes a loop exit that cannot be taken within 2³² trips.
//!
//! WGSL compilers make every loop finite with a 64-bit counter, usually kept as two words. It may count up or down, in a
//! vector or in scalars. What matters is that the exit needs some word to reach a value that is far away, and that each
//! trip moves that word by at most one.
//!
//! naga sets its counters once for a whole function, so that of an inner loop goes on from where it stood. Such a counter
//! is out of reach if it needs 2⁶³ steps in all, which would take a GPU centuries.

use crate::analysis::control_flow::FunctionView;
use crate::analysis::incoming::Incoming;
use crate::analysis::trips::{Exit, Loop};
use crate::ir::{InstData, Op, Value};
use crate::support::hash::HashSet;

/// How many `and`s, `or`s and `not`s deep an exit's condition is searched.
const MAX_DEPTH: u32 = 4;
/// How many block parameters a counter is followed through, between two runs of its loop.
const MAX_PARAMS: usize = 64;

/// One lane of a value. A scalar has only lane 0.
type Lane = (Value, usize);

pub fn outlasts_32_bits(view: &FunctionView, incoming: &Incoming, of: &Loop, exit: &Exit) -> bool {
    let guard = Guard { view, incoming, of };
    guard.is_far((exit.condition, 0), exit.leaves_when, MAX_DEPTH) == Some(true)
}

struct Guard<'a, 'b> {
    view: &'a FunctionView<'b>,
    incoming: &'a Incoming,
    of: &'a Loop,
}

impl Guard<'_, '_> {
    /// Whether `condition` cannot equal `outcome` on the first 2³² trips.
    fn is_far(&self, condition: Lane, outcome: bool, depth: u32) -> Option<bool> {
        let (depth, (data, lane)) = (depth.checked_sub(1)?, self.definition(condition)?);
        let is_far = |part, outcome| self.is_far(part, outcome, depth) == Some(true);
        Some(match (data.op, outcome) {
            (Op::Not, _) => is_far((data.args[0], lane), !outcome),
            (Op::And, true) | (Op::Or, false) => data.args.iter().any(|&arg| is_far((arg, lane), outcome)),
            (Op::All, true) | (Op::Any, false) => {
                let shape = self.view.decls.shape(self.view.function.type_of(self.view.decls, data.args[0]))?;
                (0..shape.lanes()).any(|lane| is_far((data.args[0], lane), outcome))
            }
            (Op::IEq, true) | (Op::INe, false) => {
                let (a, b) = ((data.args[0], lane), (data.args[1], lane));
                self.least_trips(a, b).or_else(|| self.least_trips(b, a))? > u32::MAX.into()
            }
            _ => false,
        })
    }

    /// A lower bound on the trips that `counter` needs to reach the constant `goal`.
    fn least_trips(&self, counter: Lane, goal: Lane) -> Option<u64> {
        let (goal, counter @ (param, lane)) = (self.constant(goal)?, self.source(counter));
        let (first, next) = self.of.recurrence(self.view, param)?;
        let (step, goes_up) = self.step(counter, next)?;
        let scalar = self.view.decls.shape(self.view.function.type_of(self.view.decls, param))?.scalar;
        let distance =
            |from: u64| if goes_up { goal.wrapping_sub(from) } else { from.wrapping_sub(goal) } & scalar.mask();
        let Some(start) = self.constant((first?, lane)) else {
            let start = self.constant((self.origin(param, next)?, lane))?;
            let is_far = scalar.bits == 32 && self.is_carry(step, param, next)? && distance(start) >= 1 << 31;
            return is_far.then_some(u64::MAX);
        };
        // The first trip is run, since it tells that a high word starts without a carry.
        let second = self.of.exact_value(self.view, param, 1)?;
        (start != goal).then_some(distance(second.lanes[lane]).saturating_add(1))
    }

    /// What a trip adds to `counter` or takes from it to make `next`, if that is at most one, and whether it goes up.
    fn step(&self, counter: Lane, next: Value) -> Option<(Lane, bool)> {
        let (data, at) = self.definition((next, counter.1))?;
        let is_counter = |value| self.source((value, at)) == counter;
        let step = match (data.op, data.args.as_slice()) {
            (Op::IAdd | Op::ISub, &[from, step]) if is_counter(from) => (step, at),
            (Op::IAdd, &[step, from]) if is_counter(from) => (step, at),
            _ => return None,
        };
        match self.only_nonzero_value(step)? {
            1 => Some((step, data.op == Op::IAdd)),
            minus_one if minus_one == self.view.decls.shape(data.ty)?.scalar.mask() => {
                Some((step, data.op == Op::ISub))
            }
            _ => None,
        }
    }

    /// Whether `step` is zero except when another lane of `param`, which moves on every trip, has one value.
    fn is_carry(&self, step: Lane, param: Value, next: Value) -> Option<bool> {
        let (select, lane) = self.definition(step).filter(|(data, _)| data.op == Op::Select)?;
        let (test, at) = self.definition((select.args[0], lane)).filter(|(data, _)| data.op == Op::IEq)?;
        let [a, b] = [0, 1].map(|side| self.source((test.args[side], at)));
        let low = self.constant(b).and(Some(a)).or(self.constant(a).and(Some(b))).filter(|low| low.0 == param)?;
        Some(self.constant((select.args[2], lane))? == 0 && self.constant(self.step(low, next)?.0).is_some())
    }

    /// The one value that `param` starts from, if otherwise it is only ever passed on, or stepped to `next`.
    fn origin(&self, param: Value, next: Value) -> Option<Value> {
        let (mut pending, mut seen, mut origin) = (vec![param], HashSet::default(), None);
        while let Some(value) = pending.pop() {
            match value.inst().and_then(|inst| self.incoming.of(inst)) {
                Some(_) if seen.len() == MAX_PARAMS => return None,
                Some(args) if seen.insert(value) => pending.extend(args),
                None if value != next && *origin.get_or_insert(value) != value => return None,
                _ => {}
            }
        }
        origin
    }

    /// The constant that `value` is whenever it is not zero.
    fn only_nonzero_value(&self, value: Lane) -> Option<u64> {
        self.constant(value).or_else(|| {
            let (select, lane) = self.definition(value).filter(|(data, _)| data.op == Op::Select)?;
            let (a, b) = (self.constant((select.args[1], lane))?, self.constant((select.args[2], lane))?);
            (a == 0 || b == 0).then_some(a | b)
        })
    }

    fn constant(&self, lane: Lane) -> Option<u64> {
        let (value, lane) = self.source(lane);
        self.view.decls.datum(value)?.lanes.get(lane).copied()
    }

    /// The instruction that computes a lane at full precision, and which of its lanes that is.
    fn definition(&self, lane: Lane) -> Option<(&InstData, usize)> {
        let (value, lane) = self.source(lane);
        Some((&self.view.function.insts[value.inst()?], lane)).filter(|(data, _)| !data.flags.relaxed)
    }

    /// Looks through the instructions that only move lanes between scalars and vectors.
    fn source(&self, (mut value, mut lane): Lane) -> Lane {
        let FunctionView { decls, function, .. } = self.view;
        let is_vector = |value| decls.shape(function.type_of(decls, value)).is_some_and(|shape| shape.is_vector());
        while let Some(data) = value.inst().map(|inst| &function.insts[inst]).filter(|data| !data.flags.relaxed) {
            (value, lane) = match data.op {
                Op::Splat => (data.args[0], 0),
                Op::Construct if is_vector(value) => (data.args[lane], 0),
                Op::Extract if is_vector(data.args[0]) => (data.args[0], data.imm as usize),
                _ => break,
            };
        }
        (value, lane)
    }
}
