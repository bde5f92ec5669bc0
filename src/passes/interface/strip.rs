//! Removes what describes a program without being part of it.

use crate::ir::{Decls, Global, GlobalKind, Module, Notes, Raw, spv};

/// The extensions that exist only to carry non-semantic information. Drivers need not support them.
const NONSEMANTIC_EXTENSIONS: [&str; 5] = [
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_relaxed_extended_instruction",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_user_type",
];

/// Names, source text, source lines and debug information.
pub fn debug(module: &mut Module) {
    module.sources.clear();
    module.decls.edit_locations(|location| *location = Default::default());
    release_declarations(&mut module.decls, Decls::is_debug_info);
    drop_released_debug_values(module);
    // An application sets a WGSL override by its name.
    let decls = &module.decls;
    let overrides =
        decls.globals().filter(|&global| module.is_for_wgsl && matches!(decls.global_kind(global), GlobalKind::Raw(_)));
    let names: Vec<_> = overrides.map(|global| (global, decls.global_notes(global).name.clone())).collect();
    edit_notes(module, |notes| {
        *notes = Notes { decorations: std::mem::take(&mut notes.decorations), ..Notes::default() };
    });
    names.into_iter().for_each(|(global, name)| module.decls.global_notes_mut(global).name = name);
}

/// All `NonSemantic.*` instructions, `DebugPrintf` among them, and HLSL's reflection decorations.
pub fn nonsemantic(module: &mut Module) {
    use spv::Decoration::{CounterBuffer, UserSemantic, UserTypeGOOGLE};
    module.extensions.retain(|name| !NONSEMANTIC_EXTENSIONS.contains(&name.as_str()));
    let decls = &mut module.decls;
    let is_kept_set = |&set: &Global| decls.import_name(set) == Some(Decls::OPENCL_DEBUG_INFO);
    let kept_set = decls.globals().find(is_kept_set);
    decls.edit_locations(|location| {
        location.debug_line = None;
        location.scope.take_if(|scope| scope.extended().is_none_or(|(set, _)| Some(set) != kept_set));
    });
    release_declarations(decls, Decls::is_nonsemantic);
    drop_released_debug_values(module);
    edit_notes(module, |notes| {
        notes.debug = None;
        notes.decorations.retain(|decoration| {
            ![CounterBuffer, UserSemantic, UserTypeGOOGLE].into_iter().any(|kind| decoration.is(kind))
        });
    });
    let decls = &module.decls;
    for function in module.functions.values_mut() {
        let is_kept = |&inst: &_| decls.template(&function.insts[inst]).is_none_or(|raw| !decls.is_nonsemantic(raw));
        function.blocks.values_mut().for_each(|block| block.insts.retain(is_kept));
    }
}

fn drop_released_debug_values(module: &mut Module) {
    for block in module.functions.values_mut().flat_map(|function| function.blocks.values_mut()) {
        block.debug_values.retain(|record| !module.decls.is_released(record.variable));
    }
}

fn release_declarations(decls: &mut Decls, is_stripped: fn(&Decls, &Raw) -> bool) {
    for global in decls.globals() {
        if matches!(decls.global_kind(global), GlobalKind::Raw(raw) if is_stripped(decls, raw)) {
            decls.release(global);
        }
    }
}

fn edit_notes(module: &mut Module, edit: impl Fn(&mut Notes)) {
    let decls = &mut module.decls;
    decls.types().for_each(|ty| edit(decls.type_notes_mut(ty)));
    decls.globals().for_each(|global| edit(decls.global_notes_mut(global)));
    for function in module.functions.values_mut() {
        edit(&mut function.notes);
        function.inst_notes.values_mut().for_each(&edit);
    }
}
