//! Shares out the clearing of workgroup memory among all invocations.
//!
//! WGSL compilers open a shader with `if (index == 0) { whole arrays = constant } barrier`, and drivers emit a store
//! for every element. Instead each invocation stores every n-th element. Nobody can tell, provided that all
//! invocations reach the barrier and none touches memory before it.

use crate::analysis::alias;
use crate::ir::spv::{self, BuiltIn, Decoration, StorageClass};
use crate::ir::{
    Args, Block, Builder, Decls, Effect, Func, Global, GlobalKind, Inst, Merge, Module, Op, Operand, Terminator,
    TypeKind, Value,
};
use crate::passes::{Body, edit};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::mem::take;

/// An array that would take each invocation more stores than this is left to the first one.
const MAX_ROUNDS: u32 = 64;
/// An array of fewer elements is quicker to clear than to share out.
const MIN_ELEMENTS: u32 = 8;
/// No device runs more invocations in a workgroup than this.
const MAX_INVOCATIONS: u32 = 1 << 16;

/// The size of the workgroups that run `func`, if it is fixed and `func` is nothing but one compute entry point.
pub fn size(module: &Module, func: Func) -> Option<[u32; 3]> {
    let decls = &module.decls;
    let mut entries = module.entry_points.iter().filter(|entry| entry.func == func);
    let entry = entries.next().filter(|entry| entry.model == spv::ExecutionModel::GLCompute)?;
    let number = |operand: &Operand| match *operand {
        Operand::Literal(word) => Some(word),
        Operand::Global(global) => decls.scalar_bits(global.into()).map(|bits| bits as u32),
        _ => None,
    };
    let size: Vec<u32> = match decls.globals().find(|&global| is_built_in(decls, global, BuiltIn::WorkgroupSize)) {
        Some(global) => decls.datum(global.into())?.lanes.iter().map(|&lane| lane as u32).collect(),
        None => {
            let mut modes =
                entry.modes(spv::ExecutionMode::LocalSize).chain(entry.modes(spv::ExecutionMode::LocalSizeId));
            modes.next()?.operands[1..].iter().map(number).collect::<Option<_>>()?
        }
    };
    let count = size.iter().try_fold(1u32, |count, &extent| count.checked_mul(extent))?;
    size.try_into().ok().filter(|_| entries.next().is_none() && (1..=MAX_INVOCATIONS).contains(&count))
}

fn is_built_in(decls: &Decls, global: Global, built_in: BuiltIn) -> bool {
    decls.global_notes(global).literal(None, Decoration::BuiltIn) == Some(built_in as u32)
}

/// A store of one constant to every element of an array, or of an array of arrays.
struct Fill {
    store: Inst,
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

pub fn run(body: &mut Body) -> bool {
    let Some(size) = body.workgroup else { return false };
    let count: u32 = size.iter().product();
    let Some((id, arm)) = opening(body).filter(|_| count > 1) else { return false };
    let stores = body.function.blocks[arm].insts.clone();
    let fills: Vec<Fill> = stores.into_iter().filter_map(|store| fill(body, store, count)).collect();
    if fills.is_empty() {
        return false;
    }
    let (entry, ending) = (body.function.entry, body.function.add_block());
    edit::move_ending(body.function, entry, ending);
    let mut builder = Builder::new(body.decls, body.function, entry);
    builder.loc = builder.function.insts[fills[0].store].loc;
    let share = Share { index: flat_index(&mut builder, id, size), count };
    // The last round of an array may have work for the first few invocations only.
    let mut partial = BTreeMap::<u32, Vec<&Fill>>::new();
    for fill in &fills {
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
    edit::move_ending(body.function, ending, last);
    let shared: crate::support::hash::HashSet<Inst> = fills.iter().map(|fill| fill.store).collect();
    let kept = take(&mut body.function.blocks[arm].insts).into_iter().filter(|inst| !shared.contains(inst));
    body.function.blocks[arm].insts = kept.collect();
    body.refresh();
    true
}

/// The invocation's id and the arm, if the function opens with an arm in which the first invocation does nothing but
/// store constants to whole workgroup variables, each once, and then with a barrier.
fn opening(body: &Body) -> Option<(Value, Block)> {
    let (decls, function) = (&*body.decls, &*body.function);
    let entry = &function.blocks[function.entry];
    let (&Merge::Selection { merge, .. }, Terminator::Branch { condition, edges: [arm, other] }) =
        (&entry.merge, &entry.terminator)
    else {
        return None;
    };
    let is_private = |&inst: &Inst| {
        let data = &function.insts[inst];
        match data.op {
            Op::Load | Op::Store => !matches!(
                decls.pointer(function.type_of(decls, data.args[0])),
                Some((StorageClass::Workgroup, _)) | None
            ),
            _ => decls.effect(data) < Effect::Effectful,
        }
    };
    let mut cleared = crate::support::hash::HashSet::default();
    let clears = |&inst: &Inst| {
        let data = &function.insts[inst];
        data.op == Op::Store
            && data.args[0].global().is_some_and(|var| is_plain_workgroup_variable(decls, var) && cleared.insert(var))
    };
    let barrier = function.blocks[merge].insts.iter().find(|inst| !is_private(inst))?;
    let fits = other.block == merge
        && function.blocks[arm.block].terminator == Terminator::Jump(merge.into())
        && function.blocks[arm.block].merge == Merge::None
        && entry.insts.iter().all(is_private)
        && function.blocks[arm.block].insts.iter().all(clears)
        && orders_workgroup_memory(body, *barrier);
    Some((tested_id(body, *condition).filter(|_| fits)?, arm.block))
}

/// Variables that are blocks overlap one another.
fn is_plain_workgroup_variable(decls: &Decls, var: Global) -> bool {
    let Some((StorageClass::Workgroup, ty)) = decls.pointer(decls.global_type(var)) else { return false };
    !alias::is_volatile(decls.global_notes(var)) && !decls.type_notes(ty).has(Decoration::Block)
}

fn orders_workgroup_memory(body: &Body, inst: Inst) -> bool {
    use spv::MemorySemantics as Semantics;
    let data = &body.function.insts[inst];
    let operand = |index: usize| body.decls.scalar_bits(*data.args.get(index)?).map(|bits| bits as u32);
    let wanted = Semantics::ACQUIRE_RELEASE | Semantics::WORKGROUP_MEMORY;
    body.decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::ControlBarrier)
        && operand(0) == Some(spv::Scope::Workgroup as u32)
        && operand(1).is_some_and(|scope| scope <= spv::Scope::Workgroup as u32)
        && operand(2).is_some_and(|semantics| Semantics::from_bits_truncate(semantics).contains(wanted))
}

/// The index or id within the workgroup that `condition` tests for being zero.
fn tested_id(body: &Body, condition: Value) -> Option<Value> {
    let (decls, function) = (&*body.decls, &*body.function);
    let (compare, built_in) = match function.defined_by(condition, Op::All) {
        Some(all) => (all.args[0], BuiltIn::LocalInvocationId),
        None => (condition, BuiltIn::LocalInvocationIndex),
    };
    let args = &function.defined_by(compare, Op::IEq)?.args;
    let (id, zero) = if args[0].global().is_some() { (args[1], args[0]) } else { (args[0], args[1]) };
    let zero = decls.datum(zero).filter(|zero| zero.uniform() == Some(0) && zero.shape.scalar.bits == 32)?;
    let var = function.defined_by(id, Op::Load)?.args[0].global()?;
    let lanes = if built_in == BuiltIn::LocalInvocationId { 3 } else { 1 };
    (is_built_in(decls, var, built_in) && zero.lanes.len() == lanes).then_some(id)
}

fn fill(body: &mut Body, store: Inst, count: u32) -> Option<Fill> {
    let args = &body.function.insts[store].args;
    let mut fill = Fill { store, var: args[0], extents: SmallVec::new(), element: args[1].global()? };
    let mut elements = 1u32;
    while let ty = body.decls.global_type(fill.element)
        && matches!(body.decls.type_kind(ty), TypeKind::Array { .. })
    {
        let is_uniform = match body.decls.global_kind(fill.element) {
            GlobalKind::Composite(parts) => parts.iter().all(|&part| part == parts[0]),
            kind => *kind == GlobalKind::Null,
        };
        let extent = u32::try_from(body.decls.part_count(ty).filter(|_| is_uniform)?).ok()?;
        elements = elements.checked_mul(extent)?;
        fill.extents.push(extent);
        fill.element = body.decls.constant_part(fill.element, 0)?;
    }
    let can_name = body.decls.shape(body.decls.global_type(fill.element));
    let can_name = can_name.is_none_or(|shape| body.modes.computes(shape.scalar));
    (can_name && (MIN_ELEMENTS..=MAX_ROUNDS * count).contains(&elements)).then_some(fill)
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
