//! The instructions inside a block.

use super::Meaning;
use super::body::FunctionReader;
use super::declarations::check_class;
use crate::formats::spirv::binary::{Instruction, unsupported};
use crate::formats::spirv::grammar;
use crate::formats::spirv::{ALIGNED, debug_info};
use crate::ir::grammar::FIRST_EXTENSION_OPCODE;
use crate::ir::spelling::{core_op, dot_op, glsl_op, mirrored};
use crate::ir::{
    Args, DebugValue, Decls, Decoration, Flags, InstData, Op, Operand, Raw, Scalar, Shape, Type, TypeKind, Value, spv,
};
use crate::support::error::Error;
use smallvec::SmallVec;

/// The alignment that memory operands state, if they state nothing else.
fn alignment(operands: &[u32]) -> Option<u32> {
    match *operands {
        [] | [0] => Some(0),
        [ALIGNED, alignment] => Some(alignment),
        _ => None,
    }
}

impl<'a> FunctionReader<'_, 'a> {
    pub fn instruction(&mut self, mut inst: Instruction<'a>) -> Result<(), Error> {
        use spv::Op::*;
        let void = self.reader.module.decls.void();
        let has_result = match inst.opcode {
            opcode if inst.newer.is_some() => self.has_result(&inst, opcode)?,
            ExtInst if self.reader.names_any(inst, &[Meaning::Dropped]) => return self.reader.drop_nonsemantic(inst),
            Nop | LifetimeStart | LifetimeStop => return Ok(()),
            Undef => return self.reader.declare_value(inst),
            Variable => return self.variable(inst),
            Line | NoLine => {
                self.location.line = (inst.opcode == Line).then(|| self.reader.raw(inst)).transpose()?;
                self.loc = self.reader.module.decls.intern_location(self.location.clone());
                return Ok(());
            }
            ExtInst | ExtInstWithForwardRefsKHR if self.reader.set_name(inst.rest.get(2)).contains("DebugInfo") => {
                return self.debug_info(inst);
            }
            Store => false,
            Load | AccessChain | ExtInst | CompositeExtract | CompositeConstruct | FunctionCall => true,
            opcode if core_op(opcode).is_some() => true,
            opcode => self.has_result(&inst, opcode)?,
        };
        if !has_result {
            if !self.store(inst)? {
                self.raw(inst, void, Flags::default(), Vec::new())?;
            }
            return Ok(());
        }
        let (ty, id) = (self.reader.ty(&mut inst)?, inst.word()?);
        let (flags, decorations) = self.reader.flags(id)?;
        // A number is marked `NonUniform` by a copy, so that the mark outlives whatever computed it.
        let needs_copy = flags.non_uniform && inst.opcode != CopyObject && self.shape(ty).is_some();
        let own = Flags { non_uniform: flags.non_uniform && !needs_copy, ..flags };
        let modelled =
            if decorations.is_empty() || inst.opcode == FunctionCall { self.modelled(inst, ty, own)? } else { None };
        let mut value = match modelled {
            Some(value) => value,
            None => self.raw(inst, ty, own, decorations)?,
        };
        if self.type_of(value) != ty {
            return Err(inst.error("the result type does not fit the operands"));
        }
        if needs_copy {
            value = self.builder(Flags { non_uniform: true, ..Flags::default() }).op(Op::Copy, ty, &[value]);
        }
        self.define(&inst, id, value)
    }

    fn has_result(&self, inst: &Instruction, opcode: spv::Op) -> Result<bool, Error> {
        use spv::Op::*;
        let is_declaration =
            opcode.is_type() || inst.head().is_constant() || opcode.is_annotation() || opcode.is_debug();
        let is_framing = (Extension as u32..=Capability as u32).contains(&(opcode as u32))
            || matches!(opcode, Function | FunctionParameter);
        match grammar::results(inst.number()) {
            (typed, named) if typed == named && !is_declaration && !is_framing && opcode != UntypedVariableKHR => {
                Ok(named)
            }
            _ if inst.number() >= FIRST_EXTENSION_OPCODE => {
                let (name, at) = (inst.head().name(), inst.at);
                Err(unsupported(format!("Op{name} at word {at} is not supported inside a function")))
            }
            _ => Err(inst.error("it does not belong inside a block")),
        }
    }

    pub fn shape(&self, ty: Type) -> Option<Shape> {
        self.reader.module.decls.shape(ty)
    }

    fn is_typed_pointer(&self, value: Value) -> bool {
        !matches!(self.reader.module.decls.type_kind(self.type_of(value)), TypeKind::Raw(_))
    }

    fn variable(&mut self, mut inst: Instruction) -> Result<(), Error> {
        let (ty, id) = (self.reader.ty(&mut inst)?, inst.word()?);
        check_class(&self.reader.module.decls, &mut inst, ty)?;
        let (block, loc, void) = (self.block, self.loc, self.reader.module.decls.void());
        let var = self.function_mut().append(block, InstData { loc, ..InstData::new(Op::Var, ty, []) });
        if let Some(&initializer) = self.values(inst)?.first() {
            self.builder(Flags::default()).op(Op::Store, void, &[var.into(), initializer]);
        }
        self.attach_notes(id, var)?;
        self.define(&inst, id, var.into())
    }

    /// Whether it was a plain store.
    fn store(&mut self, mut inst: Instruction) -> Result<bool, Error> {
        if inst.opcode != spv::Op::Store {
            return Ok(false);
        }
        let (pointer, value, void) = (self.value(&mut inst)?, self.value(&mut inst)?, self.reader.module.decls.void());
        let Some(alignment) = alignment(inst.rest).filter(|_| self.is_typed_pointer(pointer)) else { return Ok(false) };
        self.builder(Flags::default()).push(InstData::new(Op::Store, void, [pointer, value]).with_imm(alignment));
        Ok(true)
    }

    /// The value of an instruction that has an op of its own, or `None` to carry it as it is.
    fn modelled(&mut self, mut inst: Instruction, ty: Type, flags: Flags) -> Result<Option<Value>, Error> {
        use spv::Op::*;
        let data = match inst.opcode {
            Load => {
                let pointer = self.value(&mut inst)?;
                let alignment = alignment(inst.rest).filter(|_| self.is_typed_pointer(pointer));
                alignment.map(|alignment| InstData::new(Op::Load, ty, [pointer]).with_imm(alignment))
            }
            AccessChain | InBoundsAccessChain => {
                let args = self.values(inst)?;
                self.is_modelled_path(&args).then(|| InstData::new(Op::Access, ty, args))
            }
            FunctionCall => {
                let callee = self.reader.func(&mut inst)?;
                Some(InstData::new(Op::Call, ty, self.values(inst)?).with_imm(callee.as_u32()))
            }
            CopyObject => Some(InstData::new(Op::Copy, ty, self.values(inst)?)),
            CompositeExtract | CompositeInsert | CompositeConstruct | VectorShuffle | VectorTimesScalar | Select => {
                return self.composite(inst, ty, flags);
            }
            ExtInst if self.reader.set_name(inst.rest.first()) == Decls::GLSL => {
                let (_, number) = (inst.word()?, inst.word()?);
                match glsl_op(number) {
                    Some(op) => self.numeric(op, ty, self.values(inst)?),
                    None => None,
                }
            }
            // Only the packed form has a third operand.
            opcode @ (SDot | UDot | SUDot)
                if matches!(inst.rest, [_, _, 0]) && self.shape(ty) == Some(Scalar::I32.into()) =>
            {
                let args = [self.value(&mut inst)?, self.value(&mut inst)?];
                dot_op(opcode).map(|op| InstData::new(op, ty, args))
            }
            opcode => match (core_op(opcode), mirrored(opcode)) {
                (Some(op), _) => self.numeric(op, ty, self.values(inst)?),
                (_, Some(op)) => self.numeric(op, ty, self.values(inst)?.into_iter().rev().collect()),
                _ => None,
            },
        };
        Ok(data.map(|data| self.builder(flags).push(data)))
    }

    /// Whether an access chain stays out of the types that are only carried.
    fn is_modelled_path(&self, args: &[Value]) -> bool {
        let decls = &self.reader.module.decls;
        let Some((&base, indices)) = args.split_first() else { return true };
        let mut at = decls.pointer(self.type_of(base)).map(|(_, pointee)| pointee);
        for &index in indices {
            match at {
                Some(ty) if matches!(decls.type_kind(ty), TypeKind::Raw(_)) => return false,
                _ => at = at.and_then(|ty| decls.part_type(ty, decls.scalar_bits(index).unwrap_or(0))),
            }
        }
        true
    }

    /// Ill-typed instructions are left for the verifier to refuse.
    fn numeric(&self, op: Op, ty: Type, args: Args) -> Option<InstData> {
        let result = self.shape(ty)?;
        let shapes: SmallVec<[Shape; 4]> =
            args.iter().map(|&arg| self.shape(self.type_of(arg))).collect::<Option<_>>()?;
        let op = match op {
            Op::ZExt | Op::SExt if shapes.first()?.scalar.bits > result.scalar.bits => Op::Trunc,
            // SPIR-V lets these mix widths, which the op table does not.
            Op::Popcount | Op::Refract if shapes.iter().any(|shape| shape.scalar != result.scalar) => return None,
            op => op,
        };
        Some(InstData::new(op, ty, args))
    }

    fn raw(&mut self, inst: Instruction, ty: Type, flags: Flags, decorations: Vec<Decoration>) -> Result<Value, Error> {
        let mut args = Args::new();
        let raw = self.reader.raw_with(inst, |id| match self.reader.meaning(id) {
            Meaning::Global(global)
                if self.reader.module.decls.global_type(global) == self.reader.module.decls.void() =>
            {
                Ok(Operand::Global(global))
            }
            Meaning::Type(_) | Meaning::Func(_) => self.reader.operand(&inst, id),
            _ => {
                args.push(self.value_of(&inst, id)?);
                Ok(Operand::Arg)
            }
        })?;
        let template = self.reader.module.decls.intern_template(Raw { decorations, ..raw });
        Ok(self.builder(flags).push(InstData::new(Op::Raw, ty, args).with_imm(template.as_u32())))
    }

    /// Moves debug information to the side tables.
    fn debug_info(&mut self, whole: Instruction<'a>) -> Result<(), Error> {
        let inst = Instruction { rest: &whole.rest[2..], ..whole };
        match inst.rest.get(1).copied() {
            Some(debug_info::SCOPE) => self.location.scope = Some(self.reader.raw(inst)?),
            Some(debug_info::NO_SCOPE) => self.location.scope = None,
            Some(debug_info::LINE) => self.location.debug_line = Some(self.reader.raw(inst)?),
            Some(debug_info::NO_LINE) => self.location.debug_line = None,
            Some(debug_info::VALUE | debug_info::DECLARE) => return self.debug_value(inst),
            Some(debug_info::FUNCTION_DEFINITION) => return self.function_definition(inst),
            _ => return self.reader.declare(whole).and_then(|()| self.reader.resolve_extended()),
        }
        self.loc = self.reader.module.decls.intern_location(self.location.clone());
        Ok(())
    }

    fn debug_value(&mut self, mut inst: Instruction) -> Result<(), Error> {
        let (_, in_memory) = (inst.word()?, inst.word()? == debug_info::DECLARE);
        let (variable, id, expression) = (self.reader.global(&mut inst)?, inst.word()?, self.reader.global(&mut inst)?);
        let decls = &self.reader.module.decls;
        let index = |&id: &u32| u32::try_from(decls.scalar_bits(self.value_of(&inst, id).ok()?)?).ok();
        let path: Option<_> = inst.rest.iter().map(index).collect();
        // After a write to an unknown part, all of the variable is unknown. `DebugInfoNone` has no type.
        let is_known = |&value: &Value| path.is_some() && self.type_of(value) != decls.void();
        let value = self.value_of(&inst, id).ok().filter(is_known);
        let (path, loc, block) = (path.unwrap_or_default(), self.loc, self.block);
        let record = DebugValue { variable, expression, path, value, in_memory, loc, after: None };
        self.function_mut().append_debug_value(block, record);
        Ok(())
    }

    /// Attaches `DebugFunctionDefinition` to the function, if it names this one.
    fn function_definition(&mut self, inst: Instruction) -> Result<(), Error> {
        let mut subjects = SmallVec::<[Meaning; 1]>::new();
        let raw = self.reader.raw_with(inst, |id| match self.reader.meaning(id) {
            subject @ (Meaning::Func(_) | Meaning::Local(..) | Meaning::Undefined) => {
                subjects.push(subject);
                Ok(Operand::Arg)
            }
            _ => self.reader.operand(&inst, id),
        })?;
        if subjects[..] == [Meaning::Func(self.func)] {
            self.function_mut().notes.debug = Some((raw, self.loc));
        }
        Ok(())
    }
}
