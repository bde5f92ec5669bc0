//! Which types may be split into parts, and which values may be held in block parameters and variables.

use crate::ir::{Decls, Function, Modes, Type, TypeKind, Value, spv};
use smallvec::{SmallVec, smallvec};

/// A struct or array with more parts than this, at all levels together, is not copied part by part.
/// It also bounds every recursion over such a type.
const MAX_PARTS: u64 = 256;

pub fn is_aggregate(decls: &Decls, ty: Type) -> bool {
    matches!(decls.type_kind(ty), TypeKind::Struct { .. } | TypeKind::Array { .. })
}

/// Whether it is a scalar, vector, matrix or physical pointer that a new block parameter may hold.
pub fn is_register(decls: &Decls, modes: &Modes, ty: Type) -> bool {
    match decls.shape(ty) {
        Some(shape) => modes.computes(shape.scalar),
        None if modes.is_legalizing && holds_resource(decls, ty) => true,
        None => matches!(decls.pointer(ty), Some((spv::StorageClass::PhysicalStorageBuffer, _))),
    }
}

/// Whether it is an image, a sampler, an acceleration structure or a logical pointer, such as one to a buffer.
pub fn is_resource(decls: &Decls, ty: Type) -> bool {
    let is_logical = |(class, _)| class != spv::StorageClass::PhysicalStorageBuffer;
    decls.is_handle(ty) || decls.is_acceleration_structure(ty) || decls.pointer(ty).is_some_and(is_logical)
}

/// Whether it is a resource, or has one at any level.
pub fn holds_resource(decls: &Decls, ty: Type) -> bool {
    decls.shape(ty).is_none() && decls.types_within(ty).any(|ty| is_resource(decls, ty))
}

/// Whether it has few parts, and each that is not a struct or an array is `wanted`.
pub fn is_small(decls: &Decls, ty: Type, wanted: impl Fn(Type) -> bool) -> bool {
    let mut pending: SmallVec<[Type; 16]> = smallvec![ty];
    let mut left = MAX_PARTS;
    while let Some(ty) = pending.pop() {
        if is_aggregate(decls, ty) {
            let Some(count) = decls.part_count(ty).filter(|count| (1..=left).contains(count)) else { return false };
            left -= count;
            pending.extend((0..count).filter_map(|index| decls.part_type(ty, index)));
        } else if !wanted(ty) {
            return false;
        }
    }
    true
}

/// Whether it can be held in a few block parameters.
pub fn fits_registers(decls: &Decls, modes: &Modes, ty: Type) -> bool {
    is_small(decls, ty, |leaf| is_register(decls, modes, leaf))
}

/// The index and type of each part of a type that [`is_small`].
pub fn parts(decls: &Decls, ty: Type) -> SmallVec<[(u32, Type); 8]> {
    let count = decls.part_count(ty).unwrap_or(0);
    (0..count).filter_map(|index| Some((index as u32, decls.part_type(ty, index)?))).collect()
}

/// Whether each part that is not a struct or an array is `wanted`, however many there are.
pub fn is_made_of(decls: &Decls, ty: Type, wanted: impl Fn(Type) -> bool) -> bool {
    decls.types_within(ty).all(|ty| is_aggregate(decls, ty) || wanted(ty))
}

/// Whether `value` is a conversion with `FPRoundingMode`. Only stores to buffers and outputs may use one.
pub fn is_only_for_stores(decls: &Decls, function: &Function, value: Value) -> bool {
    let template = value.inst().and_then(|inst| decls.template(&function.insts[inst]));
    template.is_some_and(|raw| raw.decorations.iter().any(|own| own.is(spv::Decoration::FPRoundingMode)))
}

/// `ty` without the offsets and strides that it has in a buffer, at every level.
pub fn without_layout(decls: &mut Decls, ty: Type) -> Type {
    let is_plain = |ty| !is_aggregate(decls, ty) || decls.type_notes(ty).decorations.is_empty();
    if decls.types_within(ty).all(is_plain) {
        return ty;
    }
    // A type is declared after its parts, so in this order they are all stripped before it.
    let mut aggregates: Vec<Type> = decls.types_within(ty).filter(|&ty| is_aggregate(decls, ty)).collect();
    aggregates.sort_unstable();
    let mut stripped = crate::support::hash::HashMap::default();
    for old in aggregates {
        let mut kind = decls.type_kind(old).clone();
        let parts = match &mut kind {
            TypeKind::Struct { members } => members.as_mut_slice(),
            TypeKind::Array { element, .. } => std::slice::from_mut(element),
            _ => &mut [],
        };
        parts.iter_mut().for_each(|part| *part = stripped.get(part).copied().unwrap_or(*part));
        stripped.insert(old, decls.intern_type(kind));
    }
    stripped[&ty]
}
