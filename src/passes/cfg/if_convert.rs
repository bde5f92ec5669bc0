//! If-conversion: turns a branch or switch with cheap arms into `select`s, which the e-graph can see through.
//!
//! Only pure instructions, and loads that cannot fail, are speculated. The cost limit is low, because a driver can
//! convert more branches where that pays on its GPU, but cannot turn a `select` back into a branch.

use crate::analysis::alias::AliasAnalysis;
use crate::analysis::uniformity::{UNIFORM, Variation};
use crate::analysis::{pressure, types};
use crate::ir::{
    Args, Block, Builder, Edge, Effect, Inst, InstData, Merge, Op, Terminator, Type, TypeKind, Value, spv,
};
use crate::passes::pass::{Changes, Pass};
use crate::passes::room::Room;
use crate::passes::{Context, debug_values, edit};
use crate::target::UNIT;
use smallvec::{SmallVec, smallvec};
use std::mem::take;

pub static PASS: Pass = Pass::function("if-convert", run)
    .alias("select")
    .also_after(&[Changes::REMOVED, Changes::BLOCKS, Changes::MOVED, Changes::SHARED])
    .makes(Changes::MOVED.union(Changes::SELECTS))
    .idempotent();

/// How many ways a switch may have.
const MAX_WAYS: usize = 8;
/// How many instructions of any kind, and blocks, an arm may have.
const MAX_ARM_LENGTH: usize = 48;

/// Straight-line code from a header to its merge block.
struct Arm {
    blocks: SmallVec<[Block; 2]>,
    args: Args,
    cost: u32,
}

fn run(cx: &mut Context) -> bool {
    let (mut changed, mut room, mut variation) = (false, Room::default(), None);
    // Inner branches go first, and may leave the outer arm straight.
    for position in (0..cx.cfg.order().len()).rev() {
        changed |= convert(cx, cx.cfg.order()[position], &mut room, &mut variation).is_some();
    }
    if changed {
        cx.invalidate_cfg();
    }
    changed
}

fn convert(cx: &mut Context, header: Block, room: &mut Room, variation: &mut Option<Variation>) -> Option<()> {
    let data = &cx.function.blocks[header];
    let Merge::Selection { merge, control } = data.merge else { return None };
    let (control, edges) = (spv::SelectionControl::from_bits_truncate(control), data.terminator.edges());
    if control.contains(spv::SelectionControl::DONT_FLATTEN)
        || edges.len() > MAX_WAYS
        || !cx.cfg.is_reachable(merge)
        || cx.function.blocks[merge].merge.continuing().is_some()
    {
        return None;
    }
    let arms: SmallVec<[Arm; 2]> = edges.iter().map(|edge| arm(cx, header, edge, merge)).collect::<Option<_>>()?;
    let lanes: usize =
        cx.function.blocks[merge].params.iter().map(|&param| lanes_to_choose(cx, param)).sum::<Option<_>>()?;
    // The selects of two ways take the place of the branch. Each further way needs a test, and selects of its own.
    let further_ways = (arms.len().saturating_sub(2) * (1 + lanes)) as u32;
    let cost = arms.iter().map(|arm| arm.cost).fold(further_ways.saturating_mul(UNIT), u32::saturating_add);
    let thresholds = cx.settings.costs.thresholds;
    let is_requested = control.contains(spv::SelectionControl::FLATTEN);
    let mut is_divergent = || {
        let variation = variation.get_or_insert_with(|| Variation::new(cx.decls, cx.function, &cx.cfg, &cx.loops()));
        variation.of(cx.decls, cx.function.blocks[header].terminator.operands()[0]) > UNIFORM
    };
    let is_cheap = match is_requested {
        true => cost <= thresholds.if_convert_on_request.0,
        false => {
            cost <= thresholds.if_convert.0
                || cost <= thresholds.if_convert.0.saturating_mul(thresholds.if_convert_divergent.into())
                    && is_divergent()
        }
    };
    if !is_cheap {
        return None;
    }
    // The results of all arms are live at once, where a branch would have kept them in the same registers.
    let computed = arms.iter().filter(|arm| arm.cost > 0).count().saturating_sub(1) as u32;
    let results = cx.function.blocks[merge].params.iter().map(|&param| cx.function.insts[param].ty);
    let registers = computed * results.map(|ty| pressure::registers(cx.decls, ty)).sum::<u32>();
    if registers > 0 && !is_requested && !room.take(cx, (header, header), registers) {
        return None;
    }
    // Cases may share blocks, or fall through to one another.
    let mut blocks: SmallVec<[Block; 4]> = arms.iter().flat_map(|arm| &arm.blocks).copied().collect();
    blocks.sort_unstable_by_key(|&block| cx.cfg.position(block));
    debug_values::follow_params(cx.function, &cx.cfg, merge);
    cx.function.forget_debug_values(&blocks, merge);
    for block in blocks {
        let insts = take(&mut cx.function.blocks[block].insts);
        cx.function.blocks[header].insts.extend(insts);
    }
    let mut builder = Builder::new(cx.decls, cx.function, header);
    builder.loc = builder.function.blocks[header].loc;
    let (otherwise, choices) = choices(&mut builder, &arms);
    for (index, param) in take(&mut builder.function.blocks[merge].params).into_iter().enumerate() {
        let InstData { ty, flags, .. } = builder.function.insts[param];
        let mut chosen = InstData::new(Op::Copy, ty, [otherwise.args[index]]);
        for &(condition, arm) in &choices {
            let rest = if chosen.op == Op::Copy { chosen.args[0] } else { builder.push(chosen) };
            let condition = condition_for(&mut builder, condition, param.into());
            chosen = InstData::new(Op::Select, ty, [condition, arm.args[index], rest]);
        }
        builder.function.insts[param] = InstData { flags, loc: builder.loc, ..chosen };
        builder.function.blocks[header].insts.push(param);
    }
    edit::dissolve(cx.function, header, merge.into());
    Some(())
}

/// `None` if no `select` can stand for this parameter. naga cannot select a matrix, whatever the SPIR-V version.
fn lanes_to_choose(cx: &Context, param: Inst) -> Option<usize> {
    let InstData { ty, flags, .. } = cx.function.insts[param];
    let shape = cx.decls.shape(ty).filter(|shape| !shape.is_matrix())?;
    (types::is_register(cx.decls, cx.modes, ty) && !flags.non_uniform).then(|| shape.lanes())
}

/// The arm that the builder's block takes by default, and the condition of each other one.
fn choices<'a>(builder: &mut Builder, arms: &'a [Arm]) -> (&'a Arm, SmallVec<[(Value, &'a Arm); 2]>) {
    match builder.function.blocks[builder.block].terminator {
        Terminator::Switch { selector, ref cases, .. } => {
            let cases = cases.clone();
            let (ty, truth) = (builder.type_of(selector), builder.decls.intern_type(TypeKind::Bool));
            let test = |(case, arm): (u64, _)| {
                let case = builder.decls.constant(ty, &[case]).into();
                (builder.op(Op::IEq, truth, &[selector, case]), arm)
            };
            (&arms[0], cases.into_iter().zip(&arms[1..]).map(test).collect())
        }
        ref branch => (&arms[1], smallvec![(branch.operands()[0], &arms[0])]),
    }
}

/// `condition`, with a lane for each of a vector's.
fn condition_for(builder: &mut Builder, condition: Value, chosen: Value) -> Value {
    let Some(shape) = builder.decls.shape(builder.type_of(chosen)).filter(|shape| shape.is_vector()) else {
        return condition;
    };
    let ty = builder.decls.numeric_type(shape.of(crate::ir::Scalar::BOOL), false);
    builder.op(Op::Splat, ty, &[condition])
}

fn arm<'a>(cx: &'a Context, header: Block, mut edge: &'a Edge, merge: Block) -> Option<Arm> {
    let (mut blocks, mut cost, mut length) = (SmallVec::new(), 0, 0);
    while edge.block != merge {
        let data = &cx.function.blocks[edge.block];
        let is_inside = (cx.cfg.position(header)..cx.cfg.position(merge)).contains(&cx.cfg.position(edge.block));
        length += data.insts.len() + 1;
        let Terminator::Jump(onward) = &data.terminator else { return None };
        if !is_inside || data.merge != Merge::None || !data.params.is_empty() || length > MAX_ARM_LENGTH {
            return None;
        }
        for &inst in &data.insts {
            cost = price_in_vain(cx, &cx.function.insts[inst])?.saturating_add(cost);
        }
        blocks.push(edge.block);
        edge = onward;
    }
    Some(Arm { blocks, args: edge.args.clone(), cost })
}

/// Roughly what running `data` in vain costs. `None` if it must not be.
fn price_in_vain(cx: &Context, data: &InstData) -> Option<u32> {
    match data.op {
        Op::Access => is_always_there(cx, data.ty, &data.args).then_some(0),
        Op::Load => {
            let pointer = data.args[0];
            let access = cx.function.defined_by(pointer, Op::Access);
            let path = access.map_or(std::slice::from_ref(&pointer), |access| &access.args);
            let is_steady = AliasAnalysis::default().object(cx.decls, cx.function, pointer).is_constant();
            (is_steady && is_always_there(cx, cx.function.type_of(cx.decls, pointer), path)).then_some(0)
        }
        Op::Raw => None,
        _ => (cx.decls.effect(data) == Effect::Pure).then(|| cx.price(data)),
    }
}

/// Whether `path` is an input or a push constant, then constant indices in range. Unlike a buffer, which may be
/// unbound or short, that can be read on any path.
fn is_always_there(cx: &Context, pointer: Type, path: &[Value]) -> bool {
    let decls = &*cx.decls;
    let step = |ty, &index: &Value| {
        let index = decls.scalar_bits(index).filter(|&index| Some(index) < decls.part_count(ty))?;
        decls.part_type(ty, index)
    };
    let whole = path[0].global().and_then(|var| decls.pointer(decls.global_type(var)));
    matches!(decls.pointer(pointer), Some((spv::StorageClass::Input | spv::StorageClass::PushConstant, _)))
        && whole.is_some_and(|(_, whole)| path[1..].iter().try_fold(whole, step).is_some())
}
