//! Types, and the structs that give them the layout that the module states.
//!
//! WGSL has no offsets or strides. A gap after a member becomes its `@size`, an array with gaps gets a struct around each
//! element, and a row-major or padded matrix is declared as the matrix that its memory holds.

use super::names::Names;
use super::usage::Atomics;
use super::{Outcome, Writer};
use crate::ir::spv::Decoration;
use crate::ir::{Kind, Shape, Type, TypeKind};

/// How a value lies in memory, beyond what its type says.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Storage {
    pub atomics: Atomics,
    /// For matrices, and arrays of them.
    pub matrix: Option<StoredMatrix>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StoredMatrix {
    pub is_transposed: bool,
    /// What is declared.
    pub shape: Shape,
}

/// The name of the one member of the struct around a padded element.
pub const PADDED: &str = "value";

impl Writer<'_> {
    pub fn type_name(&mut self, ty: Type) -> Outcome {
        self.stored_name(ty, &Storage::default())
    }

    pub fn shape_name(&mut self, shape: Shape, signed: bool) -> Outcome {
        let (scalar, letter) = match (shape.scalar.kind, shape.scalar.bits) {
            (Kind::Bool, _) => ("bool", "<bool>"),
            (Kind::Int, 32) if signed => ("i32", "i"),
            (Kind::Int, 32) => ("u32", "u"),
            (Kind::Float, 32) => ("f32", "f"),
            (Kind::Float, 16) => {
                self.directives.insert("enable f16;");
                ("f16", "h")
            }
            (Kind::Int, bits) => return Err(format!("it has {bits}-bit integers")),
            (Kind::Float, bits) => return Err(format!("it has {bits}-bit floats")),
        };
        Ok(match (shape.columns, shape.rows) {
            (1, 1) => scalar.into(),
            (1, rows) => format!("vec{rows}{letter}"),
            (columns, rows) => format!("mat{columns}x{rows}{letter}"),
        })
    }

    pub fn stored_name(&mut self, ty: Type, storage: &Storage) -> Outcome {
        let decls = self.decls;
        if let Some(shape) = decls.shape(ty) {
            let name = self.shape_name(storage.matrix.map_or(shape, |stored| stored.shape), decls.is_signed(ty))?;
            return match &storage.atomics {
                atomics if atomics.is_empty() => Ok(name),
                _ if shape.is_scalar() => Ok(format!("atomic<{name}>")),
                _ => Err("it has an atomic operation on a lane of a vector".into()),
            };
        }
        if let Some(name) = self.types.get(&(ty, storage.clone())) {
            return Ok(name.clone());
        }
        let name = match decls.type_kind(ty) {
            TypeKind::Struct { members } => self.declare_struct(ty, members, storage)?,
            &TypeKind::Array { element, length } => {
                let mut name = self.stored_name(element, &self.part_storage(ty, storage, 0)?)?;
                if let Some(stride) = self.padded_stride(ty, storage)? {
                    let padded = self.names.claim("Padded");
                    self.structs += &format!("struct {padded} {{\n    @size({stride}) {PADDED}: {name},\n}}\n\n");
                    name = padded;
                }
                match length {
                    None => format!("array<{name}>"),
                    Some(length) => format!(
                        "array<{name}, {}>",
                        decls.part_count(ty).map_or_else(|| self.constant(length), |count| Ok(count.to_string()))?
                    ),
                }
            }
            TypeKind::Raw(raw) => return Err(format!("it has a value of Op{}", raw.name())),
            _ => return Err("it keeps a pointer as a value".into()),
        };
        self.types.insert((ty, storage.clone()), name.clone());
        Ok(name)
    }

    fn declare_struct(&mut self, ty: Type, members: &[Type], storage: &Storage) -> Outcome {
        let notes = self.decls.type_notes(ty);
        let name = self.names.claim(notes.name.as_deref().filter(|name| !name.is_empty()).unwrap_or("Data"));
        let (mut text, mut end) = (format!("struct {name} {{\n"), 0u32);
        for ((index, &member), member_name) in (0..).zip(members).zip(self.member_names(ty)) {
            let (stored, mut size_attribute) = (self.part_storage(ty, storage, index)?, String::new());
            if let Some(offset) = self.offset(ty, index) {
                let (size, align) = self.extent(member, &stored)?;
                if offset != end.next_multiple_of(align) {
                    return Err(format!(
                        "`{member_name}` of `{name}` is at offset {offset}, which its alignment of {align} does not allow"
                    ));
                }
                end = offset.saturating_add(size);
                if let Some(next) = self.offset(ty, index + 1)
                    && next
                        > end.next_multiple_of(
                            self.extent(members[index as usize + 1], &self.part_storage(ty, storage, index + 1)?)?.1,
                        )
                {
                    (size_attribute, end) = (format!("@size({}) ", next - offset), next);
                }
            }
            text += &format!("    {size_attribute}{member_name}: {},\n", self.stored_name(member, &stored)?);
        }
        self.structs += &(text + "}\n\n");
        Ok(name)
    }

    pub fn member_names(&self, ty: Type) -> Vec<String> {
        let (stated, mut names) = (&self.decls.type_notes(ty).member_names, Names::default());
        let name =
            |index: u64| match stated.iter().find(|(member, name)| u64::from(*member) == index && !name.is_empty()) {
                Some((_, name)) => names.claim(name),
                None => names.claim(&format!("member{index}")),
            };
        (0..self.decls.part_count(ty).unwrap_or(0)).map(name).collect()
    }

    fn offset(&self, ty: Type, member: u64) -> Option<u32> {
        self.usage.in_buffers.get(&ty)?;
        self.decls.type_notes(ty).literal(Some(member as u32), Decoration::Offset)
    }

    /// The storage of a member or an element.
    pub fn part_storage(&self, ty: Type, whole: &Storage, index: u64) -> Outcome<Storage> {
        let (decls, atomics) = (self.decls, whole.atomics.parts.get(&index).cloned().unwrap_or_default());
        let TypeKind::Struct { members } = decls.type_kind(ty) else { return Ok(Storage { atomics, ..*whole }) };
        let (notes, member) = (decls.type_notes(ty), Some(index as u32));
        let innermost = decls.types_within(members[index as usize]).last().and_then(|ty| decls.shape(ty));
        let stride = notes.literal(member, Decoration::MatrixStride).filter(|_| self.usage.in_buffers.contains(&ty));
        let Some((own, stride)) = innermost.filter(|shape| shape.is_matrix()).zip(stride) else {
            return Ok(Storage { atomics, matrix: None });
        };
        let is_transposed = notes.find(member, Decoration::RowMajor).is_some();
        let natural = if is_transposed { Shape { rows: own.columns, columns: own.rows, ..own } } else { own };
        let fits = |shape: &Shape| column_stride(*shape) == stride;
        let shape = [natural, Shape { rows: 4, ..natural }].into_iter().find(fits);
        let shape = shape.ok_or_else(|| format!("it has a matrix with a stride of {stride}"))?;
        Ok(Storage {
            atomics,
            matrix: (is_transposed || shape != own).then_some(StoredMatrix { is_transposed, shape }),
        })
    }

    /// The stride of an array whose elements have gaps between them.
    pub fn padded_stride(&self, ty: Type, storage: &Storage) -> Outcome<Option<u32>> {
        let stated = self
            .decls
            .type_notes(ty)
            .literal(None, Decoration::ArrayStride)
            .filter(|_| self.usage.in_buffers.contains(&ty));
        let Some((stride, element)) = stated.zip(self.decls.part_type(ty, 0)) else { return Ok(None) };
        match self.extent(element, storage)? {
            (size, align) if stride == size.next_multiple_of(align) => Ok(None),
            (size, align) if stride > size && stride.is_multiple_of(align) => Ok(Some(stride)),
            (_, align) => {
                Err(format!("it has an array with a stride of {stride}, and elements with an alignment of {align}"))
            }
        }
    }

    /// The size and the alignment, in a buffer.
    fn extent(&self, ty: Type, storage: &Storage) -> Outcome<(u32, u32)> {
        let decls = self.decls;
        if let Some(shape) = decls.shape(ty).map(|shape| storage.matrix.map_or(shape, |stored| stored.shape)) {
            let (column, align) = (u32::from(shape.rows) * u32::from(shape.scalar.bits / 8), column_stride(shape));
            return Ok((if shape.is_matrix() { u32::from(shape.columns) * align } else { column }, align.max(1)));
        }
        match decls.type_kind(ty) {
            &TypeKind::Array { element, .. } => {
                let (size, align) = self.extent(element, storage)?;
                let stride =
                    decls.type_notes(ty).literal(None, Decoration::ArrayStride).unwrap_or(size.next_multiple_of(align));
                Ok((stride.saturating_mul(decls.part_count(ty).unwrap_or(1) as u32).min(1 << 30), align))
            }
            TypeKind::Struct { members } => {
                let (mut end, mut most) = (0u32, 1);
                for (index, &member) in (0..).zip(members) {
                    let (size, align) = self.extent(member, &self.part_storage(ty, storage, index)?)?;
                    (end, most) = (self.offset(ty, index).unwrap_or(end).min(1 << 30) + size, most.max(align));
                }
                Ok((end.next_multiple_of(most).min(1 << 30), most))
            }
            _ => Err("it has a pointer in a buffer".into()),
        }
    }
}

fn column_stride(shape: Shape) -> u32 {
    u32::from(shape.rows).next_power_of_two() * u32::from(shape.scalar.bits / 8)
}
