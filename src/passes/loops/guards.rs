//! Recognizes a loop exit that cannot be taken within 2³² trips.
//!
//! WGSL compilers make every loop finite with a 64-bit counter, usually kept as two words. It may count up or down, in a
//! vector or in scalars. What matters is that the exit needs some word to reach a value that is far away, and that each
//! trip moves that word by at most one.

use crate::analysis::control_flow::FunctionView;
use crate::analysis::trips::{Exit, Loop};
use crate::ir::{InstData, Op, Value};

/// How many `and`s, `or`s and `not`s deep an exit's condition is searched.
const MAX_DEPTH: u32 = 4;

/// One lane of a value. A scalar has only lane 0.
type Lane = (Value, usize);

pub fn outlasts_32_bits(view: &FunctionView, of: &Loop, exit: &Exit) -> bool {
    let guard = Guard { view, of };
    guard.is_far((exit.condition, 0), exit.leaves_when, MAX_DEPTH) == Some(true)
}

struct Guard<'a, 'b> {
    view: &'a FunctionView<'b>,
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
        let (data, at) = self.definition((next, lane))?;
        let is_counter = |value| self.source((value, at)) == counter;
        let step = match (data.op, data.args.as_slice()) {
            (Op::IAdd | Op::ISub, &[from, step]) if is_counter(from) => step,
            (Op::IAdd, &[step, from]) if is_counter(from) => step,
            _ => return None,
        };
        // The first trip is run, since it tells that a high word starts without a carry.
        let second = self.of.exact_value(self.view, param, 1)?;
        let mask = second.shape.scalar.mask();
        let goes_up = match self.only_nonzero_value((step, at))? {
            1 => data.op == Op::IAdd,
            minus_one if minus_one == mask => data.op == Op::ISub,
            _ => return None,
        };
        let distance =
            if goes_up { goal.wrapping_sub(second.lanes[lane]) } else { second.lanes[lane].wrapping_sub(goal) };
        (self.constant((first?, lane))? != goal).then_some((distance & mask).saturating_add(1))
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
