//! What an optimization did.

use super::hoist::Evaluator;
use crate::egraph::RewriteLog;
use crate::pipeline::Estimates;
use crate::rules::RuleSet;
use std::collections::BTreeMap;

/// Whether a module was worked on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It went through the pipeline, whether or not there was anything to gain.
    #[default]
    Optimized,
    /// It was declined and comes back as it was. [`Report::reason`] says why.
    Unchanged,
}

/// What happened to one module.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Whether it was worked on.
    pub status: Status,
    /// Why it was declined, or what held the optimizer back.
    pub reason: Option<String>,
    /// The estimated cost of running the input once, as a driver would compile it, in simple scalar instructions.
    /// 0 if it was declined.
    pub cost_before: f64,
    /// The same for the output. Work that any driver does, such as inlining, makes no difference between the two.
    pub cost_after: f64,
    /// How many times each rule was applied.
    pub rules: BTreeMap<String, u64>,
    /// If [uniform work was hoisted](crate::Options::hoist_uniforms), what fills the block that the module now reads.
    pub evaluator: Option<Evaluator>,
}

impl Report {
    pub(super) fn new(costs: Estimates, log: &RewriteLog, rules: &RuleSet) -> Report {
        Report {
            status: Status::Optimized,
            reason: log.hindrance(),
            cost_before: costs.before,
            cost_after: costs.after,
            rules: log.applied.iter().map(|(&id, &count)| (rules.name(id).to_owned(), count)).collect(),
            evaluator: None,
        }
    }
}

/// The result of [`Optimizer::optimize_spirv`](crate::Optimizer::optimize_spirv).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The module.
    pub words: Vec<u32>,
    /// What happened to it.
    pub report: Report,
}
