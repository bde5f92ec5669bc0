//! Chooses one way to compute each class, pricing the DAG rather than the tree.
//!
//! Finding the best is NP-hard. This starts from the original program and from an estimate that shares each class's
//! cost among its users, improves both by trying each other choice of each live class under reference counts, and
//! keeps the cheaper. (Technology mappers call these area flow and exact area recovery.)

mod choices;
mod delay;
mod order;
mod place;

pub use choices::{Choice, Path, price};
pub use place::place;

use super::import::Skeleton;
use super::view::View;
use crate::target::{Costs, UNIT};
use choices::Choices;
use egg::Id;
use ordered_float::OrderedFloat;

/// The most passes over the live classes.
const PASSES: usize = 3;
/// A trial that touches more classes than this is abandoned, which keeps the search linear.
const MAX_TRIAL: usize = 256;
/// The first pass over the estimate accepts choices that cost up to this much more, because a value that two users
/// could share saves nothing until both have switched to it.
const SLACK: u64 = UNIT as u64 / 3;

/// The outcome: a choice for each class that the roots need.
pub struct Extraction {
    choices: Choices,
    state: State,
}

impl Extraction {
    /// `None` if some root has no term.
    pub fn new(view: &View, skeleton: &Skeleton, costs: &Costs) -> Option<Extraction> {
        let roots: Vec<Id> = skeleton.roots.iter().map(|&root| view.find(root)).collect();
        let mut choices = Choices::new(view, costs, &roots);
        let mut usable = vec![false; choices.all.len()];
        let order = order::order(view, skeleton, &choices, &roots, &mut usable);
        if costs.delay > 0 {
            delay::charge(view, costs, &order, &usable, &mut choices);
        }
        let extractor = Extractor { choices: &choices, usable: &usable, order: &order, roots: &roots };
        if !roots.iter().all(|&root| extractor.options(root).next().is_some()) {
            return None;
        }
        let unused = vec![0; view.len()];
        let mut original = extractor.seed(&unused, true);
        let mut shared = extractor.seed(&original.uses, false);
        let differ = order.iter().map(|&id| usize::from(id)).any(|at| original.chosen[at] != shared.chosen[at]);
        extractor.improve(&mut original, 0);
        if differ {
            extractor.improve(&mut shared, SLACK);
        }
        Some(Extraction { state: if shared.cost < original.cost { shared } else { original }, choices })
    }

    /// The choice for a class, if anything needs it.
    pub fn choice(&self, id: Id) -> Option<&Choice> {
        let at = usize::from(id);
        (self.state.uses[at] > 0).then(|| &self.choices.all[self.state.chosen[at] as usize])
    }
}

struct State {
    /// By class: the index of its choice. For a dead class, the one that it would take if it became live.
    chosen: Vec<u32>,
    uses: Vec<u32>,
    cost: u64,
    /// Scratch space: classes to visit, and the changes to `uses` since the trial began.
    pending: Vec<Id>,
    log: Vec<(Id, bool)>,
}

struct Extractor<'a> {
    choices: &'a Choices,
    usable: &'a [bool],
    order: &'a [Id],
    roots: &'a [Id],
}

impl Extractor<'_> {
    fn options(&self, id: Id) -> impl Iterator<Item = (usize, &Choice)> {
        self.choices.of(id).filter(|&(index, _)| self.usable[index])
    }

    /// Gives each class that `is_open` accepts the choice with the least flow: its cost, with each operand's flow
    /// shared among that operand's `uses`.
    fn choose(&self, chosen: &mut [u32], uses: &[u32], prefers_original: bool, is_open: impl Fn(usize) -> bool) {
        let mut flows = vec![0f32; chosen.len()];
        for &id in self.order {
            let at = usize::from(id);
            if !is_open(at) {
                continue;
            }
            let flow = |choice: &Choice| {
                choice.operands.iter().fold(choice.cost as f32, |sum, &arg| sum + flows[usize::from(arg)])
            };
            let key = |(index, choice): (usize, &Choice)| {
                (prefers_original && !choice.is_original, OrderedFloat(flow(choice)), index)
            };
            let Some((_, least, index)) = self.options(id).map(key).min() else { continue };
            chosen[at] = index as u32;
            // The cap keeps flows, which can grow exponentially, small enough for an `f32` to tell choices apart.
            flows[at] = (least.0 / uses[at].max(1) as f32).min(1e7 + self.choices.all[index].cost as f32);
        }
    }

    fn seed(&self, uses: &[u32], prefers_original: bool) -> State {
        let mut chosen = vec![0; uses.len()];
        self.choose(&mut chosen, uses, prefers_original, |_| true);
        let mut state = State { chosen, uses: vec![0; uses.len()], cost: 0, pending: Vec::new(), log: Vec::new() };
        state.cost = self.shift(&mut state, self.roots, true, usize::MAX).unwrap_or(u64::MAX);
        state
    }

    /// Adds or removes one use of each of `ids`. Returns the cost of the classes that became live or dead.
    fn shift(&self, state: &mut State, ids: &[Id], adds: bool, limit: usize) -> Option<u64> {
        let mut cost = 0;
        state.pending.clear();
        state.pending.extend_from_slice(ids);
        while let Some(id) = state.pending.pop() {
            let uses = &mut state.uses[usize::from(id)];
            *uses = if adds { *uses + 1 } else { *uses - 1 };
            state.log.push((id, adds));
            if *uses == u32::from(adds) {
                let choice = &self.choices.all[state.chosen[usize::from(id)] as usize];
                cost += choice.cost;
                state.pending.extend_from_slice(&choice.operands);
            }
            if state.log.len() > limit {
                return None;
            }
        }
        Some(cost)
    }

    /// Switches a live class to another choice if that is cheaper, or costs less than `slack` more.
    fn attempt(&self, state: &mut State, id: Id, index: usize, slack: u64) -> bool {
        let (old, new) = (&self.choices.all[state.chosen[usize::from(id)] as usize], &self.choices.all[index]);
        state.log.clear();
        let added = self.shift(state, &new.operands, true, MAX_TRIAL);
        let freed = added.and_then(|_| self.shift(state, &old.operands, false, MAX_TRIAL));
        if let Some((added, freed)) = added.zip(freed)
            && added + new.cost < freed + old.cost + slack
        {
            state.cost = state.cost + added + new.cost - freed - old.cost;
            state.chosen[usize::from(id)] = index as u32;
            return true;
        }
        for &(id, added) in &state.log {
            let uses = &mut state.uses[usize::from(id)];
            *uses = if added { *uses - 1 } else { *uses + 1 };
        }
        false
    }

    fn improve(&self, state: &mut State, slack: u64) {
        for pass in 0..PASSES {
            let State { chosen, uses, .. } = state;
            self.choose(chosen, uses, false, |at| uses[at] == 0);
            let mut improved = false;
            for &id in self.order {
                if state.uses[usize::from(id)] == 0 || self.choices.ranges[usize::from(id)].len() == 1 {
                    continue;
                }
                for (index, _) in self.options(id) {
                    let at = usize::from(id);
                    improved |= state.chosen[at] as usize != index
                        && self.attempt(state, id, index, if pass == 0 { slack } else { 0 });
                }
            }
            if !improved {
                break;
            }
        }
    }
}
