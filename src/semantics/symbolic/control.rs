//! Runs the blocks of a function in order, each once for all the paths that reach it.

use super::state::{State, Value};
use super::{Executor, Node, Obstacle};
use crate::ir::{Op, Scalar};
use crate::semantics::interp::code::{Edge, Move, Slot, Step};
use std::collections::BTreeMap;

/// The paths that wait in a function, or in a loop of it.
pub struct Frame {
    pub pending: BTreeMap<u32, Vec<State>>,
    pub returned: Vec<State>,
    /// The paths that have taken the loop's back edge.
    pub repeating: Vec<State>,
    /// Where the function's result goes.
    pub result: Slot,
    /// The last block that belongs to it.
    pub last: u32,
    /// Whether a computed constant has kept a path from leaving the loop.
    pub is_counted: bool,
}

impl Frame {
    pub fn new(result: Slot, last: u32) -> Frame {
        Frame { pending: BTreeMap::new(), returned: Vec::new(), repeating: Vec::new(), result, last, is_counted: false }
    }

    /// Takes over the paths that have left a loop.
    pub fn absorb(&mut self, inner: Frame) {
        inner.pending.into_iter().for_each(|(block, states)| self.pending.entry(block).or_default().extend(states));
        self.returned.extend(inner.returned);
    }
}

impl Executor<'_> {
    /// Returns the state after the call, if it can return.
    pub(super) fn call(&mut self, entry: u32, state: State, result: Slot) -> Result<Option<State>, Obstacle> {
        let mut frame = Frame::new(result, u32::MAX);
        self.run_from(&mut frame, entry, state)?;
        self.join(frame.returned)
    }

    /// Runs `first`, and then all of the frame's blocks that it leads to.
    pub(super) fn run_from(&mut self, frame: &mut Frame, first: u32, state: State) -> Result<(), Obstacle> {
        self.block(frame, first, state)?;
        while let Some(next) = frame.pending.first_entry().filter(|next| *next.key() <= frame.last) {
            let (block, states) = next.remove_entry();
            let state = self.join(states)?.expect("a block waits only once a path has reached it");
            match self.program.latches.get(&block) {
                Some(&latch) => self.run_loop(frame, block, latch, state)?,
                None => self.block(frame, block, state)?,
            }
        }
        Ok(())
    }

    fn block(&mut self, frame: &mut Frame, block: u32, mut state: State) -> Result<(), Obstacle> {
        for step in &self.program.steps[self.program.starts[block as usize] as usize..] {
            self.spend(1)?;
            match step {
                Step::Lanewise(step) => self.lanewise(&mut state, step)?,
                Step::Whole(step) => self.whole(&mut state, step)?,
                &Step::Move(moved) => self.copy(&mut state, &[moved])?,
                &Step::Select { condition, stride, choices: [no, yes], out, count, .. } => {
                    for cell in 0..count {
                        let condition = self.number(&state, condition.plus(cell * stride), Scalar::BOOL)?;
                        let [yes, no] = [yes, no].map(|slot| self.get(&state, slot.plus(cell)));
                        state.set(out.plus(cell), self.choose(condition, yes, no));
                    }
                    self.spend(count as usize)?;
                }
                &Step::Clear { slot, count } => {
                    (0..count).for_each(|cell| state.set(slot.plus(cell), Value::Undefined));
                    self.spend(count as usize / 4)?;
                }
                Step::Access { base, space, path, out } => self.access(&mut state, *base, *space, path, *out)?,
                &Step::Load { pointer, space, out } => {
                    let nodes = self.load(&state, pointer, space, out.ty)?;
                    state.set_numbers(out.slot, nodes);
                }
                &Step::Store { pointer, space, value } => {
                    let nodes = self.numbers(&state, value)?;
                    self.store(&mut state, pointer, space, value.ty, &nodes)?;
                }
                Step::Raw(step) => self.raw(&mut state, step)?,
                Step::Call { edge, out, .. } => {
                    self.copy(&mut state, &edge.moves)?;
                    let Some(after) = self.call(edge.block, state, *out)? else { return Ok(()) };
                    state = after;
                }
                Step::Jump(edge) => return self.follow(frame, edge, state),
                Step::Switch { selector, cases, edges } => return self.branch(frame, *selector, cases, edges, state),
                &Step::Return { value, count } => {
                    self.copy(&mut state, &[Move { to: frame.result, from: value, count }])?;
                    frame.returned.push(state);
                    return Ok(());
                }
                Step::Exit(step) => return self.exit(state, step),
                Step::Unreachable => {
                    self.trap(&state, Node::TRUE);
                    break;
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, frame: &mut Frame, edge: &Edge, mut state: State) -> Result<(), Obstacle> {
        self.copy(&mut state, &edge.moves)?;
        let is_back_edge = matches!(edge.counter, Some((_, true)));
        if is_back_edge { &mut frame.repeating } else { frame.pending.entry(edge.block).or_default() }.push(state);
        Ok(())
    }

    fn branch(
        &mut self,
        frame: &mut Frame,
        slot: Slot,
        cases: &[(u64, u32)],
        edges: &[Edge],
        mut state: State,
    ) -> Result<(), Obstacle> {
        if edges.iter().all(|edge| edge.block == edges[0].block) {
            return self.follow(frame, &edges[0], state);
        }
        let selector = self.number(&state, slot, Scalar::BOOL)?;
        let is_undefined = self.graph.is_undefined(selector);
        self.trap(&state, is_undefined);
        let is_computed = slot.0 & Slot::OWN != 0 && self.graph.bits(selector).is_some();
        frame.is_counted |= is_computed && edges.iter().any(|edge| self.leaves(frame, edge.block));
        for &(bits, edge) in cases {
            let taken = match self.graph.scalar(selector) {
                Scalar::BOOL if bits == 0 => self.graph.not(selector),
                _ => self.graph.with_constant(Op::IEq, selector, bits),
            };
            let passed = self.graph.not(taken);
            if taken == Node::TRUE || state.path.contains(&taken) {
                return self.follow(frame, &edges[edge as usize], state);
            }
            if passed != Node::TRUE && !state.path.contains(&passed) {
                self.spend(state.size())?;
                let mut other = state.clone();
                other.assume(self.graph, taken);
                self.follow(frame, &edges[edge as usize], other)?;
                state.assume(self.graph, passed);
            }
        }
        self.follow(frame, &edges[0], state)
    }

    /// Whether `block` is outside the loop, or only leads out of it.
    fn leaves(&self, frame: &Frame, block: u32) -> bool {
        let end = self.program.starts.get(block as usize + 1).filter(|_| block < frame.last);
        match end.map(|&end| &self.program.steps[end as usize - 1]) {
            Some(Step::Jump(edge)) => edge.block > frame.last,
            Some(Step::Return { .. } | Step::Exit(_)) => true,
            _ => block > frame.last,
        }
    }
}
