//! Applies rules until nothing is new or a budget is spent. Budgets count nodes and steps, never time.
//!
//! Exact rules go first. Only then do bounds on floats hold to the last bit, so only then may they remove a guard; and
//! whatever such a bound rests on is kept from the inexact rules that follow.

mod apply;
mod bound;
mod search;

pub use bound::Match;

use crate::analysis::facts::Facts;
use crate::egraph::analysis::{self, EGraph};
use crate::egraph::explain::Stage;
use crate::egraph::view::View;
use crate::egraph::{Settings, Tally};
use crate::ir::Freedoms;
use crate::rules::syntax::MAX_SLOTS;
use apply::Applier;
use bound::Plans;
use egg::Id;
use search::{Search, Wanted};

/// How many iterations have exact rules alone, when inexact ones follow.
const EXACT_ITERATIONS: u8 = 2;
/// How many iterations have the inexact rules that do not shrink. Each further one costs as much as all before it, and gains next to nothing.
const INEXACT_ITERATIONS: u8 = 3;
const STEPS_PER_NODE: usize = 100;
/// Small functions get the budget of this many more instructions.
const HEAD_START: usize = 128;

/// How much work saturation may do.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    iterations: u8,
    /// How many nodes may be added for each instruction.
    nodes: usize,
    /// Multiplies the search's limits on the members of a class and the matches of a rule.
    breadth: usize,
}

impl Budget {
    pub const PORTABLE: Budget = Budget { iterations: 7, nodes: 6, breadth: 1 };
    /// The rules for a GPU's own instructions nest more deeply, and offer more choices.
    pub const SELECTION: Budget = Budget { iterations: 16, nodes: 48, breadth: 3 };
}

/// Returns whether any rule applied.
pub fn saturate(egraph: &mut EGraph, size: usize, settings: &Settings, tally: &mut Tally) -> bool {
    let Budget { iterations, nodes, .. } = settings.budget;
    let max_nodes = egraph.nodes().len() + (size + HEAD_START) * nodes;
    let mut steps = max_nodes * STEPS_PER_NODE;
    let plans = &Plans::default();
    let mut applier = Applier { egraph, settings, plans, retired: Vec::new() };
    let (mut matches, mut relied, mut applied) = (Vec::<Match>::new(), Vec::<Id>::new(), false);
    let (mut wanted, mut inexact_left) = (Wanted { exact: 0, inexact: None, explores: true }, INEXACT_ITERATIONS);
    for round in 0..iterations {
        let view = &View::new(applier.egraph);
        Search { view, settings, plans, wanted, steps: &mut steps, trace: tally.trace.as_mut(), matches: &mut matches }
            .run();
        applier.egraph.analysis.round = round + 1;
        let mut grew = false;
        // What only simplifies goes first, so that nothing is built on a class that is about to go.
        let offers = |found: &&Match| settings.rules.compiled(found.rule).1.only_offers;
        for found in matches.iter().filter(|found| !offers(found)).chain(matches.iter().filter(offers)) {
            if tally.allowance == 0 || applier.egraph.nodes().len() > max_nodes {
                break;
            }
            if applier.apply(found) {
                grew = true;
                tally.count(found.rule);
                relied
                    .extend((0..MAX_SLOTS).filter(|slot| found.relies >> slot & 1 != 0).map(|slot| found.class(slot)));
                tally.trace.iter_mut().for_each(|trace| trace.note(Stage::Applied, found));
            }
        }
        matches.clear();
        if !applier.egraph.clean {
            applier.rebuild();
        }
        applied |= grew;
        tally.is_over_budget |= steps == 0 || applier.egraph.nodes().len() > max_nodes;
        tally.relies_on_bounds |= !relied.is_empty();
        let turns = !applier.egraph.analysis.is_inexact && settings.freedoms.intersects(Freedoms::REARRANGE);
        let turns = turns && (!grew || round + 1 >= EXACT_ITERATIONS);
        if applier.egraph.analysis.conflict.is_some() || steps == 0 || !grew && !turns {
            break;
        }
        inexact_left = inexact_left.saturating_sub(wanted.inexact.is_some().into());
        let inexact = if turns { Some(0) } else { wanted.inexact.map(|_| round + 1) };
        wanted = Wanted { exact: round + 1, inexact, explores: inexact_left > 0 };
        if turns {
            protect(applier.egraph, std::mem::take(&mut relied));
            applier.egraph.analysis.is_inexact = true;
        }
    }
    applied
}

/// Keeps inexact rules from the classes whose bounds a rule has relied on, and from what those bounds rest on.
fn protect(egraph: &mut EGraph, mut pending: Vec<Id>) {
    let mut seen = crate::support::hash::HashSet::default();
    while let Some(id) = pending.pop() {
        let class = &egraph[id];
        if class.data.is_atom || !class.data.shape.scalar.is_float() || !seen.insert(class.id) {
            continue;
        }
        let unknown = Facts::unknown(class.data.shape.scalar);
        for node in &class.nodes {
            let Some(op) = node.op() else { continue };
            let blind = analysis::transfer(egraph, node, op, |arg| {
                if arg.is_atom || !arg.shape.scalar.is_float() { &arg.facts } else { &unknown }
            });
            if blind.meet(&class.data.facts).is_none_or(|met| met.float != blind.float) {
                pending.extend(node.args());
            }
        }
        egraph[id].data.tolerance -= Freedoms::REARRANGE;
    }
}
