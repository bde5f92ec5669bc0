//! The values along one path, and how paths are joined.

use super::pointers::Pointer;
use super::{Executor, Graph, Node, Obstacle};
use crate::ir::Scalar;
use crate::semantics::interp::code::{Move, Slot, Typed};
use std::rc::Rc;

/// Paths share the runs of this many cells that neither has changed.
const CHUNK: usize = 32;

#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    /// The result of an instruction that has not run on this path, so that nothing reads it.
    Unset,
    Undefined,
    /// A scalar or a handle.
    Number(Node),
    Pointer(Rc<Pointer>),
    /// No term stands for it, as for a pointer that depends on a branch.
    Unknown,
}

/// What an invocation has besides its values. These cells come after the program's.
#[derive(Clone, Copy)]
pub enum Register {
    Discarded,
    /// The number of the latest event that may have changed an image, plus one.
    Epoch,
    /// The instruction that has ended the invocation. Its operands follow.
    Exit,
}

/// The cells that [`Register::Exit`] takes.
pub const EXIT_CELLS: u32 = 4;

#[derive(Clone)]
pub struct State {
    /// The conditions that lead here.
    pub path: Vec<Node>,
    guard: Node,
    chunks: Vec<Rc<[Value; CHUNK]>>,
}

impl State {
    pub fn new(own_cells: u32) -> State {
        let count = (own_cells + Register::Exit as u32 + EXIT_CELLS) as usize;
        let unset = Rc::new(std::array::from_fn(|_| Value::Unset));
        State {
            path: Vec::new(),
            guard: Node::TRUE,
            chunks: std::iter::repeat_n(unset, count.div_ceil(CHUNK)).collect(),
        }
    }

    /// Whether this path is taken.
    pub fn guard(&self) -> Node {
        self.guard
    }

    /// The work of copying it, in steps.
    pub fn size(&self) -> usize {
        (self.chunks.len() + self.path.len()) / 16
    }

    pub fn assume(&mut self, graph: &mut Graph, condition: Node) {
        if condition != Node::TRUE {
            self.path.push(condition);
            self.guard = graph.and(self.guard, condition);
        }
    }

    pub fn get(&self, slot: Slot) -> &Value {
        &self.chunks[slot.index(0) / CHUNK][slot.index(0) % CHUNK]
    }

    pub fn set(&mut self, slot: Slot, value: Value) {
        if *self.get(slot) != value {
            Rc::make_mut(&mut self.chunks[slot.index(0) / CHUNK])[slot.index(0) % CHUNK] = value;
        }
    }

    pub fn set_numbers(&mut self, slot: Slot, nodes: impl IntoIterator<Item = Node>) {
        (0..).zip(nodes).for_each(|(cell, node)| self.set(slot.plus(cell), Value::Number(node)));
    }

    pub fn differences(&self, other: &State) -> Vec<Slot> {
        let chunks = self.chunks.iter().zip(&other.chunks).enumerate().filter(|(_, (a, b))| !Rc::ptr_eq(a, b));
        let slots = chunks.flat_map(|(chunk, _)| chunk * CHUNK..(chunk + 1) * CHUNK);
        slots.map(|cell| Slot(Slot::OWN | cell as u32)).filter(|&slot| self.get(slot) != other.get(slot)).collect()
    }
}

impl Executor<'_> {
    pub(super) fn register(&self, register: Register) -> Slot {
        Slot(Slot::OWN | (self.program.own_cells + register as u32))
    }

    pub(super) fn get(&self, state: &State, slot: Slot) -> Value {
        if slot.0 & Slot::OWN == 0 { &self.fixed[slot.0 as usize] } else { state.get(slot) }.clone()
    }

    /// `scalar` is the type to give it if it is undefined.
    pub(super) fn number(&mut self, state: &State, slot: Slot, scalar: Scalar) -> Result<Node, Obstacle> {
        match self.get(state, slot) {
            Value::Number(node) => Ok(node),
            Value::Unset | Value::Undefined => Ok(self.graph.undefined(scalar)),
            Value::Pointer(_) => Err(Obstacle("a pointer that is used as a value")),
            Value::Unknown => Err(Obstacle("a specialization constant or a pointer that cannot be followed")),
        }
    }

    pub(super) fn numbers(&mut self, state: &State, value: Typed) -> Result<Vec<Node>, Obstacle> {
        self.spend(self.program.layouts[value.ty].cells as usize)?;
        let scalars = self.program.layouts.scalars(value.ty);
        (0..).zip(scalars).map(|(cell, scalar)| self.number(state, value.slot.plus(cell), scalar)).collect()
    }

    /// Does the moves all at once.
    pub(super) fn copy(&mut self, state: &mut State, moves: &[Move]) -> Result<(), Obstacle> {
        let cells = moves.iter().flat_map(|it| (0..it.count).map(|cell| (it.to.plus(cell), it.from.plus(cell))));
        let values: Vec<_> = cells.map(|(to, from)| (to, self.get(state, from))).collect();
        self.spend(values.len() / 4)?;
        values.into_iter().for_each(|(to, value)| state.set(to, value));
        Ok(())
    }

    pub(super) fn choose(&mut self, condition: Node, yes: Value, no: Value) -> Value {
        let [yes, no] = match (yes, no) {
            (only, _) if condition == Node::TRUE => return only,
            (_, only) if condition == Node::FALSE => return only,
            (only, Value::Unset) | (Value::Unset, only) => return only,
            (yes, no) if yes == no => return yes,
            (Value::Number(yes), Value::Undefined) => [yes, self.graph.undefined(self.graph.scalar(yes))],
            (Value::Undefined, Value::Number(no)) => [self.graph.undefined(self.graph.scalar(no)), no],
            (Value::Number(yes), Value::Number(no)) if self.graph.scalar(yes) == self.graph.scalar(no) => [yes, no],
            _ => return Value::Unknown,
        };
        Value::Number(self.graph.select(condition, yes, no))
    }

    /// Joins paths that exclude each other.
    pub(super) fn join(&mut self, mut states: Vec<State>) -> Result<Option<State>, Obstacle> {
        let Some(mut joined) = states.pop() else { return Ok(None) };
        while let Some(earlier) = states.pop() {
            let common = earlier.path.iter().zip(&joined.path).take_while(|(a, b)| a == b).count();
            let [yes, no] = [&earlier.path[common..], &joined.path[common..]];
            // The conditions of the branch at which they parted tell them apart, as a select in the source would.
            let parted = yes.first().zip(no.first()).filter(|&(&yes, &no)| self.graph.not(yes) == no).map(|it| *it.0);
            let [yes, no] = [yes, no].map(|path| self.graph.all(path[usize::from(parted.is_some())..].iter().copied()));
            let (condition, either) = match parted {
                Some(condition) => (condition, self.graph.select(condition, yes, no)),
                None => (yes, self.graph.or(yes, no)),
            };
            let differences = earlier.differences(&joined);
            self.spend(differences.len() + joined.size())?;
            for slot in differences {
                let value = self.choose(condition, earlier.get(slot).clone(), joined.get(slot).clone());
                joined.set(slot, value);
            }
            joined.path.truncate(common);
            joined.guard = self.graph.all(joined.path.iter().copied());
            joined.assume(self.graph, either);
        }
        Ok(Some(joined))
    }
}
