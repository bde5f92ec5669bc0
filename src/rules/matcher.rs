//! The one pattern matcher. It runs a rule's [`Program`] on anything that implements [`Subject`]: the e-graph, where a
//! value has several nodes, or the instructions of a function, where it has one.

use super::program::{Instruction, Program, Scan};
use super::syntax::{MAX_SLOTS, fits};
use crate::ir::{Op, Shape};
use std::ops::ControlFlow;

/// A value of the [`Subject`], or the lane index of an `extract`.
pub type Handle = u32;

/// What a match binds to each variable of its rule.
pub type Slots = [Handle; MAX_SLOTS];

/// A graph of values to match patterns against.
pub trait Subject {
    /// An op with its operands.
    type Node: Copy;

    /// The nodes that compute `value` with this op.
    fn nodes(&self, value: Handle, op: Op) -> impl Iterator<Item = Self::Node>;

    /// A quick test that is true whenever [`Self::nodes`] has any.
    fn may_have(&self, value: Handle, op: Op) -> bool;

    fn operands(&self, node: Self::Node) -> impl ExactSizeIterator<Item = Handle>;

    /// The lane index of an `extract`.
    fn lane(&self, node: Self::Node) -> u32;

    fn shape(&self, value: Handle) -> Shape;

    fn is_constant(&self, value: Handle) -> bool;

    /// The bits of a constant whose lanes are all equal.
    fn splat_bits(&self, value: Handle) -> Option<u64>;

    /// Only matches with at least one new node are reported, so that a repeated search can skip what it has seen.
    fn is_new(&self, _: Self::Node) -> bool {
        true
    }
}

/// Scratch space that is reused from one search to the next.
pub struct Matcher<N> {
    registers: Vec<Handle>,
    /// The nodes matched so far, starting with the root.
    nodes: Vec<N>,
    /// How many more nodes the current search may visit.
    visits: usize,
}

impl<N> Default for Matcher<N> {
    fn default() -> Self {
        Matcher { registers: Vec::new(), nodes: Vec::new(), visits: 0 }
    }
}

/// One search: a rule at one node.
struct Query<'a, S: Subject, F> {
    subject: &'a S,
    program: &'a Program,
    root: S::Node,
    on_match: F,
}

impl<N: Copy> Matcher<N> {
    /// Calls `on_match` for each way in which `program` matches `node`, a node of `value` that has the pattern's root
    /// op. It receives the bindings and the matched nodes, root first. Guards are left to the caller.
    ///
    /// At most `visits` nodes are visited. Returns how many of the visits are left, or 0 if `on_match` broke off.
    pub fn find<S: Subject<Node = N>>(
        &mut self,
        subject: &S,
        program: &Program,
        (value, node): (Handle, N),
        visits: usize,
        on_match: impl FnMut(Slots, &[N]) -> ControlFlow<()>,
    ) -> usize {
        if self.registers.len() < program.registers {
            self.registers.resize(program.registers, 0);
        }
        (self.registers[0], self.visits) = (value, visits);
        self.run(&mut Query { subject, program, root: node, on_match }, 0, false);
        self.visits
    }

    /// Runs the program from instruction `start`. `is_new` says whether a node matched so far is new.
    fn run<S, F>(&mut self, query: &mut Query<S, F>, start: usize, is_new: bool)
    where
        S: Subject<Node = N>,
        F: FnMut(Slots, &[N]) -> ControlFlow<()>,
    {
        let Query { subject, program, root, .. } = *query;
        for (at, instruction) in program.instructions.iter().enumerate().skip(start) {
            let registers = &self.registers;
            let holds = match *instruction {
                Instruction::Same(a, b) => registers[a] == registers[b],
                Instruction::IsLane(register, lane) => registers[register] == lane,
                Instruction::IsConstant(register) => subject.is_constant(registers[register]),
                Instruction::Holds(register, op) => subject.may_have(registers[register], op),
                Instruction::Fits(register, named) => fits(named, subject.shape(registers[register])),
                Instruction::IsLiteral(register, number) => {
                    let value = registers[register];
                    subject
                        .splat_bits(value)
                        .is_some_and(|bits| number.as_literal(subject.shape(value).scalar) == Some(bits))
                }
                Instruction::Scan(ref scan) if scan.class == 0 => return self.enter(query, scan, root, at + 1, is_new),
                Instruction::Scan(ref scan) => {
                    for node in subject.nodes(registers[scan.class], scan.op) {
                        self.enter(query, scan, node, at + 1, is_new);
                    }
                    return;
                }
            };
            if !holds {
                return;
            }
        }
        let mut slots = [0; MAX_SLOTS];
        for (slot, register) in slots.iter_mut().zip(program.slots.iter().map_while(|&register| register)) {
            *slot = self.registers[register];
        }
        if (query.on_match)(slots, &self.nodes).is_break() {
            self.visits = 0;
        }
    }

    /// Loads the operands of `node` and continues at instruction `next`, in both orders if the op is commutative.
    #[inline]
    fn enter<S, F>(&mut self, query: &mut Query<S, F>, scan: &Scan, node: N, next: usize, is_new: bool)
    where
        S: Subject<Node = N>,
        F: FnMut(Slots, &[N]) -> ControlFlow<()>,
    {
        let subject = query.subject;
        let (is_new, operands) = (is_new || subject.is_new(node), subject.operands(node));
        if scan.is_last && !is_new || operands.len() != scan.arity || self.visits == 0 {
            return;
        }
        self.visits -= 1;
        self.registers[scan.first..].iter_mut().zip(operands).for_each(|(register, operand)| *register = operand);
        self.registers[scan.first + scan.arity] = subject.lane(node);
        self.nodes.push(node);
        self.run(query, next, is_new);
        if scan.swaps && self.registers[scan.first] != self.registers[scan.first + 1] {
            self.registers.swap(scan.first, scan.first + 1);
            self.run(query, next, is_new);
        }
        self.nodes.pop();
    }
}
