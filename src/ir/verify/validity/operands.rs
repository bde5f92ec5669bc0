//! Operands that must be constants or variables, values that only some instructions may use, and decorations.

use crate::ir::verify::{Check, ensure};
use crate::ir::{Decls, Freedoms, Function, GlobalKind, InstData, Module, Op, Raw, Terminator, TypeKind};
use crate::ir::{Value, spv};
use smallvec::{SmallVec, smallvec};
use spv::{Capability, ImageOperands, StorageClass};

const HAS_COPY_LOGICAL: u32 = 0x0001_0400;
/// From this version on, the invocation that a broadcast reads need not be a constant.
const BROADCASTS_ANY: u32 = 0x0001_0500;

type Positions = SmallVec<[usize; 4]>;

pub fn check_inst(module: &Module, function: &Function, data: &InstData) -> Check {
    let (decls, raw) = (&module.decls, module.decls.template(data));
    check_flags(module, data)?;
    let opcode = raw.map(|raw| raw.opcode);
    let is_store = data.op == Op::Store || opcode == Some(spv::Op::Store);
    let target = data.args.first().and_then(|&pointer| decls.pointer(function.type_of(decls, pointer)));
    let target = target.map(|(class, _)| class);
    for &arg in &data.args {
        let Some(source) = source(decls, function, arg) else { continue };
        let is_external = !matches!(target, Some(StorageClass::Function | StorageClass::Private));
        let is_conversion = data.op == Op::FConvert || opcode == Some(spv::Op::FConvert);
        ensure!(!is_rounded(source) || is_store && is_external || is_conversion, "{ROUNDED}");
        let takes_it = raw.is_some() || data.op == Op::Copy;
        ensure!(source.opcode != spv::Op::SampledImage || takes_it, "{SAMPLED}");
    }
    match (data.op, raw) {
        (Op::Load | Op::Store, _) => {
            let is_physical = target == Some(StorageClass::PhysicalStorageBuffer);
            ensure!(!is_physical || data.imm != 0, "an access through a physical pointer states no alignment");
            Ok(())
        }
        (Op::Call, _) => data.args.iter().try_for_each(|&arg| check_argument(module, function, arg)),
        (_, Some(raw)) => check_raw(module, function, raw, data),
        _ => Ok(()),
    }
}

const ROUNDED: &str = "a conversion with FPRoundingMode is used by something other than a store to a buffer or output";
const SAMPLED: &str = "the result of OpSampledImage is used by something other than an image instruction";

pub fn check_terminator(decls: &Decls, function: &Function, terminator: &Terminator) -> Check {
    for source in terminator.values().filter_map(|value| source(decls, function, value)) {
        ensure!(!is_rounded(source), "{ROUNDED}");
    }
    if let Terminator::Return(Some(value)) = *terminator {
        ensure!(source(decls, function, value).is_none_or(|raw| raw.opcode != spv::Op::SampledImage), "{SAMPLED}");
    }
    if let Terminator::Exit { opcode: spv::Op::EmitMeshTasksEXT, args } = terminator {
        ensure!(args.get(3).is_none_or(|&payload| is_global_variable(decls, payload)), "a payload is not a variable");
    }
    Ok(())
}

/// The template of the instruction that defines `value`.
fn source<'a>(decls: &'a Decls, function: &Function, value: Value) -> Option<&'a Raw> {
    decls.template(&function.insts[value.inst()?])
}

fn is_rounded(raw: &Raw) -> bool {
    raw.decorations.iter().any(|decoration| decoration.is(spv::Decoration::FPRoundingMode))
}

fn is_global_variable(decls: &Decls, value: Value) -> bool {
    value.global().is_some_and(|global| matches!(decls.global_kind(global), GlobalKind::Variable { .. }))
}

fn check_flags(module: &Module, data: &InstData) -> Check {
    let Some(freedoms) = data.flags.fast_math else { return Ok(()) };
    ensure!(!data.flags.precise, "an instruction has both FPFastMathMode and NoContraction");
    ensure!(module.has_capability(Capability::FloatControls2), "FPFastMathMode is used without FloatControls2");
    ensure!(
        !freedoms.contains(Freedoms::APPROX) || freedoms.contains(Freedoms::CONTRACT | Freedoms::REASSOC),
        "AllowTransform is used without AllowContract and AllowReassoc"
    );
    Ok(())
}

/// A pointer that is passed to a function must be a whole variable or a parameter, unless it may vary.
fn check_argument(module: &Module, function: &Function, arg: Value) -> Check {
    let Some((class, _)) = module.decls.pointer(function.type_of(&module.decls, arg)) else { return Ok(()) };
    let must_be_whole = match class {
        _ if module.memory_model[0] != spv::AddressingModel::Logical as u32 => false,
        StorageClass::Function | StorageClass::Private => true,
        StorageClass::Workgroup => !module.has_capability(Capability::VariablePointers),
        _ => false,
    };
    let is_whole = match arg.inst() {
        Some(inst) => matches!(function.insts[inst].op, Op::Var | Op::Param),
        None => is_global_variable(&module.decls, arg),
    };
    ensure!(is_whole || !must_be_whole, "a pointer that is passed to a function is not a variable or a parameter");
    Ok(())
}

fn check_raw(module: &Module, function: &Function, raw: &Raw, data: &InstData) -> Check {
    use spv::Op::*;
    let (decls, opcode) = (&module.decls, raw.opcode);
    let is_constant = |arg: &Value| arg.global().is_some() && !decls.is_undef(*arg);
    for position in constant_operands(module, function, raw, data) {
        ensure!(
            data.args.get(position).is_none_or(is_constant),
            "operand {position} of Op{opcode:?} is not a constant"
        );
    }
    match (opcode, data.args.as_slice()) {
        (TraceRayKHR | ExecuteCallableKHR, &[.., payload]) => {
            ensure!(is_global_variable(decls, payload), "a payload is not a variable");
        }
        (Bitcast, &[source]) if !module.has_capability(spv::Capability::Addresses) => {
            let class = decls.pointer(function.type_of(decls, source)).map(|(class, _)| class);
            ensure!(
                class.is_none_or(|class| class == StorageClass::PhysicalStorageBuffer),
                "a logical pointer is cast"
            );
        }
        (CopyLogical, &[source]) => {
            ensure!(module.version >= HAS_COPY_LOGICAL, "OpCopyLogical is used before SPIR-V 1.4");
            ensure!(function.type_of(decls, source) != data.ty, "OpCopyLogical does not change the type");
        }
        _ => {}
    }
    Ok(())
}

/// The positions among an instruction's values that must hold constants.
fn constant_operands(module: &Module, function: &Function, raw: &Raw, data: &InstData) -> Positions {
    use spv::Op::*;
    let is_between = |first: spv::Op, last: spv::Op| (first as u32..=last as u32).contains(&(raw.opcode as u32));
    let is_clustered = raw.literal(1) == Some(spv::GroupOperation::ClusteredReduce as u32);
    let mut positions = match raw.opcode {
        // Scopes and memory semantics.
        ControlBarrier | MemoryBarrier | ReadClockKHR => (0..data.args.len()).collect(),
        Load => (1..data.args.len()).collect(),
        Store => (2..data.args.len()).collect(),
        AtomicCompareExchange => smallvec![1, 2, 3],
        AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => smallvec![1, 2],
        _ if is_between(AtomicLoad, AtomicXor) => smallvec![1, 2],
        // The scope, then an invocation, a direction or the size of a cluster.
        GroupNonUniformBroadcast | GroupNonUniformQuadBroadcast if module.version < BROADCASTS_ANY => smallvec![0, 2],
        GroupNonUniformQuadSwap => smallvec![0, 2],
        GroupNonUniformRotateKHR => smallvec![0, 3],
        _ if is_between(GroupNonUniformIAdd, GroupNonUniformLogicalXor) && is_clustered => smallvec![0, 2],
        _ if is_between(GroupNonUniformElect, GroupNonUniformQuadSwap) => smallvec![0],
        EmitStreamVertex | EndStreamPrimitive => smallvec![0],
        // Whether the candidate or the committed intersection is meant.
        RayQueryGetIntersectionTypeKHR => smallvec![1],
        RayQueryGetIntersectionCandidateAABBOpaqueKHR => smallvec![],
        _ if is_between(RayQueryGetIntersectionTKHR, RayQueryGetIntersectionWorldToObjectKHR) => smallvec![1],
        // A matrix's layout.
        CooperativeMatrixLoadKHR => smallvec![1],
        CooperativeMatrixStoreKHR => smallvec![2],
        // The component, the sample of an image that has only one, and the coordinate of a subpass input.
        ImageGather | ImageSparseGather => smallvec![2],
        ImageTexelPointer if image_parameter(&module.decls, function, data, 4) == Some(0) => smallvec![2],
        ImageRead if image_parameter(&module.decls, function, data, 1) == Some(spv::Dim::DimSubpassData as u32) => {
            smallvec![1]
        }
        _ => smallvec![],
    };
    positions.extend(raw.texel_offset(ImageOperands::CONST_OFFSET | ImageOperands::CONST_OFFSETS));
    positions
}

/// Operand `index` of the type of the image that an instruction's first value is, or points to.
fn image_parameter(decls: &Decls, function: &Function, data: &InstData, index: usize) -> Option<u32> {
    let ty = function.type_of(decls, *data.args.first()?);
    match decls.type_kind(decls.pointer(ty).map_or(ty, |(_, pointee)| pointee)) {
        TypeKind::Raw(image) => image.literal(index),
        _ => None,
    }
}
