//! Where the parts of a value lie in memory, and which scalars it is made of.
//!
//! `Offset`, `ArrayStride`, `MatrixStride` and `RowMajor` decide where they are given. Elsewhere the layout is
//! std430. A boolean is a 32-bit word that holds 0 or 1, and a buffer address a 64-bit integer.

use crate::ir::spv::{Decoration, StorageClass};
use crate::ir::{Decls, Kind, Scalar, Type, TypeKind};

/// The most scalars that a value is split into.
pub const MAX_LANES: usize = 1 << 16;
/// Limits on the nesting depth and on the number of parts visited. A type beyond either has no known size.
const MAX_DEPTH: usize = 64;
const MAX_VISITS: usize = 4096;

/// A type, with the matrix layout that the enclosing struct's decorations give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placed {
    pub ty: Type,
    matrix_stride: Option<u32>,
    row_major: bool,
}

impl From<Type> for Placed {
    fn from(ty: Type) -> Placed {
        Placed { ty, matrix_stride: None, row_major: false }
    }
}

impl Placed {
    /// The stride and the element type of an array, matrix or vector.
    pub fn elements(self, decls: &Decls) -> Option<(u32, Placed)> {
        let (stated, part) = match *decls.type_kind(self.ty) {
            TypeKind::Array { element, .. } => {
                (decls.type_notes(self.ty).literal(None, Decoration::ArrayStride), element)
            }
            TypeKind::Matrix { column, .. } if self.row_major => {
                (decls.shape(column).map(|shape| bytes(shape.scalar)), column)
            }
            TypeKind::Matrix { column, .. } => (self.matrix_stride, column),
            TypeKind::Vector { element, .. } if self.row_major => (self.matrix_stride, element),
            TypeKind::Vector { element, .. } => (None, element),
            _ => return None,
        };
        let natural = || extent(decls, part, 0, &mut 0).and_then(|(size, align)| size.checked_next_multiple_of(align));
        Some((stated.or_else(natural)?, Placed { ty: part, ..self }))
    }

    /// The offset and type of each member of a struct, or `None` for a member whose offset is unknown. Other types
    /// have no members.
    pub fn members(self, decls: &Decls) -> Vec<Option<(u32, Placed)>> {
        let TypeKind::Struct { members } = decls.type_kind(self.ty) else { return Vec::new() };
        let mut stated = vec![(None, None, false); members.len()];
        // In reverse, so that the first of two like decorations wins.
        for decoration in decls.type_notes(self.ty).decorations.iter().rev() {
            let member = decoration.member.and_then(|member| stated.get_mut(member as usize));
            let Some((offset, matrix_stride, row_major)) = member else { continue };
            if decoration.is(Decoration::Offset) {
                *offset = decoration.literal();
            } else if decoration.is(Decoration::MatrixStride) {
                *matrix_stride = decoration.literal();
            }
            *row_major |= decoration.is(Decoration::RowMajor);
        }
        let (mut packer, mut visits) = (Packer::default(), 0);
        let place = |(&ty, (offset, matrix_stride, row_major)): (&Type, (Option<u32>, Option<u32>, bool))| {
            let natural = packer.append(decls, ty, 0, &mut visits);
            Some((offset.or(natural)?, Placed { ty, matrix_stride, row_major: row_major && matrix_stride.is_some() }))
        };
        members.iter().zip(stated).map(place).collect()
    }

    /// The offset and type of each of its [`lanes`].
    pub fn leaves(self, decls: &Decls) -> Option<Vec<(u32, Scalar)>> {
        let (mut leaves, mut pending) = (Vec::with_capacity(lanes(decls, self.ty)?.len()), vec![(0u32, self)]);
        while let Some((offset, placed)) = pending.pop() {
            if let Some(scalar) = scalar(decls, placed.ty) {
                leaves.push((offset, scalar));
                continue;
            }
            let (first, count) = (pending.len(), decls.part_count(placed.ty)? as u32);
            if let TypeKind::Struct { .. } = decls.type_kind(placed.ty) {
                for member in placed.members(decls) {
                    let (within, part) = member?;
                    pending.push((offset.wrapping_add(within), part));
                }
            } else if count > 0 {
                let (stride, part) = placed.elements(decls)?;
                pending.extend((0..count).map(|index| (offset.wrapping_add(stride.wrapping_mul(index)), part)));
            }
            pending[first..].reverse();
        }
        Some(leaves)
    }
}

/// The type that holds a scalar in memory.
pub fn stored(scalar: Scalar) -> Scalar {
    if scalar.kind == Kind::Bool { Scalar::I32 } else { scalar }
}

fn bytes(scalar: Scalar) -> u32 {
    u32::from(stored(scalar).bits / 8)
}

/// The scalar type of a scalar or of a buffer address. `None` for any other type.
pub fn scalar(decls: &Decls, ty: Type) -> Option<Scalar> {
    match decls.type_kind(ty) {
        TypeKind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. } => Some(Scalar::int(64)),
        _ => decls.shape(ty).filter(|shape| shape.is_scalar()).map(|shape| shape.scalar),
    }
}

/// The scalars of a value, depth first. `None` if it contains anything else, or if their number is unknown or too
/// large.
pub fn lanes(decls: &Decls, ty: Type) -> Option<Vec<Scalar>> {
    let (mut lanes, mut pending) = (Vec::new(), vec![ty]);
    for _ in 0..4 * MAX_LANES {
        let Some(ty) = pending.pop() else { return (lanes.len() <= MAX_LANES).then_some(lanes) };
        match (decls.shape(ty), scalar(decls, ty)) {
            (Some(shape), _) => lanes.extend(std::iter::repeat_n(shape.scalar, shape.lanes())),
            (_, Some(scalar)) => lanes.push(scalar),
            _ if ty == decls.void() => {}
            _ => {
                let room = 4 * MAX_LANES - pending.len();
                let count = decls.part_count(ty).filter(|&count| count <= room as u64)?;
                pending.extend((0..count).rev().filter_map(|index| decls.part_type(ty, index)));
            }
        }
    }
    None
}

/// Whether every scalar of a variable of this type has a known offset.
pub fn is_addressable(decls: &Decls, ty: Type) -> bool {
    decls.types_within(ty).all(|ty| match decls.type_kind(ty) {
        TypeKind::Struct { .. } => Placed::from(ty).members(decls).last().is_none_or(Option::is_some),
        TypeKind::Array { .. } => Placed::from(ty).elements(decls).is_some(),
        _ => decls.shape(ty).is_some() || scalar(decls, ty).is_some(),
    })
}

/// The size and alignment of a type in std430.
fn extent(decls: &Decls, ty: Type, depth: usize, visits: &mut usize) -> Option<(u32, u32)> {
    if let Some(scalar) = scalar(decls, ty) {
        return Some((bytes(scalar), bytes(scalar)));
    }
    *visits += 1;
    match *decls.type_kind(ty) {
        _ if depth > MAX_DEPTH || *visits > MAX_VISITS => None,
        TypeKind::Struct { ref members } => {
            let mut packer = Packer::default();
            members.iter().try_for_each(|&member| packer.append(decls, member, depth + 1, visits).map(drop))?;
            Some((packer.end?.checked_next_multiple_of(packer.align)?, packer.align))
        }
        TypeKind::Vector { element, count } => {
            let (size, _) = extent(decls, element, depth + 1, visits)?;
            Some((size * u32::from(count), size * u32::from(count).next_power_of_two()))
        }
        _ => {
            let (size, align) = extent(decls, decls.part_type(ty, 0)?, depth + 1, visits)?;
            let stride = decls.type_notes(ty).literal(None, Decoration::ArrayStride);
            let stride = stride.or(size.checked_next_multiple_of(align))?;
            Some((stride.checked_mul(decls.part_count(ty)?.try_into().ok()?)?, align))
        }
    }
}

/// Lays out the members of a struct one after another, as std430 does.
struct Packer {
    /// Where the latest member ends, if that is known.
    end: Option<u32>,
    /// The greatest alignment so far.
    align: u32,
    /// The latest member's type, size and alignment. A run of members of one type counts as one visit.
    latest: Option<(Type, (u32, u32))>,
}

impl Default for Packer {
    fn default() -> Packer {
        Packer { end: Some(0), align: 1, latest: None }
    }
}

impl Packer {
    /// Adds a member, and returns its offset.
    fn append(&mut self, decls: &Decls, member: Type, depth: usize, visits: &mut usize) -> Option<u32> {
        let end = self.end.take()?;
        let (size, align) = match self.latest {
            Some((ty, extent)) if ty == member => extent,
            _ => extent(decls, member, depth, visits)?,
        };
        let start = end.checked_next_multiple_of(align)?;
        *self = Packer {
            end: start.checked_add(size),
            align: self.align.max(align),
            latest: Some((member, (size, align))),
        };
        Some(start)
    }
}
