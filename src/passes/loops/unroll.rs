//! Replaces a short loop with a known number of trips by that many copies of its body.
//!
//! Drivers unroll such loops too, but after us. Doing it first turns the counter into constants, and with it
//! indices and weights, and lets the e-graph see a sum across trips. Only loops with one exit and no `continue` are
//! unrolled, and outside legalization only innermost ones.

use crate::analysis::structure::Structure;
use crate::analysis::trips::{Exit, Loop};
use crate::ir::{Block, Function, Inst, Merge, Terminator, Value, spv};
use crate::passes::pass::Pass;
use crate::passes::{Context, UnrollGrowth, edit};
use crate::support::hash::HashMap;

pub static PASS: Pass = Pass::function("unroll", run);

/// The most trips of a loop that legalization unrolls.
const MAX_REQUIRED_TRIPS: u32 = 1 << 16;

/// A loop to unroll: its blocks in layout order, and its number of trips.
struct Plan {
    of: Loop,
    blocks: Vec<Block>,
    trips: u32,
}

impl Plan {
    /// How many instructions it adds.
    fn growth(&self, function: &Function) -> usize {
        let size: usize = self.blocks.iter().map(|&block| function.blocks[block].insts.len() + 1).sum();
        size * (self.trips as usize).saturating_sub(1)
    }
}

fn is_requested(function: &Function, header: Block) -> bool {
    matches!(&function.blocks[header].merge, Merge::Loop { control, .. } if control[0] & spv::LoopControl::UNROLL.bits() != 0)
}

fn run(cx: &mut Context) -> bool {
    let UnrollGrowth { usual, on_request } = cx.settings.unroll_growth;
    let size = || edit::insts(cx.function, &cx.cfg).count();
    let mut budget = cx.growth_left.unwrap_or_else(|| 2 * usual.max(on_request) + size() / 4);
    let mut plans = Vec::new();
    for &header in cx.cfg.order() {
        let Some(of) = Loop::new(&cx.view(), header) else { continue };
        let is_plain =
            |&block: &Block| !cx.cfg.is_reachable(block) || cx.function.blocks[block].merge.continuing().is_none();
        let Some(blocks) = plain_blocks(cx, &cx.structure(), &of).filter(|blocks| blocks[1..].iter().all(is_plain))
        else {
            continue;
        };
        let Some(course) = of.course(&cx.view()) else { continue };
        let plan = Plan { of, blocks: blocks.to_vec(), trips: course.trips };
        let (growth, max_growth) =
            (plan.growth(cx.function), if is_requested(cx.function, header) { usual.max(on_request) } else { usual });
        if let Some(left) = budget.checked_sub(growth).filter(|_| max_growth > 0 && growth <= max_growth) {
            budget = left;
            plans.push(plan);
        }
    }
    cx.growth_left = Some(budget);
    carry_out(cx, plans)
}

/// Unrolls the outermost loops that are marked `Unroll` and whose blocks are `wanted`, with any loops inside them.
/// Returns whether there were any, or `None` if they would add more instructions than there is `room` for.
pub fn requested(cx: &mut Context, room: &mut usize, wanted: impl Fn(&[Block]) -> bool) -> Option<bool> {
    let (mut plans, mut free_from, structure) = (Vec::new(), 0, cx.structure());
    for &header in cx.cfg.order() {
        if structure.rank(header) >= free_from
            && is_requested(cx.function, header)
            && let Some(of) = Loop::new(&cx.view(), header)
            && let Some(blocks) = plain_blocks(cx, &structure, &of).filter(|blocks| wanted(blocks))
            && let Some(course) = of.course_within(&cx.view(), MAX_REQUIRED_TRIPS)
        {
            let plan = Plan { of, blocks: blocks.to_vec(), trips: course.trips };
            *room = room.checked_sub(plan.growth(cx.function))?;
            free_from = structure.rank(header) + blocks.len() as u32;
            plans.push(plan);
        }
    }
    Some(carry_out(cx, plans))
}

fn carry_out(cx: &mut Context, plans: Vec<Plan>) -> bool {
    if plans.is_empty() {
        return false;
    }
    // A dropped instruction gets no copies, so a debug value that names one would describe the wrong trip.
    let homes = edit::homes(cx.function, &cx.cfg);
    for &block in plans.iter().flat_map(|plan| &plan.blocks) {
        for record in &mut cx.function.blocks[block].debug_values {
            record.value.take_if(|value| value.inst().is_some_and(|inst| homes[inst].is_none()));
        }
    }
    plans.into_iter().for_each(|plan| unroll(cx.function, plan));
    cx.invalidate_cfg();
    true
}

/// The blocks of a loop that would be well nested without its header's merge, and that the author lets us unroll.
fn plain_blocks<'a>(cx: &'a Context, structure: &Structure, of: &Loop) -> Option<&'a [Block]> {
    let (function, cfg) = (&*cx.function, &cx.cfg);
    let Merge::Loop { merge, continuing, ref control } = function.blocks[of.header].merge else { return None };
    let (&[exit], &[_]) = (of.exits.as_slice(), cfg.predecessors(merge)) else { return None };
    let is_outermost = |block| {
        block == of.header
            || structure.nesting(block).parent == Some(of.header) && function.blocks[block].merge == Merge::None
    };
    let runs_into_continuing =
        |from: Block| is_outermost(from) && (from == exit.block || function.blocks[from].terminator.edges().len() == 1);
    let blocks = &cfg.layout()[structure.rank(of.header) as usize..structure.rank(merge) as usize];
    let fits = control[0] & spv::LoopControl::DONT_UNROLL.bits() == 0
        && is_outermost(exit.block)
        && (continuing == of.header || matches!(cfg.predecessors(continuing), &[from] if runs_into_continuing(from)));
    fits.then_some(blocks)
}

/// The copies come first and the original last, so that the code after the loop keeps its operands.
fn unroll(function: &mut Function, Plan { of, mut blocks, trips }: Plan) {
    // The header may have other roles, so its contents move to a new block.
    let header = function.add_block();
    function.blocks[header] = std::mem::take(&mut function.blocks[of.header]);
    function.blocks[header].merge = Merge::None;
    let relay = edit::relay(function, header);
    function.blocks[of.header] = std::mem::take(&mut function.blocks[relay]);
    blocks[0] = header;
    let renamed = |block| if block == of.header { header } else { block };
    let (latch, Exit { block: test, leaves_when, .. }) = (renamed(of.latch), of.exits[0]);
    let edges = function.blocks[renamed(test)].terminator.edges();
    let (leave, stay) = (edges[usize::from(!leaves_when)].clone(), edges[usize::from(leaves_when)].clone());
    function.blocks[renamed(test)].terminator = Terminator::Jump(stay);
    edit::redirect(function, latch, of.header, header);
    let mut last = of.header;
    for _ in 0..trips {
        let copies = copy(function, &blocks);
        function.blocks[last].terminator.edges_mut()[0].block = copies[&header];
        last = copies[&latch];
    }
    function.blocks[last].terminator.edges_mut()[0].block = header;
    function.blocks[renamed(test)].terminator = Terminator::Jump(leave);
}

/// Copies blocks that are in layout order, and gives the copy of each.
fn copy(function: &mut Function, blocks: &[Block]) -> HashMap<Block, Block> {
    let copies: HashMap<Block, Block> = blocks.iter().map(|&block| (block, function.add_block())).collect();
    let mut values = HashMap::<Value, Value>::default();
    let copy_of = |block: Block| copies.get(&block).copied().unwrap_or(block);
    for &block in blocks {
        let mut data = function.blocks[block].clone();
        for inst in data.params.iter_mut().chain(&mut data.insts) {
            let mut copy = function.insts[*inst].clone();
            copy.args.iter_mut().for_each(|arg| *arg = values.get(arg).copied().unwrap_or(*arg));
            let copy: Inst = function.insts.push(copy);
            values.insert(std::mem::replace(inst, copy).into(), copy.into());
        }
        for record in &mut data.debug_values {
            record.value = record.value.map(|value| values.get(&value).copied().unwrap_or(value));
            record.after = record.after.and_then(|inst| values.get(&inst.into())?.inst());
        }
        data.terminator.map_values(|value| values.get(&value).copied().unwrap_or(value));
        data.terminator.edges_mut().iter_mut().for_each(|edge| edge.block = copy_of(edge.block));
        data.merge.map_blocks(copy_of);
        function.blocks[copy_of(block)] = data;
    }
    copies
}
