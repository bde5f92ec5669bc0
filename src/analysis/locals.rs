//! Escape analysis: finds the local variables that are only loaded and stored, and lists those accesses.

use crate::ir::{Args, Block, Cfg, Function, Inst, InstData, Notes, Op, Value, spv};
use cranelift_entity::{EntitySet, SecondaryMap};

/// Whether a variable with these notes is nothing but a place for a value.
pub fn is_plain(notes: &Notes) -> bool {
    use spv::Decoration::{Aliased, AliasedPointer, NonWritable, RelaxedPrecision, Restrict, RestrictPointer};
    let harmless = [RelaxedPrecision, Aliased, AliasedPointer, Restrict, RestrictPointer, NonWritable];
    notes.decorations.iter().all(|decoration| harmless.iter().any(|&kind| decoration.is(kind)))
}

/// Whether operand `index` of `data`, if it is a pointer, is only followed and not handed on.
pub fn only_follows(data: &InstData, index: usize) -> bool {
    index == 0 && matches!(data.op, Op::Load | Op::Store | Op::Access | Op::Copy)
}

/// The root of `pointer`, and the indices that lead from there to it.
pub fn path(function: &Function, mut pointer: Value) -> (Value, Args) {
    let mut path = Args::new();
    while let Some(data) = function.defined_by(pointer, Op::Access).or_else(|| function.defined_by(pointer, Op::Copy)) {
        path.insert_from_slice(0, &data.args[1..]);
        pointer = data.args[0];
    }
    (pointer, path)
}

/// A load or a store of a local variable.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub block: Block,
    pub inst: Inst,
    pub var: Inst,
}

/// The plain variables that are only loaded and stored, perhaps through `access` and `copy`.
#[derive(Default)]
pub struct Locals {
    /// In the order of the blocks.
    pub touches: Vec<Touch>,
    roots: SecondaryMap<Inst, Option<Inst>>,
    escaped: EntitySet<Inst>,
}

impl Locals {
    /// Looks only at the variables that are `wanted`. `None` if there are none.
    pub fn new(function: &Function, cfg: &Cfg, wanted: impl Fn(&InstData) -> bool) -> Option<Locals> {
        let is_wanted = |&var: &Inst| {
            let data = &function.insts[var];
            data.op == Op::Var && wanted(data) && function.inst_notes.get(&var).is_none_or(is_plain)
        };
        let mut vars = function.blocks[function.entry].insts.iter().copied().filter(is_wanted).peekable();
        vars.peek()?;
        let mut locals = Locals::default();
        vars.for_each(|var| locals.roots[var] = Some(var));
        let in_block = |&block: &Block| function.blocks[block].insts.iter().map(move |&inst| (block, inst));
        for (block, inst) in cfg.order().iter().flat_map(in_block) {
            let data = &function.insts[inst];
            for (index, &arg) in data.args.iter().enumerate() {
                let Some(var) = arg.inst().and_then(|arg| locals.roots[arg]) else { continue };
                match data.op {
                    _ if !only_follows(data, index) => _ = locals.escaped.insert(var),
                    Op::Load | Op::Store => locals.touches.push(Touch { block, inst, var }),
                    _ => locals.roots[inst] = Some(var),
                }
            }
        }
        let passed = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
        for var in passed.filter_map(|value| locals.roots[value.inst()?]) {
            locals.escaped.insert(var);
        }
        locals.touches.retain(|touch| !locals.escaped.contains(touch.var));
        Some(locals)
    }

    /// The variable that `inst` is, points into, loads or stores.
    pub fn var_of(&self, function: &Function, inst: Inst) -> Option<Inst> {
        let data = &function.insts[inst];
        let pointer = if matches!(data.op, Op::Load | Op::Store) { data.args[0].inst()? } else { inst };
        self.roots[pointer].filter(|&var| !self.escaped.contains(var))
    }
}
