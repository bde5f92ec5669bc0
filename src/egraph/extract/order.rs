//! Puts the classes in an order in which operands come first, and drops the choices that do not fit it.
//!
//! Only choices on a cycle can be dropped. Classes on a cycle are ordered by rank, so each keeps at least one choice.
//! No combination of the remaining choices is cyclic, so extraction need not check for cycles.

use super::choices::Choices;
use crate::egraph::import::Skeleton;
use crate::egraph::node::Head;
use crate::egraph::view::View;
use egg::Id;

/// Returns the classes that the roots reach, operands first. `usable` is cleared for each choice that goes against
/// the order, or that needs a value defined later than another choice does.
pub fn order(view: &View, skeleton: &Skeleton, choices: &Choices, roots: &[Id], usable: &mut [bool]) -> Vec<Id> {
    let order = components(view, choices, roots);
    // For each class visited so far, the first position at which it can be computed.
    let mut earliest = vec![None; view.len()];
    for &id in &order {
        let start = |choice: &super::choices::Choice| {
            let node = &view[id].nodes[choice.member as usize];
            let own = match (node.head, node.pin()) {
                (Head::Leaf, _) => skeleton.leaves[node.imm as usize].1.position,
                (_, 0) => 0,
                (_, pin) => skeleton.pins[pin as usize - 1].position,
            };
            choice.operands.iter().try_fold(own, |latest, &arg| Some(latest.max(earliest[usize::from(arg)]?)))
        };
        let first = choices.of(id).filter_map(|(_, choice)| start(choice)).min();
        choices.of(id).for_each(|(index, choice)| usable[index] = first.is_some() && start(choice) == first);
        earliest[usize::from(id)] = first;
    }
    order
}

/// Tarjan's algorithm. The classes of one component are listed by rank.
fn components(view: &View, choices: &Choices, roots: &[Id]) -> Vec<Id> {
    const UNSEEN: u32 = 0;
    const LISTED: u32 = u32::MAX;
    let mut low = vec![UNSEEN; view.len()];
    let (mut order, mut open, mut count) = (Vec::new(), Vec::new(), 0);
    // A class with its number, and the operands that it has yet to visit.
    let mut path = Vec::new();
    let operands = |id| choices.of(id).flat_map(|(_, choice)| choice.operands.iter().copied());
    let mut roots = roots.iter().copied();
    loop {
        let next = match path.last_mut() {
            None => match roots.next() {
                Some(root) => Some(root),
                None => return order,
            },
            Some((_, _, rest)) => Iterator::next(rest),
        };
        let reached = match next {
            Some(id) if low[usize::from(id)] == UNSEEN => {
                count += 1;
                low[usize::from(id)] = count;
                open.push(id);
                path.push((id, count, operands(id)));
                continue;
            }
            Some(id) => id,
            None => {
                let Some((id, number, _)) = path.pop() else { continue };
                if low[usize::from(id)] == number {
                    let start = order.len();
                    order.extend(open.drain(open.iter().rposition(|&other| other == id).unwrap_or(0)..));
                    order[start..].sort_unstable_by_key(|&id| (view[id].data.rank, id));
                    order[start..].iter().for_each(|&id| low[usize::from(id)] = LISTED);
                }
                id
            }
        };
        if let Some(&(user, ..)) = path.last() {
            low[usize::from(user)] = low[usize::from(user)].min(low[usize::from(reached)]);
        }
    }
}
