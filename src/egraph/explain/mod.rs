//! What `explain` wants to know of a run.

mod changes;
mod drawing;
mod labels;

pub(super) use changes::Story;

use crate::egraph::saturate::Match;
use crate::rules::RuleId;
use changes::Change;
use egg::Id;

/// How far a match got. Later stages are further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The target lacks a feature that the rule asks for.
    Target,
    /// The matched nodes lack a freedom, or differ in mode.
    Freedom,
    /// The class has all the choices that it may have.
    Budget,
    Guard,
    /// The right side could not be built, or added nothing.
    Unbuilt,
    /// The right side became a choice.
    Applied,
    /// And it is in the result.
    Won,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The rule to follow.
    pub rule: Option<RuleId>,
    /// The change, counting from 0, whose e-graph is to be drawn.
    pub drawn: Option<usize>,
    /// For the graph under work: the matches of the followed rule, and the applications of all rules.
    pub(super) matches: Vec<(Id, Stage)>,
    pub(super) applied: Vec<(Id, RuleId)>,
    /// Each expression at which the followed rule matched, and how far it got there.
    pub fates: Vec<(String, Stage)>,
    pub changes: Vec<Change>,
    pub drawing: Option<String>,
}

impl Trace {
    pub fn following(rule: RuleId) -> Trace {
        Trace { rule: Some(rule), ..Trace::default() }
    }

    pub fn drawing(change: usize) -> Trace {
        Trace { drawn: Some(change), ..Trace::default() }
    }

    pub(super) fn watches(&self, rule: RuleId) -> bool {
        self.rule == Some(rule)
    }

    pub(super) fn note(&mut self, stage: Stage, found: &Match) {
        if self.watches(found.rule) {
            self.matches.push((found.root, stage));
        }
        if stage == Stage::Applied {
            self.applied.push((found.root, found.rule));
        }
    }
}
