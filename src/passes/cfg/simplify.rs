//! Makes the control flow shorter without changing which invocations run anything together.
//!
//! Empty arms go, `if (c) break;` loses its merge block, `if (!c)` swaps its arms, and blocks that follow one another
//! become one. No instruction moves into or out of a construct that can diverge.

use crate::analysis::structure::{self, Structure};
use crate::ir::{Block, Edge, Merge, Op, Substitution, Terminator};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Body, debug_values, edit};
use std::mem::take;

pub static PASS: Pass = Pass::function("simplify-cfg", run)
    .alias("tidy")
    .also_after(&[Changes::REMOVED, Changes::MOVED, Changes::SHARED])
    .makes(Changes::BLOCKS)
    .idempotent();

/// Each step can enable the other; this many turns clear up all but deeply nested leftovers.
const MAX_TURNS: usize = 4;

fn run(body: &mut Body) -> bool {
    if body.cfg.order().len() == 1 {
        return false;
    }
    let mut structure = body.structure();
    let mut changed = false;
    for (turn, step) in [join_blocks, shorten_branches].into_iter().cycle().take(2 * MAX_TURNS).enumerate() {
        if step(body, &structure) {
            body.refresh();
            structure = body.structure();
            changed = true;
        } else if turn > 0 {
            break;
        }
    }
    changed
}

fn shorten_branches(body: &mut Body, structure: &Structure) -> bool {
    let mut changed = false;
    for position in 0..body.cfg.order().len() {
        let block = body.cfg.order()[position];
        changed |= drop_negation(body, block);
        if let Merge::Selection { merge, .. } = body.function.blocks[block].merge {
            changed |= skip_empty_arms(body, structure, block, merge);
            changed |= drop_idle_cases(body, block, merge);
            changed |= drop_merge(body, structure, block, merge);
        }
        let data = &mut body.function.blocks[block];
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

fn drop_negation(body: &mut Body, block: Block) -> bool {
    let mut changed = false;
    while let Terminator::Branch { condition, edges } = &mut body.function.blocks[block].terminator
        && let Some(not) = condition.inst().map(|inst| &body.function.insts[inst]).filter(|data| data.op == Op::Not)
    {
        *condition = not.args[0];
        edges.swap(0, 1);
        changed = true;
    }
    changed
}

/// Lets a header branch straight to where an empty arm jumps.
fn skip_empty_arms(body: &mut Body, structure: &Structure, header: Block, merge: Block) -> bool {
    debug_values::follow_params(body.function, &body.cfg, merge);
    let mut terminator = take(&mut body.function.blocks[header].terminator);
    let is_switch = matches!(terminator, Terminator::Switch { .. });
    let edges = terminator.edges_mut();
    // A switch may only skip to its own merge block, and all edges to one block pass the same values.
    let mut to_merge = edges.iter().find(|edge| edge.block == merge).cloned();
    let mut changed = false;
    for index in 0..edges.len() {
        let arm = &body.function.blocks[edges[index].block];
        let Terminator::Jump(onward) = &arm.terminator else { continue };
        let is_empty = arm.insts.is_empty() && arm.params.is_empty() && arm.merge == Merge::None;
        if !is_empty || structure.is_landmark(edges[index].block) || body.cfg.predecessors(edges[index].block).len() > 1
        {
            continue;
        }
        let fits = if onward.block == merge {
            to_merge.get_or_insert_with(|| onward.clone()) == onward
        } else {
            !is_switch && structure.is_landmark(onward.block) && edges.iter().all(|edge| edge.block != onward.block)
        };
        if fits {
            let skipped = std::mem::replace(&mut edges[index], onward.clone()).block;
            debug_values::bypass(body.function, &body.cfg, skipped, edges[index].block);
            changed = true;
        }
    }
    body.function.blocks[header].terminator = terminator;
    changed
}

/// Drops the cases of a switch that, like its default, do nothing.
fn drop_idle_cases(body: &mut Body, header: Block, merge: Block) -> bool {
    let Terminator::Switch { cases, edges, .. } = &mut body.function.blocks[header].terminator else { return false };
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
fn drop_merge(body: &mut Body, structure: &Structure, header: Block, merge: Block) -> bool {
    let data = &mut body.function.blocks[header];
    let edges = data.terminator.edges();
    if structure.has_breaks(header) {
        return false;
    }
    if edges.iter().all(|edge| *edge == edges[0]) {
        let edge = edges[0].clone();
        edit::dissolve(body.function, header, edge);
        return true;
    }
    let leaves = edges.iter().any(|edge| structure.rank(edge.block) > structure.rank(merge));
    if leaves {
        data.merge = Merge::None;
    }
    leaves
}

fn join_blocks(body: &mut Body, structure: &Structure) -> bool {
    let mut substitution = Substitution::default();
    let (mut changed, mut had_params) = (false, false);
    for position in 0..body.cfg.order().len() {
        let block = body.cfg.order()[position];
        while let Some(next) = joinable_successor(body, structure, block) {
            let function = &mut *body.function;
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
        body.function.substitute(body.cfg.order(), &mut substitution);
    }
    changed
}

/// The block that `block` jumps to, if the two can be one.
fn joinable_successor(body: &Body, structure: &Structure, block: Block) -> Option<Block> {
    let data = &body.function.blocks[block];
    let Terminator::Jump(Edge { block: next, .. }) = data.terminator else { return None };
    let following = &body.function.blocks[next];
    let heads_loop = matches!(following.merge, Merge::Loop { .. });
    if body.cfg.predecessors(next).len() > 1 || heads_loop || structure.merge_of(next).is_some() {
        return None;
    }
    if let Some(header) = structure.continue_of(next) {
        // The end of a loop's body can be its continue target, unless it has another role. A call might not return.
        let is_plain_end = structure.nesting(block).parent == Some(header)
            && data.merge == Merge::None
            && !structure.is_landmark(block)
            && data.insts.iter().all(|&inst| body.function.insts[inst].op != Op::Call);
        return (structure::latch(&body.cfg, header) == Some(next) && (block == header || is_plain_end))
            .then_some(next);
    }
    let fits_header = following.merge == Merge::None && !following.terminator.edges().is_empty();
    (data.merge == Merge::None || fits_header).then_some(next)
}
