//! What DXC leaves to its legalizer to say about the variables of each entry point.

use crate::ir::spv::{self, BuiltIn, ExecutionModel, StorageClass};
use crate::ir::{Decoration, Global, GlobalKind, Module, Op, Operand, Raw};
use crate::passes::interface::unused::used_by;
use crate::support::hash::HashSet;

/// Adds to each interface the variables that it must list. DXC gives a helper's payload or hit attribute to the wrong
/// entry point, which may have only one hit attribute.
pub fn complete_interfaces(module: &mut Module) {
    for at in 0..module.entry_points.len() {
        let (decls, mut used) = (&module.decls, used_by(module, module.entry_points[at].func));
        let is_attribute =
            |global| matches!(decls.pointer(decls.global_type(global)), Some((StorageClass::HitAttributeKHR, _)));
        module.entry_points[at].interface.retain(|listed| used.contains(listed) || !is_attribute(*listed));
        let entry = &module.entry_points[at];
        entry.interface.iter().for_each(|listed| _ = used.remove(listed));
        let must_be_listed = |global: &Global| {
            let class = decls.pointer(decls.global_type(*global)).map(|(class, _)| class);
            matches!(decls.global_kind(*global), GlobalKind::Variable { .. })
                && (module.lists_all_variables() || matches!(class, Some(StorageClass::Input | StorageClass::Output)))
        };
        let mut missing: Vec<Global> = used.into_iter().filter(must_be_listed).collect();
        missing.sort_unstable();
        module.entry_points[at].interface.extend(missing);
    }
}

/// Whether the built-in can change while an invocation of this stage runs, so that Vulkan wants it to be volatile.
fn can_change(built_in: BuiltIn, model: ExecutionModel, version: u32) -> bool {
    use {BuiltIn::*, ExecutionModel::*};
    match built_in {
        HelperInvocation => version >= 0x0001_0600,
        RayTmaxKHR => model == IntersectionKHR,
        SMIDNV
        | WarpIDNV
        | SubgroupSize
        | SubgroupLocalInvocationId
        | SubgroupEqMask
        | SubgroupGeMask
        | SubgroupGtMask
        | SubgroupLeMask
        | SubgroupLtMask => {
            matches!(model, RayGenerationKHR | ClosestHitKHR | MissKHR | IntersectionKHR | CallableKHR)
        }
        _ => false,
    }
}

/// Marks such built-ins as volatile, or under Vulkan's memory model each load from them.
pub fn mark_volatile(module: &mut Module) {
    let (decls, mut changing) = (&mut module.decls, HashSet::default());
    for entry in &module.entry_points {
        changing.extend(entry.interface.iter().copied().filter(|&variable| {
            let built_in = decls.global_notes(variable).literal(None, spv::Decoration::BuiltIn);
            built_in.and_then(BuiltIn::from_u32).is_some_and(|it| can_change(it, entry.model, module.version))
        }));
    }
    if module.memory_model[1] != spv::MemoryModel::Vulkan as u32 {
        for variable in changing {
            let notes = decls.global_notes_mut(variable);
            if !notes.has(spv::Decoration::Volatile) {
                notes.decorations.push(Decoration::new(None, spv::Decoration::Volatile, &[]));
            }
        }
        return;
    }
    for function in module.functions.values_mut().filter(|_| !changing.is_empty()) {
        for inst in function.insts.keys() {
            let data = &function.insts[inst];
            if data.op == Op::Load
                && function.pointer_root(data.args[0]).global().is_some_and(|it| changing.contains(&it))
            {
                let load =
                    Raw::new(spv::Op::Load, [Operand::Arg, Operand::Literal(spv::MemoryAccess::VOLATILE.bits())]);
                let data = &mut function.insts[inst];
                (data.op, data.imm) = (Op::Raw, decls.intern_template(load).as_u32());
            }
        }
    }
}
