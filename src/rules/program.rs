//! A left side compiled to steps over registers, each of which holds a class or a lane index.
//!
//! Register 0 is the root. Every test comes as soon as its registers are filled, ahead of any further search.

use super::expr::Number;
use super::syntax::{Index, MAX_SLOTS, Pattern, Rule, Term};
use crate::ir::{Freedoms, Op, Shape};

pub type Register = usize;

/// Tries each member of a class that has this op. Its operands go to the registers from `first` on, and the index
/// of an `extract` after them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan {
    pub class: Register,
    pub op: Op,
    pub arity: usize,
    pub first: Register,
    /// Whether the first two operands are also tried the other way round.
    pub swaps: bool,
    /// No other scan follows.
    pub is_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction {
    Scan(Scan),
    Same(Register, Register),
    IsLane(Register, u32),
    IsConstant(Register),
    IsLiteral(Register, Number),
    Fits(Register, Shape),
    /// The class has a member with this op. It spares the search through one operand when another cannot match.
    Holds(Register, Op),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The register of each variable.
    pub slots: [Option<Register>; MAX_SLOTS],
    pub registers: usize,
    /// How many ops the pattern has.
    pub scans: usize,
    /// The rule needs no freedom to round differently.
    pub is_exact: bool,
    /// It adds a choice that computes something, and takes none away.
    pub only_offers: bool,
    /// Its right side has fewer ops than its left, and few of its own, so applying it again soon comes to an end.
    pub shrinks: bool,
}

impl Program {
    pub fn new(rule: &Rule) -> Program {
        let mut program = Program {
            instructions: Vec::with_capacity(8),
            registers: 1,
            is_exact: !rule.needs.intersects(Freedoms::REARRANGE),
            only_offers: rule.only_offers(),
            ..Program::default()
        };
        if let Some(root) = program.test(rule, &rule.left, 0) {
            program.scan(rule, root, 0);
        }
        if let Some(Instruction::Scan(last)) =
            program.instructions.iter_mut().rfind(|instruction| matches!(instruction, Instruction::Scan(_)))
        {
            last.is_last = true;
        }
        let scans =
            program.instructions.iter().filter(|step| matches!(step, Instruction::Scan(scan) if !scan.op.is_move()));
        program.shrinks = work(&rule.right).unwrap_or(0) < scans.count().min(3);
        program
    }

    fn bind(&mut self, slot: usize, register: Register) {
        match self.slots[slot] {
            Some(first) => self.instructions.push(Instruction::Same(first, register)),
            None => self.slots[slot] = Some(register),
        }
    }

    /// Adds the tests of `pattern` that need no search. Returns the op that is left to search for.
    fn test<'a>(&mut self, rule: &Rule, pattern: &'a Pattern, register: Register) -> Option<&'a Pattern> {
        match *pattern {
            Pattern::Variable(slot) => {
                if rule.is_constant(slot) && self.slots[slot].is_none() {
                    self.instructions.push(Instruction::IsConstant(register));
                }
                self.bind(slot, register);
            }
            Pattern::Literal(number) => self.instructions.push(Instruction::IsLiteral(register, number)),
            Pattern::Typed(shape, ref inner) => {
                self.instructions.push(Instruction::Fits(register, shape));
                return self.test(rule, inner, register);
            }
            Pattern::Named(slot, ref inner) => {
                self.bind(slot, register);
                return self.test(rule, inner, register);
            }
            Pattern::Op(op, ..) => {
                self.instructions.extend((register > 0).then_some(Instruction::Holds(register, op)));
                return Some(pattern);
            }
        }
        None
    }

    fn scan(&mut self, rule: &Rule, pattern: &Pattern, class: Register) {
        let &Pattern::Op(op, index, ref args) = pattern else { return };
        let (first, arity) = (self.registers, args.len());
        self.registers += arity + 1;
        self.scans += 1;
        let swaps = op.is_commutative() && args[0] != args[1];
        self.instructions.push(Instruction::Scan(Scan { class, op, arity, first, swaps, is_last: false }));
        match index {
            Index::Bound(slot) => self.bind(slot, first + arity),
            Index::Fixed(lane) if op.has_index() => self.instructions.push(Instruction::IsLane(first + arity, lane)),
            Index::Fixed(_) => {}
        }
        let mut inner = [None; 4];
        for (at, arg) in args.iter().enumerate() {
            inner[at] = self.test(rule, arg, first + at);
        }
        for (register, pattern) in (first..).zip(inner) {
            pattern.into_iter().for_each(|pattern| self.scan(rule, pattern, register));
        }
    }
}

/// How many ops in `term` do more than move bits. `None` for a term that folds to a constant.
fn work(term: &Term) -> Option<usize> {
    match term {
        Term::Variable(_) => Some(0),
        Term::Constant(_) => None,
        Term::Typed(_, inner) => work(inner),
        Term::Op(op, _, args) => Some(args.iter().filter_map(work).reduce(|a, b| a + b)? + usize::from(!op.is_move())),
    }
}
