//! Types, constants and global variables.

use super::{Meaning, Reader};
use crate::formats::spirv::binary::{Instruction, unsupported};
use crate::formats::spirv::grammar;
use crate::ir::grammar::FIRST_EXTENSION_OPCODE;
use crate::ir::{Decls, GlobalKind, Operand, Type, TypeKind, spv};
use crate::support::error::Error;

impl<'a> Reader<'a> {
    pub(super) fn declare(&mut self, mut inst: Instruction<'a>) -> Result<(), Error> {
        use spv::Op::*;
        let void = self.module.decls.void();
        match inst.opcode {
            TypeFunction => inst.word().and_then(|id| self.define(&inst, id, Meaning::FunctionType)),
            TypeForwardPointer => {
                let id = inst.word()?;
                let ty = self.module.decls.declare_forward_pointer(storage_class(&mut inst)?);
                self.define(&inst, id, Meaning::Type(ty))
            }
            opcode if opcode.is_type() && grammar::results(inst.number()).1 => self.declare_type(inst),
            ExtInstImport | String => {
                let (id, text) = (inst.word()?, inst.string()?);
                let kind = if inst.opcode == String { GlobalKind::Text(text) } else { import(text)? };
                let global = self.module.decls.intern_global(void, kind);
                self.define(&inst, id, Meaning::Global(global))
            }
            ExtInst | ExtInstWithForwardRefsKHR => {
                let (ty, id) = (self.ty(&mut inst)?, inst.word()?);
                let global = self.module.decls.declare_global(ty, GlobalKind::Undef);
                self.unresolved.push((global, inst, self.module.decls.types().len()));
                self.define(&inst, id, Meaning::Global(global))
            }
            Variable | UntypedVariableKHR | Undef => self.declare_value(inst),
            _ if inst.head().is_constant() && grammar::results(inst.number()) == (true, true) => {
                self.declare_value(inst)
            }
            _ if inst.number() >= FIRST_EXTENSION_OPCODE => {
                let (name, at) = (inst.head().name(), inst.at);
                Err(unsupported(format!("Op{name} at word {at} is not supported outside a function")))
            }
            _ => Err(inst.error("it does not belong outside a function")),
        }
    }

    fn declare_type(&mut self, mut inst: Instruction) -> Result<(), Error> {
        let id = inst.word()?;
        let kind = match self.modelled_type(inst)? {
            Some(kind) => kind,
            None => TypeKind::Raw(self.raw(inst)?),
        };
        let meaning = self.meaning(id);
        let decls = &mut self.module.decls;
        if let (Meaning::Type(forward), &TypeKind::Pointer { class, pointee }) = (meaning, &kind)
            && decls.pointer(forward) == Some((class, decls.void()))
        {
            decls.complete_pointer(forward, pointee);
            return Ok(());
        }
        let is_distinct = match kind {
            TypeKind::Struct { .. } | TypeKind::Array { .. } => true,
            TypeKind::Pointer { .. } | TypeKind::Raw(_) => self.annotations.is_decorated(id),
            _ => false,
        };
        let ty = if is_distinct { decls.declare_type(kind) } else { decls.intern_type(kind) };
        self.define(&inst, id, Meaning::Type(ty))
    }

    fn modelled_type(&self, mut inst: Instruction) -> Result<Option<TypeKind>, Error> {
        use spv::Op::*;
        let shape = |ty| self.module.decls.shape(ty);
        let kind = match (inst.opcode, inst.rest) {
            (TypeVoid, _) => TypeKind::Void,
            (TypeBool, _) => TypeKind::Bool,
            (TypeInt, &[bits @ (8 | 16 | 32 | 64), signed]) => {
                return Ok(Some(TypeKind::Int { bits: bits as u8, signed: signed != 0 }));
            }
            (TypeFloat, &[bits @ (16 | 32 | 64)]) => return Ok(Some(TypeKind::Float { bits: bits as u8 })),
            (TypeVector | TypeMatrix, &[_, count @ 2..=4]) => {
                let (part, count) = (self.ty(&mut inst)?, count as u8);
                return match shape(part) {
                    None => Ok(None),
                    Some(shape) if inst.opcode == TypeVector && shape.is_scalar() => {
                        Ok(Some(TypeKind::Vector { element: part, count }))
                    }
                    Some(shape) if inst.opcode == TypeMatrix && shape.is_vector() => {
                        Ok(Some(TypeKind::Matrix { column: part, count }))
                    }
                    Some(shape) => Err(inst.error(format!("it cannot be made of {shape}"))),
                };
            }
            (TypeArray, _) => TypeKind::Array { element: self.ty(&mut inst)?, length: Some(self.global(&mut inst)?) },
            (TypeRuntimeArray, _) => TypeKind::Array { element: self.ty(&mut inst)?, length: None },
            (TypeStruct, ids) => {
                TypeKind::Struct { members: ids.iter().map(|_| self.ty(&mut inst)).collect::<Result<_, _>>()? }
            }
            (TypePointer, _) => TypeKind::Pointer { class: storage_class(&mut inst)?, pointee: self.ty(&mut inst)? },
            _ => return Ok(None),
        };
        inst.finish().map(|()| Some(kind))
    }

    pub(super) fn declare_value(&mut self, mut inst: Instruction) -> Result<(), Error> {
        use spv::Op::*;
        let (ty, id) = (self.ty(&mut inst)?, inst.word()?);
        let scalar = self.module.decls.shape(ty).filter(|shape| shape.is_scalar()).map(|shape| shape.scalar);
        let is_composite = self.module.decls.part_type(ty, 0).is_some();
        let kind = match (inst.opcode, scalar, inst.rest) {
            (Undef, ..) => GlobalKind::Undef,
            (ConstantNull, ..) => {
                let zero = self.module.decls.zero(ty);
                self.module.decls.global_kind(zero).clone()
            }
            (ConstantTrue | ConstantFalse, Some(scalar), []) if scalar.bits == 1 => {
                GlobalKind::Scalar((inst.opcode == ConstantTrue).into())
            }
            (Constant, Some(scalar), &[word]) if (8..=32).contains(&scalar.bits) => {
                GlobalKind::Scalar(u64::from(word) & scalar.mask())
            }
            (Constant, Some(scalar), &[low, high]) if scalar.bits == 64 => {
                GlobalKind::Scalar(u64::from(high) << 32 | u64::from(low))
            }
            (ConstantTrue | ConstantFalse, ..) | (Constant, Some(_), _) => {
                return Err(inst.error("the value does not fit the type"));
            }
            (ConstantComposite, _, ids) if is_composite => {
                let parts: Vec<_> = ids.iter().map(|_| self.global(&mut inst)).collect::<Result<_, _>>()?;
                check_parts(
                    &self.module.decls,
                    &inst,
                    ty,
                    parts.iter().map(|&part| self.module.decls.global_type(part)),
                )?;
                GlobalKind::Composite(parts)
            }
            (Variable, ..) if self.module.decls.pointer(ty).is_some() => {
                check_class(&self.module.decls, &mut inst, ty)?;
                GlobalKind::Variable {
                    initializer: (!inst.rest.is_empty()).then(|| self.global(&mut inst)).transpose()?,
                }
            }
            (Variable, ..) => return Err(inst.error("its type is not a pointer")),
            _ => GlobalKind::Raw(self.raw(inst)?),
        };
        let is_distinct = matches!(kind, GlobalKind::Variable { .. } | GlobalKind::Raw(_))
            || self.annotations.has(id, spv::Decoration::BuiltIn);
        let decls = &mut self.module.decls;
        let global = if is_distinct { decls.declare_global(ty, kind) } else { decls.intern_global(ty, kind) };
        self.define(&inst, id, Meaning::Global(global))
    }

    /// Fills in what could not be known while declarations were still to come.
    pub(super) fn finish_declarations(&mut self) -> Result<(), Error> {
        self.resolve_extended()?;
        for id in 0..self.ids.len() as u32 {
            match self.meaning(id) {
                Meaning::Type(ty)
                    if self.module.decls.shape(ty).is_none()
                        && *self.module.decls.type_notes(ty) == Default::default() =>
                {
                    *self.module.decls.type_notes_mut(ty) = self.notes(id)?;
                }
                Meaning::Global(global) => {
                    // A plain constant stands for every equal one, so it takes nobody's name.
                    let is_plain = !matches!(
                        self.module.decls.global_kind(global),
                        GlobalKind::Variable { .. } | GlobalKind::Raw(_)
                    );
                    if !is_plain || self.annotations.has(id, spv::Decoration::BuiltIn) {
                        *self.module.decls.global_notes_mut(global) = self.notes(id)?;
                    }
                }
                Meaning::Func(func) => self.module.functions[func].notes = self.notes(id)?,
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn resolve_extended(&mut self) -> Result<(), Error> {
        for (global, inst, types_before) in std::mem::take(&mut self.unresolved) {
            let raw = self.raw(inst)?;
            if raw
                .operands
                .iter()
                .any(|operand| matches!(operand, Operand::Type(ty) if ty.as_u32() as usize >= types_before))
            {
                return Err(inst.error("it names a type that is declared after it"));
            }
            *self.module.decls.global_kind_mut(global) = GlobalKind::Raw(raw);
        }
        Ok(())
    }
}

/// Only for these sets is it known which operands are ids.
fn import(name: String) -> Result<GlobalKind, Error> {
    if [Decls::GLSL, Decls::OPENCL_DEBUG_INFO].contains(&name.as_str())
        || name.starts_with("NonSemantic.")
        || name.starts_with("SPV_AMD_")
    {
        Ok(GlobalKind::Import(name))
    } else {
        Err(unsupported(format!("the extended instruction set {name:?} is not supported")))
    }
}

fn storage_class(inst: &mut Instruction) -> Result<spv::StorageClass, Error> {
    let number = inst.word()?;
    spv::StorageClass::from_u32(number).ok_or_else(|| match number {
        FIRST_EXTENSION_OPCODE..0x10000 => {
            unsupported(format!("storage class {number} is newer than this build's grammar"))
        }
        _ => inst.error(format!("{number} is not a storage class")),
    })
}

/// Takes the storage class of a variable whose type is `ty`.
pub(super) fn check_class(decls: &Decls, inst: &mut Instruction, ty: Type) -> Result<(), Error> {
    let class = storage_class(inst)?;
    let fits = decls.pointer(ty).is_some_and(|(declared, _)| declared == class);
    if fits { Ok(()) } else { Err(inst.error("its type is not a pointer of its storage class")) }
}

/// Whether these are the types of exactly the parts of `ty`.
pub(super) fn check_parts(
    decls: &Decls,
    inst: &Instruction,
    ty: Type,
    parts: impl ExactSizeIterator<Item = Type>,
) -> Result<(), Error> {
    let fits = decls.part_count(ty).is_none_or(|count| count == parts.len() as u64)
        && (0..).zip(parts).all(|(index, part)| decls.part_type(ty, index) == Some(part));
    if fits { Ok(()) } else { Err(inst.error("the parts do not fit the type")) }
}
