//! Copies a module's types, constants and variables into a view.

use super::{Constant, Definition, Operand, Scalar, Spirv, Storage, Type, Variable};
use crate::ir::spv::{self, Decoration, StorageClass};
use crate::ir::{self, Decls, Global, GlobalKind, TypeKind};
use cranelift_entity::SecondaryMap;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Declarations<'a> {
    decls: &'a Decls,
    constants: SecondaryMap<Global, Option<Constant>>,
    /// The variables that have been asked for, and the place of each among them.
    pub variables: Vec<Variable>,
    numbers: SecondaryMap<Global, Option<usize>>,
}

impl<'a> Declarations<'a> {
    pub fn new(decls: &'a Decls) -> Self {
        let (constants, numbers) = (SecondaryMap::new(), SecondaryMap::new());
        let mut all = Declarations { decls, constants, variables: Vec::new(), numbers };
        // A constant's parts are declared before it.
        decls.globals().for_each(|global| all.constants[global] = all.constant(global));
        all
    }

    pub fn ty(&self, ty: ir::Type) -> Type {
        Type::of(self.decls, ty, None)
    }

    pub fn operand(&mut self, global: Global) -> Operand {
        let ty = self.ty(self.decls.global_type(global));
        if let Some(constant) = &self.constants[global] {
            return Operand::Constant(constant.clone());
        }
        if self.numbers[global].is_none() {
            self.numbers[global] = Some(self.variables.len());
            self.variables.push(self.variable(global));
        }
        Operand::Variable(ty, self.numbers[global].expect("it was just numbered"))
    }

    pub fn definitions(&self) -> HashMap<Type, Definition> {
        self.decls.types().filter_map(|ty| Some((self.ty(ty), self.definition(ty)?))).collect()
    }

    fn definition(&self, ty: ir::Type) -> Option<Definition> {
        let notes = self.decls.type_notes(ty);
        Some(match *self.decls.type_kind(ty) {
            TypeKind::Array { element, length } => Definition::Array {
                element: self.ty(element),
                length: length.and_then(|length| self.constants[length].clone()),
                stride: notes.literal(None, Decoration::ArrayStride),
            },
            TypeKind::Struct { ref members } => {
                let offsets = notes.decorations.iter().filter(|decoration| decoration.is(Decoration::Offset));
                let offsets: HashMap<_, _> = offsets.map(|offset| (offset.member, offset.literal())).collect();
                Definition::Struct {
                    members: members.iter().map(|&member| self.ty(member)).collect(),
                    offsets: (0..members.len() as u32).map(|member| *offsets.get(&Some(member))?).collect(),
                }
            }
            TypeKind::Pointer { class, pointee } => {
                Definition::Pointer { storage: storage(class), pointee: self.ty(pointee) }
            }
            TypeKind::Raw(ref raw) => Definition::Other(Spirv::of(self.decls, raw)),
            _ => return None,
        })
    }

    /// `None` for a variable.
    fn constant(&self, global: Global) -> Option<Constant> {
        let ty = self.ty(self.decls.global_type(global));
        let part = |part: Global| {
            self.constants[part].clone().unwrap_or(Constant::Undefined(self.ty(self.decls.global_type(part))))
        };
        Some(match self.decls.global_kind(global) {
            GlobalKind::Variable { .. } => return None,
            GlobalKind::Scalar(bits) => Constant::Scalar(Scalar::from_bits(ty, *bits)?),
            GlobalKind::Composite(parts) => Constant::Composite(ty, parts.iter().copied().map(part).collect()),
            GlobalKind::Null => Constant::Zero(ty),
            GlobalKind::Raw(raw) if !self.decls.is_debug_info(raw) => {
                let parts = raw.operands.iter().filter_map(|operand| match *operand {
                    ir::Operand::Global(global) => Some(part(global)),
                    _ => None,
                });
                match raw.default_bits().and_then(|bits| Scalar::from_bits(ty, bits)) {
                    Some(default) => {
                        let id = self.decls.global_notes(global).literal(None, Decoration::SpecId);
                        Constant::Specialization(id, default)
                    }
                    None if raw.opcode == spv::Op::SpecConstantComposite => Constant::Composite(ty, parts.collect()),
                    None => Constant::Other(ty, Arc::new((Spirv::of(self.decls, raw), parts.collect()))),
                }
            }
            _ => Constant::Undefined(ty),
        })
    }

    fn variable(&self, global: Global) -> Variable {
        let (pointer, notes) = (self.decls.global_type(global), self.decls.global_notes(global));
        let (class, ty) = self.decls.pointer(pointer).unwrap_or((StorageClass::Private, pointer));
        let number = |kind| notes.literal(None, kind);
        Variable {
            name: notes.name.clone(),
            storage: storage(class),
            ty: self.ty(ty),
            binding: notes.binding(),
            location: number(Decoration::Location),
            built_in: number(Decoration::BuiltIn),
            initializer: match *self.decls.global_kind(global) {
                GlobalKind::Variable { initializer: Some(initializer) } => self.constants[initializer].clone(),
                _ => None,
            },
        }
    }
}

fn storage(class: StorageClass) -> Storage {
    match class {
        StorageClass::Function => Storage::Local,
        StorageClass::Private => Storage::Private,
        StorageClass::Workgroup => Storage::Shared,
        StorageClass::StorageBuffer => Storage::Buffer,
        StorageClass::Uniform => Storage::Uniform,
        StorageClass::PushConstant => Storage::PushConstant,
        StorageClass::UniformConstant => Storage::Handle,
        StorageClass::Input => Storage::Input,
        StorageClass::Output => Storage::Output,
        other => Storage::Other(other as u32),
    }
}
