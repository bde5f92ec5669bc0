//! Turns a branch whose arms only compute a little into `select`s, which the e-graph can see through.
//!
//! Only pure instructions, and loads that cannot fail, are run on paths that did not run them. The limit is low, since a driver flattens further
//! where that pays on its GPU, but cannot undo it.

use super::alias::Memory;
use super::{Body, edit, price, types};
use crate::ir::{Args, Block, Builder, Edge, Effect, InstData, Merge, Op, Terminator, Type, Value, spv};
use smallvec::SmallVec;
use std::mem::take;

/// How many lanes of arithmetic both arms may hold together.
const MAX_COST: usize = 12;
/// The same, where the shader asks for flattening.
const MAX_COST_ON_REQUEST: usize = 32;
/// How many instructions of any kind, and blocks, an arm may have.
const MAX_ARM_LENGTH: usize = 48;

/// Straight-line code from a header to its merge block.
struct Arm {
    blocks: SmallVec<[Block; 2]>,
    args: Args,
    cost: usize,
}

pub fn run(body: &mut Body) -> bool {
    let mut changed = false;
    // Inner branches go first, and may leave the outer arm straight.
    for position in (0..body.cfg.order().len()).rev() {
        changed |= convert(body, body.cfg.order()[position]).is_some();
    }
    if changed {
        body.refresh();
    }
    changed
}

fn convert(body: &mut Body, header: Block) -> Option<()> {
    let data = &body.function.blocks[header];
    let (&Merge::Selection { merge, control }, Terminator::Branch { condition, edges }) =
        (&data.merge, &data.terminator)
    else {
        return None;
    };
    let control = spv::SelectionControl::from_bits_truncate(control);
    let can_choose = |&param: &_| {
        let InstData { ty, flags, .. } = body.function.insts[param];
        let is_matrix = body.decls.shape(ty)?.is_matrix();
        let is_allowed =
            types::is_register(body.decls, body.modes, ty) && (!is_matrix || body.modes.selects_aggregates());
        (is_allowed && !flags.non_uniform).then_some(())
    };
    if control.contains(spv::SelectionControl::DONT_FLATTEN)
        || body.cfg.predecessors(merge).len() != 2
        || body.function.blocks[merge].merge.continuing().is_some()
    {
        return None;
    }
    body.function.blocks[merge].params.iter().try_for_each(can_choose)?;
    let (condition, arms) = (*condition, [arm(body, header, &edges[0], merge)?, arm(body, header, &edges[1], merge)?]);
    let limit = if control.contains(spv::SelectionControl::FLATTEN) { MAX_COST_ON_REQUEST } else { MAX_COST };
    if arms[0].cost + arms[1].cost > limit {
        return None;
    }
    for &block in arms.iter().flat_map(|arm| &arm.blocks) {
        let insts = take(&mut body.function.blocks[block].insts);
        body.function.blocks[header].insts.extend(insts);
    }
    let mut builder = Builder::new(body.decls, body.function, header);
    builder.loc = builder.function.blocks[header].loc;
    for (index, param) in take(&mut builder.function.blocks[merge].params).into_iter().enumerate() {
        let InstData { ty, flags, .. } = builder.function.insts[param];
        let args = [condition_for(&mut builder, condition, param.into()), arms[0].args[index], arms[1].args[index]];
        builder.function.insts[param] = InstData { flags, loc: builder.loc, ..InstData::new(Op::Select, ty, args) };
        builder.function.blocks[header].insts.push(param);
    }
    edit::dissolve(body.function, header, merge.into());
    Some(())
}

/// `condition`, with a lane for each of a vector's.
fn condition_for(builder: &mut Builder, condition: Value, chosen: Value) -> Value {
    let Some(shape) = builder.decls.shape(builder.type_of(chosen)).filter(|shape| shape.is_vector()) else {
        return condition;
    };
    let ty = builder.decls.numeric_type(shape.of(crate::ir::Scalar::BOOL), false);
    builder.op(Op::Splat, ty, &[condition])
}

fn arm<'a>(body: &'a Body, header: Block, mut edge: &'a Edge, merge: Block) -> Option<Arm> {
    let (mut blocks, mut cost, mut length) = (SmallVec::new(), 0, 0);
    while edge.block != merge {
        let data = &body.function.blocks[edge.block];
        let is_inside = (body.cfg.position(header)..body.cfg.position(merge)).contains(&body.cfg.position(edge.block));
        length += data.insts.len() + 1;
        let Terminator::Jump(onward) = &data.terminator else { return None };
        if !is_inside || data.merge != Merge::None || !data.params.is_empty() || length > MAX_ARM_LENGTH {
            return None;
        }
        cost +=
            data.insts.iter().map(|&inst| price_in_vain(body, &body.function.insts[inst])).sum::<Option<usize>>()?;
        blocks.push(edge.block);
        edge = onward;
    }
    Some(Arm { blocks, args: edge.args.clone(), cost })
}

/// Roughly what running `data` in vain costs. `None` if it must not be.
fn price_in_vain(body: &Body, data: &InstData) -> Option<usize> {
    match data.op {
        Op::Access => is_always_there(body, data.ty, &data.args).then_some(0),
        Op::Load => {
            let pointer = data.args[0];
            let access = body.function.defined_by(pointer, Op::Access);
            let path = access.map_or(std::slice::from_ref(&pointer), |access| &access.args);
            let is_steady = Memory::default().object(body.decls, body.function, pointer).is_constant();
            (is_steady && is_always_there(body, body.function.type_of(body.decls, pointer), path)).then_some(0)
        }
        Op::Raw => None,
        _ => (body.decls.effect(data) == Effect::Pure).then(|| price::of(body, data)),
    }
}

/// Whether `path` is an input or a push constant, then constant indices in range. Unlike a buffer, which may be
/// unbound or short, that can be read on any path.
fn is_always_there(body: &Body, pointer: Type, path: &[Value]) -> bool {
    let decls = &*body.decls;
    let step = |ty, &index: &Value| {
        let index = decls.scalar_bits(index).filter(|&index| Some(index) < decls.part_count(ty))?;
        decls.part_type(ty, index)
    };
    let whole = path[0].global().and_then(|var| decls.pointer(decls.global_type(var)));
    matches!(decls.pointer(pointer), Some((spv::StorageClass::Input | spv::StorageClass::PushConstant, _)))
        && whole.is_some_and(|(_, whole)| path[1..].iter().try_fold(whole, step).is_some())
}
