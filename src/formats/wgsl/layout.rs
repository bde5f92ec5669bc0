//! Removes explicit layouts from the types of workgroup variables.
//!
//! naga gives every array a stride and every struct member an offset, but Vulkan forbids these in workgroup memory.
//! A type that no buffer uses simply loses them. A type that a buffer uses too gets a copy without them, and values are
//! converted between the two where they are loaded from or stored to workgroup memory.

use crate::ir::spv::StorageClass;
use crate::ir::{Builder, Cfg, Decls, GlobalKind, InstData, Module, Notes, Op, Type, TypeKind, Value};
use crate::passes::edit::{self, Action};
use crate::support::hash::{HashMap, HashSet};

pub fn remove_from_workgroup_memory(module: &mut Module) {
    let decls = &mut module.decls;
    let pointers: Vec<_> = decls.types().filter_map(|ty| Some((ty, decls.pointer(ty)?))).collect();
    let is_buffer = |class| !matches!(class, StorageClass::Workgroup | StorageClass::Function | StorageClass::Private);
    let buffers = pointers.iter().filter(|(_, (class, _))| is_buffer(*class));
    let in_buffers = buffers.flat_map(|&(_, (_, pointee))| decls.types_within(pointee)).collect();
    let mut types = PlainTypes { in_buffers, plain: HashMap::default() };
    let mut new_pointers = HashMap::default();
    for (pointer, (class, pointee)) in pointers.into_iter().filter(|(_, (class, _))| *class == StorageClass::Workgroup)
    {
        let plain = types.without_layout(decls, pointee);
        if plain != pointee {
            new_pointers.insert(pointer, decls.pointer_type(class, plain));
        }
    }
    if !new_pointers.is_empty() {
        replace_pointer_types(module, &new_pointers);
        convert_loads_and_stores(module);
    }
}

struct PlainTypes {
    in_buffers: HashSet<Type>,
    /// The answers of [`Self::without_layout`] so far.
    plain: HashMap<Type, Type>,
}

impl PlainTypes {
    /// `ty` with its layout removed, or a copy of it if `ty` or one of its parts must keep the layout.
    fn without_layout(&mut self, decls: &mut Decls, ty: Type) -> Type {
        if let Some(&plain) = self.plain.get(&ty) {
            return plain;
        }
        let mut kind = decls.type_kind(ty).clone();
        let parts = match &mut kind {
            TypeKind::Array { element, .. } => std::slice::from_mut(element),
            TypeKind::Struct { members } => members,
            _ => return ty,
        };
        parts.iter_mut().for_each(|part| *part = self.without_layout(decls, *part));
        // Structs and arrays have no decorations from naga but those of a layout.
        let notes = Notes { decorations: Vec::new(), ..decls.type_notes(ty).clone() };
        let needs_copy = self.in_buffers.contains(&ty) || kind != *decls.type_kind(ty);
        let plain = if needs_copy { decls.declare_type(kind) } else { ty };
        *decls.type_notes_mut(plain) = notes;
        self.plain.insert(ty, plain);
        plain
    }
}

/// Declares each variable of a replaced type again, since a variable must come after its type.
fn replace_pointer_types(module: &mut Module, new_pointers: &HashMap<Type, Type>) {
    let (decls, mut variables) = (&mut module.decls, HashMap::default());
    for old in decls.globals() {
        if let Some(&ty) = new_pointers.get(&decls.global_type(old)) {
            let new = decls.declare_global(ty, GlobalKind::Variable { initializer: None });
            *decls.global_notes_mut(new) = std::mem::take(decls.global_notes_mut(old));
            variables.insert(old, new);
        }
    }
    for listed in module.entry_points.iter_mut().flat_map(|entry| &mut entry.interface) {
        *listed = variables.get(listed).copied().unwrap_or(*listed);
    }
    for data in module.functions.values_mut().flat_map(|function| function.insts.values_mut()) {
        data.ty = new_pointers.get(&data.ty).copied().unwrap_or(data.ty);
        for arg in &mut data.args {
            *arg = arg.global().and_then(|old| variables.get(&old)).map_or(*arg, |&new| new.into());
        }
    }
}

fn convert_loads_and_stores(module: &mut Module) {
    for function in module.functions.values_mut() {
        let cfg = Cfg::new(function);
        edit::rewrite(&mut module.decls, function, &cfg, |builder, inst| {
            let data = builder.function.insts[inst].clone();
            match (data.op, data.args.first().and_then(|&pointer| builder.decls.pointer(builder.type_of(pointer)))) {
                (Op::Load, Some((_, pointee))) if pointee != data.ty => {
                    let ty = data.ty;
                    let loaded = builder.push(InstData { ty: pointee, ..data });
                    return Action::Replace(convert(builder, loaded, ty));
                }
                (Op::Store, Some((_, pointee))) => {
                    builder.function.insts[inst].args[1] = convert(builder, data.args[1], pointee);
                }
                _ => {}
            }
            Action::Keep
        });
    }
}

/// `value` as the type `to`, which differs from its own at most in layout. `OpCopyLogical` would need SPIR-V 1.4.
fn convert(builder: &mut Builder, value: Value, to: Type) -> Value {
    if builder.type_of(value) == to {
        return value;
    }
    if value.global().is_some_and(|constant| *builder.decls.global_kind(constant) == GlobalKind::Null) {
        return builder.decls.zero(to).into();
    }
    let count = builder.decls.part_count(to).expect("overrides have been applied, so lengths are known");
    let convert_part = |index| {
        let (part, ty) = (builder.extract(value, index as u32), builder.decls.part_type(to, index));
        convert(builder, part, ty.expect("the index is below the count"))
    };
    let parts: Vec<Value> = (0..count).map(convert_part).collect();
    builder.construct(to, &parts)
}
