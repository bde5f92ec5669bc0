//! Constants, overrides and the variables outside the functions.

use super::helpers::FROM_BITS;
use super::types::Storage;
use super::{Outcome, Writer, operators};
use crate::formats::wgsl::initializers::decimal;
use crate::ir::spelling::{core_op, mirrored};
use crate::ir::spv::{self, Decoration, StorageClass};
use crate::ir::{Datum, Global, GlobalKind, InstData, Kind, Op, Operand, Raw, Scalar, Type, TypeKind};

impl Writer<'_> {
    pub fn declarations(&mut self) -> Outcome {
        let (decls, mut text) = (self.decls, String::new());
        let overrides: Vec<Global> = decls.globals().filter(|&global| self.is_override(global)).collect();
        for &global in &overrides {
            let name = self.names.claim_first(decls.global_notes(global).name.as_deref().unwrap_or("setting"));
            self.globals.insert(global, name);
        }
        let is_kept = |&global: &Global| match decls.pointer(decls.global_type(global)) {
            Some((StorageClass::Input | StorageClass::Output, _)) | None => false,
            _ if self.usage.used.contains(&global) => true,
            Some((class, _)) => {
                !decls.is_released(global)
                    && (class == StorageClass::PushConstant || decls.global_notes(global).has(Decoration::Binding))
            }
        };
        let variables: Vec<Global> = decls.globals().filter(is_kept).collect();
        for &global in &variables {
            let name = self
                .names
                .claim(decls.global_notes(global).name.as_deref().filter(|name| !name.is_empty()).unwrap_or("global"));
            self.globals.insert(global, name);
        }
        for global in overrides {
            text += &self.declare_override(global)?;
        }
        for global in variables {
            match self.declare_variable(global) {
                Ok(line) => text += &line,
                Err(lack) if self.usage.used.contains(&global) => {
                    return Err(format!("{lack} (`{}`)", self.globals[&global]));
                }
                Err(_) => _ = self.globals.remove(&global),
            }
        }
        Ok(text)
    }

    fn computed(&self, global: Global) -> Option<&Option<String>> {
        self.module.computed_overrides.iter().find(|&&(own, _)| own == global).map(|(_, text)| text)
    }

    fn is_override(&self, global: Global) -> bool {
        matches!(self.decls.global_kind(global), GlobalKind::Raw(raw) if raw.default_bits().is_some())
            && (self.decls.global_notes(global).name.is_some() || self.computed(global).is_none())
    }

    fn declare_override(&mut self, global: Global) -> Outcome {
        let (decls, ty) = (self.decls, self.decls.global_type(global));
        let default = match (self.computed(global), decls.global_kind(global), decls.shape(ty)) {
            (Some(text), ..) => text.clone(),
            (None, GlobalKind::Raw(raw), Some(shape)) => {
                raw.default_bits().map(|bits| self.lane(shape.scalar, decls.is_signed(ty), bits & shape.scalar.mask()))
            }
            _ => None,
        };
        let id = decls
            .global_notes(global)
            .literal(None, Decoration::SpecId)
            .map_or(String::new(), |id| format!("@id({id}) "));
        let (ty, default) = (self.type_name(ty)?, default.map_or(String::new(), |default| format!(" = {default}")));
        Ok(format!("{id}override {}: {ty}{default};\n", self.globals[&global]))
    }

    /// The type that a variable is declared with, and how it is stored. A block with one nameless member, as naga puts
    /// around every buffer, is left out; the flag says so.
    pub fn contents(&self, variable: Global) -> Outcome<(Type, Storage, bool)> {
        let decls = self.decls;
        let (_, ty) = decls.pointer(decls.global_type(variable)).ok_or("it has an untyped pointer")?;
        let storage = Storage { atomics: self.usage.atomics.get(&variable).cloned().unwrap_or_default(), matrix: None };
        let notes = decls.type_notes(ty);
        let is_bare = notes.has(Decoration::Block)
            && notes.member_names.is_empty()
            && notes.literal(Some(0), Decoration::Offset) == Some(0);
        Ok(match decls.type_kind(ty) {
            TypeKind::Struct { members }
                if is_bare && members.len() == 1 && !self.usage.members.contains(&(variable, None)) =>
            {
                (members[0], self.part_storage(ty, &storage, 0)?, true)
            }
            _ => (ty, storage, false),
        })
    }

    /// Whether it is a storage buffer that the shader may write.
    pub fn is_writable_buffer(&self, variable: Global) -> bool {
        let decls = self.decls;
        let Some((class, block)) = decls.pointer(decls.global_type(variable)) else { return false };
        let mut members = 0..decls.part_count(block).unwrap_or(1) as u32;
        let is_read_only = decls.global_notes(variable).has(Decoration::NonWritable)
            || members.all(|member| decls.type_notes(block).find(Some(member), Decoration::NonWritable).is_some())
            || self.usage.in_vertex_stage.contains(&variable);
        self.is_storage_buffer(class, block) && (!is_read_only || self.usage.written.contains(&variable))
    }

    fn is_storage_buffer(&self, class: StorageClass, block: Type) -> bool {
        class == StorageClass::StorageBuffer || self.decls.type_notes(block).has(Decoration::BufferBlock)
    }

    fn declare_variable(&mut self, global: Global) -> Outcome {
        let (decls, notes) = (self.decls, self.decls.global_notes(global));
        let (class, whole) = decls.pointer(decls.global_type(global)).ok_or("it has an untyped pointer")?;
        let binding = notes.binding();
        if binding.is_some() && matches!(decls.type_kind(whole), TypeKind::Array { .. }) {
            return Err("it has an array of bindings".into());
        }
        let space = match class {
            _ if self.is_writable_buffer(global) && self.usage.in_vertex_stage.contains(&global) => {
                return Err("its vertex stage uses a buffer that is written".into());
            }
            _ if self.is_writable_buffer(global) => "<storage, read_write>",
            _ if self.is_storage_buffer(class, whole) => "<storage>",
            StorageClass::Uniform => "<uniform>",
            StorageClass::PushConstant => "<immediate>",
            StorageClass::Workgroup => "<workgroup>",
            StorageClass::Private => "<private>",
            StorageClass::UniformConstant => "",
            other => return Err(format!("it has a variable in {other:?} storage")),
        };
        let (ty, storage, _) = self.contents(global)?;
        let ty = if space.is_empty() { self.handle_name(global, ty)? } else { self.stored_name(ty, &storage)? };
        let initializer = if class == StorageClass::Private { self.initializer(global)? } else { String::new() };

        let place = binding.map_or(String::new(), |(group, binding)| format!("@group({group}) @binding({binding}) "));
        Ok(format!("{place}var{space} {}: {ty}{initializer};\n", self.globals[&global]))
    }

    /// What follows the type in a variable's declaration.
    pub fn initializer(&mut self, variable: Global) -> Outcome {
        match *self.decls.global_kind(variable) {
            GlobalKind::Variable { initializer: Some(value) } if !self.is_zero(value) => {
                Ok(format!(" = {}", self.constant(value)?))
            }
            _ => Ok(String::new()),
        }
    }

    /// Whether it is all zeros, as every variable starts in WGSL, or may as well be.
    pub fn is_zero(&self, global: Global) -> bool {
        match self.decls.global_kind(global) {
            GlobalKind::Null | GlobalKind::Undef | GlobalKind::Scalar(0) => true,
            GlobalKind::Composite(parts) => parts.iter().all(|&part| self.is_zero(part)),
            _ => false,
        }
    }

    /// A constant or an override, as an expression.
    pub fn constant(&mut self, global: Global) -> Outcome {
        let (decls, ty) = (self.decls, self.decls.global_type(global));
        if let Some(text) = self.globals.get(&global).or(self.computed(global).and_then(Option::as_ref)) {
            return Ok(text.clone());
        } else if let Some(datum) = decls.datum(global.into()).filter(|datum| !datum.shape.is_matrix()) {
            return self.number(&datum, decls.is_signed(ty));
        }
        let operands = |raw: &Raw| {
            raw.operands.iter().filter_map(|it| if let &Operand::Global(it) = it { Some(it) } else { None }).collect()
        };
        let parts: Vec<Global> = match decls.global_kind(global) {
            _ if self.is_zero(global) => return Ok(format!("{}()", self.type_name(ty)?)),
            GlobalKind::Composite(parts) => parts.clone(),
            GlobalKind::Raw(raw) if raw.opcode == spv::Op::SpecConstantComposite => operands(raw),
            GlobalKind::Raw(raw) if raw.opcode == spv::Op::SpecConstantOp => {
                return self.computed_constant(ty, raw, operands(raw));
            }
            _ => return Err("it has a constant of a kind that WGSL lacks".into()),
        };
        let parts = parts.into_iter().map(|part| self.constant(part)).collect::<Outcome<_>>()?;
        self.construct(ty, parts)
    }

    fn computed_constant(&mut self, ty: Type, raw: &Raw, mut operands: Vec<Global>) -> Outcome {
        let opcode = raw.literal(0).and_then(spv::Op::from_u32).unwrap_or(spv::Op::Nop);
        let op = match (opcode, core_op(opcode), mirrored(opcode)) {
            (spv::Op::CompositeExtract, ..) if raw.operands.len() == 3 => {
                let index = raw.literal(2).unwrap_or(0);
                if let GlobalKind::Raw(whole) = self.decls.global_kind(operands[0])
                    && let (spv::Op::SpecConstantComposite, Some(&Operand::Global(part))) =
                        (whole.opcode, whole.operands.get(index as usize))
                {
                    return self.constant(part);
                }
                return Ok(format!("{}[{index}]", self.constant(operands[0])?));
            }
            (spv::Op::Select, ..) => Op::Select,
            (_, Some(op), _) => op,
            (_, _, Some(op)) => {
                operands.reverse();
                op
            }
            _ => return Err(format!("it computes a specialization constant with Op{opcode:?}")),
        };
        operators::print(self, &InstData::new(op, ty, operands.into_iter().map(Into::into)))
    }

    pub fn number(&mut self, datum: &Datum, signed: bool) -> Outcome {
        let name = self.shape_name(datum.shape, signed)?;
        let lanes = if datum.uniform().is_some() { &datum.lanes[..1] } else { &datum.lanes[..] };
        let lanes: Vec<String> = lanes.iter().map(|&bits| self.lane(datum.shape.scalar, signed, bits)).collect();
        Ok(if datum.shape.is_scalar() { lanes.concat() } else { format!("{name}({})", lanes.join(", ")) })
    }

    fn lane(&mut self, scalar: Scalar, signed: bool, bits: u64) -> String {
        match scalar.kind {
            Kind::Bool => (bits != 0).to_string(),
            Kind::Int if !signed => format!("{bits}u"),
            Kind::Int if bits == scalar.sign_bit() => format!("i32({})", scalar.signed(bits)),
            Kind::Int => format!("{}i", scalar.signed(bits)),
            Kind::Float => match (scalar.decode(bits) as f32, scalar.bits == 16) {
                (number, is_half) if number.is_finite() => {
                    format!("{}{}", decimal(number), if is_half { 'h' } else { 'f' })
                }
                // A constant expression may not be infinite.
                (number, _) => {
                    self.helpers.insert(FROM_BITS);
                    format!("f{}(eggshade_float({:#x}u))", scalar.bits, number.to_bits())
                }
            },
        }
    }

    /// A vector, matrix, array or struct from its parts.
    pub fn construct(&mut self, ty: Type, mut parts: Vec<String>) -> Outcome {
        let (name, plain) = (self.type_name(ty)?, Storage::default());
        if let TypeKind::Struct { .. } = self.decls.type_kind(ty) {
            for (index, part) in (0..).zip(&mut parts) {
                let member = self.decls.part_type(ty, index).unwrap_or(ty);
                *part = self.to_stored(std::mem::take(part), member, &self.part_storage(ty, &plain, index)?)?;
            }
        } else if self.padded_stride(ty, &plain)?.is_some() {
            let padded = name["array<".len()..].split([',', '>']).next().unwrap_or_default();
            parts.iter_mut().for_each(|part| *part = format!("{padded}({part})"));
        }
        Ok(format!("{name}({})", parts.join(", ")))
    }
}

impl<'a> operators::Operands<'a> for Writer<'a> {
    fn writer(&mut self) -> &mut Writer<'a> {
        self
    }

    fn type_of(&self, value: crate::ir::Value) -> Type {
        value.global().map_or(self.decls.void(), |global| self.decls.global_type(global))
    }

    fn value(&mut self, value: crate::ir::Value) -> Outcome {
        self.constant(value.global().ok_or("a constant is computed from a value of a function")?)
    }
}
