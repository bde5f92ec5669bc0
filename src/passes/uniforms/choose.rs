//! Decides which candidates go into the block.

use super::block::Layout;
use super::program::{Id, Program, Step};
use super::survey::Candidate;
use crate::target::Costs;

/// The most by which the block grows to hold plain copies of uniforms.
const MAX_COPIED_BYTES: usize = 96;

/// The candidates that are worth their room, and their layout. `None` if together they do not pay for a block.
pub fn choose(
    program: &Program,
    candidates: Vec<Candidate>,
    costs: &Costs,
    max_bytes: usize,
) -> Option<(Vec<Candidate>, Layout)> {
    let price = |id: Id| match program.steps[id].0 {
        Step::Op(op, _) if !op.is_move() => i64::from(costs.op(op).prices[2].unwrap_or(0)),
        _ => 0,
    };
    // The price of each step with all that leads to it. Shared steps count for each user, so this is only for ranking.
    let mut trees = Vec::<i64>::with_capacity(program.steps.len());
    for id in 0..program.steps.len() {
        trees.push(program.operands(id).iter().fold(price(id), |sum, &arg| sum + trees[arg]).min(1 << 30));
    }
    let gain = |candidate: &Candidate| {
        let work: i64 = candidate.lanes.iter().filter(|_| !candidate.is_division).map(|&id| trees[id]).sum();
        work + candidate.adjustment
    };
    let (mut gaining, idle): (Vec<_>, Vec<_>) = candidates.into_iter().enumerate().partition(|(_, it)| gain(it) > 0);
    gaining.sort_by_key(|(_, candidate)| -gain(candidate) / candidate.lanes.len() as i64);
    let mut layout = Layout::default();
    gaining.retain(|(_, candidate)| layout.add(program, &candidate.lanes, max_bytes));
    let values = gaining.iter().filter(|(_, candidate)| !candidate.is_division);
    let moved = program.needed_by(values.flat_map(|(_, candidate)| candidate.lanes.iter().copied()));
    let work: i64 = (0..moved.len()).filter(|&id| moved[id]).map(price).sum();
    let saving = work + gaining.iter().map(|(_, candidate)| candidate.adjustment).sum::<i64>();
    if saving < 1.max(i64::from(costs.thresholds.uniform_block.0)) {
        return None;
    }
    // If only a few other values are read, copying them spares the shader its loads from their blocks altogether.
    let mut with_copies = layout.clone();
    let limit = max_bytes.min(layout.size() + MAX_COPIED_BYTES);
    if idle.iter().all(|(_, candidate)| with_copies.add(program, &candidate.lanes, limit)) {
        gaining.extend(idle);
    }
    // Words that are used together are loaded together.
    gaining.sort_by_key(|&(position, _)| position);
    let (chosen, mut layout) = (gaining.into_iter().map(|(_, it)| it).collect::<Vec<_>>(), Layout::default());
    chosen.iter().for_each(|candidate| _ = layout.add(program, &candidate.lanes, usize::MAX));
    Some((chosen, layout))
}
