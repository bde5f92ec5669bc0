//! Moves an instruction that several nearby arms compute above their branches, and computes it once.
//!
//! Unlike `hoist`, this runs instructions on paths that did not run them. So they must be pure, and each block gains only
//! about the cost of one branch. It pays because all the arms run anyway when invocations diverge.

use crate::analysis::pressure;
use crate::ir::{Block, Edge, Effect, Inst, InstData, Loc, Loops, Merge, Op, Substitution, spv};
use crate::passes::Context;
use crate::passes::pass::{Changes, Pass};
use crate::passes::room::Room;
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};

pub static PASS: Pass = Pass::function("speculate", run).alias("lift").makes(Changes::MOVED).idempotent();

/// How many blocks a value may be kept for, until it is used again.
const MAX_SPAN: usize = 24;

fn run(cx: &mut Context) -> bool {
    let is_header = |&block: &Block| matches!(cx.function.blocks[block].merge, Merge::Selection { .. });
    let Some(first) = cx.cfg.order().iter().position(is_header) else { return false };
    let loops = cx.loops();
    let leaving = leaving_blocks(cx, &loops);
    let mut duplicates = HashMap::<InstData, (Inst, Block)>::default();
    let mut spent = SecondaryMap::<Block, u32>::new();
    let limit = cx.settings.costs.thresholds.speculate.0;
    let mut homes = HashMap::<Inst, Block>::default();
    let (mut substitution, mut room) = (Substitution::default(), Room::default());
    for position in first + 1..cx.cfg.order().len() {
        let block = cx.cfg.order()[position];
        for index in 0..cx.function.blocks[block].insts.len() {
            let inst = cx.function.blocks[block].insts[index];
            let data = &mut cx.function.insts[inst];
            if !homes.is_empty() {
                data.args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            }
            if data.op == Op::Raw || cx.decls.effect(data) != Effect::Pure {
                continue;
            }
            let (duplicate, home) =
                duplicates.entry(InstData { loc: Loc::NONE, ..data.clone() }).or_insert((inst, block));
            if *duplicate == inst {
                continue;
            }
            let price = cx.price(&cx.function.insts[inst]);
            // What only a loop's exits compute would come to run on every trip.
            let is_for_exits = leaving.contains(*home) && leaving.contains(block);
            let above =
                meeting_point(cx, &loops, *home, block).filter(|&above| !is_for_exits || leaving.contains(above));
            let registers = pressure::registers(cx.decls, cx.function.insts[inst].ty);
            let is_affordable = |&above: &Block| {
                above == *home || spent[above] + price <= limit && room.take(cx, (above, block), registers)
            };
            match above.filter(is_affordable) {
                Some(above) => {
                    if above != *home {
                        spent[above] += price;
                        cx.function.blocks[above].insts.push(*duplicate);
                    }
                    *home = above;
                    homes.insert(*duplicate, above);
                    substitution.set(inst, (*duplicate).into());
                }
                None => (*duplicate, *home) = (inst, block),
            }
        }
    }
    if homes.is_empty() {
        return false;
    }
    for &block in cx.cfg.order() {
        cx.function.blocks[block].insts.retain(|inst| homes.get(inst).is_none_or(|&home| home == block));
    }
    cx.function.substitute(cx.cfg.order(), &mut substitution);
    true
}

/// The blocks of loops from which every way leads out.
fn leaving_blocks(cx: &Context, loops: &Loops) -> EntitySet<Block> {
    let mut leaving = EntitySet::new();
    for &block in cx.cfg.order().iter().rev().filter(|&&block| loops.depth(block) > 0) {
        let leads_out = |edge: &Edge| loops.depth(edge.block) < loops.depth(block) || leaving.contains(edge.block);
        if cx.function.blocks[block].terminator.edges().iter().all(leads_out) {
            leaving.insert(block);
        }
    }
    leaving
}

/// The block that could compute a value for both of these, if it is near and in the same loop.
fn meeting_point(cx: &Context, loops: &Loops, earlier: Block, later: Block) -> Option<Block> {
    let is_near = |block| cx.cfg.position(later) - cx.cfg.position(block) <= MAX_SPAN;
    let mut dominators = std::iter::successors(Some(earlier), |&block| cx.cfg.idom(block));
    let above = dominators.find(|&block| !is_near(block) || cx.cfg.dominates(block, later))?;
    let is_wanted_as_a_branch = matches!(cx.function.blocks[above].merge,
        Merge::Selection { control, .. } if control & spv::SelectionControl::DONT_FLATTEN.bits() != 0);
    let in_one_loop = [earlier, later].into_iter().all(|block| loops.header(block) == loops.header(above));
    (is_near(above) && in_one_loop && !is_wanted_as_a_branch).then_some(above)
}
