//! The declarations that kernels refer to: variables in memory, and intrinsics for the instructions that the machine IR
//! does not model.
//!
//! Both are declared in an IR module, so that a listing says exactly what it computes. Everything else about a
//! [`Resource`] or an [`Intrinsic`] follows from that module.

use super::{Inst, Intr, Opcode, Res};
use crate::analysis::alias::AliasAnalysis;
use crate::analysis::layout;
use crate::ir::spv::{self, ExecutionModel, StorageClass};
use crate::ir::{
    Decls, Effect, EntryPoint, Func, Function, Global, GlobalKind, InstData, Module, Op, Scalar, Type, TypeKind, Value,
};
use crate::target::{Class, Space};
use cranelift_entity::PrimaryMap;

#[derive(Clone, Debug)]
pub struct Interface {
    /// The source's declarations and entry points. Its functions are the intrinsics, and an empty stub with the
    /// signature of each kernel. Local variables that stayed in memory have become private variables.
    pub module: Module,
    pub resources: PrimaryMap<Res, Resource>,
    pub intrinsics: PrimaryMap<Intr, Intrinsic>,
}

/// A variable, seen as bytes. [`layout`] says where its parts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// A variable, or a specialization constant.
    pub global: Global,
    pub space: Space,
    /// Every access must stay as it is.
    pub volatile: bool,
}

/// A function that defines one machine instruction. It takes scalars, and returns nothing, a scalar or a composite of
/// scalars. Its body loads any images, samplers and pointers that the instruction needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intrinsic {
    pub func: Func,
    pub class: Class,
    pub effect: Effect,
    pub params: Vec<Scalar>,
    pub results: Vec<Scalar>,
    /// How many leading parameters choose among textures or samplers.
    pub descriptors: usize,
}

impl Interface {
    /// The type that `inst` reads source `slot` as.
    pub fn source_type(&self, inst: &Inst, slot: usize) -> Scalar {
        match inst.opcode {
            Opcode::Intrinsic(intrinsic) => self.intrinsics[intrinsic].params[slot],
            _ => inst.plain_source_type(slot),
        }
    }

    /// Whether `address` can be read speculatively: it is a constant offset into read-only memory whose size does not
    /// depend on a specialization constant.
    pub fn is_always_there(&self, address: super::Address) -> bool {
        let (resource, decls) = (self.resources[address.resource], &self.module.decls);
        let is_open = |ty| matches!(decls.type_kind(ty), TypeKind::Array { .. }) && decls.part_count(ty).is_none();
        let is_fixed = address.index.is_none() && resource.space.is_read_only() && !resource.volatile;
        is_fixed && !decls.types_within(resource.ty(decls)).any(is_open)
    }

    /// Whether `inst` must stay even if nothing reads its destinations.
    pub fn has_effect(&self, inst: &Inst) -> bool {
        match inst.opcode {
            Opcode::Alu(_) | Opcode::Merge => false,
            Opcode::Load(address) => self.resources[address.resource].volatile,
            Opcode::Intrinsic(intrinsic) => self.intrinsics[intrinsic].effect == Effect::Effectful,
            Opcode::Store(_) | Opcode::Exit(_) => true,
        }
    }
}

impl Resource {
    /// `None` if `global` is not data at byte offsets: an image, an array of buffers, a ray's payload.
    pub fn new(module: &Module, global: Global) -> Option<Resource> {
        let decls = &module.decls;
        let Some((class, pointee)) = decls.pointer(decls.global_type(global)) else {
            let is_number = layout::lanes(decls, decls.global_type(global)).is_some();
            let is_unknown = matches!(decls.global_kind(global), GlobalKind::Raw(_));
            return (is_number && is_unknown).then_some(Resource { global, space: Space::Constant, volatile: false });
        };
        if !matches!(decls.global_kind(global), GlobalKind::Variable { .. }) {
            return None;
        }
        let object = AliasAnalysis::default().variable(decls, global);
        let is_struct = matches!(decls.type_kind(pointee), TypeKind::Struct { .. });
        let is_fragment = |entry: &EntryPoint| entry.model == ExecutionModel::Fragment;
        let in_fragment =
            module.entry_points.iter().any(|entry| is_fragment(entry) && entry.interface.contains(&global))
                || !module.entry_points.is_empty() && module.entry_points.iter().all(is_fragment);
        let space = Space::of(decls, class, Some(global), in_fragment)?;
        let is_block = is_struct || !matches!(space, Space::Constant | Space::Global);
        (is_block && layout::is_addressable(decls, pointee)).then_some(Resource {
            global,
            space,
            volatile: object.volatile,
        })
    }

    /// The type of its contents.
    pub fn ty(&self, decls: &Decls) -> Type {
        let ty = decls.global_type(self.global);
        decls.pointer(ty).map_or(ty, |(_, pointee)| pointee)
    }
}

impl Intrinsic {
    /// `None` if the signature of `func` is not that of an intrinsic.
    pub fn new(module: &Module, func: Func) -> Option<Intrinsic> {
        let (decls, function) = (&module.decls, &module.functions[func]);
        let scalar = |ty| decls.shape(ty).filter(|shape| shape.is_scalar()).map(|shape| shape.scalar);
        let params = function.params().iter().map(|&param| scalar(function.insts[param].ty)).collect::<Option<_>>()?;
        let core = Intrinsic::core(module, func);
        let effect = match core {
            Some(data)
                if data.op == Op::Load && AliasAnalysis::default().object(decls, function, data.args[0]).volatile =>
            {
                Effect::Effectful
            }
            Some(data) => decls.effect(data),
            None => Effect::Pure,
        };
        let chooses = |&&param: &&crate::ir::Inst| {
            let is_handle = |ty| matches!(decls.pointer(ty), Some((StorageClass::UniformConstant, _)));
            let is_it =
                |&arg: &Value| function.defined_by(arg, Op::Bitcast).map_or(arg, |cast| cast.args[0]) == param.into();
            body(function).any(|data| data.op == Op::Access && is_handle(data.ty) && data.args.iter().any(is_it))
        };
        Some(Intrinsic {
            func,
            class: core.map_or(Class::Math, |data| Class::of(decls, data)),
            effect,
            params,
            results: layout::lanes(decls, function.result)?,
            descriptors: function.params().iter().take_while(chooses).count(),
        })
    }

    /// The instruction of `func` that does its work.
    pub fn core(module: &Module, func: Func) -> Option<&InstData> {
        body(&module.functions[func]).rfind(|data| !data.op.is_move() && !is_address_cast(&module.decls, data))
    }
}

fn body(function: &Function) -> impl DoubleEndedIterator<Item = &InstData> {
    function.blocks.values().flat_map(|block| &block.insts).map(|&inst| &function.insts[inst])
}

fn is_address_cast(decls: &Decls, data: &InstData) -> bool {
    decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::ConvertPtrToU)
}
