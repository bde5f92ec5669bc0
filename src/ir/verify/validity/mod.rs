//! The rules of `spirv-val` that well-formed IR can still break, and that an optimization might.
//!
//! [`verify`](super::verify) decides whether a module can be loaded at all. These rules do not: a module that breaks
//! one is still read and optimized, since it may be a fragment of text IR, or HLSL that is not yet legalized. But if a
//! module keeps them all before optimization, the writer holds what it writes to them too.
//!
//! Constants with a forbidden value are not faults here. The writer repairs those, by the table in `ir::constraints`.

mod operands;
#[cfg(test)]
mod tests;
mod types;

use super::{Check, VerifyError, ensure};
use crate::ir::{Block, Cfg, EntryPoint, Func, Function, Global, GlobalKind, Module, Op, Terminator, spv};
use crate::support::hash::HashSet;
use cranelift_entity::{EntitySet, SecondaryMap};
pub use types::{Validator, exists_for};

const MAX_LOCALS: usize = 524_287;

/// The module must have passed [`verify`](super::verify).
pub fn validate(module: &Module) -> Result<(), VerifyError> {
    let types = Validator::new(module);
    module.decls.globals().try_for_each(|global| types.check_global(global)).map_err(VerifyError::new)?;
    let in_function = |func| move |message| VerifyError { func: Some(func), ..VerifyError::new(message) };
    let mut summaries = SecondaryMap::new();
    for func in module.call_order() {
        summaries[func] = check_function(module, &types, &module.functions[func]).map_err(in_function(func))?;
    }
    let check = |entry: &EntryPoint| check_entry_point(module, entry, &summaries).map_err(in_function(entry.func));
    module.entry_points.iter().try_for_each(check)
}

/// What the entry points that run a function must know about it.
#[derive(Clone, Default)]
struct Summary {
    callees: Vec<Func>,
    variables: Vec<Global>,
    /// Whether two paths meet in a block that no construct names.
    has_stray_join: bool,
    has_precise: bool,
}

fn check_function(module: &Module, types: &Validator, function: &Function) -> Result<Summary, String> {
    let (decls, cfg) = (&module.decls, Cfg::new(function));
    let mut summary = Summary { has_stray_join: has_stray_join(function, &cfg), ..Summary::default() };
    let is_variable = |&global: &Global| matches!(decls.global_kind(global), GlobalKind::Variable { .. });
    let mut locals = 0;
    for &block in cfg.order() {
        let data = &function.blocks[block];
        if cfg.predecessors(block).len() > 1 {
            data.params.iter().try_for_each(|&param| types.check_choice(function.insts[param].ty))?;
        }
        for inst in data.insts.iter().map(|&inst| &function.insts[inst]) {
            if decls.template(inst).is_some_and(|raw| decls.is_debug_info(raw)) {
                continue;
            }
            types.check_inst(function, inst)?;

            summary.callees.extend(inst.callee());
            summary.variables.extend(inst.args.iter().filter_map(|arg| arg.global()).filter(is_variable));
            summary.has_precise |= inst.flags.precise;
            locals += usize::from(inst.op == Op::Var);
        }
        data.terminator.values().try_for_each(|value| types.check_passed(function.type_of(decls, value)))?;
        operands::check_terminator(decls, function, &data.terminator)?;
        summary.variables.extend(data.terminator.values().filter_map(|value| value.global()).filter(is_variable));
    }
    ensure!(locals <= MAX_LOCALS, "a function has more than {MAX_LOCALS} variables");
    summary.variables.sort_unstable();
    summary.variables.dedup();
    Ok(summary)
}

fn has_stray_join(function: &Function, cfg: &Cfg) -> bool {
    let mut named = EntitySet::<Block>::new();
    for &block in cfg.order() {
        let data = &function.blocks[block];
        named.extend(data.merge.block());
        named.extend(data.merge.continuing().into_iter().flat_map(|continuing| [block, continuing]));
        if let Terminator::Switch { edges, .. } = &data.terminator {
            named.extend(edges.iter().map(|edge| edge.block));
        }
    }
    cfg.order().iter().any(|&block| cfg.predecessors(block).len() > 1 && !named.contains(block))
}

fn check_entry_point(module: &Module, entry: &EntryPoint, summaries: &SecondaryMap<Func, Summary>) -> Check {
    use spv::StorageClass::{Input, Output};
    let has_mode = |mode| entry.modes(mode).next().is_some();
    let reconverges = has_mode(spv::ExecutionMode::MaximallyReconvergesKHR);
    let has_fast_math_default = has_mode(spv::ExecutionMode::FPFastMathDefault);
    let listed: HashSet<Global> = entry.interface.iter().copied().collect();
    let is_missing = |&variable: &Global| {
        let class = module.decls.pointer(module.decls.global_type(variable)).map(|(class, _)| class);
        !listed.contains(&variable) && (module.lists_all_variables() || matches!(class, Some(Input | Output)))
    };
    let (mut pending, mut seen) = (vec![entry.func], EntitySet::new());
    while let Some(func) = pending.pop() {
        let summary = &summaries[func];
        ensure!(!summary.variables.iter().any(is_missing), "the entry point uses a variable that it does not list");
        ensure!(
            !(reconverges && summary.has_stray_join),
            "under MaximallyReconvergesKHR, paths meet in a block that is no merge block, continue target or case"
        );
        ensure!(!(has_fast_math_default && summary.has_precise), "NoContraction is used with FPFastMathDefault");
        pending.extend(summary.callees.iter().copied().filter(|&callee| seen.insert(callee)));
    }
    Ok(())
}
