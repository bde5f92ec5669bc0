//! Removes from each entry point's interface the variables that its code does not use.

use crate::ir::{Cfg, Decls, Func, Global, GlobalKind, Module, spv};
use crate::passes::edit;
use crate::support::hash::HashSet;

pub fn remove_variables(module: &mut Module) {
    let used: Vec<_> = module.entry_points.iter().map(|entry| used_by(module, entry.func)).collect();
    let (decls, mut dropped) = (&mut module.decls, Vec::new());
    for (entry, used) in module.entry_points.iter_mut().zip(&used) {
        dropped.extend(entry.interface.extract_if(.., |global| !used.contains(global) && !acts_unused(decls, *global)));
    }
    let listed: HashSet<Global> = module.entry_points.iter().flat_map(|entry| &entry.interface).copied().collect();
    for global in dropped.into_iter().filter(|global| !listed.contains(global)) {
        if !decls.global_notes(global).has(spv::Decoration::Binding) {
            decls.release(global);
        }
    }
}

/// The globals that a function or its callees name.
pub fn used_by(module: &Module, entry: Func) -> HashSet<Global> {
    let (mut used, mut seen, mut pending) = (HashSet::default(), HashSet::default(), vec![entry]);
    while let Some(func) = pending.pop() {
        let function = &module.functions[func];
        let cfg = Cfg::new(function);
        let operands = edit::insts(function, &cfg).flat_map(|(.., data)| data.args.iter().copied());
        let passed = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
        used.extend(operands.chain(passed).filter_map(|value| value.global()));
        pending.extend(module.callees(func).into_iter().filter(|&callee| seen.insert(callee)));
    }
    used
}

/// Whether being listed is enough for it to have an effect: it has an initializer, or it makes a fragment shader run
/// once for each sample.
fn acts_unused(decls: &Decls, variable: Global) -> bool {
    let notes = decls.global_notes(variable);
    let built_in = notes.literal(None, spv::Decoration::BuiltIn).and_then(spv::BuiltIn::from_u32);
    match decls.pointer(decls.global_type(variable)) {
        Some((spv::StorageClass::Input, _)) => {
            notes.has(spv::Decoration::Sample)
                || matches!(built_in, Some(spv::BuiltIn::SampleId | spv::BuiltIn::SamplePosition))
        }
        Some((spv::StorageClass::Output, _)) => {
            *decls.global_kind(variable) != GlobalKind::Variable { initializer: None }
        }
        _ => false,
    }
}
