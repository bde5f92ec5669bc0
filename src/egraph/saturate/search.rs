//! Finds the matches of all rules for one iteration.
//!
//! A rule is tried only on nodes that have its root op, whose operands contain the ops that it needs, and near which
//! something has changed since the last iteration.

use super::bindings::{Match, MatchBindings, MatchedModes, Plans};
use super::index::{Index, Member};
use crate::egraph::Settings;
use crate::egraph::explain::{Outcome, Trace};
use crate::egraph::synonyms::LoadedPart;
use crate::egraph::undefined::may_be_undefined;
use crate::egraph::view::View;
use crate::ir::{Op, Shape};
use crate::rules::matcher::{Handle, Matcher, Slots, Subject};
use crate::rules::{OpSet, RuleId, Wants};
use egg::Id;
use std::ops::ControlFlow;

/// A class with more members than this gets no further alternatives, but can still be simplified.
const MAX_MEMBERS: usize = 4;

/// Limits for one rule at one node: the members visited for each op of its pattern, and the matches found. In large
/// classes a pattern with several products has thousands of matches, and nearly all of them lead to the same code.
const VISITS: usize = 6;
const MAX_MATCHES: usize = 2;

/// Which matches an iteration looks for. Each number is an iteration, and a match must involve something that was
/// new in that iteration or later.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub exact: u8,
    /// For the rules that may change rounding. With `None` they are not tried.
    pub inexact: Option<u8>,
    /// Whether inexact rules that do not shrink the expression are tried.
    pub explores: bool,
}

pub struct Searcher<'a, 'r> {
    pub view: &'a View<'a>,
    pub settings: &'a Settings<'r>,
    pub plans: &'a Plans<'r>,
    pub wanted: Wanted,
    /// The budget. Each visit to a member costs one step.
    pub steps: &'a mut usize,
    pub trace: Option<&'a mut Trace>,
    pub matches: &'a mut Vec<Match>,
}

impl<'a> Searcher<'a, '_> {
    pub fn run(mut self) {
        let (view, index, mut matcher) = (self.view, Index::new(self.view), Matcher::default());
        for &id in view.ids.iter().filter(|&&id| !view[id].data.is_atom && !view[id].data.is_replaced) {
            // Rewriting a `splat` as the `construct` that it also matches would only repeat work in each lane.
            for member in index.members(handle(id)).iter().filter(|member| member.node.op() == Some(member.op)) {
                self.try_rules(&mut matcher, &index, id, member);
            }
        }
    }

    fn try_rules<'i>(
        &mut self,
        matcher: &mut Matcher<&'i Member<'a>>,
        index: &'i Index<'a>,
        id: Id,
        root: &'i Member<'a>,
    ) {
        let Searcher { view, settings, wanted, .. } = *self;
        let (mut operands, mut below, mut newest) = (OpSet::default(), OpSet::default(), [root.stamp; 4]);
        for summary in root.operands().iter().map(|&arg| &index.summaries[arg as usize]) {
            operands |= summary.ops;
            below |= summary.below;
            (0..3).for_each(|level| newest[level + 1] = newest[level + 1].max(summary.newest[level]));
        }
        let earliest = wanted.inexact.unwrap_or(wanted.exact).min(wanted.exact);
        if newest[3] < earliest || *self.steps == 0 {
            return;
        }
        let scale = settings.budget.breadth;
        let (is_full, freedoms) = (view[id].nodes.len() > scale * MAX_MEMBERS, view[id].data.freedoms());
        for &(rule_id, ref outline) in settings.rules.fitting(root.op, operands, below) {
            let newest = newest[usize::from(outline.depth - 1).min(3)];
            if newest < earliest || outline.is_inexact && wanted.inexact.is_none() && self.trace.is_none() {
                continue;
            }
            let (rule, program) = settings.rules.compiled(rule_id);
            if !(program.is_exact || program.shrinks || wanted.explores) {
                continue;
            }
            let since = if program.is_exact { Some(wanted.exact) } else { wanted.inexact };
            // A rule that cannot apply here is still matched when `explain` asks about it.
            let obstacle = if !settings.suits(rule) {
                Some(Outcome::WrongTarget)
            } else if !freedoms.contains(rule.needs) || !settings.allows(rule) {
                Some(Outcome::MissingFreedom)
            } else if since.is_none() {
                Some(Outcome::NotYetTried)
            } else {
                let is_limited = program.only_offers && !program.shrinks && rule.target.is_empty();
                (is_full && is_limited).then_some(Outcome::OverBudget)
            };
            let since = since.unwrap_or(0);
            if newest < since || obstacle.is_some() && self.trace.as_ref().is_none_or(|trace| !trace.follows(rule_id)) {
                continue;
            }
            let (first, visits) = (self.matches.len(), scale * VISITS * program.scans);
            let on_match = |slots, members: &[&Member]| {
                self.record((rule_id, id, slots), members, obstacle, first);
                let is_done = self.matches.len() - first >= scale * MAX_MATCHES;
                if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let left = matcher.find(&Graph { view, index, since }, program, (handle(id), root), visits, on_match);
            *self.steps = self.steps.saturating_sub(visits - left);
        }
    }

    /// Keeps a match if its nodes have the rule's freedoms and the guard holds. This rule's earlier matches at this node
    /// start at `first`.
    fn record(
        &mut self,
        (id, root, slots): (RuleId, Id, Slots),
        members: &[&Member],
        obstacle: Option<Outcome>,
        first: usize,
    ) {
        let (view, (rule, program)) = (self.view, self.settings.rules.compiled(id));
        let modes =
            members[1..].iter().fold(MatchedModes::at(members[0].node), |modes, member| modes.with(member.node));
        let mut found =
            Match { rule: id, root, slots, modes, may_be_undefined: false, bounds_used: 0, loaded: Vec::new() };
        let outcome = if let Some(obstacle) = obstacle {
            obstacle
        } else if !modes.granted().contains(rule.needs) || modes.mixed && program.only_offers {
            Outcome::MissingFreedom
        } else if rule.guard.as_ref().is_none_or(|guard| {
            let bindings = MatchBindings::new(view.egraph, rule, &found, self.plans, |id| view[id].data);
            let holds = guard.holds(&bindings);
            found.bounds_used = bindings.bounds_used.get();
            holds
        }) {
            Outcome::Matched
        } else {
            Outcome::GuardFailed
        };
        if let Some(trace) = self.trace.as_mut().filter(|trace| trace.follows(id)) {
            let bindings = MatchBindings::new(view.egraph, rule, &found, self.plans, |id| view[id].data);
            trace.note_match(outcome, &found, rule, &bindings);
        }
        if outcome == Outcome::Matched && !self.matches[first..].iter().any(|seen| seen.slots == slots) {
            found.may_be_undefined =
                !program.only_offers && members.iter().any(|member| may_be_undefined(view.egraph, member.node));
            if self.settings.rules.wants.includes(Wants::LOADED_PARTS) {
                found.loaded = loaded_parts(view, members);
            }
            self.matches.push(found);
        }
    }
}

/// The loads among `members` that matched as `extract`s. Those of a whole that the left side also uses are left out,
/// since that whole is at hand.
fn loaded_parts(view: &View, members: &[&Member]) -> Vec<LoadedPart> {
    let class = |handle: Handle| Id::from(handle as usize);
    let is_load = |member: &Member| member.op == Op::Extract && view[class(member.class)].data.is_atom;
    let is_used = |whole| members.iter().any(|member| !is_load(member) && member.operands().contains(&whole));
    let loads = members.iter().filter(|member| is_load(member) && !is_used(member.args[0]));
    loads.map(|load| LoadedPart { whole: class(load.args[0]), index: load.node.imm, part: class(load.class) }).collect()
}

fn handle(id: Id) -> Handle {
    usize::from(id) as Handle
}

/// The e-graph as the matcher sees it.
struct Graph<'i, 'a> {
    view: &'a View<'a>,
    index: &'i Index<'a>,
    /// Members from before this iteration are not new.
    since: u8,
}

impl<'i, 'a> Subject for Graph<'i, 'a> {
    type Node = &'i Member<'a>;

    fn nodes(&self, value: Handle, op: Op) -> impl Iterator<Item = Self::Node> {
        self.index.members(value).iter().filter(move |member| member.op == op)
    }

    fn may_have(&self, value: Handle, op: Op) -> bool {
        self.index.summaries[value as usize].ops.covers(OpSet::of(op))
    }

    fn operands(&self, member: Self::Node) -> impl ExactSizeIterator<Item = Handle> {
        member.operands().iter().copied()
    }

    fn lane(&self, member: Self::Node) -> u32 {
        member.node.imm
    }

    fn shape(&self, value: Handle) -> Shape {
        self.view[Id::from(value as usize)].data.shape
    }

    fn is_constant(&self, value: Handle) -> bool {
        self.index.summaries[value as usize].ops.covers(OpSet::CONSTANT)
    }

    fn splat_bits(&self, value: Handle) -> Option<u64> {
        self.view.constant(Id::from(value as usize))?.uniform()
    }

    fn is_new(&self, member: Self::Node) -> bool {
        member.stamp >= self.since
    }
}
