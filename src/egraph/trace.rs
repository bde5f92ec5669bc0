//! What `explain` wants to know of a run.

use super::bound::Match;
use crate::rules::RuleId;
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
    Applied,
}

#[derive(Debug, Default)]
pub struct Trace {
    /// The rule to follow.
    pub rule: Option<RuleId>,
    /// Each of its matches: where, and how far it got.
    pub matches: Vec<(Id, Stage)>,
    /// Each application of any rule.
    pub applied: Vec<(Id, RuleId)>,
}

impl Trace {
    pub fn watches(&self, rule: RuleId) -> bool {
        self.rule == Some(rule)
    }

    pub fn note(&mut self, stage: Stage, found: &Match) {
        if self.watches(found.rule) {
            self.matches.push((found.root, stage));
        }
        if stage == Stage::Applied {
            self.applied.push((found.root, found.rule));
        }
    }
}
