//! The types of one instruction's operands and result.
//!
//! Arithmetic ignores the signs of integers. Whatever only moves a value keeps its exact type.

use super::{Check, ensure};
use crate::ir::{
    Decls, Effect, Func, Function, InstData, Kind, Module, Op, Operand, Raw, Scalar, Shape, Type, TypeKind, Value, spv,
};
use crate::support::hash::HashSet;
use smallvec::SmallVec;

/// The first version whose `OpSelect` takes matrices, arrays and structs.
const SELECTS_AGGREGATES: u32 = 0x0001_0400;

pub(super) struct Typing<'a> {
    pub decls: &'a Decls,
    /// Without it, calls and what takes a version or a capability go unchecked.
    pub module: Option<&'a Module>,
    pub function: &'a Function,
}

impl Typing<'_> {
    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.decls, value)
    }

    pub fn shape_of(&self, value: Value) -> Option<Shape> {
        self.decls.shape(self.type_of(value))
    }

    pub fn check(&self, data: &InstData) -> Check {
        let (decls, op) = (self.decls, data.op);
        if let Some(template) = decls.template(data) {
            return self.check_raw(template, data);
        }
        let types: SmallVec<[Type; 4]> = data.args.iter().map(|&arg| self.type_of(arg)).collect();
        ensure!(!types.contains(&decls.void()), "an operand of `{op}` has no value");
        let has_immediate = matches!(op, Op::Extract | Op::Insert | Op::Load | Op::Store | Op::Call);
        ensure!(has_immediate || data.imm == 0, "`{op}` takes no immediate");
        let pointee = |ty| decls.pointer(ty).map(|(_, pointee)| pointee);
        let fits = match (op, types.as_slice()) {
            (Op::Select, &[condition, first, second]) => {
                check_choice(self.module, data.ty)?;
                first == data.ty && second == data.ty && self.selects(condition, data.ty)
            }
            (Op::Splat, &[lane]) => self.admits(data) && decls.part_type(data.ty, 0) == Some(lane),
            (Op::Construct, parts) => {
                let fits = |(index, &part)| decls.part_type(data.ty, index) == Some(part);
                decls.part_count(data.ty) == Some(parts.len() as u64) && (0..).zip(parts).all(fits)
            }
            (Op::Extract, &[whole]) => self.part(whole, data.imm) == Some(data.ty),
            (Op::Insert, &[whole, part]) => {
                ensure!(!decls.shape(whole).is_some_and(Shape::is_vector), "`insert` takes no vector");
                whole == data.ty && self.part(whole, data.imm) == Some(part)
            }
            (Op::Copy, &[ty]) => ty == data.ty,
            (Op::Var, []) => matches!(decls.pointer(data.ty), Some((spv::StorageClass::Function, _))),
            (Op::Access, &[base, ..]) => return self.check_access(base, &data.args[1..], data.ty),
            (Op::Load, &[pointer]) => pointee(pointer) == Some(data.ty) && data.ty != decls.void(),
            (Op::Store, &[pointer, value]) => pointee(pointer) == Some(value) && data.ty == decls.void(),
            (Op::Call, args) => {
                let Some(module) = self.module else { return Ok(()) };
                let callee = &module.functions[Func::from_u32(data.imm)];
                let params = callee.params().iter().map(|&param| callee.insts[param].ty);
                callee.result == data.ty && params.eq(args.iter().copied())
            }
            _ => op.is_numeric() && self.admits(data),
        };
        ensure!(fits, "`{op}` cannot give {} from ({})", self.describe(data.ty), self.describe_all(&types));
        Ok(())
    }

    fn admits(&self, data: &InstData) -> bool {
        let shapes: Option<SmallVec<[Shape; 4]>> = data.args.iter().map(|&arg| self.shape_of(arg)).collect();
        let both = shapes.zip(self.decls.shape(data.ty));
        both.is_some_and(|(args, result)| data.op.signature().admits(&args, data.imm, result))
    }

    fn selects(&self, condition: Type, ty: Type) -> bool {
        let decls = self.decls;
        let (rows, is_aggregate) = match *decls.type_kind(ty) {
            TypeKind::Vector { count, .. } => (count, false),
            TypeKind::Matrix { .. } | TypeKind::Array { .. } | TypeKind::Struct { .. } => (1, true),
            _ => (1, false),
        };
        let allowed = !is_aggregate || self.module.is_none_or(|module| module.version >= SELECTS_AGGREGATES);
        allowed && decls.shape(condition) == Some(Shape::vector(Scalar::BOOL, rows))
    }

    /// The type of a part, unless the index is known to be out of range.
    fn part(&self, whole: Type, index: u32) -> Option<Type> {
        let decls = self.decls;
        let in_range = decls.part_count(whole).is_none_or(|count| u64::from(index) < count);
        decls.part_type(whole, index.into()).filter(|_| in_range)
    }

    fn check_access(&self, base: Type, indices: &[Value], result: Type) -> Check {
        let decls = self.decls;
        let (class, mut reached) = decls.pointer(base).ok_or("the base of `access` is not a pointer")?;
        let (result_class, pointee) = decls.pointer(result).ok_or("the result of `access` is not a pointer")?;
        ensure!(class == result_class, "`access` changes the storage class");
        let is_index = |shape: Shape| shape.is_scalar() && shape.scalar.kind == Kind::Int;
        ensure!(indices.iter().all(|&index| self.shape_of(index).is_some_and(is_index)), "an index is not an integer");
        for &index in indices {
            let index = match decls.type_kind(reached) {
                TypeKind::Struct { .. } => decls.scalar_bits(index).ok_or("a struct's index is not a constant")?,
                // The parts of a type such as a cooperative matrix are not modelled.
                TypeKind::Raw(_) if !decls.is_handle(reached) => return Ok(()),
                _ => 0,
            };
            reached = decls.part_type(reached, index).ok_or("`access` leads to a part that does not exist")?;
        }
        ensure!(reached == pointee, "`access` leads to {}, not {}", self.describe(reached), self.describe(pointee));
        Ok(())
    }

    fn check_raw(&self, template: &Raw, data: &InstData) -> Check {
        use spv::Op::{Function, FunctionEnd, FunctionParameter, Label, LoopMerge, Phi, SelectionMerge, Variable};
        let opcode = template.opcode;
        let is_structure = rspirv::grammar::reflect::is_block_terminator(opcode)
            || matches!(opcode, Function | FunctionEnd | FunctionParameter | Variable)
            || matches!(opcode, Label | LoopMerge | SelectionMerge | Phi);
        ensure!(!is_structure, "Op{opcode:?} cannot stand among a block's instructions");
        let wanted = template.operands.iter().filter(|&operand| *operand == Operand::Arg).count();
        ensure!(wanted == data.args.len(), "Op{opcode:?} has {} values in place of {wanted}", data.args.len());
        // Passes look into the harmless ones, and count on finding values there.
        let is_harmless = template.extended().is_none() && self.decls.effect(data) != Effect::Effectful;
        let are_values = template.operands.iter().all(|operand| matches!(operand, Operand::Arg | Operand::Literal(_)));
        ensure!(!is_harmless || are_values, "an operand of Op{opcode:?} is not a value");
        // A non-semantic instruction may name another one, though that has no value.
        let is_void = |def: &InstData| def.op != Op::Raw && def.ty == self.decls.void();
        let has_void = data.args.iter().filter_map(|arg| arg.inst()).any(|inst| is_void(&self.function.insts[inst]));
        ensure!(!has_void, "an operand of Op{opcode:?} has no value");
        if let (spv::Op::CopyLogical, &[source]) = (opcode, data.args.as_slice()) {
            ensure!(self.match_logically(self.type_of(source), data.ty), "the types of OpCopyLogical do not match");
        }
        Ok(())
    }

    /// Whether two types differ in nothing but their decorations.
    fn match_logically(&self, first: Type, second: Type) -> bool {
        let (mut pending, mut seen) = (vec![(first, second)], HashSet::default());
        while let Some((first, second)) = pending.pop() {
            match (self.decls.type_kind(first), self.decls.type_kind(second)) {
                _ if first == second || !seen.insert((first, second)) => {}
                (TypeKind::Struct { members }, TypeKind::Struct { members: others })
                    if members.len() == others.len() =>
                {
                    pending.extend(members.iter().copied().zip(others.iter().copied()));
                }
                (&TypeKind::Array { element, .. }, &TypeKind::Array { element: other, .. })
                    if self.decls.part_count(first) == self.decls.part_count(second) =>
                {
                    pending.push((element, other));
                }
                _ => return false,
            }
        }
        true
    }

    fn describe(&self, ty: Type) -> String {
        let decls = self.decls;
        match *decls.type_kind(ty) {
            TypeKind::Pointer { pointee, .. } if decls.pointer(pointee).is_none() => {
                format!("a pointer to {}", self.describe(pointee))
            }
            TypeKind::Pointer { .. } => "a pointer to a pointer".into(),
            TypeKind::Array { .. } => "an array".into(),
            TypeKind::Struct { .. } => "a struct".into(),
            TypeKind::Raw(ref raw) => format!("an Op{:?}", raw.opcode),
            _ => decls.numeric_name(ty).unwrap_or_else(|| "void".into()),
        }
    }

    fn describe_all(&self, types: &[Type]) -> String {
        /// More operands than this are left out of a message.
        const LISTED: usize = 8;
        let listed = types.iter().take(LISTED).map(|&ty| self.describe(ty));
        listed.chain((types.len() > LISTED).then(|| "…".into())).collect::<Vec<_>>().join(", ")
    }
}

/// Checks that a `select` or a block parameter may choose between values of this type.
pub(super) fn check_choice(module: Option<&Module>, ty: Type) -> Check {
    use spv::Capability::PhysicalStorageBufferAddresses;
    use spv::Capability::{Addresses, BindlessTextureNV, VariablePointers, VariablePointersStorageBuffer};
    let Some(module) = module else { return Ok(()) };
    let has_any = |capabilities: &[spv::Capability]| capabilities.iter().any(|&one| module.has_capability(one));
    if module.decls.is_handle(ty) {
        ensure!(has_any(&[BindlessTextureNV]), "an image or sampler cannot be chosen by a phi or a select");
    } else if module.decls.pointer(ty).is_some() {
        let varies =
            has_any(&[VariablePointers, VariablePointersStorageBuffer, PhysicalStorageBufferAddresses, Addresses]);
        ensure!(varies, "a pointer cannot be chosen by a phi or a select without variable pointers");
    }
    Ok(())
}
