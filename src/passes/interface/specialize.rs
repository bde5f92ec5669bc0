//! Gives specialization constants new defaults, and turns them into plain constants.

use super::values;
use crate::ir::spelling;
use crate::ir::{
    self, Datum, Decls, Global, GlobalKind, Modes, Module, Op, Operand, Raw, Scalar, Type, TypeKind, Value, spv,
};
use crate::semantics::eval;
use crate::support::error::Error;
use cranelift_entity::SecondaryMap;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Specialization {
    /// New defaults by `SpecId`.
    pub defaults: BTreeMap<u32, SpecValue>,
    /// The `SpecId`s to freeze.
    pub frozen: BTreeSet<u32>,
    pub freezes_all: bool,
}

/// A value for a specialization constant whose type is not known yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpecValue {
    Text(String),
    Number { scalar: Scalar, signed: bool, bits: u64 },
}

impl Specialization {
    pub fn apply(&self, module: &mut Module) -> Result<(), Error> {
        if !module.computed_overrides.is_empty() && (self.freezes_all || !self.frozen.is_empty()) {
            let cause =
                "an override has no number as its default, so none can be frozen: give them values instead".into();
            return Err(Error::Option { cause });
        }
        if !self.defaults.is_empty() {
            set_defaults(&mut module.decls, &self.defaults)?;
        }
        if self.freezes_all || !self.frozen.is_empty() {
            freeze(module, |id| self.freezes_all || id.is_some_and(|id| self.frozen.contains(&id)))?;
        }
        Ok(())
    }

    /// Adds what `other` asks for. Its values replace these.
    pub fn add(&mut self, other: &Specialization) {
        self.defaults.extend(other.defaults.clone());
        self.frozen.extend(&other.frozen);
        self.freezes_all |= other.freezes_all;
    }
}

impl SpecValue {
    /// Its bits as a value of this type. An integer must fit, and a float is rounded but must not overflow.
    fn bits_as(&self, to: Scalar, to_signed: bool) -> Option<u64> {
        match *self {
            SpecValue::Text(ref text) => values::parse(to, to_signed, text),
            SpecValue::Number { scalar, .. } if scalar.kind != to.kind => None,
            SpecValue::Number { scalar, bits, .. } if scalar.is_float() => {
                let converted = if scalar == to { bits } else { to.encode(scalar.decode(bits)) };
                (to.decode(converted).is_finite() == scalar.decode(bits).is_finite()).then_some(converted)
            }
            SpecValue::Number { scalar, signed, bits } => {
                let number = integer(scalar, signed, bits);
                Some(number as u64 & to.mask()).filter(|&bits| integer(to, to_signed, bits) == number)
            }
        }
    }

    fn describe(&self) -> String {
        match *self {
            SpecValue::Text(ref text) => format!("`{text}`"),
            SpecValue::Number { scalar, signed, bits } => {
                format!("`{}`", ir::literal::print_scalar(scalar, signed, bits))
            }
        }
    }
}

fn integer(scalar: Scalar, signed: bool, bits: u64) -> i128 {
    if signed { scalar.signed(bits).into() } else { bits.into() }
}

/// An id that the module lacks is passed over, so that one list serves all the shaders of a pipeline.
fn set_defaults(decls: &mut Decls, defaults: &BTreeMap<u32, SpecValue>) -> Result<(), Error> {
    for global in decls.globals() {
        let id = decls.global_notes(global).literal(None, spv::Decoration::SpecId);
        let Some((id, value)) = id.and_then(|id| defaults.get_key_value(&id)) else { continue };
        let ty = decls.global_type(global);
        let Some(raw) = spec_constant(decls, ty, value) else {
            let name = decls.numeric_name(ty).unwrap_or_else(|| "no number".into());
            let value = value.describe();
            let cause = format!("specialization constant {id} has the type {name}, and {value} is no value of it");
            return Err(Error::Option { cause });
        };
        if let kind @ GlobalKind::Raw(_) = decls.global_kind_mut(global) {
            *kind = GlobalKind::Raw(raw);
        }
    }
    Ok(())
}

fn spec_constant(decls: &Decls, ty: Type, value: &SpecValue) -> Option<Raw> {
    let scalar = scalar_of(decls, ty)?;
    let signed = decls.is_signed(ty);
    Some(match (scalar, value.bits_as(scalar, signed)?) {
        (Scalar::BOOL, 0) => Raw::new(spv::Op::SpecConstantFalse, []),
        (Scalar::BOOL, _) => Raw::new(spv::Op::SpecConstantTrue, []),
        (_, bits) => Raw::new(spv::Op::SpecConstant, spelling::literal(scalar, signed, bits).map(Operand::Literal)),
    })
}

fn scalar_of(decls: &Decls, ty: Type) -> Option<Scalar> {
    decls.shape(ty).filter(|shape| shape.is_scalar()).map(|shape| shape.scalar)
}

/// Fixes the specialization constants whose `SpecId` is `chosen` at their defaults, and folds those that are computed
/// from them alone. One that does not fold, such as a division by zero, stays an `OpSpecConstantOp` on constants.
fn freeze(module: &mut Module, chosen: impl Fn(Option<u32>) -> bool) -> Result<(), Error> {
    let modes = Modes::new(module);
    let decls = &mut module.decls;
    let mut frozen = SecondaryMap::<Global, Option<Global>>::new();
    for global in decls.globals() {
        let (ty, GlobalKind::Raw(raw)) = (decls.global_type(global), decls.global_kind(global).clone()) else {
            continue;
        };
        let operands: Vec<Global> = raw.operands.iter().filter_map(as_global).collect();
        if operands.is_empty() && !chosen(decls.global_notes(global).literal(None, spv::Decoration::SpecId)) {
            continue;
        }
        let values: Vec<Global> = operands.iter().map(|&operand| frozen[operand].unwrap_or(operand)).collect();
        let extracted = || match (raw.opcode, &raw.operands[..]) {
            (
                spv::Op::SpecConstantOp,
                &[Operand::Literal(EXTRACT), Operand::Global(whole), Operand::Literal(index)],
            ) => frozen_part(decls, &frozen, whole, index),
            _ => None,
        };
        let value = extracted().or_else(|| value_of(decls, &modes, ty, &raw, values));
        frozen[global] = value.filter(|&value| decls.global_type(value) == ty);
        let Some(value) = frozen[global] else { continue };
        // Code gets the interned value. Array types and the like go on naming this global, so it changes too, where
        // that takes nothing declared after it.
        *decls.global_kind_mut(global) = match *decls.global_kind(value) {
            GlobalKind::Scalar(bits) => GlobalKind::Scalar(bits),
            _ if raw.opcode == spv::Op::SpecConstantComposite && are_plain(decls, &operands) => {
                GlobalKind::Composite(operands)
            }
            _ => GlobalKind::Raw(raw),
        };
        decls.global_notes_mut(global).decorations.retain(|decoration| !decoration.is(spv::Decoration::SpecId));
    }
    let resolve = |value: Value| value.global().and_then(|global| frozen[global]).map_or(value, Value::from);
    for function in module.functions.values_mut() {
        for data in function.insts.values_mut() {
            data.args.iter_mut().for_each(|arg| *arg = resolve(*arg));
            let whole = data.args.first().and_then(|whole| whole.global()).filter(|_| data.op == Op::Extract);
            if let Some(part) = whole.and_then(|whole| frozen_part(decls, &frozen, whole, data.imm)) {
                (data.op, data.imm, data.args[0]) = (Op::Copy, 0, part.into());
            }
        }
        function.blocks.values_mut().for_each(|block| block.terminator.map_values(resolve));
    }
    let refuse = |cause: &str| Error::Option { cause: format!("with its specialization constants frozen, {cause}") };
    if module.decls.types().any(|ty| is_empty_vector(&module.decls, ty)) {
        return Err(refuse("a vector has no components"));
    }
    ir::verify(module).map_err(|fault| refuse(&fault.message))
}

const EXTRACT: u32 = spv::Op::CompositeExtract as u32;

/// A frozen part of a composite whose other parts may still be specialized, as one axis of a workgroup's size.
fn frozen_part(
    decls: &Decls,
    frozen: &SecondaryMap<Global, Option<Global>>,
    whole: Global,
    index: u32,
) -> Option<Global> {
    let GlobalKind::Raw(Raw { opcode: spv::Op::SpecConstantComposite, operands, .. }) = decls.global_kind(whole) else {
        return None;
    };
    frozen[as_global(operands.get(index as usize)?)?]
}

/// The verifier checks the lengths of arrays, but does not look into long vectors.
fn is_empty_vector(decls: &Decls, ty: Type) -> bool {
    let TypeKind::Raw(Raw { opcode: spv::Op::TypeVectorIdEXT, operands, .. }) = decls.type_kind(ty) else {
        return false;
    };
    operands.iter().filter_map(as_global).any(|count| decls.scalar_bits(count.into()) == Some(0))
}

fn as_global(operand: &Operand) -> Option<Global> {
    if let &Operand::Global(global) = operand { Some(global) } else { None }
}

fn are_plain(decls: &Decls, globals: &[Global]) -> bool {
    globals.iter().all(|&global| !matches!(decls.global_kind(global), GlobalKind::Raw(_)))
}

/// The constant that a specialization constant comes to, when its operands are `args`.
fn value_of(decls: &mut Decls, modes: &Modes, ty: Type, raw: &Raw, args: Vec<Global>) -> Option<Global> {
    let kind = match raw.opcode {
        _ if !are_plain(decls, &args) => return None,
        spv::Op::SpecConstantTrue => GlobalKind::Scalar(1),
        spv::Op::SpecConstantFalse => GlobalKind::Scalar(0),
        spv::Op::SpecConstant => {
            let bits = u64::from(raw.literal(1).unwrap_or(0)) << 32 | u64::from(raw.literal(0)?);
            GlobalKind::Scalar(bits & scalar_of(decls, ty)?.mask())
        }
        spv::Op::SpecConstantComposite => {
            let fits = |(index, &part)| decls.part_type(ty, index) == Some(decls.global_type(part));
            let is_whole = decls.part_count(ty) == Some(args.len() as u64) && (0..).zip(&args).all(fits);
            is_whole.then_some(GlobalKind::Composite(args))?
        }
        spv::Op::SpecConstantOp => return fold(decls, modes, ty, raw, &args),
        _ => return None,
    };
    Some(decls.intern_global(ty, kind))
}

fn fold(decls: &mut Decls, modes: &Modes, ty: Type, raw: &Raw, args: &[Global]) -> Option<Global> {
    let opcode = spv::Op::from_u32(raw.literal(0)?)?;
    let mut indices = (1..raw.operands.len()).filter_map(|index| raw.literal(index));
    if let (spv::Op::CompositeExtract, &[whole]) = (opcode, args) {
        return indices.try_fold(whole, |whole, index| decls.constant_part(whole, index));
    }
    let shape = decls.shape(ty).filter(|shape| modes.computes(shape.scalar))?;
    let mut data: Vec<Datum> = args.iter().map(|&arg| decls.datum(arg.into())).collect::<Option<_>>()?;
    if opcode == spv::Op::VectorShuffle {
        let all: Vec<u64> = data.iter().flat_map(|datum| datum.lanes.iter().copied()).collect();
        let lanes: Vec<u64> = indices.map(|index| all.get(index as usize).copied()).collect::<Option<_>>()?;
        return (lanes.len() == shape.lanes()).then(|| decls.constant(ty, &lanes));
    }
    let op = match spelling::core_op(opcode) {
        Some(Op::ZExt | Op::SExt) if data.first()?.shape.scalar.bits > shape.scalar.bits => Op::Trunc,
        Some(op) => op,
        None => {
            data.reverse();
            spelling::mirrored(opcode)?
        }
    };
    let shapes: Vec<_> = data.iter().map(|datum| datum.shape).collect();
    if !op.is_numeric() || !op.signature().admits(&shapes, 0, shape) {
        return None;
    }
    let result = eval::fold(op, 0, shape, &data.iter().collect::<Vec<_>>())?;
    Some(decls.constant(ty, &result.lanes))
}
