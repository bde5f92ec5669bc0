//! What the code does with each global, where WGSL wants that in the global's type.

use crate::analysis::{descriptors, locals};
use crate::ir::spv::{self, StorageClass};
use crate::ir::{Cfg, Decls, Global, Module, Op, Type, TypeKind, Value};
use crate::passes::edit;
use crate::support::hash::{HashMap, HashSet};
use std::collections::BTreeMap;

/// The parts of a value that atomic instructions use, by member. The elements of an array are part 0.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Atomics {
    pub is_atomic: bool,
    pub parts: BTreeMap<u64, Atomics>,
}

#[derive(Default)]
pub struct Usage {
    pub used: HashSet<Global>,
    /// The members of variables that are used, and with `None` the variables that are used whole.
    pub members: HashSet<(Global, Option<u64>)>,
    pub written: HashSet<Global>,
    /// The same as `members`, for those that are given something other than 1.0.
    pub not_one: HashSet<(Global, Option<u64>)>,
    pub in_vertex_stage: HashSet<Global>,
    /// The images and samplers of depth comparisons.
    pub compared: HashSet<Global>,
    pub atomics: HashMap<Global, Atomics>,
    /// The types that have to keep their layout.
    pub in_buffers: HashSet<Type>,
}

pub fn is_atomic(opcode: spv::Op) -> bool {
    (spv::Op::AtomicLoad as u32..=spv::Op::AtomicXor as u32).contains(&(opcode as u32))
}

impl Usage {
    pub fn new(module: &Module) -> Usage {
        let (decls, mut usage) = (&module.decls, Usage::default());
        for (class, pointee) in decls.globals().filter_map(|global| decls.pointer(decls.global_type(global))) {
            if matches!(class, StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant) {
                usage.in_buffers.extend(decls.types_within(pointee));
            }
        }
        usage.compared.extend(&module.comparison_samplers);
        for entry in &module.entry_points {
            let function = &module.functions[entry.func];
            for (.., data) in edit::insts(function, &Cfg::new(function)) {
                let globals = data.args.iter().filter_map(|arg| arg.global());
                usage.used.extend(globals.clone());
                usage.in_vertex_stage.extend(globals.filter(|_| entry.model == spv::ExecutionModel::Vertex));
                let (Some(&first), opcode) = (data.args.first(), decls.template(data).map(|raw| raw.opcode)) else {
                    continue;
                };
                if opcode.is_some_and(descriptors::compares) {
                    usage.compared.extend(descriptors::handles(decls, function, first).into_iter().flatten());
                }
                let (root, path) = locals::path(function, first);
                let Some(root) = root.global().filter(|_| !matches!(data.op, Op::Access | Op::Copy)) else { continue };
                let measured = decls
                    .template(data)
                    .filter(|raw| raw.opcode == spv::Op::ArrayLength)
                    .and_then(|raw| raw.literal(1));
                let part = (root, path.first().map_or(measured.map(u64::from), |&index| decls.scalar_bits(index)));
                usage.members.insert(part);
                if data.op == Op::Store && decls.scalar_bits(data.args[1]) != Some(1f32.to_bits().into()) {
                    usage.not_one.insert(part);
                }
                if data.op == Op::Store || opcode.is_some_and(is_atomic) {
                    usage.written.insert(root);
                }
                if opcode.is_some_and(is_atomic) {
                    usage.atomics.entry(root).or_default().mark(decls, root, &path);
                }
            }
        }
        usage
    }
}

impl Atomics {
    fn mark(&mut self, decls: &Decls, variable: Global, path: &[Value]) -> Option<()> {
        let (mut at, (_, mut ty)) = (self, decls.pointer(decls.global_type(variable))?);
        for &index in path {
            let part =
                if matches!(decls.type_kind(ty), TypeKind::Struct { .. }) { decls.scalar_bits(index)? } else { 0 };
            (at, ty) = (at.parts.entry(part).or_default(), decls.part_type(ty, part)?);
        }
        at.is_atomic = true;
        Some(())
    }

    pub fn is_empty(&self) -> bool {
        !self.is_atomic && self.parts.is_empty()
    }
}
