//! Which descriptors an access to a buffer or an image uses, and whether it depends on the set of invocations that make
//! it together.
//!
//! An index into an array of descriptors must be the same in all those invocations, unless the access is marked
//! `NonUniform`. The index may be uniform only within one arm of a branch, or on one trip of a loop. An access through
//! it must therefore stay in its control flow, as a subgroup operation must.

use crate::ir::spv::{self, StorageClass};
use crate::ir::{Decls, Function, Inst, Modes, Op, TypeKind, Value};

/// Whether `inst` must not move to another block, although its effect would allow that.
pub fn is_tangled(decls: &Decls, modes: &Modes, function: &Function, inst: Inst) -> bool {
    let data = &function.insts[inst];
    match data.op {
        Op::Access => needs_uniform_index(decls, function, inst.into()),
        Op::Load | Op::Store | Op::Copy | Op::Raw => {
            let is_gather = |opcode| matches!(opcode, spv::Op::ImageGather | spv::Op::ImageDrefGather);
            modes.gathers_take_derivatives() && decls.template(data).is_some_and(|raw| is_gather(raw.opcode))
                || data.args.iter().any(|&arg| needs_uniform_index(decls, function, arg))
        }
        _ => false,
    }
}

/// Whether `value` is a handle or pointer that is not marked `NonUniform`, and may come from a descriptor that was
/// chosen at run time.
pub fn needs_uniform_index(decls: &Decls, function: &Function, value: Value) -> bool {
    is_resource(decls, function, value)
        && value.inst().is_some_and(|inst| !function.insts[inst].flags.non_uniform)
        && is_chosen_at_run_time(decls, function, value)
}

fn is_resource(decls: &Decls, function: &Function, value: Value) -> bool {
    let ty = function.type_of(decls, value);
    match decls.type_kind(ty) {
        TypeKind::Pointer { class, .. } => matches!(
            class,
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::Image
        ),
        TypeKind::Raw(raw) => decls.is_handle(ty) || raw.opcode == spv::Op::TypeUntypedPointerKHR,
        _ => false,
    }
}

/// Follows a handle or pointer back to its variables. One that comes from anywhere else counts as chosen at run time.
fn is_chosen_at_run_time(decls: &Decls, function: &Function, resource: Value) -> bool {
    /// Real chains are an access, a load, `OpSampledImage`, `OpImage` and a few copies.
    const MAX_STEPS: usize = 32;
    let mut pending = smallvec::SmallVec::<[Value; 4]>::from_slice(&[resource]);
    for _ in 0..MAX_STEPS {
        let Some(value) = pending.pop() else { return false };
        let Some(data) = value.inst().map(|inst| &function.insts[inst]) else { continue };
        let opcode = decls.template(data).map(|raw| raw.opcode);
        match (data.op, opcode) {
            (Op::Access, _) => {
                let (root, path) = super::locals::path(function, value);
                let Some(variable) = root.global() else { return true };
                let outermost = decls.pointer(decls.global_type(variable)).map(|(_, pointee)| pointee);
                let types = std::iter::successors(outermost, |&ty| decls.part_type(ty, 0));
                let arrays = types.take_while(|&ty| matches!(decls.type_kind(ty), TypeKind::Array { .. }));
                if arrays.zip(path).any(|(_, index)| index.inst().is_some()) {
                    return true;
                }
            }
            (Op::Load | Op::Copy, _) | (_, Some(spv::Op::Image | spv::Op::ImageTexelPointer)) => {
                pending.push(data.args[0])
            }
            (_, Some(spv::Op::SampledImage)) => pending.extend_from_slice(&data.args),
            _ => return true,
        }
    }
    true
}

/// Whether it is a depth comparison.
#[cfg(any(feature = "cli", feature = "wgsl"))]
pub fn compares(opcode: spv::Op) -> bool {
    use spv::Op::*;
    matches!(
        opcode,
        ImageSampleDrefImplicitLod
            | ImageSampleDrefExplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageDrefGather
    )
}

/// The variables of an image, and of its sampler if it has one.
#[cfg(any(feature = "cli", feature = "wgsl"))]
pub fn handles(decls: &Decls, function: &Function, value: Value) -> [Option<crate::ir::Global>; 2] {
    let Some(data) = value.inst().map(|inst| &function.insts[inst]) else { return [value.global(), None] };
    let first = |at: usize| handles(decls, function, data.args[at]);
    match (data.op, decls.template(data).map(|raw| raw.opcode)) {
        (Op::Load | Op::Copy | Op::Access, _) | (_, Some(spv::Op::Image)) => first(0),
        (_, Some(spv::Op::SampledImage)) => [first(0)[0], first(1)[0]],
        _ => [None; 2],
    }
}
