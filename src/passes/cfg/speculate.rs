//! Computes once, above a few branches, what several of their arms compute.
//!
//! Unlike `hoist`, this runs instructions on paths that did not run them, so they must be pure, and a block takes
//! only about a branch's worth. Where invocations diverge, all the arms run anyway.

use crate::ir::{Block, Edge, Effect, Inst, InstData, Loc, Loops, Merge, Op, Substitution, spv};
use crate::passes::Body;
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};

pub static PASS: Pass = Pass::function("speculate", run).alias("lift").makes(Changes::MOVED).idempotent();

/// How many blocks a value may be kept for, until it is used again.
const MAX_SPAN: usize = 24;

fn run(body: &mut Body) -> bool {
    let is_header = |&block: &Block| matches!(body.function.blocks[block].merge, Merge::Selection { .. });
    let Some(first) = body.cfg.order().iter().position(is_header) else { return false };
    let loops = body.loops();
    let leaving = leaving_blocks(body, &loops);
    let mut twins = HashMap::<InstData, (Inst, Block)>::default();
    let mut spent = SecondaryMap::<Block, u32>::new();
    let limit = body.settings.costs.thresholds.speculate.0;
    let mut homes = HashMap::<Inst, Block>::default();
    let mut substitution = Substitution::default();
    for position in first + 1..body.cfg.order().len() {
        let block = body.cfg.order()[position];
        for index in 0..body.function.blocks[block].insts.len() {
            let inst = body.function.blocks[block].insts[index];
            let data = &mut body.function.insts[inst];
            if !homes.is_empty() {
                data.args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            }
            if data.op == Op::Raw || body.decls.effect(data) != Effect::Pure {
                continue;
            }
            let (twin, home) = twins.entry(InstData { loc: Loc::NONE, ..data.clone() }).or_insert((inst, block));
            if *twin == inst {
                continue;
            }
            let price = body.price(&body.function.insts[inst]);
            // What only a loop's exits compute would come to run on every trip.
            let is_for_exits = leaving.contains(*home) && leaving.contains(block);
            let above =
                meeting_point(body, &loops, *home, block).filter(|&above| !is_for_exits || leaving.contains(above));
            match above.filter(|&above| above == *home || spent[above] + price <= limit) {
                Some(above) => {
                    if above != *home {
                        spent[above] += price;
                        body.function.blocks[above].insts.push(*twin);
                    }
                    *home = above;
                    homes.insert(*twin, above);
                    substitution.set(inst, (*twin).into());
                }
                None => (*twin, *home) = (inst, block),
            }
        }
    }
    if homes.is_empty() {
        return false;
    }
    for &block in body.cfg.order() {
        body.function.blocks[block].insts.retain(|inst| homes.get(inst).is_none_or(|&home| home == block));
    }
    body.function.substitute(body.cfg.order(), &mut substitution);
    true
}

/// The blocks of loops from which every way leads out.
fn leaving_blocks(body: &Body, loops: &Loops) -> EntitySet<Block> {
    let mut leaving = EntitySet::new();
    for &block in body.cfg.order().iter().rev().filter(|&&block| loops.depth(block) > 0) {
        let leads_out = |edge: &Edge| loops.depth(edge.block) < loops.depth(block) || leaving.contains(edge.block);
        if body.function.blocks[block].terminator.edges().iter().all(leads_out) {
            leaving.insert(block);
        }
    }
    leaving
}

/// The block that could compute a value for both of these, if it is near and in the same loop.
fn meeting_point(body: &Body, loops: &Loops, earlier: Block, later: Block) -> Option<Block> {
    let is_near = |block| body.cfg.position(later) - body.cfg.position(block) <= MAX_SPAN;
    let mut dominators = std::iter::successors(Some(earlier), |&block| body.cfg.idom(block));
    let above = dominators.find(|&block| !is_near(block) || body.cfg.dominates(block, later))?;
    let is_wanted_as_a_branch = matches!(body.function.blocks[above].merge,
        Merge::Selection { control, .. } if control & spv::SelectionControl::DONT_FLATTEN.bits() != 0);
    let in_one_loop = [earlier, later].into_iter().all(|block| loops.header(block) == loops.header(above));
    (is_near(above) && in_one_loop && !is_wanted_as_a_branch).then_some(above)
}
