//! Spreads `NonUniform` from an index to the operands that Vulkan wants it on. DXC does that within one expression, and
//! loses it wherever the index or the resource passes through a variable or a call.

use crate::analysis::types;
use crate::ir::spv::{self, Capability, Dim, StorageClass};
use crate::ir::{Cfg, Decls, Func, Module, Op, Operand, Type, TypeKind, Value};
use cranelift_entity::EntitySet;

pub fn spread(module: &mut Module, live: &[Func]) {
    if !module.has_capability(Capability::ShaderNonUniform) {
        return;
    }
    let (decls, mut needed) = (&module.decls, Vec::new());
    for &func in live {
        let (function, mut marked) = (&mut module.functions[func], EntitySet::new());
        for &block in Cfg::new(function).order() {
            for &inst in &function.blocks[block].insts {
                let data = &function.insts[inst];
                let is_marked = |arg: &Value| arg.inst().is_some_and(|arg| marked.contains(arg));
                let array = data.args.first().and_then(|base| base.global()).filter(|_| data.op == Op::Access);
                let capability = array.and_then(|array| indexing_capability(decls, decls.global_type(array)));
                let is_resource = types::is_resource(decls, data.ty);
                let inherits = match data.op {
                    Op::Access if capability.is_some() => data.args.get(1).is_some_and(is_marked),
                    Op::Access => is_marked(&data.args[0]),
                    Op::Load | Op::Raw if !is_resource => false,
                    Op::Raw => data
                        .args
                        .iter()
                        .any(|arg| is_marked(arg) && types::is_resource(decls, function.type_of(decls, *arg))),
                    _ => data.args.iter().any(is_marked),
                };
                if inherits || data.flags.non_uniform {
                    marked.insert(inst);
                    needed.extend(capability);
                    function.insts[inst].flags.non_uniform |= is_resource;
                }
            }
            for edge in function.blocks[block].terminator.edges() {
                let pairs = function.blocks[edge.block].params.iter().zip(&edge.args);
                let reached: Vec<_> =
                    pairs.filter(|(_, arg)| arg.inst().is_some_and(|arg| marked.contains(arg))).collect();
                marked.extend(reached.into_iter().map(|(&param, _)| param));
            }
        }
    }
    needed.into_iter().for_each(|capability| module.add_capability(capability));
}

/// What a non-uniform index needs, if this is the type of a global array of descriptors.
fn indexing_capability(decls: &Decls, pointer: Type) -> Option<Capability> {
    use Capability::*;
    let (class, array) = decls.pointer(pointer)?;
    let &TypeKind::Array { mut element, .. } = decls.type_kind(array) else { return None };
    if let TypeKind::Raw(raw) = decls.type_kind(element)
        && let (spv::Op::TypeSampledImage, &[Operand::Type(image)]) = (raw.opcode, &raw.operands[..])
    {
        element = image;
    }
    let is_storage =
        class == StorageClass::StorageBuffer || decls.type_notes(element).has(spv::Decoration::BufferBlock);
    Some(match (class, decls.type_kind(element)) {
        _ if is_storage => StorageBufferArrayNonUniformIndexing,
        (StorageClass::Uniform, _) => UniformBufferArrayNonUniformIndexing,
        (StorageClass::UniformConstant, TypeKind::Raw(raw)) => {
            match (raw.literal(1).and_then(Dim::from_u32), raw.literal(5)) {
                _ if !decls.is_handle(element) => ShaderNonUniform,
                (Some(Dim::DimSubpassData), _) => InputAttachmentArrayNonUniformIndexing,
                (Some(Dim::DimBuffer), Some(2)) => StorageTexelBufferArrayNonUniformIndexing,
                (Some(Dim::DimBuffer), _) => UniformTexelBufferArrayNonUniformIndexing,
                (_, Some(2)) => StorageImageArrayNonUniformIndexing,
                _ => SampledImageArrayNonUniformIndexing,
            }
        }
        _ => return None,
    })
}
