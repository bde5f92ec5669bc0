//! Uniformity analysis: how often each value varies.
//!
//! A value's *variation* is 0 for a constant, 1 if it is the same in every invocation, and otherwise 2 plus the number of
//! loops in which it changes. Costs and regrouping rules use it. A value whose variation is at most 1 is certain to be the
//! same throughout a subgroup, and rules may rely on that. The rest is an estimate.

use crate::ir::spv::{BuiltIn, Decoration, StorageClass};
use crate::ir::{Cfg, Decls, Effect, Function, Global, GlobalKind, Inst, InstData, Loops, Op, Value, ValueKind};
use cranelift_entity::SecondaryMap;

pub const UNIFORM: u8 = 1;
const VARYING: u8 = 2;
/// Loops deeper than this weigh no more.
const MAX_DEPTH: u32 = 4;

pub fn depth(loops: &Loops, block: crate::ir::Block) -> u8 {
    loops.depth(block).min(MAX_DEPTH) as u8
}

/// How many of the `depth` loops around a value it cannot be taken out of.
pub fn loops_kept(variation: u8, depth: u8) -> u8 {
    variation.saturating_sub(VARYING).min(depth)
}

pub struct Variation(SecondaryMap<Inst, u8>);

impl Variation {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg, loops: &Loops) -> Variation {
        let mut variation = Variation(SecondaryMap::with_default(VARYING));
        variation.0.resize(function.insts.len());
        for &block in cfg.order() {
            let here = VARYING + depth(loops, block);
            function.blocks[block].params.iter().for_each(|&param| variation.0[param] = here);
            for &inst in &function.blocks[block].insts {
                let data = &function.insts[inst];
                let operands = data.args.iter().map(|&arg| variation.of(decls, arg)).fold(UNIFORM, u8::max);
                variation.0[inst] = operands.max(own(decls, function, data).unwrap_or(here)).min(here);
            }
        }
        variation
    }

    pub fn of(&self, decls: &Decls, value: Value) -> u8 {
        match value.kind() {
            ValueKind::Inst(inst) => self.0[inst],
            ValueKind::Global(global) => match decls.global_kind(global) {
                GlobalKind::Scalar(_) | GlobalKind::Composite(_) | GlobalKind::Null => 0,
                _ => UNIFORM,
            },
        }
    }
}

/// How much an instruction varies when its operands do not. `None` if it may differ each time.
fn own(decls: &Decls, function: &Function, data: &InstData) -> Option<u8> {
    if data.op != Op::Load {
        return (decls.effect(data) <= Effect::Pinned).then_some(UNIFORM);
    }
    let root = function.pointer_root(data.args[0]).global()?;
    let (class, pointee) = decls.pointer(decls.global_type(root))?;
    match class {
        StorageClass::Uniform if decls.type_notes(pointee).has(Decoration::BufferBlock) => None,
        StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::PushConstant => Some(UNIFORM),
        StorageClass::Input if is_uniform_input(decls, root) => Some(UNIFORM),
        StorageClass::Input => Some(VARYING),
        _ => None,
    }
}

fn is_uniform_input(decls: &Decls, variable: Global) -> bool {
    use BuiltIn::*;
    let built_in = decls.global_notes(variable).literal(None, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
    matches!(built_in, Some(NumWorkgroups | WorkgroupId | SubgroupSize | NumSubgroups))
}
