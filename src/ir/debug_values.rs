//! Records of where a debugger finds each source variable: SPIR-V's `DebugValue` and `DebugDeclare`.
//!
//! They are kept beside a block's instructions, and are neither uses nor size, so they cannot change the code. A pass
//! may drop or move any instruction without a thought for them: [`Function::substitute`] keeps them up to date, and
//! one whose value is gone is written as undefined. Only a pass that copies or joins blocks, drops a block that can
//! run, or replaces a variable has work to do, with the methods here.

use super::{Block, Effect, Function, Global, Inst, Loc, Substitution, Value};
use crate::support::hash::{HashMap, HashSet};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::mem::take;

/// How far back an instruction with an effect is looked for, to anchor a record on.
const MAX_LOOKBACK: usize = 64;
/// How many source variables one local variable may stand for. Each is a parameter that it was passed as.
const MAX_DECLARATIONS: usize = 8;

/// From its place on, a source variable or a part of one has this value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DebugValue {
    /// Its `DebugLocalVariable`.
    pub variable: Global,
    /// Its `DebugExpression`.
    pub expression: Global,
    /// The indices that lead to the part.
    pub path: SmallVec<[u32; 2]>,
    /// `None` if it is not known.
    pub value: Option<Value>,
    /// Whether it is a `DebugDeclare`: the value is a pointer to the variable, and the place does not matter.
    pub in_memory: bool,
    /// Its scope tells the inlined copies of a variable apart.
    pub loc: Loc,
    /// The anchor. A record's place is right after this instruction, its value and the record before it, whichever is
    /// last in the block. Anchors are instructions with an effect where possible, since those seldom go or move.
    pub after: Option<Inst>,
}

impl DebugValue {
    /// A record that gives a value to the same variable, or to the part of it that `path` leads on to.
    pub fn part(&self, path: &[u32], value: Option<Value>) -> DebugValue {
        let path = self.path.iter().chain(path).copied().collect();
        DebugValue { path, value, in_memory: false, after: None, ..*self }
    }
}

/// The records of a block whose instructions are being listed anew.
pub struct PendingDebugValues(VecDeque<DebugValue>);

impl PendingDebugValues {
    /// Adds to `block` the records that follow `inst`, or with `None` those that open the block.
    #[inline]
    pub fn pass(&mut self, function: &mut Function, block: Block, inst: Option<Inst>) {
        while let Some(record) = self.0.pop_front_if(|record| record.after.is_none() || record.after == inst) {
            function.append_debug_value(block, record);
        }
    }

    /// Adds to `block` all that are left.
    pub fn finish(self, function: &mut Function, block: Block) {
        self.0.into_iter().for_each(|record| function.append_debug_value(block, record));
    }
}

impl Function {
    /// The anchor for a record at the end of `block`.
    pub fn anchor(&self, block: Block) -> Option<Inst> {
        let insts = &self.blocks[block].insts;
        let has_effect = |&&inst: &&Inst| self.insts[inst].op.effect() == Effect::Effectful;
        let far = insts.len().checked_sub(MAX_LOOKBACK).map(|index| &insts[index]);
        insts.iter().rev().take(MAX_LOOKBACK).find(has_effect).or(far).copied()
    }

    /// Adds a record after the instructions that `block` has so far.
    pub fn append_debug_value(&mut self, block: Block, record: DebugValue) {
        let after = self.anchor(block);
        self.blocks[block].debug_values.push(DebugValue { after, ..record });
    }

    /// Adds records at the start of `block`.
    pub fn prepend_debug_values(&mut self, block: Block, records: impl IntoIterator<Item = DebugValue>) {
        let records = records.into_iter().map(|record| DebugValue { after: None, ..record });
        self.blocks[block].debug_values.splice(..0, records);
    }

    /// Takes the records of `block`, which must still have its instructions.
    pub fn take_debug_values(&mut self, block: Block) -> PendingDebugValues {
        let data = &mut self.blocks[block];
        let mut records = take(&mut data.debug_values);
        if !records.is_empty() {
            let present: HashSet<Inst> = data.insts.iter().copied().collect();
            records.iter_mut().for_each(|record| record.after = record.after.filter(|inst| present.contains(inst)));
        }
        PendingDebugValues(records.into())
    }

    /// Moves the instructions and records of `from` to the end of `to`.
    pub fn move_insts(&mut self, from: Block, to: Block) {
        let PendingDebugValues(records) = self.take_debug_values(from);
        let start = if records.is_empty() { None } else { self.anchor(to) };
        let (insts, target) = (take(&mut self.blocks[from].insts), &mut self.blocks[to]);
        target.insts.extend(insts);
        target
            .debug_values
            .extend(records.into_iter().map(|record| DebugValue { after: record.after.or(start), ..record }));
    }

    /// For blocks that could run and are being dropped: what they assigned becomes unknown at the start of `join`,
    /// unless that block gives it a value at once. Otherwise a debugger would go on showing the old value.
    pub fn forget_debug_values(&mut self, blocks: &[Block], join: Block) {
        let lost: Vec<_> = blocks.iter().flat_map(|&block| take(&mut self.blocks[block].debug_values)).collect();
        if lost.is_empty() {
            return;
        }
        let data = &self.blocks[join];
        let params: HashSet<Value> = data.params.iter().map(|&param| param.into()).collect();
        let opening =
            data.debug_values.iter().filter(|record| record.value.is_some_and(|value| params.contains(&value)));
        let mut known: HashSet<_> = opening.map(|record| (record.variable, record.path.clone())).collect();
        let mut records = Vec::new();
        for record in lost {
            let (variable, path) = (record.variable, &record.path);
            if record.in_memory {
                records.push(record);
            } else if !(0..=path.len()).any(|depth| known.contains(&(variable, path[..depth].into()))) {
                known.insert((variable, path.clone()));
                records.push(record.part(&[], None));
            }
        }
        self.prepend_debug_values(join, records);
    }

    pub fn substitute_debug_values(&mut self, blocks: &[Block], substitution: &mut Substitution) {
        for &block in blocks {
            for record in &mut self.blocks[block].debug_values {
                record.value = record.value.map(|value| substitution.resolve(value));
            }
        }
    }

    /// The `DebugDeclare`s of each local variable.
    pub fn declarations(&self, blocks: &[Block]) -> Declarations {
        let mut declarations = Declarations::default();
        for record in blocks.iter().flat_map(|&block| &self.blocks[block].debug_values) {
            if let Some(var) = record.value.and_then(Value::inst).filter(|_| record.in_memory) {
                let (known, record) = (declarations.0.entry(var).or_default(), record.part(&[], None));
                if known.len() < MAX_DECLARATIONS && !known.contains(&record) {
                    known.push(record);
                }
            }
        }
        declarations
    }
}

/// The source variables that local variables stand for.
#[derive(Default)]
pub struct Declarations(HashMap<Inst, Vec<DebugValue>>);

impl Declarations {
    pub fn of(&self, var: Inst) -> &[DebugValue] {
        self.0.get(&var).map_or(&[], Vec::as_slice)
    }
}
