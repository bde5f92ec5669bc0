//! Which entry of a target's `[memory]` and `[intrinsics]` tables applies to a variable or an instruction.

use super::{Class, Space};
use crate::ir::spv::{self, Decoration, StorageClass};
use crate::ir::{Decls, Effect, Global, InstData, Op};

impl Space {
    /// The space of memory in this storage class, and of this variable if it is known. Images, samplers and the data
    /// of rays have none.
    pub fn of(decls: &Decls, class: StorageClass, variable: Option<Global>, in_fragment: bool) -> Option<Space> {
        let is_buffer_block = |variable| {
            let pointee = decls.pointer(decls.global_type(variable));
            pointee.is_some_and(|(_, pointee)| decls.type_notes(pointee).has(Decoration::BufferBlock))
        };
        let is_built_in = |variable| decls.global_notes(variable).has(Decoration::BuiltIn);
        Some(match class {
            StorageClass::Uniform if variable.is_some_and(is_buffer_block) => Space::Global,
            StorageClass::Uniform | StorageClass::PushConstant => Space::Constant,
            StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => Space::Global,
            StorageClass::Input if variable.is_some_and(is_built_in) => Space::System,
            StorageClass::Input if in_fragment => Space::Varying,
            StorageClass::Input => Space::Input,
            StorageClass::Output if in_fragment => Space::Color,
            StorageClass::Output => Space::Output,
            StorageClass::Private | StorageClass::Function => Space::Local,
            StorageClass::Workgroup => Space::Shared,
            _ => return None,
        })
    }
}

impl Class {
    /// The class of an intrinsic whose work is `data`.
    pub fn of(decls: &Decls, data: &InstData) -> Class {
        use spv::Op::*;
        let Some(raw) = decls.template(data) else {
            return match data.op {
                Op::Load | Op::Store => Class::Pointer,
                op if op.signature().is_intrinsic() => Class::Math,
                _ => Class::Other,
            };
        };
        let within = |first: spv::Op, last: spv::Op| (first as u32..=last as u32).contains(&(raw.opcode as u32));
        match raw.opcode {
            _ if within(ImageSampleImplicitLod, ImageDrefGather) => Class::Texture,
            _ if within(ImageSparseSampleImplicitLod, ImageSparseDrefGather) => Class::Texture,
            _ if within(ImageRead, ImageQuerySamples) => Class::Image,
            _ if within(DPdx, FwidthCoarse) => Class::Derivative,
            _ if within(AtomicLoad, AtomicXor) => Class::Atomic,
            _ if within(EmitVertex, EndStreamPrimitive) => Class::Emit,
            _ if within(GroupNonUniformElect, GroupNonUniformQuadSwap) => Class::Subgroup,
            AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => Class::Atomic,
            ControlBarrier | MemoryBarrier => Class::Barrier,
            Load | Store | CopyMemory => Class::Pointer,
            _ if decls.effect(data) == Effect::Pure => Class::Math,
            _ => Class::Other,
        }
    }
}
