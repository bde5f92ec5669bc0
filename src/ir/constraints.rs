//! Operands that may have any value at run time, but only some values as constants.
//!
//! In `if (i >= 0) sum += v[i]`, unrolling can turn the index into the constant -1. That code never runs, but
//! `spirv-val` refuses it, and so do naga and the compilers that read SPIRV-Cross's output. Passes fold without
//! regard to this. The SPIR-V writer then replaces each such constant by a load from a local variable.

use super::{Decls, Function, InstData, Module, Op, Operand, Raw, Type, TypeKind, spv};
use smallvec::SmallVec;

/// The capability `RayTracingOpacityMicromapKHR`, and the ray flag that needs it.
const OPACITY_MICROMAPS: u32 = 5381;
const FORCE_TWO_STATE_MICROMAP: u64 = 0x400;

/// The limits that a module's constant operands must keep to.
#[derive(Clone, Copy, Debug)]
pub struct Constraints {
    /// The most vertices and primitives that every mesh entry point may output.
    mesh_outputs: [u64; 2],
    /// The ray flags whose capability the module lacks.
    missing_ray_flags: u64,
}

impl Constraints {
    pub fn new(module: &Module) -> Constraints {
        let meshes = || module.entry_points.iter().filter(|entry| entry.model == spv::ExecutionModel::MeshEXT);
        let limit = |mode| meshes().flat_map(|entry| entry.modes(mode)).filter_map(|raw| raw.literal(1)).min();
        let modes = [spv::ExecutionMode::OutputVertices, spv::ExecutionMode::OutputPrimitivesEXT];
        let has_micromaps = module.capabilities.contains(&OPACITY_MICROMAPS);
        Constraints {
            mesh_outputs: modes.map(|mode| limit(mode).map_or(u64::MAX, u64::from)),
            missing_ray_flags: if has_micromaps { 0 } else { FORCE_TWO_STATE_MICROMAP },
        }
    }

    /// The positions of the operands of `data` that are constants with a forbidden value.
    pub fn violations(&self, decls: &Decls, function: &Function, data: &InstData) -> SmallVec<[usize; 2]> {
        if data.op == Op::Access {
            return indices_out_of_range(decls, function, data);
        }
        let first = || decls.shape(function.type_of(decls, data.args[0]));
        let is_forbidden = |position: usize, value: u64| match (data.op, position) {
            (Op::ExtractDyn, 1) | (Op::InsertDyn, 2) => first().is_some_and(|shape| value >= shape.lanes() as u64),
            (Op::Shl | Op::UShr | Op::SShr, 1) => first().is_some_and(|shape| value >= shape.scalar.bits.into()),
            (op, 1) if op.is_division() => value == 0,
            _ => decls.template(data).is_some_and(|raw| self.forbids(decls, function, (raw, data), position, value)),
        };
        let violates = |&position: &usize| {
            let constant = decls.datum(data.args[position]);
            constant.is_some_and(|datum| datum.lanes.iter().any(|&lane| is_forbidden(position, lane)))
        };
        (0..data.args.len()).filter(violates).collect()
    }

    /// Whether an instruction that has no op forbids this constant as the value at `position`.
    fn forbids(
        &self,
        decls: &Decls,
        function: &Function,
        inst: (&Raw, &InstData),
        position: usize,
        value: u64,
    ) -> bool {
        use spv::Op::*;
        let (raw, data) = inst;
        let type_at = |position: usize| function.type_of(decls, data.args[position]);
        let is_negative = decls.shape(type_at(position)).is_some_and(|shape| value >= shape.scalar.sign_bit());
        match (raw.opcode, position) {
            (SetMeshOutputsEXT, 0 | 1) => value > self.mesh_outputs[position],
            (TraceRayKHR, 1) | (RayQueryInitializeKHR, 2) => value & self.missing_ray_flags != 0,
            (CopyMemorySized, 2) => value == 0 || is_negative || !value.is_multiple_of(4),
            (PtrAccessChain | InBoundsPtrAccessChain, 1) => {
                value != 0 && decls.pointer(type_at(0)).is_some_and(|(_, pointee)| is_block(decls, pointee))
            }
            (UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR, 1) => {
                value != 0 && matches!(raw.operands[0], Operand::Type(base) if is_block(decls, base))
            }
            (AccessChain | InBoundsAccessChain | UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR, 1..)
            | (PtrAccessChain | InBoundsPtrAccessChain, 2..)
            | (UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR, 2..) => is_negative,
            _ => false,
        }
    }
}

fn is_block(decls: &Decls, ty: Type) -> bool {
    [spv::Decoration::Block, spv::Decoration::BufferBlock].into_iter().any(|kind| decls.type_notes(ty).has(kind))
}

/// The constant indices of an access chain that are negative, or past the end of an array, matrix or vector.
fn indices_out_of_range(decls: &Decls, function: &Function, access: &InstData) -> SmallVec<[usize; 2]> {
    let mut found = SmallVec::new();
    let mut indexed = decls.pointer(function.type_of(decls, access.args[0])).map(|(_, pointee)| pointee);
    for (position, &index) in access.args.iter().enumerate().skip(1) {
        let Some(ty) = indexed else { break };
        let constant = decls.datum(index).map(|datum| (datum.lanes[0], datum.shape.scalar.sign_bit()));
        if let Some((value, sign_bit)) = constant
            && !matches!(decls.type_kind(ty), TypeKind::Struct { .. })
            && value >= decls.part_count(ty).unwrap_or(sign_bit).min(sign_bit)
        {
            found.push(position);
        }
        indexed = decls.part_type(ty, constant.map_or(0, |(value, _)| value));
    }
    found
}
