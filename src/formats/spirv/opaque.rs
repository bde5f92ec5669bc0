//! In SPIR-V, an [opaque operation](crate::ir::opaque) is a call of an imported function with the operation's full
//! name. That is valid, where an unknown instruction set is not, and a linker can supply the function.

use crate::ir::opaque::Opaque;
use crate::ir::{Cfg, Func, Function, InstData, Module, Op, Type, spv};
use crate::support::hash::HashMap;

/// The first version that has variable pointers without an extension.
const HAS_VARIABLE_POINTERS: u32 = 0x0001_0300;

pub fn to_calls(module: &mut Module) {
    let decls = &module.decls;
    if !decls.globals().any(|global| decls.import_name(global).and_then(Opaque::parse).is_some()) {
        return;
    }
    if module.entry_points.is_empty() {
        // Otherwise the imports would be the only roots.
        module.roots().into_iter().for_each(|func| module.export(func));
    }
    let mut imports = HashMap::default();
    for func in module.call_order() {
        let function = &module.functions[func];
        let insts: Vec<_> =
            Cfg::new(function).order().iter().flat_map(|&block| function.blocks[block].insts.clone()).collect();
        for inst in insts {
            let (decls, function) = (&module.decls, &module.functions[func]);
            let data = &function.insts[inst];
            let Some(opaque) = decls.template(data).and_then(|raw| decls.opaque(raw)) else { continue };
            let params: Vec<Type> = data.args.iter().map(|&arg| function.type_of(decls, arg)).collect();
            let callee = *imports
                .entry((opaque.full_name(), params, data.ty))
                .or_insert_with_key(|(name, params, result)| import(module, name, params, *result));
            let data = &mut module.functions[func].insts[inst];
            (data.op, data.imm) = (Op::Call, callee.as_u32());
        }
    }
}

fn import(module: &mut Module, name: &str, params: &[Type], result: Type) -> Func {
    let mut function = Function::new(result);
    for &param in params {
        function.add_param(function.entry, param);
        let needed = match module.decls.pointer(param) {
            Some((spv::StorageClass::StorageBuffer, _)) => spv::Capability::VariablePointersStorageBuffer,
            Some((spv::StorageClass::Workgroup, _)) => spv::Capability::VariablePointers,
            _ => continue,
        };
        if module.version < HAS_VARIABLE_POINTERS && !module.has_capability(needed) {
            module.extensions.push("SPV_KHR_variable_pointers".into());
        }
        module.add_capability(needed);
    }
    let func = module.functions.push(function);
    module.link(func, name.into(), spv::LinkageType::Import);
    func
}

/// The inverse of [`to_calls`], on a verified module.
pub fn from_calls(module: &mut Module) {
    if !module.has_capability(spv::Capability::Linkage) {
        return;
    }
    let mut templates = HashMap::default();
    for (func, function) in module.functions.iter_mut().filter(|(_, function)| function.is_import()) {
        let Some(opaque) = function.linkage_name().and_then(Opaque::parse) else { continue };
        templates.insert(func, module.decls.opaque_template(opaque, function.params().len()));
        function.notes.decorations.clear();
    }
    for data in module.functions.values_mut().flat_map(|function| function.insts.values_mut()) {
        if let Some(template) = data.callee().and_then(|callee| templates.get(&callee)) {
            *data = InstData { op: Op::Raw, imm: template.as_u32(), ..data.clone() };
        }
    }
}
