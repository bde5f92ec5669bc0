//! Applies rules until nothing changes or a budget runs out. Budgets count nodes and steps, never time.
//!
//! Exact rules run first, because float bounds hold to the last bit only until an inexact rule has been applied. If
//! an exact rule relies on such bounds, the classes that they come from are protected from the inexact rules.

mod apply;
mod bindings;
mod index;
mod search;

pub use bindings::Match;
pub use index::{Index, Member};

use super::analysis::{self, EGraph};
use super::view::View;
use super::{RewriteLog, Settings};
use crate::analysis::facts::Facts;
use crate::ir::Freedoms;
use crate::rules::syntax::MAX_SLOTS;
use crate::support::hash::{HashMap, HashSet};
use apply::Applier;
use bindings::Plans;
use egg::Id;
use search::{Searcher, Wanted};

/// How many iterations run only exact rules before the inexact ones start.
const EXACT_ITERATIONS: u8 = 2;
/// How many iterations run the inexact rules that do not shrink an expression. One more would double the time, for
/// almost no gain.
const INEXACT_ITERATIONS: u8 = 3;
const STEPS_PER_NODE: usize = 100;
/// Small functions get the budget of this many more instructions.
const HEAD_START: usize = 128;
/// Instructions past the first `LONG_FUNCTION` may add at most `LONG_FUNCTION_NODES` nodes each. Ordinary code needs
/// about two. A long chain such as `x += 1.0` has quadratically many regroupings, and would use up any budget.
const LONG_FUNCTION: usize = 1024;
const LONG_FUNCTION_NODES: usize = 6;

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
pub fn saturate(egraph: &mut EGraph, size: usize, settings: &Settings, log: &mut RewriteLog) -> bool {
    let Budget { iterations, nodes, .. } = settings.budget;
    let full_size = egraph.nodes().len() + (size + HEAD_START) * nodes;
    let max_nodes = full_size - size.saturating_sub(LONG_FUNCTION) * nodes.saturating_sub(LONG_FUNCTION_NODES);
    let mut steps = full_size * STEPS_PER_NODE;
    let plans = &Plans::default();
    let mut applier = Applier { egraph, settings, plans, built: None };
    let mut storage = Vec::new();
    let (mut matches, mut relied, mut applied) = (Vec::<Match>::new(), Vec::<Id>::new(), false);
    let (mut wanted, mut inexact_left) = (Wanted { exact: 0, inexact: None, explores: true }, INEXACT_ITERATIONS);
    for round in 0..iterations {
        let view = &View::new(applier.egraph, &mut storage);
        Searcher { view, settings, plans, wanted, steps: &mut steps, trace: log.trace.as_mut(), matches: &mut matches }
            .run();
        applier.egraph.analysis.round = round + 1;
        let mut grew = false;
        // Simplifications go first, so that no alternatives are added to a class that is about to be replaced.
        let offers = |found: &&Match| settings.rules.compiled(found.rule).1.only_offers;
        for found in matches.iter().filter(|found| !offers(found)).chain(matches.iter().filter(offers)) {
            if log.allowance == 0 || applier.egraph.nodes().len() > max_nodes {
                break;
            }
            let result = applier.apply(found);
            if result.is_ok() {
                grew = true;
                log.count(found.rule);
                relied.extend(
                    (0..MAX_SLOTS).filter(|slot| found.bounds_used >> slot & 1 != 0).map(|slot| found.class(slot)),
                );
            }
            if let Some(trace) = &mut log.trace {
                trace.note_result(result, found, applier.built.take());
            }
        }
        matches.clear();
        if !applier.egraph.clean {
            applier.egraph.rebuild();
        }
        applied |= grew;
        log.is_over_budget |= steps == 0 || applier.egraph.nodes().len() > max_nodes;
        log.relies_on_bounds |= !relied.is_empty();
        let starts_inexact = !applier.egraph.analysis.is_inexact && settings.freedoms.intersects(Freedoms::REARRANGE);
        let starts_inexact = starts_inexact && (!grew || round + 1 >= EXACT_ITERATIONS);
        if applier.egraph.analysis.has_contradiction || steps == 0 || !grew && !starts_inexact {
            break;
        }
        inexact_left = inexact_left.saturating_sub(wanted.inexact.is_some().into());
        let inexact = if starts_inexact { Some(0) } else { wanted.inexact.map(|_| round + 1) };
        wanted = Wanted { exact: round + 1, inexact, explores: inexact_left > 0 };
        if starts_inexact {
            protect(applier.egraph, std::mem::take(&mut relied));
            applier.egraph.analysis.is_inexact = true;
        }
    }
    applied
}

/// Protects the classes in `pending`, whose bounds a rule has relied on, and the classes that those bounds come from.
fn protect(egraph: &mut EGraph, mut pending: Vec<Id>) {
    if pending.is_empty() {
        return;
    }
    let mut replacements = HashMap::<Id, Vec<usize>>::default();
    for (index, replacement) in egraph.analysis.replacements.iter().enumerate() {
        replacements.entry(egraph.find(replacement.from)).or_default().push(index);
    }
    let (mut seen, mut classes, mut nodes, mut storage) = (HashSet::default(), Vec::new(), Vec::new(), Vec::new());
    let view = View::new(egraph, &mut storage);
    while let Some(id) = pending.pop().map(|id| view.find(id)) {
        let class = view[id];
        if class.data.is_atom || !class.data.shape.scalar.is_float() || !seen.insert(id) {
            continue;
        }
        let unknown = Facts::unknown(class.data.shape.scalar);
        for (node, op) in class.nodes.iter().filter_map(|node| Some((node, node.op()?))) {
            // The operands need no protection if the op gives the same bounds for any floats, as a clamp does.
            let alone = analysis::transfer(egraph, node, op, |arg| {
                if arg.is_atom || !arg.shape.scalar.is_float() { &arg.facts } else { &unknown }
            });
            if alone.meet(&class.data.facts).is_none_or(|met| met.float != alone.float) {
                pending.extend(node.args());
            }
        }
        pending.extend(replacements.get(&id).into_iter().flatten().map(|&at| egraph.analysis.replacements[at].to));
        nodes.extend_from_slice(class.nodes);
        classes.push(id);
    }
    egraph.analysis.protected = nodes;
    for id in classes {
        egraph[id].data.is_protected = true;
        replacements
            .get(&id)
            .into_iter()
            .flatten()
            .for_each(|&at| egraph.analysis.replacements[at].is_protected = true);
    }
}
