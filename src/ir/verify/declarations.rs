//! Checks of what stands outside the functions: types, constants, variables and entry points.

use super::{Check, VerifyError, ensure};
use crate::ir::{Declared, Decls, EntryPoint, Global, GlobalKind, Kind, Module, Operand, Raw, Type, TypeKind, spv};
use cranelift_entity::{EntitySet, SecondaryMap};

/// How deeply types may nest, and so how deep a recursion over a type or a constant goes.
const MAX_TYPE_DEPTH: u32 = 255;

pub(super) fn check(module: &Module) -> Result<(), VerifyError> {
    let decls = &module.decls;
    let mut depths = SecondaryMap::<Type, u32>::with_capacity(decls.types().len());
    let mut announced = EntitySet::new();
    let at = |declared| move |message| VerifyError { declared: Some(declared), ..VerifyError::new(message) };
    for &declared in decls.order() {
        match declared {
            // A forward pointer may close a circle, so it counts as a leaf.
            Declared::Forward(ty) => _ = announced.insert(ty),
            Declared::Type(ty) if announced.remove(ty) => {}
            Declared::Type(ty) => {
                depths[ty] = 1 + depth_of_parts(decls.type_kind(ty), &depths);
                check_type(decls, ty, depths[ty]).map_err(at(declared))?;
            }
            Declared::Global(global) => check_global(decls, global).map_err(at(declared))?,
        }
    }
    if let Some(ty) = announced.iter().next() {
        return Err(at(Declared::Forward(ty))("a forward pointer type is never defined".into()));
    }
    module.entry_points.iter().try_for_each(|entry| {
        check_entry_point(module, entry)
            .map_err(|message| VerifyError { func: Some(entry.func), ..VerifyError::new(message) })
    })
}

fn depth_of_parts(kind: &TypeKind, depths: &SecondaryMap<Type, u32>) -> u32 {
    let depth_of = |operand: &Operand| if let &Operand::Type(ty) = operand { depths[ty] } else { 0 };
    match *kind {
        TypeKind::Void | TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float { .. } => 0,
        TypeKind::Vector { element: part, .. }
        | TypeKind::Matrix { column: part, .. }
        | TypeKind::Array { element: part, .. }
        | TypeKind::Pointer { pointee: part, .. } => depths[part],
        TypeKind::Struct { ref members } => members.iter().map(|&member| depths[member]).max().unwrap_or(0),
        TypeKind::Raw(ref raw) => raw.operands.iter().map(depth_of).max().unwrap_or(0),
    }
}

fn check_type(decls: &Decls, ty: Type, depth: u32) -> Check {
    ensure!(depth <= MAX_TYPE_DEPTH, "types are nested more than {MAX_TYPE_DEPTH} deep");
    match *decls.type_kind(ty) {
        TypeKind::Void | TypeKind::Bool | TypeKind::Pointer { .. } => {}
        TypeKind::Int { bits, .. } => {
            ensure!(matches!(bits, 8 | 16 | 32 | 64), "an integer type has {bits} bits");
        }
        TypeKind::Float { bits } => {
            ensure!(matches!(bits, 16 | 32 | 64), "a float type has {bits} bits");
        }
        TypeKind::Vector { element, count } => {
            let of_scalars = decls.shape(element).is_some_and(|shape| shape.is_scalar());
            ensure!(of_scalars && (2..=4).contains(&count), "a vector type must have two to four scalars");
        }
        TypeKind::Matrix { column, count } => {
            let of_vectors = decls.shape(column).is_some_and(|shape| shape.is_vector() && shape.scalar.is_float());
            ensure!(of_vectors && (2..=4).contains(&count), "a matrix type must have two to four float vectors");
        }
        TypeKind::Array { element, length } => {
            ensure!(element != decls.void(), "an array's elements are void");
            ensure!(
                length.is_none_or(|length| is_length(decls, length)),
                "an array's length must be a positive integer"
            );
        }
        TypeKind::Struct { ref members } => {
            ensure!(!members.contains(&decls.void()), "a struct has a void member");
        }
        TypeKind::Raw(ref raw) => check_raw(raw)?,
    }
    let members = if let TypeKind::Struct { members } = decls.type_kind(ty) { members.len() } else { 0 };
    let notes = decls.type_notes(ty);
    let mut mentioned = notes.decorations.iter().filter_map(|decoration| decoration.member);
    ensure!(mentioned.all(|member| (member as usize) < members), "a decoration is on a member that does not exist");
    Ok(())
}

fn is_length(decls: &Decls, length: Global) -> bool {
    let ty = decls.global_type(length);
    let Some(shape) = decls.shape(ty).filter(|shape| shape.is_scalar() && shape.scalar.kind == Kind::Int) else {
        return false;
    };
    match *decls.global_kind(length) {
        GlobalKind::Scalar(bits) => bits != 0 && !(decls.is_signed(ty) && shape.scalar.signed(bits) < 0),
        GlobalKind::Raw(_) => true,
        _ => false,
    }
}

fn check_global(decls: &Decls, global: Global) -> Check {
    let ty = decls.global_type(global);
    match *decls.global_kind(global) {
        GlobalKind::Scalar(bits) => {
            let fits = decls.shape(ty).is_some_and(|shape| shape.is_scalar() && bits <= shape.scalar.mask());
            ensure!(fits, "the constant {bits:#x} does not fit its type");
        }
        GlobalKind::Composite(ref parts) => check_composite(decls, ty, parts)?,
        GlobalKind::Null => {
            ensure!(decls.shape(ty).is_none() && ty != decls.void(), "a null constant is void or numeric");
        }
        GlobalKind::Undef => {
            ensure!(ty != decls.void(), "an undefined value is void");
        }
        GlobalKind::Variable { initializer } => {
            let (class, pointee) = decls.pointer(ty).ok_or("a variable's type is not a pointer")?;
            ensure!(class != spv::StorageClass::Function, "a global variable has the Function storage class");
            let fits = initializer.is_none_or(|initializer| decls.global_type(initializer) == pointee);
            ensure!(fits, "a variable's initializer is not of the variable's type");
        }
        GlobalKind::Import(_) | GlobalKind::Text(_) => {}
        GlobalKind::Raw(ref raw) => check_raw(raw)?,
    }
    Ok(())
}

fn check_composite(decls: &Decls, ty: Type, parts: &[Global]) -> Check {
    let counted = match decls.part_count(ty) {
        Some(count) => count == parts.len() as u64,
        None => matches!(decls.type_kind(ty), TypeKind::Array { length: Some(_), .. }),
    };
    ensure!(counted, "a composite constant has {} parts, which does not fit its type", parts.len());
    for (index, &part) in (0..).zip(parts) {
        let is_constant = !matches!(decls.global_kind(part), GlobalKind::Variable { .. });
        let fits = is_constant && decls.part_type(ty, index) == Some(decls.global_type(part));
        ensure!(fits, "part {index} of a composite constant is not a constant of that part's type");
    }
    Ok(())
}

fn check_raw(raw: &Raw) -> Check {
    ensure!(!raw.operands.contains(&Operand::Arg), "Op{:?} uses a local value outside any function", raw.opcode);
    Ok(())
}

fn check_entry_point(module: &Module, entry: &EntryPoint) -> Check {
    let (decls, function, name) = (&module.decls, &module.functions[entry.func], &entry.name);
    let is_plain = function.params().is_empty() && function.result == decls.void();
    ensure!(is_plain, "the entry point {name:?} has parameters or a result");
    let is_variable = |&global| matches!(decls.global_kind(global), GlobalKind::Variable { .. } | GlobalKind::Raw(_));
    ensure!(entry.interface.iter().all(is_variable), "the interface of {name:?} lists something that is no variable");
    entry.modes.iter().try_for_each(check_raw)
}
