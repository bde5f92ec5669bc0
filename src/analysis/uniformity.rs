//! Uniformity analysis: how often each value varies.
//!
//! A value's *variation* is 0 for a constant, 1 if it is the same in every invocation, and otherwise 2 plus the number of
//! loops in which it changes. Costs and regrouping rules use it. A value whose variation is at most 1 is certain to be the
//! same throughout a subgroup, and rules may rely on that. The rest is an estimate.

use super::structure;
use super::uniform_data::{self, SafeLoads};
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

pub struct Variation {
    insts: SecondaryMap<Inst, u8>,
    /// That of specialization constants and the other globals that are not plain constants.
    globals: u8,
}

impl Variation {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg, loops: &Loops) -> Variation {
        Variation::with(decls, (function, cfg, loops), None)
    }

    /// The same, except that a value counts as uniform only if an evaluator can compute it from [`uniform_data`].
    pub fn for_hoisting(decls: &Decls, function: &Function, cfg: &Cfg, loops: &Loops) -> Variation {
        Variation::with(decls, (function, cfg, loops), Some(SafeLoads::new(decls, function, cfg)))
    }

    fn with(
        decls: &Decls,
        (function, cfg, loops): (&Function, &Cfg, &Loops),
        mut safe: Option<SafeLoads>,
    ) -> Variation {
        let globals = if safe.is_some() { VARYING } else { UNIFORM };
        let mut variation = Variation { insts: SecondaryMap::with_default(VARYING), globals };
        variation.insts.resize(function.insts.len());
        for &block in cfg.order() {
            let here = VARYING + depth(loops, block);
            let choice = safe.as_ref().and_then(|_| structure::choice(function, cfg, block));
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                let is_uniform = choice.is_some_and(|(condition, arms)| {
                    let [yes, no] = arms.map(|arm| function.edge_between(arm, block).args[index]);
                    [condition, yes, no].into_iter().all(|value| variation.of(decls, value) <= UNIFORM)
                });
                variation.insts[param] = if is_uniform { UNIFORM } else { here };
            }
            for &inst in &function.blocks[block].insts {
                let data = &function.insts[inst];
                let operands = data.args.iter().map(|&arg| variation.of(decls, arg)).fold(UNIFORM, u8::max);
                let usual = operands.max(own(decls, function, data).unwrap_or(here)).min(here);
                variation.insts[inst] = match &mut safe {
                    Some(safe) if data.op == Op::Load => safe.words(decls, function, data).map_or(usual, |_| UNIFORM),
                    Some(_) if !uniform_data::is_evaluable(decls, data) => usual.max(VARYING),
                    _ => usual,
                };
            }
        }
        variation
    }

    pub fn of(&self, decls: &Decls, value: Value) -> u8 {
        match value.kind() {
            ValueKind::Inst(inst) => self.insts[inst],
            ValueKind::Global(global) => match decls.global_kind(global) {
                GlobalKind::Scalar(_) | GlobalKind::Composite(_) | GlobalKind::Null => 0,
                _ => self.globals,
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
