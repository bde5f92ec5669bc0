//! Array, struct and pointer types, and their std430 layout.

use super::{Builder, Type, Value, misuse};
use crate::ir::spv::{Decoration, StorageClass};
use crate::ir::{self, Kind, Shape, TypeKind, opaque};
use crate::support::error::Error;
use crate::support::hash::HashMap;

/// The most bytes of a type, and how deeply types may nest.
const MAX_SIZE: u64 = 1 << 30;
const MAX_DEPTH: u32 = 64;
/// One of SPIR-V's limits.
const MAX_MEMBERS: usize = 16383;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    size: u64,
    align: u64,
    depth: u32,
    has_bool: bool,
}

impl Layout {
    fn of(shape: Shape) -> Layout {
        let has_bool = shape.scalar.kind == Kind::Bool;
        let lane = if has_bool { 4 } else { u64::from(shape.scalar.bits / 8) };
        let align = lane * u64::from(shape.rows).next_power_of_two();
        let size = if shape.is_matrix() { align * u64::from(shape.columns) } else { lane * u64::from(shape.rows) };
        Layout { size, align, depth: 0, has_bool }
    }

    fn stride(self) -> u64 {
        self.size.next_multiple_of(self.align)
    }
}

/// The arrays and structs that a builder has made.
#[derive(Debug, Default)]
pub(super) struct Layouts {
    types: HashMap<TypeKind, ir::Type>,
    /// A runtime array has the size 0.
    layouts: HashMap<ir::Type, Layout>,
    results: HashMap<Vec<ir::Type>, ir::Type>,
}

/// Types other than numbers. Equal requests give equal types.
impl Builder {
    /// The type of an array of `length` numbers, arrays or structs.
    pub fn array(&mut self, element: Type, length: u32) -> Result<Type, Error> {
        if length == 0 {
            return Err(misuse("an array needs at least one element"));
        }
        self.array_of(element, Some(length))
    }

    /// The type of an array that fills the rest of a storage buffer. It can only be the last member of a
    /// [buffer](Self::buffer).
    pub fn runtime_array(&mut self, element: Type) -> Result<Type, Error> {
        self.array_of(element, None)
    }

    /// The type of a struct of numbers, arrays and structs.
    pub fn structure(&mut self, members: &[Type]) -> Result<Type, Error> {
        let members = members.iter().map(|&member| self.sized(member)).collect::<Result<Vec<_>, _>>()?;
        let (_, layout) = self.pack(&members)?;
        self.aggregate(TypeKind::Struct { members }, layout)
    }

    /// The type of a pointer to a [local variable](Self::local), for a [parameter](Self::param).
    pub fn pointer(&mut self, pointee: Type) -> Result<Type, Error> {
        let pointee = self.sized(pointee)?;
        let ty = self.module.decls.pointer_type(StorageClass::Function, pointee);
        Ok(self.public(ty))
    }
}

impl Builder {
    fn array_of(&mut self, element: Type, length: Option<u32>) -> Result<Type, Error> {
        let element = self.sized(element)?;
        let each = self.layout(element)?;
        let layout = Layout { size: each.stride() * u64::from(length.unwrap_or(0)), depth: each.depth + 1, ..each };
        let length = length.map(|length| self.module.decls.u32_constant(length));
        self.aggregate(TypeKind::Array { element, length }, layout)
    }

    fn aggregate(&mut self, kind: TypeKind, layout: Layout) -> Result<Type, Error> {
        check_limits(layout)?;
        let decls = &mut self.module.decls;
        let ty = *self.layouts.types.entry(kind).or_insert_with_key(|kind| decls.declare_type(kind.clone()));
        self.layouts.layouts.insert(ty, layout);
        Ok(self.public(ty))
    }

    /// The offset of each member of a struct, and its layout.
    fn pack(&self, members: &[ir::Type]) -> Result<(Vec<u64>, Layout), Error> {
        if !(1..=MAX_MEMBERS).contains(&members.len()) {
            return Err(misuse(format!("a struct or buffer needs 1 to {MAX_MEMBERS} members")));
        }
        let (mut offsets, mut all) = (Vec::new(), Layout { size: 0, align: 1, depth: 1, has_bool: false });
        for &member in members {
            let own = self.any_layout(member)?;
            let offset = all.size.next_multiple_of(own.align);
            offsets.push(offset);
            all = Layout {
                size: offset + own.size,
                align: all.align.max(own.align),
                depth: all.depth.max(own.depth + 1),
                has_bool: all.has_bool || own.has_bool,
            };
        }
        Ok((offsets, Layout { size: all.stride(), ..all }))
    }

    fn any_layout(&self, ty: ir::Type) -> Result<Layout, Error> {
        let layout = self.module.decls.shape(ty).map(Layout::of).or_else(|| self.layouts.layouts.get(&ty).copied());
        layout.ok_or_else(|| misuse(format!("expected a number, array or struct, found {}", self.public(ty))))
    }

    /// The layout of a type that a value can have: neither a pointer nor a runtime array.
    pub(super) fn layout(&self, ty: ir::Type) -> Result<Layout, Error> {
        match self.any_layout(ty)? {
            Layout { size: 0, .. } => Err(misuse("a runtime array can only be the last member of a storage buffer")),
            layout => Ok(layout),
        }
    }

    /// Declares a type that has a [`Self::layout`].
    pub(super) fn sized(&mut self, ty: Type) -> Result<ir::Type, Error> {
        let ty = self.declare(ty)?;
        self.layout(ty).map(|_| ty)
    }

    /// Operands that are passed on or returned, and so may not be pointers.
    pub(super) fn data(&self, values: &[Value]) -> Result<ir::Args, Error> {
        let args = self.operands(values)?;
        args.iter().try_for_each(|&arg| self.layout(self.inner_type(arg)).map(drop))?;
        Ok(args)
    }

    /// The one type that stands for these results: void, the only one, or a struct that a view takes apart again.
    pub(super) fn results_type(&mut self, members: Vec<ir::Type>) -> Result<ir::Type, Error> {
        let decls = &mut self.module.decls;
        match members[..] {
            [] => Ok(decls.void()),
            [only] => Ok(only),
            _ if members.len() > MAX_MEMBERS => Err(misuse(format!("there are more than {MAX_MEMBERS} results"))),
            _ => Ok(*self.layouts.results.entry(members).or_insert_with_key(|members| {
                let ty = decls.declare_type(TypeKind::Struct { members: members.clone() });
                decls.type_notes_mut(ty).name = Some(opaque::RESULTS.into());
                ty
            })),
        }
    }

    /// The struct that a buffer holds, with explicit offsets and strides.
    pub(super) fn block(&mut self, members: &[Type], class: StorageClass) -> Result<ir::Type, Error> {
        let members = members.iter().map(|&member| self.declare(member)).collect::<Result<Vec<_>, _>>()?;
        let (_, layout) = self.pack(&members)?;
        let sized = &members[..members.len() - usize::from(class == StorageClass::StorageBuffer)];
        sized.iter().try_for_each(|&member| self.layout(member).map(drop))?;
        check_limits(layout)?;
        if layout.has_bool {
            return Err(misuse("a buffer cannot hold a bool: store an integer"));
        }
        let ty = self.module.decls.declare_type(TypeKind::Struct { members });
        self.lay_out(ty)?;
        self.module.decls.type_notes_mut(ty).decorations.push(ir::Decoration::new(None, Decoration::Block, &[]));
        Ok(ty)
    }

    /// Decorates a type and its parts with their layout. Only those in buffers get one.
    fn lay_out(&mut self, ty: ir::Type) -> Result<(), Error> {
        if !self.module.decls.type_notes(ty).decorations.is_empty() {
            return Ok(());
        }
        let mut decorations = Vec::new();
        match self.module.decls.type_kind(ty).clone() {
            TypeKind::Array { element, .. } => {
                self.lay_out(element)?;
                let stride = self.layout(element)?.stride() as u32;
                decorations.push(ir::Decoration::new(None, Decoration::ArrayStride, &[stride]));
            }
            TypeKind::Struct { members } => {
                let (offsets, _) = self.pack(&members)?;
                for (index, (&member, offset)) in (0..).zip(members.iter().zip(offsets)) {
                    self.lay_out(member)?;
                    decorations.push(ir::Decoration::new(Some(index), Decoration::Offset, &[offset as u32]));
                    if let Some(stride) = self.matrix_stride(member) {
                        decorations.push(ir::Decoration::new(Some(index), Decoration::ColMajor, &[]));
                        decorations.push(ir::Decoration::new(Some(index), Decoration::MatrixStride, &[stride]));
                    }
                }
            }
            _ => {}
        }
        self.module.decls.type_notes_mut(ty).decorations = decorations;
        Ok(())
    }

    /// The distance between the columns of a matrix, or of the matrices in an array.
    fn matrix_stride(&self, mut ty: ir::Type) -> Option<u32> {
        while let TypeKind::Array { element, .. } = *self.module.decls.type_kind(ty) {
            ty = element;
        }
        self.module.decls.shape(ty).filter(|shape| shape.is_matrix()).map(|shape| Layout::of(shape).align as u32)
    }
}

fn check_limits(layout: Layout) -> Result<(), Error> {
    match layout {
        Layout { size, .. } if size > MAX_SIZE => Err(misuse(format!("a type has more than {MAX_SIZE} bytes"))),
        Layout { depth, .. } if depth > MAX_DEPTH => {
            Err(misuse(format!("types are nested more than {MAX_DEPTH} deep")))
        }
        _ => Ok(()),
    }
}
