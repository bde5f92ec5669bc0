//! Records what the rules do, for `eggshade explain`.

mod changes;
mod drawing;
mod labels;
mod passes;

pub(super) use changes::Explainer;
pub use passes::PassTrace;

use crate::egraph::node::Node;
use crate::egraph::saturate::Match;
use crate::rules::RuleId;
use changes::Change;
use egg::Id;

/// How far a match got. Later variants got further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The target lacks a feature that the rule asks for.
    WrongTarget,
    /// The matched nodes lack a freedom, or differ in mode.
    MissingFreedom,
    /// The class has reached its limit of members.
    OverBudget,
    GuardFailed,
    /// The right side could not be built, or added nothing.
    NothingNew,
    /// The right side was added.
    Applied,
    /// The right side is in the result.
    Won,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The rule to follow.
    pub rule: Option<RuleId>,
    /// The change, counting from 0, whose e-graph is to be drawn.
    pub drawn: Option<usize>,
    /// For the current e-graph: the matches of the followed rule, and the applications of all rules.
    pub(super) matches: Vec<(Id, Outcome)>,
    pub(super) applied: Vec<(Id, RuleId)>,
    /// The class of each match of the followed rule, and the top node of its right side, whichever rule added it first.
    pub(super) right_sides: Vec<(Id, Node)>,
    /// Each expression at which the followed rule matched, and how far it got there.
    pub outcomes: Vec<(String, Outcome)>,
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
        self
    }

    /// Drops what was noted about an e-graph that is not extracted from.
    pub(super) fn forget_graph(&mut self) {
        self.matches.clear();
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

    pub(super) fn note(&mut self, outcome: Outcome, found: &Match) {
        if self.follows(found.rule) {
            self.matches.push((found.root, outcome));
        }
        if outcome == Outcome::Applied {
            self.applied.push((found.root, found.rule));
        }
    }
}
