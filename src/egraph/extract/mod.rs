//! Chooses one way to compute each class, pricing the DAG rather than the tree.
//!
//! Finding the best is NP-hard. This starts from the original program, and improves it by a local [`search`].

mod choices;
mod delay;
mod order;
mod place;
mod search;

pub use choices::{Choice, Path, price};
pub use place::place;

use super::import::Skeleton;
use super::view::View;
use crate::target::Costs;
use choices::Choices;
use egg::Id;
use search::{Search, State};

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
        let search = Search::new(&choices, &usable, &order, &roots);
        if !roots.iter().all(|&root| search.options(root).next().is_some()) {
            return None;
        }
        let mut state = search.original();
        search.improve(&mut state);
        Some(Extraction { state, choices })
    }

    /// The choice for a class, if anything needs it.
    pub fn choice(&self, id: Id) -> Option<&Choice> {
        let at = usize::from(id);
        (self.state.uses[at] > 0).then(|| &self.choices.all[self.state.chosen[at] as usize])
    }
}
