//! Which types a variable, a constant, a choice or an instruction may have.

use crate::ir::verify::{Check, ensure};
use crate::ir::{Function, Global, GlobalKind, InstData, Module, Op, Scalar, Type, TypeKind, spv};
use bitflags::bitflags;
use cranelift_entity::SecondaryMap;
use spv::{Capability, StorageClass};

/// From this version on, a private or local variable's type may have no offsets or strides.
const FORBIDS_LAYOUT: u32 = 0x0001_0500;

bitflags! {
    /// What a type is or contains, without following pointers.
    #[derive(Clone, Copy, Default)]
    struct Contents: u8 {
        /// An 8-bit or 16-bit scalar that the module can store but not compute with.
        const STORAGE_ONLY = 1;
        /// A 64-bit scalar without its capability.
        const UNDECLARED = 1 << 1;
        /// An offset, a stride or a `Block` decoration.
        const LAYOUT = 1 << 2;
        /// A pointer that only variable pointers could hold, and the module lacks those.
        const FIXED_POINTER = 1 << 3;
        const HANDLE = 1 << 4;
    }
}

/// Checks single declarations and instructions of a module. It knows only the types that there were when it was made.
pub struct Validator<'a> {
    module: &'a Module,
    contents: SecondaryMap<Type, Contents>,
}

impl<'a> Validator<'a> {
    pub fn new(module: &'a Module) -> Validator<'a> {
        let mut rules = Validator { module, contents: SecondaryMap::new() };
        // A type comes after its parts.
        for ty in module.decls.types() {
            rules.contents[ty] = rules.own_contents(ty);
        }
        rules
    }

    fn own_contents(&self, ty: Type) -> Contents {
        use spv::Decoration::{ArrayStride, Block, BufferBlock, MatrixStride, Offset};
        let (module, decls) = (self.module, &self.module.decls);
        let unless = |allowed: bool, contents| if allowed { Contents::empty() } else { contents };
        let is_layout = |own: &crate::ir::Decoration| {
            [ArrayStride, Block, BufferBlock, MatrixStride, Offset].into_iter().any(|kind| own.is(kind))
        };
        let layout = || unless(!decls.type_notes(ty).decorations.iter().any(is_layout), Contents::LAYOUT);
        match *decls.type_kind(ty) {
            TypeKind::Int { bits: 8, .. } => unless(module.has_capability(Capability::Int8), Contents::STORAGE_ONLY),
            TypeKind::Int { bits: 16, .. } => unless(module.has_capability(Capability::Int16), Contents::STORAGE_ONLY),
            TypeKind::Int { bits: 64, .. } => unless(module.has_capability(Capability::Int64), Contents::UNDECLARED),
            TypeKind::Float { bits: 16 } => unless(module.has_capability(Capability::Float16), Contents::STORAGE_ONLY),
            TypeKind::Float { bits: 64 } => unless(module.has_capability(Capability::Float64), Contents::UNDECLARED),
            TypeKind::Vector { element: part, .. } | TypeKind::Matrix { column: part, .. } => self.contents[part],
            TypeKind::Array { element, .. } => self.contents[element] | layout(),
            TypeKind::Struct { ref members } => members.iter().fold(layout(), |all, &part| all | self.contents[part]),
            TypeKind::Pointer { class, .. } => unless(self.may_vary(class), Contents::FIXED_POINTER),
            _ if decls.is_handle(ty) => unless(module.has_capability(Capability::BindlessTextureNV), Contents::HANDLE),
            _ => unless(!decls.is_acceleration_structure(ty), Contents::HANDLE),
        }
    }

    /// Whether a pointer of this class may be chosen, stored or returned.
    fn may_vary(&self, class: StorageClass) -> bool {
        let has = |capability| self.module.has_capability(capability);
        has(Capability::Addresses)
            || match class {
                StorageClass::PhysicalStorageBuffer => true,
                StorageClass::StorageBuffer => {
                    has(Capability::VariablePointers) || has(Capability::VariablePointersStorageBuffer)
                }
                StorageClass::Workgroup => has(Capability::VariablePointers),
                _ => false,
            }
    }

    fn has(&self, ty: Type, contents: Contents) -> bool {
        self.contents[ty].intersects(contents)
    }

    pub fn check_global(&self, global: Global) -> Check {
        let decls = &self.module.decls;
        match (decls.global_kind(global), decls.pointer(decls.global_type(global))) {
            _ if decls.is_released(global) => Ok(()),
            (GlobalKind::Variable { .. }, Some((StorageClass::Private, pointee))) => self.check_variable(pointee),
            (GlobalKind::Composite(parts), _) => {
                let specialized = spv::Op::SpecConstantTrue as u32..=spv::Op::SpecConstantOp as u32;
                let is_special = |&part: &Global| match decls.global_kind(part) {
                    GlobalKind::Raw(raw) => specialized.contains(&raw.number()),
                    _ => false,
                };
                ensure!(!parts.iter().any(is_special), "a plain constant has a specialization constant as a part");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// For a private or local variable.
    fn check_variable(&self, pointee: Type) -> Check {
        let has_layout = self.module.version >= FORBIDS_LAYOUT && self.has(pointee, Contents::LAYOUT);
        ensure!(!has_layout, "a private or local variable has a type with an explicit layout");
        ensure!(
            !self.has(pointee, Contents::STORAGE_ONLY),
            "a private or local variable has a type that only buffers may hold"
        );
        ensure!(!self.has(pointee, Contents::FIXED_POINTER), "a variable holds a pointer without variable pointers");
        Ok(())
    }

    /// For the result of a phi or a select.
    pub fn check_choice(&self, ty: Type) -> Check {
        ensure!(!self.has(ty, Contents::FIXED_POINTER), "a pointer of this storage class cannot be chosen");
        Ok(())
    }

    /// For a value that a terminator uses or passes on.
    pub fn check_passed(&self, ty: Type) -> Check {
        let is_limited = self.has(ty, Contents::STORAGE_ONLY | Contents::UNDECLARED);
        ensure!(!is_limited, "a phi, switch or return takes a type that the module has no arithmetic for");
        Ok(())
    }

    /// Whether it is or contains a handle or a pointer that no variable, choice or composite may hold in this module.
    pub fn holds_resource(&self, ty: Type) -> bool {
        self.has(ty, Contents::HANDLE | Contents::FIXED_POINTER)
    }

    pub fn check_inst(&self, function: &Function, data: &InstData) -> Check {
        self.check_types(function, data).and_then(|()| super::operands::check_inst(self.module, function, data))
    }

    fn check_types(&self, function: &Function, data: &InstData) -> Check {
        let decls = &self.module.decls;
        let type_of = |&value| function.type_of(decls, value);
        let all = data.args.iter().map(type_of).fold(self.contents[data.ty], |all, ty| all | self.contents[ty]);
        ensure!(!all.contains(Contents::UNDECLARED), "a 64-bit type is used without its capability");
        if all.contains(Contents::STORAGE_ONLY) {
            self.check_storage_only(function, data)?;
        }
        match (data.op, decls.pointer(data.ty), decls.shape(data.ty)) {
            (Op::Var, Some((_, pointee)), _) => self.check_variable(pointee),
            (Op::Select, ..) => self.check_choice(data.ty),
            (Op::Store, ..) => {
                ensure!(!all.contains(Contents::HANDLE), "an image or sampler is stored");
                Ok(())
            }
            (op, _, Some(shape)) => {
                ensure!(exists_for(op, shape.scalar), "Vulkan has no {}-bit `{op}`", shape.scalar.bits);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_storage_only(&self, function: &Function, data: &InstData) -> Check {
        use spv::Op::{CopyObject, FConvert, Load, SConvert, Store, UConvert};
        let decls = &self.module.decls;
        let is_allowed = match decls.template(data) {
            Some(raw) => matches!(raw.opcode, Load | Store | CopyObject | FConvert | SConvert | UConvert),
            None => matches!(data.op, Op::Load | Op::Store | Op::Copy | Op::FConvert | Op::SExt | Op::ZExt | Op::Trunc),
        };
        let is_limited = |ty| self.has(ty, Contents::STORAGE_ONLY);
        let types = data.args.iter().map(|&arg| function.type_of(decls, arg)).chain([data.ty]);
        ensure!(
            is_allowed && types.filter(|&ty| is_limited(ty)).all(|ty| decls.shape(ty).is_some()),
            "`{}` is used on a type that the module can only load, store and convert",
            data.op
        );
        let mut constants = data.args.iter().filter_map(|arg| arg.global());
        ensure!(
            !constants.any(|constant| is_limited(decls.global_type(constant))),
            "a constant has a type that the module can only load, store and convert"
        );
        Ok(())
    }
}

/// Whether Vulkan has this op at this width.
pub fn exists_for(op: Op, scalar: Scalar) -> bool {
    use Op::*;
    match op {
        Popcount | BitRev | FindUMsb | FindSMsb | UBfe | SBfe | Bfi => scalar.bits == 32,
        Exp | Exp2 | Log | Log2 | Pow | Radians | Degrees | Sin | Cos | Tan => scalar.bits <= 32,
        Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => scalar.bits <= 32,
        _ => true,
    }
}
