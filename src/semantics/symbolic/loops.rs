//! Unrolls a loop, or summarizes it by one trip.

use super::control::Frame;
use super::memory::Written;
use super::state::{State, Value};
use super::{Carried, Executor, Head, Loop, Node, Obstacle, Unrolling};
use crate::ir::Scalar;
use crate::semantics::interp::code::Slot;
use std::collections::BTreeMap;

impl Unrolling {
    /// The most trips that are unrolled: in all, and of those in which no constant decided an exit test.
    fn limits(self) -> (u32, u32) {
        match self {
            Unrolling::Counted => (65, 0),
            Unrolling::All => (260, 260),
            Unrolling::Cut => (260, 2),
        }
    }
}

/// The lengths of all that a trip adds to.
struct Checkpoint([usize; 6], super::memory::Checkpoint);

impl Executor<'_> {
    fn checkpoint(&self) -> Checkpoint {
        let trace = &self.trace;
        let lengths = [
            trace.events.len(),
            trace.loops.len(),
            trace.traps.len(),
            trace.extents.len(),
            self.ended.len(),
            self.shared.len(),
        ];
        Checkpoint(lengths, trace.memory.checkpoint())
    }

    fn restore(&mut self, &Checkpoint([events, loops, traps, extents, ended, shared], memory): &Checkpoint) {
        self.trace.events.truncate(events);
        self.trace.loops.truncate(loops);
        self.trace.traps.truncate(traps);
        self.trace.extents.truncate(extents);
        self.ended.truncate(ended);
        self.shared.truncate(shared);
        self.trace.memory.restore(memory);
    }

    pub(super) fn run_loop(
        &mut self,
        frame: &mut Frame,
        header: u32,
        latch: u32,
        entry: State,
    ) -> Result<(), Obstacle> {
        let (before, mut inner) = (self.checkpoint(), Frame::new(frame.result, latch));
        if !self.unroll(&mut inner, header, entry.clone())? {
            self.restore(&before);
            let outer = self.open_loop.replace(self.trace.loops.len() as u32);
            inner = self.summarize(|| Frame::new(frame.result, latch), header, &entry)?;
            self.open_loop = outer;
        }
        frame.absorb(inner);
        Ok(())
    }

    /// Returns the state at the back edge.
    fn trip(&mut self, frame: &mut Frame, header: u32, state: State) -> Result<Option<State>, Obstacle> {
        self.run_from(frame, header, state)?;
        self.join(std::mem::take(&mut frame.repeating))
    }

    /// Returns whether all paths have left the loop.
    fn unroll(&mut self, frame: &mut Frame, header: u32, mut state: State) -> Result<bool, Obstacle> {
        let (trips, mut uncounted) = self.settings.unrolling.limits();
        for _ in 0..trips {
            let Some(next) = self.trip(frame, header, state)? else { return Ok(true) };
            state = next;
            let Some(left) = uncounted.checked_sub((!std::mem::take(&mut frame.is_counted)).into()) else { break };
            uncounted = left;
        }
        let is_cut = self.settings.unrolling == Unrolling::Cut;
        self.trap(&state, if is_cut { Node::TRUE } else { Node::FALSE });
        Ok(is_cut)
    }

    /// Runs one trip with more and more of the values and the memory unknown, until it changes nothing else.
    fn summarize(&mut self, new_frame: impl Fn() -> Frame, header: u32, entry: &State) -> Result<Frame, Obstacle> {
        let (before, number) = (self.checkpoint(), self.trace.loops.len());
        let (mut changed, mut written) = (BTreeMap::<u32, Value>::new(), Written::default());
        loop {
            let (mut start, mut frame) = (entry.clone(), new_frame());
            let traps = [self.trace.traps.len(); 2];
            self.trace.loops.push(Loop { guards: [entry.guard(), Node::FALSE], traps, carried: Vec::new() });
            changed.iter().for_each(|(&slot, value)| start.set(Slot(slot), value.clone()));
            if !written.is_empty() {
                let event = self.show_memory(entry, "the start of a loop");
                self.trace.memory.refresh(&entry.path, entry.guard(), event, written.clone());
            }
            let (log, known) = (self.trace.memory.checkpoint(), changed.len());
            let Some(end) = self.trip(&mut frame, header, start.clone())? else { return Ok(frame) };
            for slot in start.differences(&end).into_iter().filter(|&slot| *start.get(slot) != Value::Unset) {
                let scalar = self.common_type(start.get(slot), end.get(slot));
                let head =
                    Head::Carried { side: self.settings.side, of_loop: number as u32, cell: slot.0, is_defined: false };
                let symbol =
                    scalar.map_or(Value::Unknown, |scalar| Value::Number(self.graph.intern(head, scalar, &[])));
                changed.entry(slot.0).or_insert(symbol);
            }
            if self.trace.memory.add_written_since(log, &mut written) || changed.len() > known {
                self.restore(&before);
                continue;
            }
            if !written.is_empty() {
                self.show_memory(&end, "the end of a loop's trip");
            }
            let mut carried = Vec::new();
            for (slot, value) in changed {
                let Value::Number(symbol) = value else { continue };
                let scalar = self.graph.scalar(symbol);
                let values = [self.number(entry, Slot(slot), scalar)?, self.number(&end, Slot(slot), scalar)?];
                carried.push(Carried { symbol, values });
            }
            let traps = [traps[0], self.trace.traps.len()];
            self.trace.loops[number] = Loop { guards: [entry.guard(), end.guard()], traps, carried };
            return Ok(frame);
        }
    }

    fn common_type(&self, a: &Value, b: &Value) -> Option<Scalar> {
        match (a, b) {
            (&Value::Number(node), Value::Number(_) | Value::Undefined) | (Value::Undefined, &Value::Number(node)) => {
                Some(self.graph.scalar(node))
            }
            _ => None,
        }
    }
}
