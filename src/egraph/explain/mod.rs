//! Records what the rules do, for `eggshade explain`.
//!
//! [`changes`] and [`passes`] describe the rewrites in the result. For one *followed* rule, [`findings`] says what came of
//! each match, and [`nearest`] where it almost matches.

mod changes;
mod drawing;
mod findings;
mod labels;
mod nearest;
mod passes;
mod syntax;

pub(super) use changes::Explainer;
pub use findings::{Finding, Outcome};
pub use passes::PassTrace;

use crate::egraph::node::Node;
use crate::egraph::saturate::Match;
use crate::rules::eval::Bindings;
use crate::rules::{Rule, RuleId, RuleSet};
use crate::support::hash::HashSet;
use changes::Change;
use egg::Id;
use findings::Attempt;
use nearest::NearMiss;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The rule to follow.
    pub rule: Option<RuleId>,
    /// The change, counting from 0, whose e-graph is to be drawn.
    pub drawn: Option<usize>,
    /// Whether the run makes a listing.
    pub is_listing: bool,
    /// For the current e-graph: the matches of the followed rule, and the applications of all rules.
    attempts: Vec<Attempt>,
    applied: Vec<(Id, RuleId)>,
    /// The class of each match of the followed rule, and the top node of its right side, whichever rule added it first.
    right_sides: Vec<(Id, Node)>,
    /// Each expression at which the followed rule matched. At the end, those where it got furthest come first.
    pub findings: Vec<Finding>,
    pub near_miss: Option<NearMiss>,
    /// Code that the followed rule might match, if it were in the e-graph.
    pub out_of_reach: Vec<String>,
    pub changes: Vec<Change>,
    /// How many more rewrites only took vectors apart and rebuilt them.
    pub shuffles: usize,
    /// The passes that changed the code, in the order in which they first did.
    pub passes: Vec<&'static str>,
    /// The changes that passes made.
    pass_changes: Vec<Change>,
    pub drawing: Option<String>,
}

impl Trace {
    pub fn following(rule: RuleId) -> Trace {
        Trace { rule: Some(rule), ..Trace::default() }
    }

    pub fn drawing(change: usize) -> Trace {
        Trace { drawn: Some(change), ..Trace::default() }
    }

    /// Ends a run. The passes' changes are numbered after the e-graph's.
    pub fn finish(mut self) -> Trace {
        for change in std::mem::take(&mut self.pass_changes) {
            if self.drawn == Some(self.changes.len()) {
                self.drawing = Some(drawing::draw_rewrite(&change));
            }
            self.changes.push(change);
        }
        // Several rounds of the e-graph may meet one instruction.
        let mut seen = HashSet::default();
        self.findings.sort_by_key(|finding| std::cmp::Reverse(finding.outcome));
        self.findings.retain(|finding| finding.inst.is_none() || seen.insert((finding.inst, finding.place.clone())));
        self
    }

    /// Drops what was noted about an e-graph that is not extracted from.
    pub(super) fn forget_graph(&mut self) {
        self.attempts.clear();
        self.applied.clear();
        self.right_sides.clear();
    }

    pub fn note_pass(&mut self, name: &'static str) {
        if !self.passes.contains(&name) {
            self.passes.push(name);
        }
    }

    pub(super) fn follows(&self, rule: RuleId) -> bool {
        self.rule == Some(rule)
    }

    /// The followed rule, if it is one of these. The portable rules lack those that only listings use.
    fn followed_in(&self, rules: &RuleSet) -> Option<RuleId> {
        self.rule.filter(|id| id.index() < rules.ids().len())
    }

    /// Notes how far the search took a match of the followed rule.
    pub(super) fn note_match(&mut self, outcome: Outcome, found: &Match, rule: &Rule, bindings: &impl Bindings) {
        let guard = rule.guard.as_ref().filter(|_| outcome == Outcome::GuardFailed);
        let cause = guard.map(|guard| syntax::failure(guard, rule, bindings));
        self.attempts.push(Attempt { outcome, root: found.root, slots: found.slots, cause });
    }

    /// Notes what came of applying a match of any rule. `built` is the top node of its right side.
    pub(super) fn note_result(&mut self, result: Result<(), Outcome>, found: &Match, built: Option<Node>) {
        self.applied.extend(result.is_ok().then_some((found.root, found.rule)));
        if self.follows(found.rule) {
            let outcome = result.err().unwrap_or(Outcome::Applied);
            self.attempts.push(Attempt { outcome, root: found.root, slots: found.slots, cause: None });
            self.right_sides.extend(built.map(|node| (found.root, node)));
        }
    }
}
