//! Divides the clearing of workgroup memory among all invocations.
//!
//! Many shaders, and all that WGSL compilers make, open with `if (index == 0) { fill arrays with a constant } barrier`.
//! Instead each invocation stores every n-th element. The result is the same, provided that all invocations reach the
//! barrier and none touches workgroup memory before it.
//!
//! The test and the arm are run on constants, so their form does not matter: the test may pick any invocation, and the
//! arm may store whole arrays, store elements or loop.
//!
//! An array that is [overwritten](super::overwritten) before it is read is not cleared at all. If that leaves nothing to
//! wait for, the barrier goes too.

use super::dry_run::{self, Write};
use super::overwritten::is_overwritten;
use crate::analysis::alias::{self, AliasAnalysis, Region};
use crate::ir::spv::{self, Decoration, StorageClass};
use crate::ir::{
    Args, Block, Builder, Decls, Effect, Global, GlobalKind, Inst, Merge, Op, Terminator, TypeKind, Value,
};
use crate::passes::pass::Pass;
use crate::passes::{Context, edit};
use crate::support::hash::HashSet;
use smallvec::SmallVec;
use std::collections::BTreeMap;

pub static PASS: Pass = Pass::function("workgroup", run);

/// An array that would take each invocation more stores than this is left to the first one.
const MAX_ROUNDS: u32 = 64;
/// The same for an array that a loop fills, where each store adds to the size of the code.
const MAX_LOOP_ROUNDS: u32 = 8;
/// An array of fewer elements is quicker to clear than to share out.
const MIN_ELEMENTS: u32 = 8;

/// Stores that give every element of an array, or of an array of arrays, one constant.
struct Fill {
    stores: HashSet<Inst>,
    first: Inst,
    var: Value,
    /// From the outermost array inwards.
    extents: SmallVec<[u32; 2]>,
    element: Global,
}

impl Fill {
    fn elements(&self) -> u32 {
        self.extents.iter().product()
    }
}

fn run(cx: &mut Context) -> bool {
    let Some(size) = cx.workgroup else { return false };
    let count: u32 = size.iter().product();
    let Some(Opening { id, writes, barrier }) = (count > 1).then(|| opening(cx, size)).flatten() else { return false };
    let mut fills: Vec<Fill> = writes.iter().filter_map(|(&var, writes)| fill(cx, var, writes, count)).collect();
    let mut removed: HashSet<Inst> = fills.iter().flat_map(|fill| &fill.stores).copied().collect();
    let is_all = fills.len() == writes.len();
    fills.retain(|fill| {
        let is_barrier = |inst| orders_workgroup_memory(cx, inst);
        !is_overwritten(cx, (fill.var, &fill.extents), |inst| fill.stores.contains(&inst), is_barrier)
    });
    if !fills.is_empty() {
        share_out(cx, &fills, id, size);
    } else if is_all && !removed.is_empty() && is_first_contact(cx, barrier, &removed) {
        removed.insert(barrier);
    }
    cx.function.blocks.values_mut().for_each(|block| block.insts.retain(|inst| !removed.contains(inst)));
    !removed.is_empty()
}

/// Whether all that comes before `barrier`, apart from `removed`, uses only memory that no other invocation can write.
fn is_first_contact(cx: &Context, barrier: Inst, removed: &HashSet<Inst>) -> bool {
    let mut aliases = AliasAnalysis::default();
    let mut earlier = edit::insts(cx.function, &cx.cfg).take_while(|&(_, inst, _)| inst != barrier);
    earlier.all(|(_, inst, data)| match data.op {
        Op::Load | Op::Store => {
            let region = aliases.object(cx.decls, cx.function, data.args[0]).region;
            removed.contains(&inst) || matches!(region, Region::ReadOnly | Region::Local(_))
        }
        op => op == Op::Var || cx.decls.effect(data) <= Effect::Pinned,
    })
}

/// Opens the function with each invocation's share of the fills. `id` is a built-in that tells the invocations apart.
fn share_out(cx: &mut Context, fills: &[Fill], id: Global, size: [u32; 3]) {
    let count: u32 = size.iter().product();
    let (entry, ending) = (cx.function.entry, cx.function.add_block());
    edit::move_ending(cx.function, entry, ending);
    let mut builder = Builder::new(cx.decls, cx.function, entry);
    builder.loc = builder.function.insts[fills[0].first].loc;
    let id = load(&mut builder, id);
    let share = Share { index: flat_index(&mut builder, id, size), count };
    // The last round of an array may have work for the first few invocations only.
    let mut partial = BTreeMap::<u32, Vec<&Fill>>::new();
    for fill in fills {
        (0..fill.elements() / count).for_each(|round| share.store(&mut builder, fill, round));
        partial.entry(fill.elements() % count).or_default().push(fill);
    }
    for (limit, fills) in partial.into_iter().filter(|&(limit, _)| limit > 0) {
        let merge = share.guard(&mut builder, limit);
        fills.into_iter().for_each(|fill| share.store(&mut builder, fill, fill.elements() / count));
        builder.function.blocks[builder.block].terminator = Terminator::Jump(merge.into());
        builder.block = merge;
    }
    let last = builder.block;
    edit::move_ending(cx.function, ending, last);
    cx.invalidate_cfg();
}

/// An arm at the start of a function, in which some invocation only stores to workgroup variables.
struct Opening {
    /// The built-in that the branch tests.
    id: Global,
    writes: BTreeMap<Global, Vec<Write>>,
    /// The barrier that follows the arm.
    barrier: Inst,
}

fn opening(cx: &Context, size: [u32; 3]) -> Option<Opening> {
    let (decls, function) = (&*cx.decls, &*cx.function);
    let entry = &function.blocks[function.entry];
    let (&Merge::Selection { merge, .. }, Terminator::Branch { condition, edges }) = (&entry.merge, &entry.terminator)
    else {
        return None;
    };
    let is_fence = |data| decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::MemoryBarrier);
    let is_private = |&inst: &Inst| {
        let data = &function.insts[inst];
        match data.op {
            Op::Load | Op::Store => !matches!(
                decls.pointer(function.type_of(decls, data.args[0])),
                Some((StorageClass::Workgroup, _)) | None
            ),
            _ => decls.effect(data) < Effect::Effectful || is_fence(data),
        }
    };
    let barrier = *function.blocks[merge].insts.iter().find(|inst| !is_private(inst))?;
    let skip = edges.iter().position(|edge| edge.block == merge)?;
    if !entry.insts.iter().all(is_private) || !orders_workgroup_memory(cx, barrier) {
        return None;
    }
    let id = dry_run::is_met_by_an_invocation(cx, *condition, skip == 1, size)?;
    let writes = dry_run::writes(cx, &edges[1 - skip], merge)?;
    writes.keys().all(|&var| is_plain_workgroup_variable(decls, var)).then_some(Opening { id, writes, barrier })
}

/// Variables that are blocks overlap one another.
fn is_plain_workgroup_variable(decls: &Decls, var: Global) -> bool {
    let Some((StorageClass::Workgroup, ty)) = decls.pointer(decls.global_type(var)) else { return false };
    !alias::is_volatile(decls.global_notes(var)) && !decls.type_notes(ty).has(Decoration::Block)
}

fn orders_workgroup_memory(cx: &Context, inst: Inst) -> bool {
    use spv::MemorySemantics as Semantics;
    let data = &cx.function.insts[inst];
    let operand = |index: usize| cx.decls.scalar_bits(*data.args.get(index)?).map(|bits| bits as u32);
    let wanted = Semantics::ACQUIRE_RELEASE | Semantics::WORKGROUP_MEMORY;
    cx.decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::ControlBarrier)
        && operand(0) == Some(spv::Scope::Workgroup as u32)
        && operand(1).is_some_and(|scope| scope <= spv::Scope::Workgroup as u32)
        && operand(2).is_some_and(|semantics| Semantics::from_bits_truncate(semantics).contains(wanted))
}

/// What `writes` do to `var`, if they fill it with one constant and are worth dividing among `count` invocations.
fn fill(cx: &mut Context, var: Global, writes: &[Write], count: u32) -> Option<Fill> {
    let decls = &mut *cx.decls;
    let (mut ty, mut extents) = (decls.pointer(decls.global_type(var))?.1, SmallVec::<[u32; 2]>::new());
    while let TypeKind::Array { element, .. } = *decls.type_kind(ty) {
        extents.push(u32::try_from(decls.part_count(ty)?).ok()?);
        ty = element;
    }
    let elements = extents.iter().try_fold(1u32, |product, &extent| product.checked_mul(extent))?;
    let can_name = decls.shape(ty).is_none_or(|shape| cx.modes.computes(shape.scalar));
    if !can_name || !(MIN_ELEMENTS..=MAX_ROUNDS * count).contains(&elements) {
        return None;
    }
    let (mut stores, mut element, mut ranges) = (HashSet::default(), None, Vec::new());
    // The elements that would be stored if each instruction ran once.
    let mut spelled_out = 0u64;
    for write in writes {
        let (mut value, path) = (write.value.global()?, write.path.as_ref()?);
        let (mut start, mut length) = (0, u64::from(elements));
        for (&index, &extent) in path.iter().zip(extents.get(..path.len())?) {
            length /= u64::from(extent);
            start += Some(index).filter(|&index| index < extent.into())? * length;
        }
        for _ in path.len()..extents.len() {
            value = repeated_part(decls, value)?;
        }
        if *element.get_or_insert(value) != value {
            return None;
        }
        spelled_out += if stores.insert(write.store) { length } else { 0 };
        ranges.push(start..start + length);
    }
    ranges.sort_by_key(|range| range.start);
    let filled = ranges.iter().fold(0, |end, range| if range.start <= end { range.end.max(end) } else { end });
    let is_short = spelled_out >= elements.into() || elements <= MAX_LOOP_ROUNDS * count;
    let fill = Fill { stores, first: writes[0].store, var: var.into(), extents, element: element? };
    (filled == u64::from(elements) && is_short).then_some(fill)
}

/// The one constant that all the elements of a constant array are.
fn repeated_part(decls: &mut Decls, array: Global) -> Option<Global> {
    let repeats = match decls.global_kind(array) {
        GlobalKind::Composite(parts) => parts.iter().all(|&part| part == parts[0]),
        kind => *kind == GlobalKind::Null,
    };
    decls.constant_part(array, 0).filter(|_| repeats)
}

/// The value of an input, from a load in the builder's block if there is one.
fn load(builder: &mut Builder, input: Global) -> Value {
    let function = &*builder.function;
    let loads = |&value: &Value| function.defined_by(value, Op::Load).is_some_and(|load| load.args[0] == input.into());
    function.blocks[builder.block].insts.iter().map(|&inst| Value::from(inst)).find(loads).unwrap_or_else(|| {
        let (_, ty) = builder.decls.pointer(builder.decls.global_type(input)).expect("an input is a pointer");
        builder.op(Op::Load, ty, &[input.into()])
    })
}

/// A different number below the workgroup's size for each invocation.
fn flat_index(builder: &mut Builder, id: Value, size: [u32; 3]) -> Value {
    if builder.decls.shape(builder.type_of(id)).is_some_and(|shape| shape.is_scalar()) {
        return id;
    }
    let mut index = None;
    for axis in (0..3).rev().filter(|&axis| size[axis] > 1) {
        let lane = builder.extract(id, axis as u32);
        index = Some(index.map_or(lane, |outer| {
            let scaled = with_constant(builder, Op::IMul, outer, size[axis]);
            builder.op(Op::IAdd, builder.type_of(lane), &[scaled, lane])
        }));
    }
    index.expect("there are several invocations")
}

/// `value op constant`, unsigned, where that is not just `value`.
fn with_constant(builder: &mut Builder, op: Op, value: Value, constant: u32) -> Value {
    if constant == u32::from(op != Op::IAdd) && op != Op::UMod {
        return value;
    }
    let constant = builder.decls.u32_constant(constant);
    let ty = builder.decls.global_type(constant);
    let value = if builder.type_of(value) == ty { value } else { builder.op(Op::Bitcast, ty, &[value]) };
    builder.op(op, ty, &[value, constant.into()])
}

/// One invocation among `count`.
struct Share {
    index: Value,
    count: u32,
}

impl Share {
    /// Stores element `round * count + index`, counted through all levels.
    fn store(&self, builder: &mut Builder, fill: &Fill, round: u32) {
        let (first, mut stride) = (round * self.count, fill.elements());
        let last = (first + self.count).min(fill.elements()) - 1;
        let mut path = Args::new();
        for &extent in &fill.extents {
            let span = stride;
            stride /= extent;
            path.push(if first / stride == last / stride {
                builder.decls.u32_constant(first / stride % extent).into()
            } else {
                let element = with_constant(builder, Op::IAdd, self.index, first % span);
                let index = with_constant(builder, Op::UDiv, element, stride);
                if first / span == last / span { index } else { with_constant(builder, Op::UMod, index, extent) }
            });
        }
        let pointer = edit::access(builder, fill.var, &path);
        edit::store(builder, pointer, fill.element.into());
    }

    /// Opens an arm for the first `limit` invocations, and gives its merge block.
    fn guard(&self, builder: &mut Builder, limit: u32) -> Block {
        let (limit, ty) = (builder.decls.u32_constant(limit), builder.decls.intern_type(TypeKind::Bool));
        let condition = builder.op(Op::ULt, ty, &[self.index, limit.into()]);
        let (arm, merge) = (builder.function.add_block(), builder.function.add_block());
        let header = &mut builder.function.blocks[builder.block];
        header.merge = Merge::Selection { merge, control: 0 };
        header.terminator = Terminator::Branch { condition, edges: [arm.into(), merge.into()] };
        builder.block = arm;
        merge
    }
}
