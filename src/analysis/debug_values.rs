//! Which of a function's debug values can still be given, and where.
//!
//! Passes do not keep a value alive for a debugger. This is where the records are checked against the code.

use crate::ir::{Block, Cfg, DebugValue, Decls, Function, GlobalKind, Inst, Op, Value, ValueKind};
use crate::support::hash::HashSet;
use cranelift_entity::SecondaryMap;

/// How many dropped instructions are looked through for the parts of a value.
const MAX_DEPTH: u32 = 3;
/// A dropped composite with more parts than this is not given part by part.
const MAX_PARTS: usize = 16;

/// For each block, its records in order, each with the index of the instruction that it precedes. Every value that
/// they name is available there.
pub type Placed = SecondaryMap<Block, Vec<(usize, DebugValue)>>;

struct Placer<'a> {
    decls: &'a Decls,
    function: &'a Function,
    cfg: &'a Cfg,
    /// The block of each live value, and the first index at which it can be used.
    homes: SecondaryMap<Inst, Option<(Block, usize)>>,
    block: Block,
    index: usize,
    placed: Placed,
}

pub fn place(decls: &Decls, function: &Function, cfg: &Cfg) -> Placed {
    if cfg.order().iter().all(|&block| function.blocks[block].debug_values.is_empty()) {
        return Placed::new();
    }
    let mut homes = SecondaryMap::new();
    for &block in cfg.order() {
        let data = &function.blocks[block];
        data.params.iter().for_each(|&param| homes[param] = Some((block, 0)));
        (1..).zip(&data.insts).for_each(|(index, &inst)| homes[inst] = Some((block, index)));
    }
    let mut placer = Placer { decls, function, cfg, homes, block: function.entry, index: 0, placed: Placed::new() };
    for &block in cfg.order() {
        (placer.block, placer.index) = (block, 0);
        function.blocks[block].debug_values.iter().for_each(|record| placer.add(record));
    }
    let mut placed = placer.placed;
    drop_useless(decls, &mut placed);
    placed
}

impl Placer<'_> {
    fn add(&mut self, record: &DebugValue) {
        self.move_past(record.after);
        let is_pointer = |value| self.decls.pointer(self.function.type_of(self.decls, value)).is_some();
        match record.value.filter(|&value| record.in_memory && is_pointer(value)) {
            Some(pointer) if self.is_variable(pointer) => self.push(record.clone()),
            Some(_) => {}
            None if record.in_memory && record.value.is_none() => {}
            // Some front ends declare a parameter that is passed by value.
            None => self.add_value(record.part(&[], record.value), MAX_DEPTH),
        }
    }

    /// Adds a record, or if its value is a composite that has been dropped, one for each part.
    fn add_value(&mut self, record: DebugValue, depth: u32) {
        let Some(missing) = record.value.filter(|&value| !self.is_available(value)) else { return self.push(record) };
        let data = missing.inst().filter(|_| depth > 0).map(|inst| &self.function.insts[inst]);
        let parts = data.and_then(|data| match data.op {
            Op::Construct if data.args.len() <= MAX_PARTS => Some(data.args.to_vec()),
            Op::Splat => Some(vec![data.args[0]; self.decls.shape(data.ty)?.lanes()]),
            _ => None,
        });
        match (data, parts) {
            (Some(data), _) if self.is_alias(data) => self.add_value(record.part(&[], Some(data.args[0])), depth - 1),
            (_, Some(parts)) => {
                (0..).zip(parts).for_each(|(index, part)| self.add_value(record.part(&[index], Some(part)), depth - 1))
            }
            _ => self.push(record.part(&[], None)),
        }
    }

    /// Whether it is a copy, or a cast that changes only the signedness.
    fn is_alias(&self, data: &crate::ir::InstData) -> bool {
        let operand = || self.decls.shape(self.function.type_of(self.decls, data.args[0]));
        data.op == Op::Copy || data.op == Op::Bitcast && operand() == self.decls.shape(data.ty)
    }

    fn push(&mut self, record: DebugValue) {
        self.move_past(record.value.and_then(Value::inst));
        self.placed[self.block].push((self.index, record));
    }

    fn move_past(&mut self, inst: Option<Inst>) {
        if let Some((_, index)) = inst.and_then(|inst| self.homes[inst]).filter(|&(home, _)| home == self.block) {
            self.index = self.index.max(index);
        }
    }

    fn is_available(&self, value: Value) -> bool {
        let Some(inst) = value.inst() else { return !self.decls.is_undef(value) };
        // A handle may be named only in its own block.
        let is_local = self.decls.is_handle(self.function.insts[inst].ty);
        self.homes[inst]
            .is_some_and(|(home, _)| home == self.block || !is_local && self.cfg.dominates(home, self.block))
    }

    fn is_variable(&self, pointer: Value) -> bool {
        match pointer.kind() {
            ValueKind::Global(global) => matches!(self.decls.global_kind(global), GlobalKind::Variable { .. }),
            ValueKind::Inst(inst) => {
                matches!(self.function.insts[inst].op, Op::Var | Op::Param)
                    && self.homes[inst].is_some_and(|(home, _)| home == self.function.entry)
            }
        }
    }
}

/// Drops the records that another replaces before any instruction runs, and those of variables that never have a value.
fn drop_useless(decls: &Decls, placed: &mut Placed) {
    // The last operand of a `DebugScope` says which inlined copy this is.
    let instance = |record: &DebugValue| {
        (record.variable, decls.location(record.loc).scope.as_ref().and_then(|scope| scope.operands.get(3)))
    };
    let records = placed.values().flatten().map(|(_, record)| record);
    let known: HashSet<_> = records.filter(|record| record.value.is_some()).map(instance).collect();
    for records in placed.values_mut() {
        let mut seen = HashSet::default();
        records.reverse();
        records.retain(|(index, record)| {
            known.contains(&instance(record))
                && seen.insert((*index, instance(record), record.path.clone(), record.in_memory))
        });
        records.reverse();
    }
}
