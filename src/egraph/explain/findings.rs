//! What came of each match of the followed rule in one e-graph.

use super::changes::{Explainer, Replaced};
use super::{Trace, nearest};
use crate::egraph::node::Node;
use crate::egraph::{Output, extract};
use crate::ir::{Inst, Op, Scalar, Shape};
use crate::rules::Rule;
use crate::rules::matcher::Slots;
use crate::rules::syntax::{Sort, Term};
use crate::support::hash::HashMap;
use egg::{Id, Language};
use std::collections::BTreeMap;

/// How far a match got. Later variants got further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The rule changes rounding, and only exact rules have run so far.
    NotYetTried,
    /// The target lacks a feature that the rule asks for.
    WrongTarget,
    /// The matched nodes lack a freedom, or differ in mode.
    MissingFreedom,
    /// The class has reached its limit of members.
    OverBudget,
    GuardFailed,
    /// It is waiting to be applied, unless a limit on nodes or rewrites comes first.
    Matched,
    /// Another rule has replaced the left side.
    Preempted,
    /// The right side has no typing for the matched types.
    IllTyped,
    /// A constant or a lane index of the right side is out of range.
    OutOfRange,
    /// The right side has an op that can trap, and the left has none.
    MayTrap,
    /// The right side would run a derivative or a subgroup operation with other invocations than the left.
    WouldMove,
    /// The default float mode cannot show the right side to be accurate.
    Inaccurate,
    /// The module does not compute on a type of the right side.
    LacksType(Scalar),
    /// The output cannot hold an op of the right side.
    LacksOp(Op, Shape),
    /// The right side would depend on the left, or lose float bounds that another rule has relied on.
    Blocked,
    /// The right side was there already.
    NothingNew,
    /// The right side was added.
    Applied,
    /// The right side is in the result.
    Won,
}

/// One step of one match.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub outcome: Outcome,
    pub root: Id,
    pub slots: Slots,
    /// The part of the guard that failed.
    pub cause: Option<String>,
}

/// How far the followed rule got at one expression.
#[derive(Clone, Debug)]
pub struct Finding {
    pub outcome: Outcome,
    /// `None` for a form that a rule made.
    pub inst: Option<Inst>,
    pub place: String,
    /// Lines that say why.
    pub details: Vec<String>,
}

impl Explainer<'_> {
    /// Adds the findings of this e-graph to `trace`, or the nearest miss if it has none.
    pub(super) fn record_findings(&self, trace: &mut Trace, replaced: &Replaced, is_kept: bool) {
        let Some(followed) = trace.followed_in(self.settings.rules) else { return };
        let (view, rule) = (self.view, self.settings.rules.rule(followed));
        let mut right_sides = HashMap::<Id, Vec<Node>>::default();
        for (id, node) in trace.right_sides.drain(..) {
            right_sides.entry(view.find(id)).or_default().push(node.map_children(|arg| view.find(arg)));
        }
        // What keeps a rule out of a listing's portable round does not keep it out of instruction selection.
        let is_put_off = |outcome| matches!(outcome, Outcome::WrongTarget | Outcome::LacksOp(..));
        let selects_later = trace.is_listing && self.settings.output == Output::Spirv;
        let mut furthest = BTreeMap::<Id, Attempt>::new();
        for mut attempt in trace.attempts.drain(..) {
            let id = view.find(attempt.root);
            let is_used = |node: &Node| self.member(id) == Some(node) || self.absorbed.get(&id) == Some(&node);
            let is_in_result = right_sides.get(&id).is_some_and(|nodes| nodes.iter().any(is_used))
                || replaced.get(&id).is_some_and(|rules| rules.contains(&followed))
                || matches!(rule.right, Term::Variable(slot) if view.find(class(attempt.slots[slot])) == id);
            if attempt.outcome > Outcome::Matched && is_kept && is_in_result {
                attempt.outcome = Outcome::Won;
            }
            if furthest.get(&id).is_none_or(|known| known.outcome < attempt.outcome) {
                furthest.insert(id, attempt);
            }
        }
        if furthest.is_empty() && !rule.left.has(Op::Across) {
            nearest::record(self, rule, trace);
        }
        for (id, attempt) in furthest.into_iter().filter(|(_, last)| !(selects_later && is_put_off(last.outcome))) {
            let details = match attempt.outcome {
                Outcome::GuardFailed | Outcome::IllTyped | Outcome::OutOfRange => {
                    attempt.cause.iter().cloned().chain(self.bindings(rule, &attempt.slots)).collect()
                }
                Outcome::NotYetTried | Outcome::Preempted => self.replacement(id, replaced).into_iter().collect(),
                Outcome::NothingNew | Outcome::Applied => {
                    self.rival(id, right_sides.get(&id).map_or(&[], Vec::as_slice), is_kept)
                }
                _ => Vec::new(),
            };
            let inst = self.firsts.get(&id).copied();
            trace.findings.push(Finding { outcome: attempt.outcome, inst, place: self.site(id), details });
        }
    }

    /// The value and type of each variable.
    fn bindings(&self, rule: &Rule, slots: &Slots) -> Option<String> {
        let binding = |((name, sort), &handle): (&(String, Sort), &u32)| match sort {
            Sort::Lane => format!("{name} = {handle}"),
            _ => format!("{name}: {} = {}", self.view.egraph[class(handle)].data.shape, self.operand(class(handle))),
        };
        let bindings: Vec<String> = rule.variables.iter().zip(slots).map(binding).collect();
        (!bindings.is_empty()).then(|| format!("where {}", bindings.join(", ")))
    }

    fn replacement(&self, id: Id, replaced: &Replaced) -> Option<String> {
        replaced.get(&id).map(|rules| format!("replaced by rule {}", self.settings.rules.name(rules[0])))
    }

    /// What the result has in place of these right sides.
    fn rival(&self, id: Id, right_sides: &[Node], is_kept: bool) -> Vec<String> {
        let (view, costs) = (self.view, self.settings.costs);
        let lacking = |node: &Node| node.op().filter(|&op| extract::price(view, costs, op, node).is_none());
        let lacking = right_sides.iter().find_map(lacking).map(|op| format!("the GPU has no `{op}` for this type"));
        let chosen = match self.member(id) {
            _ if !is_kept => "the function was left as it was, since no rewrite made it cheaper".to_owned(),
            None => "the result no longer needs this value".to_owned(),
            Some(node) => {
                let rule = node.rule.map(|rule| format!(", from rule {}", self.settings.rules.name(rule)));
                format!("the result has {}{}", self.node(node), rule.unwrap_or_default())
            }
        };
        lacking.into_iter().chain([chosen]).collect()
    }
}

pub fn class(handle: u32) -> Id {
    Id::from(handle as usize)
}
