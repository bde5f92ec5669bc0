//! Simplifies the control-flow graph, without changing which invocations run an instruction together.
//!
//! It removes empty arms and the merge block of `if (c) break;`, swaps the arms of `if (!c)`, and merges consecutive
//! blocks. No instruction moves into or out of a construct that can diverge.

use crate::analysis::structure::{self, Structure};
use crate::ir::{Block, Edge, Merge, Op, Substitution, Terminator};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, debug_values, edit};
use std::mem::take;

pub static PASS: Pass = Pass::function("simplify-cfg", run)
    .alias("tidy")
    .also_after(&[Changes::REMOVED, Changes::MOVED, Changes::SHARED])
    .makes(Changes::BLOCKS)
    .idempotent();

/// Each step can enable the other; this many turns clear up all but deeply nested leftovers.
const MAX_TURNS: usize = 4;

fn run(cx: &mut Context) -> bool {
    if cx.cfg.order().len() == 1 {
        return false;
    }
    let mut structure = cx.structure();
    let mut changed = false;
    for (turn, step) in [join_blocks, shorten_branches].into_iter().cycle().take(2 * MAX_TURNS).enumerate() {
        if step(cx, &structure) {
            cx.invalidate_cfg();
            structure = cx.structure();
            changed = true;
        } else if turn > 0 {
            break;
        }
    }
    changed
}

fn shorten_branches(cx: &mut Context, structure: &Structure) -> bool {
    let mut changed = false;
    for position in 0..cx.cfg.order().len() {
        let block = cx.cfg.order()[position];
        changed |= drop_negation(cx, block);
        if let Merge::Selection { merge, .. } = cx.function.blocks[block].merge {
            changed |= skip_empty_arms(cx, structure, block, merge);
            changed |= drop_idle_cases(cx, block, merge);
            changed |= drop_merge(cx, structure, block, merge);
        }
        let data = &mut cx.function.blocks[block];
        if let Terminator::Branch { edges: [first, second], .. } = &data.terminator
            && first == second
            && !matches!(data.merge, Merge::Selection { .. })
        {
            data.terminator = Terminator::Jump(first.clone());
            changed = true;
        }
    }
    changed
}

fn drop_negation(cx: &mut Context, block: Block) -> bool {
    let mut changed = false;
    while let Terminator::Branch { condition, edges } = &mut cx.function.blocks[block].terminator
        && let Some(not) = condition.inst().map(|inst| &cx.function.insts[inst]).filter(|data| data.op == Op::Not)
    {
        *condition = not.args[0];
        edges.swap(0, 1);
        changed = true;
    }
    changed
}

/// Lets a header branch straight to where an empty arm jumps.
fn skip_empty_arms(cx: &mut Context, structure: &Structure, header: Block, merge: Block) -> bool {
    debug_values::follow_params(cx.function, &cx.cfg, merge);
    let mut terminator = take(&mut cx.function.blocks[header].terminator);
    let is_switch = matches!(terminator, Terminator::Switch { .. });
    let edges = terminator.edges_mut();
    // A switch may only skip to its own merge block, and all edges to one block pass the same values.
    let mut to_merge = edges.iter().find(|edge| edge.block == merge).cloned();
    let mut changed = false;
    for index in 0..edges.len() {
        let arm = &cx.function.blocks[edges[index].block];
        let Terminator::Jump(onward) = &arm.terminator else { continue };
        let is_empty = arm.insts.is_empty() && arm.params.is_empty() && arm.merge == Merge::None;
        if !is_empty
            || structure.is_merge_or_continue(edges[index].block)
            || cx.cfg.predecessors(edges[index].block).len() > 1
        {
            continue;
        }
        let fits = if onward.block == merge {
            to_merge.get_or_insert_with(|| onward.clone()) == onward
        } else {
            !is_switch
                && structure.is_merge_or_continue(onward.block)
                && edges.iter().all(|edge| edge.block != onward.block)
        };
        if fits {
            let skipped = std::mem::replace(&mut edges[index], onward.clone()).block;
            debug_values::bypass(cx.function, &cx.cfg, skipped, edges[index].block);
            changed = true;
        }
    }
    cx.function.blocks[header].terminator = terminator;
    changed
}

/// Drops the cases of a switch that, like its default, do nothing.
fn drop_idle_cases(cx: &mut Context, header: Block, merge: Block) -> bool {
    let Terminator::Switch { cases, edges, .. } = &mut cx.function.blocks[header].terminator else { return false };
    let is_idle = |edge: &Edge| edge.block == merge;
    if !is_idle(&edges[0]) || !edges[1..].iter().any(is_idle) {
        return false;
    }
    let kept = take(cases).into_iter().zip(edges.split_off(1)).filter(|(_, edge)| !is_idle(edge));
    let (kept_cases, kept_edges): (_, Vec<_>) = kept.unzip();
    *cases = kept_cases;
    edges.extend(kept_edges);
    true
}

/// Ends a selection that has one way only, or whose other way leaves an outer construct at once.
fn drop_merge(cx: &mut Context, structure: &Structure, header: Block, merge: Block) -> bool {
    let data = &mut cx.function.blocks[header];
    let edges = data.terminator.edges();
    if structure.has_breaks(header) {
        return false;
    }
    if edges.iter().all(|edge| *edge == edges[0]) {
        let edge = edges[0].clone();
        edit::dissolve(cx.function, header, edge);
        return true;
    }
    let leaves = edges.iter().any(|edge| structure.rank(edge.block) > structure.rank(merge));
    if leaves {
        data.merge = Merge::None;
    }
    leaves
}

fn join_blocks(cx: &mut Context, structure: &Structure) -> bool {
    let mut substitution = Substitution::default();
    let (mut changed, mut had_params) = (false, false);
    for position in 0..cx.cfg.order().len() {
        let block = cx.cfg.order()[position];
        while let Some(next) = joinable_successor(cx, structure, block) {
            let function = &mut *cx.function;
            let Terminator::Jump(edge) = take(&mut function.blocks[block].terminator) else { break };
            for (param, arg) in take(&mut function.blocks[next].params).into_iter().zip(edge.args) {
                substitution.set(param, arg);
                had_params = true;
            }
            let own = take(&mut function.blocks[block].merge);
            function.move_insts(next, block);
            edit::move_ending(function, next, block);
            if own != Merge::None {
                function.blocks[block].merge = own;
            }
            if let Some(header) = structure.continue_of(next)
                && let Merge::Loop { continuing, .. } = &mut function.blocks[header].merge
            {
                *continuing = block;
            }
            changed = true;
        }
    }
    if had_params {
        cx.function.substitute(cx.cfg.order(), &mut substitution);
    }
    changed
}

/// The block that `block` jumps to, if the two can be one.
fn joinable_successor(cx: &Context, structure: &Structure, block: Block) -> Option<Block> {
    let data = &cx.function.blocks[block];
    let Terminator::Jump(Edge { block: next, .. }) = data.terminator else { return None };
    let following = &cx.function.blocks[next];
    let heads_loop = matches!(following.merge, Merge::Loop { .. });
    if cx.cfg.predecessors(next).len() > 1 || heads_loop || structure.merge_of(next).is_some() {
        return None;
    }
    if let Some(header) = structure.continue_of(next) {
        // The end of a loop's body can be its continue target, unless it has another role. A call might not return.
        let is_plain_end = structure.nesting(block).parent == Some(header)
            && data.merge == Merge::None
            && !structure.is_merge_or_continue(block)
            && data.insts.iter().all(|&inst| cx.function.insts[inst].op != Op::Call);
        return (structure::latch(&cx.cfg, header) == Some(next) && (block == header || is_plain_end)).then_some(next);
    }
    let fits_header = following.merge == Merge::None && !following.terminator.edges().is_empty();
    (data.merge == Merge::None || fits_header).then_some(next)
}
