//! Prices the waiting that a longer chain of instructions brings, on a GPU that waits by running no-ops.
//!
//! `v * (rsqrt(x) * 0.5)` has fewer instructions than `(v * 0.5) * rsqrt(x)`, but all of them wait for the root.

use super::choices::{self, Choice, Choices};
use crate::analysis::uniformity::UNIFORM;
use crate::egraph::node::Node;
use crate::egraph::view::View;
use crate::ir::Op;
use crate::target::{Costs, UNIT};
use egg::Id;

/// Charges each usable choice for the steps by which it is ready later than the original, or for a new value later
/// than its quickest choice. `order` has operands first.
pub fn charge(view: &View, costs: &Costs, order: &[Id], usable: &[bool], choices: &mut Choices) {
    let mut ready = vec![0u32; view.len()];
    for &id in order.iter().filter(|&&id| view[id].data.variation > UNIFORM) {
        let time = |choice: &Choice| {
            let operands = choice.operands.iter().map(|&arg| ready[usize::from(arg)]).max().unwrap_or(0);
            operands.saturating_add(steps(view, costs, &view[id].nodes[choice.member as usize]))
        };
        let options = choices.of(id).filter(|&(index, _)| usable[index]);
        let times: Vec<_> = options.map(|(index, choice)| (!choice.is_original, time(choice), index)).collect();
        let Some(&(_, due, _)) = times.iter().min() else { continue };
        ready[usize::from(id)] = due;
        for (_, time, index) in times {
            let waiting = u64::from(time.saturating_sub(due)) * u64::from(costs.delay);
            choices.all[index].cost += costs.weigh(waiting, view[id].data.variation, view[id].data.depth);
        }
    }
}

/// How many instructions of a node follow one another.
fn steps(view: &View, costs: &Costs, node: &Node) -> u32 {
    let Some(op) = node.op() else { return 0 };
    let rows = u32::from(view[node.args()[0]].data.shape.rows);
    match op {
        Op::Dot | Op::MatVec | Op::VecMat => rows,
        Op::Length => rows + 2,
        Op::Normalize | Op::Distance => rows + 3,
        _ => (choices::price(view, costs, op, node).unwrap_or(UNIT) / node.shape.lanes() as u32).div_ceil(UNIT),
    }
}
