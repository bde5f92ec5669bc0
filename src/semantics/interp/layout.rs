//! Where the parts of each type lie: in cells for values and private memory, in bytes for buffers.

use super::world::size;
use crate::ir::{Decls, Scalar, Shape, Type, TypeKind, spv};
use cranelift_entity::SecondaryMap;

/// Walks over a type recurse, so deeper ones count as too large.
const MAX_DEPTH: u32 = 64;

/// A matrix's stride in bytes, above one bit for `RowMajor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixLayout(u16);

impl MatrixLayout {
    pub const NONE: MatrixLayout = MatrixLayout(0);

    fn is_row_major(self) -> bool {
        self.0 & 1 != 0
    }

    /// The bytes from one column to the next.
    pub fn column_stride(self, shape: Shape) -> u64 {
        match u64::from(self.0 >> 1) {
            _ if self.is_row_major() => size(shape.scalar),
            0 => size(shape.scalar) * u64::from(shape.rows),
            stride => stride,
        }
    }

    /// The bytes from one lane of a vector to the next.
    pub fn lane_stride(self, scalar: Scalar) -> u64 {
        if self.is_row_major() { u64::from(self.0 >> 1) } else { size(scalar) }
    }

    pub fn offset(self, shape: Shape, lane: usize) -> u64 {
        let (column, row) = (lane as u64 / u64::from(shape.rows), lane as u64 % u64::from(shape.rows));
        column * self.column_stride(shape) + row * self.lane_stride(shape.scalar)
    }
}

/// The kind of memory that a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Cells of one invocation. The pointer is a slot.
    Own,
    /// Cells of the workgroup. The pointer is a slot.
    Shared,
    /// The pointer is an address.
    Bytes,
    /// The pointer is an offset into the physical region.
    Physical,
    /// The pointer is the address of a resource, and so is what it points to.
    Handles,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub ty: Type,
    pub cell: u32,
    pub offset: u64,
    pub matrix: MatrixLayout,
}

#[derive(Clone, Debug, Default)]
pub enum Form {
    #[default]
    Void,
    Numeric(Shape),
    /// An array of blocks or handles has a region for each element, and no stride.
    Array {
        element: Type,
        count: Option<u64>,
        stride: Option<u64>,
    },
    Struct(Vec<Member>),
    Pointer {
        space: Space,
        pointee: Type,
    },
    Opaque,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub form: Form,
    /// `u32::MAX` if there are too many.
    pub cells: u32,
    /// Less any runtime array.
    pub bytes: u64,
    pub tile: Option<Tile>,
    depth: u32,
    is_descriptor: bool,
}

/// A cooperative matrix. Its form is the array of the elements that one invocation holds.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub element: Type,
    pub rows: u64,
    pub columns: u64,
}

#[derive(Default)]
pub struct Layouts {
    table: SecondaryMap<Type, Layout>,
    /// Whether Workgroup variables are blocks that overlap.
    pub overlaid: bool,
}

impl std::ops::Index<Type> for Layouts {
    type Output = Layout;

    fn index(&self, ty: Type) -> &Layout {
        &self.table[ty]
    }
}

impl Layouts {
    pub fn new(decls: &Decls) -> Layouts {
        let is_shared_block = |(class, pointee)| {
            class == spv::StorageClass::Workgroup && decls.type_notes(pointee).has(spv::Decoration::Block)
        };
        let overlaid = decls.types().filter_map(|ty| decls.pointer(ty)).any(is_shared_block);
        Layouts { table: SecondaryMap::new(), overlaid }
    }

    /// Lays out `ty`, whose parts are laid out already. `count` is the length of an array.
    pub fn add(&mut self, decls: &Decls, ty: Type, count: Option<u64>) {
        let leaf = |form, cells, bytes| Layout { form, cells, bytes, ..Layout::default() };
        let mut layout = match (decls.shape(ty), decls.type_kind(ty)) {
            (Some(shape), _) => {
                leaf(Form::Numeric(shape), shape.lanes() as u32, shape.lanes() as u64 * size(shape.scalar))
            }
            (_, TypeKind::Void) => Layout::default(),
            (_, &TypeKind::Pointer { class, pointee }) => {
                leaf(Form::Pointer { space: self.space(class), pointee }, 1, 8)
            }
            (_, &TypeKind::Array { element, .. }) => self.array(decls, ty, element, count),
            (_, TypeKind::Struct { members }) => self.structure(decls, ty, members),
            _ => Layout { is_descriptor: true, ..leaf(Form::Opaque, 1, 8) },
        };
        if layout.depth > MAX_DEPTH {
            (layout.form, layout.cells) = (Form::Opaque, u32::MAX);
        }
        self.table[ty] = layout;
    }

    pub fn add_tile(&mut self, decls: &Decls, ty: Type, tile: Tile) {
        let count = (tile.rows * tile.columns).div_ceil(super::machine::SUBGROUP_SIZE as u64).max(1);
        self.table[ty] = Layout { tile: Some(tile), ..self.array(decls, ty, tile.element, Some(count)) };
    }

    fn space(&self, class: spv::StorageClass) -> Space {
        use spv::StorageClass::*;
        match class {
            Workgroup if self.overlaid => Space::Bytes,
            Workgroup | TaskPayloadWorkgroupEXT => Space::Shared,
            Uniform | StorageBuffer | PushConstant | ShaderRecordBufferKHR | Image | AtomicCounter => Space::Bytes,
            PhysicalStorageBuffer => Space::Physical,
            UniformConstant | TileAttachmentQCOM => Space::Handles,
            _ => Space::Own,
        }
    }

    fn array(&self, decls: &Decls, ty: Type, element: Type, count: Option<u64>) -> Layout {
        let part = &self[element];
        let stated = decls.type_notes(ty).literal(None, spv::Decoration::ArrayStride).map(u64::from);
        let stride = stated.or((!part.is_descriptor).then_some(part.bytes));
        // An element with no cells counts as one, so that the size of a type bounds a walk over it.
        let cells = u64::from(part.cells.max(1)).saturating_mul(count.unwrap_or(0));
        Layout {
            form: Form::Array { element, count, stride },
            cells: u32::try_from(cells).unwrap_or(u32::MAX),
            bytes: stride.map_or(part.bytes, |stride| stride.saturating_mul(count.unwrap_or(0))),
            tile: None,
            depth: part.depth + 1,
            is_descriptor: stride.is_none(),
        }
    }

    fn structure(&self, decls: &Decls, ty: Type, types: &[Type]) -> Layout {
        use spv::Decoration::*;
        let notes = decls.type_notes(ty);
        let mut stated = vec![(None, 0); types.len()];
        for decoration in &notes.decorations {
            match decoration.member.and_then(|member| stated.get_mut(member as usize)) {
                Some((offset, _)) if decoration.is(Offset) => *offset = decoration.literal(),
                Some((_, matrix)) if decoration.is(MatrixStride) => *matrix |= decoration.literal().unwrap_or(0) << 1,
                Some((_, matrix)) if decoration.is(RowMajor) => *matrix |= 1,
                _ => {}
            }
        }
        let mut layout = Layout { is_descriptor: notes.has(Block) || notes.has(BufferBlock), ..Layout::default() };
        let mut members = Vec::new();
        for (&ty, (offset, matrix)) in types.iter().zip(stated) {
            let (part, matrix) = (&self[ty], MatrixLayout(matrix as u16));
            let offset = offset.map_or(layout.bytes, u64::from);
            let bytes = match part.form {
                Form::Numeric(shape) => matrix.offset(shape, shape.lanes() - 1) + size(shape.scalar),
                _ => part.bytes,
            };
            members.push(Member { ty, cell: layout.cells, offset, matrix });
            layout.cells = layout.cells.saturating_add(part.cells.max(1));
            layout.bytes = layout.bytes.max(offset.saturating_add(bytes));
            layout.depth = layout.depth.max(part.depth + 1);
        }
        Layout { form: Form::Struct(members), ..layout }
    }

    pub fn shape(&self, ty: Type) -> Option<Shape> {
        match self[ty].form {
            Form::Numeric(shape) => Some(shape),
            _ => None,
        }
    }

    /// The type of a numeric value's lanes. Pointers and handles count as 64-bit integers.
    pub fn scalar(&self, ty: Type) -> Scalar {
        self.shape(ty).map_or(Scalar::int(64), |shape| shape.scalar)
    }

    pub fn pointer(&self, ty: Type) -> Option<(Space, Type)> {
        match self[ty].form {
            Form::Pointer { space, pointee } => Some((space, pointee)),
            _ => None,
        }
    }

    /// The first cell of part `index` of a composite.
    pub fn part_cell(&self, ty: Type, index: u32) -> u32 {
        match &self[ty].form {
            Form::Numeric(shape) => index.saturating_mul(shape.parts().0.lanes() as u32),
            &Form::Array { element, .. } => index.saturating_mul(self[element].cells.max(1)),
            Form::Struct(members) => members.get(index as usize).map_or(u32::MAX, |member| member.cell),
            _ => 0,
        }
    }

    /// Visits each scalar, pointer and handle in `ty`, with its type, its cell and its offset in bytes.
    pub fn leaves(&self, ty: Type, from: (u32, u64), matrix: MatrixLayout, visit: &mut impl FnMut(Type, u32, u64)) {
        let (cell, offset) = from;
        match &self[ty].form {
            Form::Void => {}
            &Form::Numeric(shape) => (0..shape.lanes())
                .for_each(|lane| visit(ty, cell + lane as u32, offset.wrapping_add(matrix.offset(shape, lane)))),
            &Form::Array { element, count, stride } => {
                for index in 0..count.unwrap_or(0) {
                    let offset = offset.wrapping_add(index.wrapping_mul(stride.unwrap_or(0)));
                    self.leaves(element, (cell + self.part_cell(ty, index as u32), offset), matrix, visit);
                }
            }
            Form::Struct(members) => {
                for member in members {
                    let from = (cell + member.cell, offset.wrapping_add(member.offset));
                    self.leaves(member.ty, from, member.matrix, visit);
                }
            }
            Form::Pointer { .. } | Form::Opaque => visit(ty, cell, offset),
        }
    }

    /// The type of each cell of `ty`.
    pub fn scalars(&self, ty: Type) -> Vec<Scalar> {
        let mut scalars = vec![Scalar::I32; self[ty].cells as usize];
        self.leaves(ty, (0, 0), MatrixLayout::NONE, &mut |leaf, cell, _| scalars[cell as usize] = self.scalar(leaf));
        scalars
    }

    /// Follows a byte offset down to a scalar, telling `step` each composite and the index taken in it.
    /// Returns the offset of the same scalar in the first element of each array, and the first lane of float vectors.
    pub fn locate(&self, mut ty: Type, mut offset: u64, mut step: impl FnMut(Type, u64)) -> u64 {
        let (mut role, mut matrix) = (0, MatrixLayout::NONE);
        loop {
            match &self[ty].form {
                &Form::Array { element, stride, .. } => {
                    if let Some(stride) = stride.filter(|&stride| stride != 0) {
                        step(ty, offset / stride);
                        offset %= stride;
                    }
                    ty = element;
                }
                Form::Struct(members) => {
                    let before = (0..).zip(members).filter(|(_, member)| member.offset <= offset);
                    let Some((index, member)) = before.max_by_key(|(_, member)| member.offset) else { return role };
                    step(ty, index);
                    (ty, offset, role, matrix) =
                        (member.ty, offset - member.offset, role + member.offset, member.matrix);
                }
                &Form::Numeric(shape) if !shape.is_scalar() => {
                    let lane = (0..shape.lanes()).find(|&lane| matrix.offset(shape, lane) == offset);
                    step(ty, lane.unwrap_or(0) as u64);
                    return if shape.scalar.is_float() { role } else { role + offset };
                }
                _ => return role,
            }
        }
    }
}
