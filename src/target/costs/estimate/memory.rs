//! Memory accesses and intrinsics, priced from the target's `[memory]` and `[intrinsics]` tables.

use super::Estimator;
use super::graph::{Graph, Lane, Rate, Work};
use crate::analysis::types;
use crate::ir::{Effect, InstData, Op, Scalar, Type, TypeKind, Value};
use crate::semantics::geometry::Lanes;
use crate::target::{Class, Space, UNIT};

/// An aggregate counts as at most this many bytes, since a driver copies a larger one in a loop.
const MAX_BYTES: u32 = 1 << 14;

impl Estimator<'_> {
    /// A pointer: each index that is not a constant is scaled and added to the address. A constant term
    /// goes into the instruction's offset.
    pub(super) fn access(&mut self, data: &InstData) -> Lane {
        let mut offset = None;
        for &index in &data.args[1..] {
            let index = self.lanes(index)[0];
            let index = match self.graph.computed_by(index, Op::IAdd) {
                Some(&[varying, constant]) if self.graph.bits(constant).is_some() => varying,
                _ => index,
            };
            if self.graph.bits(index).is_none() {
                let inputs: Lanes<Lane> = offset.into_iter().chain([index]).collect();
                offset = Some(self.graph.shared(Work::Other(UNIT), Scalar::I32, &inputs));
            }
        }
        let base = self.lanes(data.args[0])[0];
        offset.map_or(base, |offset| self.graph.shared(Work::Other(0), Scalar::I32, &[base, offset]))
    }

    /// A load or a store.
    pub(super) fn memory(&mut self, data: &InstData) -> Lanes<Lane> {
        let (decls, pointer) = (self.decls, data.args[0]);
        let Some((class, pointee)) = decls.pointer(self.function.type_of(decls, pointer)) else {
            return self.intrinsic(data);
        };
        let (root, address) = (self.function.pointer_root(pointer), self.lanes(pointer)[0]);
        let Some(space) = Space::of(decls, class, root.global(), self.is_fragment) else {
            return match decls.is_handle(pointee) {
                true => self.results(data.ty, Work::Other(0), Rate::Uniform, address),
                false => self.intrinsic(data),
            };
        };
        let memory = self.graph.costs.target.memory(space);
        let is_indexed = self.graph.nodes[address].rate > Rate::Constant;
        let rate = if space == Space::Constant { Rate::Uniform } else { Rate::Varying };
        let set_up = *self.variables.entry(root).or_insert_with(|| {
            self.graph.push(Work::Other(UNIT * u32::from(memory.per_variable)), Scalar::I32, rate, &[])
        });
        // An instruction can read a constant directly, and a driver combines neighbours at fixed offsets into
        // accesses of up to four components. Each component then pays its share.
        let width = memory.widths.iter().map(|width| width.size).fold(4, u32::max).min(16);
        let mut each_access = UNIT * u32::from(memory.instructions);
        let mut each_lane = UNIT * u32::from(memory.per_component);
        let bytes = self.bytes(pointee);
        if space == Space::Local && !is_indexed {
            // The element is a register.
            (each_access, each_lane) = (0, 0);
        } else if is_indexed {
            each_access += UNIT * u32::from(memory.per_index);
        } else if memory.operand_offset.is_some() && space.is_read_only() {
            each_access = 0;
        } else {
            each_lane += std::mem::take(&mut each_access) * 4 / width;
        }
        let mut price = each_access * bytes.div_ceil(width);
        if data.op == Op::Store {
            let mut inputs = self.lanes(data.args[1]);
            let lanes = if types::is_aggregate(decls, pointee) { bytes / 4 } else { inputs.len() as u32 };
            inputs.extend([address, set_up]);
            self.graph.effect(price + each_lane * lanes, &inputs);
            return Lanes::new();
        }
        if types::is_aggregate(decls, pointee) {
            price += each_lane * (bytes / 4).saturating_sub(1);
        }
        let push = if space.is_read_only() { Graph::push } else { Graph::push_repeated };
        let load = push(&mut self.graph, Work::Other(price), Scalar::I32, rate, &[address, set_up]);
        self.results(data.ty, Work::Other(each_lane), rate, load)
    }

    /// The size of a value of this type, without padding.
    fn bytes(&mut self, ty: Type) -> u32 {
        let decls = self.decls;
        if let Some(shape) = decls.shape(ty) {
            return shape.lanes() as u32 * u32::from(shape.scalar.bits.div_ceil(8));
        }
        if let Some(&bytes) = self.sizes.get(&ty) {
            return bytes;
        }
        let bytes = match decls.type_kind(ty) {
            TypeKind::Struct { members } => members.iter().map(|&member| u64::from(self.bytes(member))).sum(),
            &TypeKind::Array { element, .. } => {
                decls.part_count(ty).unwrap_or(1).saturating_mul(self.bytes(element).into())
            }
            _ => 4,
        };
        *self.sizes.entry(ty).or_insert(bytes.min(MAX_BYTES.into()) as u32)
    }

    /// Any instruction that is not arithmetic, a move or a plain access to memory.
    pub(super) fn intrinsic(&mut self, data: &InstData) -> Lanes<Lane> {
        let decls = self.decls;
        let (class, effect) = (Class::of(decls, data), decls.effect(data));
        let work = self.graph.costs.target.work(class);
        let inputs = self.all_lanes(&data.args);
        let is_number = |&&arg: &&Value| decls.shape(self.function.type_of(decls, arg)).is_some();
        let sources: u32 = data.args.iter().filter(is_number).map(|&arg| self.lanes(arg).len() as u32).sum();
        let (mut price, mut each_lane) = (u32::from(work.instructions), u32::from(work.per_result));
        price = price.saturating_add(sources.saturating_mul(work.per_source.into()));
        if decls.is_handle(data.ty) {
            price = 0;
        } else if class == Class::Derivative {
            each_lane += std::mem::take(&mut price);
        }
        let rate = if class == Class::Math || decls.is_handle(data.ty) { Rate::Constant } else { Rate::Varying };
        let price = price.saturating_mul(UNIT);
        let lane = match effect {
            Effect::Effectful => self.graph.effect(price, &inputs),
            _ => self.graph.push(Work::Other(price), Scalar::I32, rate, &inputs),
        };
        self.results(data.ty, Work::Other(each_lane * UNIT), rate, lane)
    }
}
