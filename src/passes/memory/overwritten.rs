//! Finds the workgroup arrays that need no clearing, because each invocation stores its own element before any is read.

use crate::analysis::locals;
use crate::analysis::ranges::{self, Id};
use crate::ir::spv::BuiltIn;
use crate::ir::{Block, Inst, InstData, Op, Value};
use crate::passes::{Context, edit};
use cranelift_entity::SecondaryMap;

/// Whether nothing can read what `is_clearing` stores to `array`, whose levels have these `extents`.
///
/// The first other access must be a store that every invocation makes, to an element of its own. A barrier must come
/// between it and each access to another element: a race could otherwise read what an earlier workgroup left behind.
pub fn is_overwritten(
    cx: &Context,
    (array, extents): (Value, &[u32]),
    is_clearing: impl Fn(Inst) -> bool,
    is_barrier: impl Fn(Inst) -> bool,
) -> bool {
    let (function, structure) = (&*cx.function, cx.structure());
    let touches = |data: &InstData| {
        data.op == Op::Call || data.op != Op::Access && data.args.iter().any(|&arg| function.pointer_root(arg) == array)
    };
    let mut insts = edit::insts(function, &cx.cfg).filter(|&(_, inst, _)| !is_clearing(inst));
    let Some((first, _, store)) = insts.find(|(.., data)| touches(data)) else { return false };
    let passes_pointer =
        |&block: &Block| function.blocks[block].terminator.values().any(|value| function.pointer_root(value) == array);
    let goes_on = |&block: &Block| !function.blocks[block].terminator.edges().is_empty();
    let is_made_by_all = structure.nesting(first).parent.is_none()
        && function.blocks[first].merge.continuing().is_none()
        && cx.cfg.order()[..cx.cfg.position(first)].iter().all(goes_on);
    if store.op != Op::Store
        || !is_made_by_all
        || !is_own_element(cx, store.args[0], extents)
        || cx.cfg.order().iter().any(passes_pointer)
    {
        return false;
    }
    let mut has_barrier = SecondaryMap::<Block, bool>::new();
    insts.all(|(block, inst, data)| {
        has_barrier[block] |= is_barrier(inst);
        let is_own = matches!(data.op, Op::Load | Op::Store) && data.args[0] == store.args[0];
        let mut dominators = std::iter::successors(Some(block), |&block| cx.cfg.idom(block));
        has_barrier[block] |= touches(data) && dominators.any(|block| has_barrier[block]);
        !touches(data) || is_own || has_barrier[block]
    })
}

/// Whether `pointer` leads to a different element for each invocation, and to each element for one.
fn is_own_element(cx: &Context, pointer: Value, extents: &[u32]) -> bool {
    let (Some(size), (_, path)) = (cx.workgroup, locals::path(cx.function, pointer)) else { return false };
    let count: u32 = size.iter().product();
    let id = |&index: &Value| ranges::id(&cx.view(), &cx.function.insts[index.inst()?]);
    let Some(ids) = path.iter().map(id).collect::<Option<Vec<Id>>>() else { return false };
    let fits = |(level, (id, &extent)): (usize, (&Id, &u32))| match *id {
        (BuiltIn::LocalInvocationIndex, None) => extent == count,
        (BuiltIn::LocalInvocationId, Some(axis)) => size.get(axis) == Some(&extent) && !ids[..level].contains(id),
        _ => false,
    };
    ids.len() == extents.len()
        && extents.iter().product::<u32>() == count
        && ids.iter().zip(extents).enumerate().all(fits)
}
