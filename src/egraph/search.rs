//! Finds the matches of all rules.
//!
//! A rule is tried only on nodes with its root op whose operands hold the ops that it wants, and only where something
//! within its reach has changed since the last iteration. Commutative ops are tried in both orders.

use super::Settings;
use super::bound::{Bound, Context, Match};
use super::node::{Head, Node};
use super::trace::{Stage, Trace};
use super::view::View;
use crate::ir::{Freedoms, Op};
use crate::rules::syntax::{Claim, Index, MAX_SLOTS, Pattern, Slot, fits};
use crate::rules::{OpSet, Rule};
use egg::Id;
use std::cell::Cell;

const UNBOUND: u32 = u32::MAX;
/// A class with more members than this is offered no more, but may still be replaced.
const MAX_MEMBERS: usize = 16;

/// Which matches an iteration wants: those with something that iteration `n` or a later one first sees.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub exact: u8,
    /// For the rules that need a freedom to round differently. `None` leaves them out.
    pub inexact: Option<u8>,
}

/// Adds to `matches`. Each node that a pattern looks at costs one of the `steps`, and the search ends with them.
pub fn search(
    view: &View,
    settings: &Settings,
    wanted: Wanted,
    steps: &mut usize,
    matches: &mut Vec<Match>,
    mut trace: Option<&mut Trace>,
) {
    let earliest = wanted.inexact.unwrap_or(wanted.exact).min(wanted.exact);
    let mut pending = Vec::new();
    for &id in &view.ids {
        for node in view[id].nodes {
            let Some(op) = node.op() else { continue };
            let mut operands = OpSet::default();
            node.args().iter().for_each(|&arg| operands |= view[arg].ops);
            let nearest = node.args().iter().map(|&arg| view[arg].news).fold(u8::MAX, u8::min);
            let reach = if node.round >= wanted.exact { 0 } else { nearest + 1 };
            for &(rule_id, outline) in settings.rules.starting_with(op) {
                let is_stale = reach > outline.depth;
                if is_stale && earliest > 0 || !operands.covers(outline.operands) || !view.ops.covers(outline.below) {
                    continue;
                }
                let rule = settings.rules.rule(rule_id);
                let is_exact = !rule.needs.intersects(Freedoms::REARRANGE);
                let since = if is_exact { Some(wanted.exact) } else { wanted.inexact };
                let trace = trace.as_deref_mut().filter(|trace| trace.watches(rule_id));
                let is_offered = rule.target.iter().all(|(feature, has)| settings.costs.has(feature) == *has);
                let is_allowed = is_offered && view[id].data.tolerance.contains(rule.needs) && settings.allows(rule);
                let since = match since {
                    _ if trace.is_some() => since.unwrap_or(0),
                    Some(since) if is_allowed && (!is_stale || since == 0) => since,
                    _ => continue,
                };
                let is_barred = !is_allowed || !is_exact && wanted.inexact.is_none();
                let barred = is_barred.then_some(if is_offered { Stage::Freedom } else { Stage::Target });
                let found = Match {
                    rule: rule_id,
                    root: id,
                    slots: [UNBOUND; MAX_SLOTS],
                    context: Context::at(node),
                    relies: 0,
                };
                let first = matches.len();
                let mut matcher =
                    Matcher { view, rule, since, found, pending: &mut pending, steps, matches, first, barred, trace };
                matcher.root(&rule.left, node);
            }
            if *steps == 0 {
                return;
            }
        }
    }
}

struct Matcher<'a, 'r> {
    view: &'a View<'a>,
    rule: &'r Rule,
    since: u8,
    found: Match,
    /// What is still to be matched, the next one last.
    pending: &'a mut Vec<(&'r Pattern, Id)>,
    steps: &'a mut usize,
    matches: &'a mut Vec<Match>,
    /// Where the matches of this rule at this node start.
    first: usize,
    /// Why the rule cannot apply here, when it is matched only for the trace.
    barred: Option<Stage>,
    trace: Option<&'a mut Trace>,
}

/// What is known along one way of matching.
#[derive(Clone, Copy)]
struct Way {
    context: Context,
    is_new: bool,
}

impl<'r> Matcher<'_, 'r> {
    fn root(&mut self, pattern: &'r Pattern, node: &Node) {
        match pattern {
            Pattern::Typed(named, inner) if fits(*named, node.shape) => self.root(inner, node),
            Pattern::Named(slot, inner) => {
                self.found.slots[*slot] = usize::from(self.found.root) as u32;
                self.root(inner, node);
            }
            Pattern::Op(op, index, args) if node.head == Head::Op(*op) => {
                self.operands(
                    *index,
                    args,
                    node,
                    Way { context: self.found.context, is_new: node.round >= self.since },
                );
            }
            _ => {}
        }
    }

    fn operands(&mut self, index: Index, patterns: &'r [Pattern], node: &Node, way: Way) {
        let (kept, args) = (self.pending.len(), node.args());
        if patterns.len() != args.len() {
            return;
        }
        let swaps = node.op().is_some_and(Op::is_commutative) && args[0] != args[1] && patterns[0] != patterns[1];
        for swap in 0..=usize::from(swaps) {
            let arg = |at: usize| args[if at < 2 { at ^ swap } else { at }];
            if !(0..args.len()).all(|at| self.may_match(&patterns[at], arg(at))) {
                continue;
            }
            self.pending.extend((0..args.len()).rev().map(|at| (&patterns[at], arg(at))));
            match index {
                Index::Bound(slot) => self.bind(slot, node.imm, way),
                Index::Fixed(index) if node.head == Head::Op(Op::Extract) && node.imm != index => {}
                Index::Fixed(_) => self.next(way),
            }
            self.pending.truncate(kept);
        }
    }

    /// A quick test that spares the search through one operand when another cannot match.
    fn may_match(&self, pattern: &Pattern, id: Id) -> bool {
        let entry = &self.view[id];
        match *pattern {
            Pattern::Op(op, ..) => entry.ops.covers(OpSet::of(op)),
            Pattern::Literal(_) => entry.data.constant.is_some(),
            Pattern::Variable(slot) if self.found.slots[slot] != UNBOUND => self.found.class(slot) == id,
            Pattern::Variable(slot) => entry.data.constant.is_some() || !self.rule.is_constant(slot),
            Pattern::Typed(..) | Pattern::Named(..) => true,
        }
    }

    fn bind(&mut self, slot: Slot, to: u32, way: Way) {
        let before = self.found.slots[slot];
        if before == UNBOUND || before == to {
            self.found.slots[slot] = to;
            self.next(way);
            self.found.slots[slot] = before;
        }
    }

    fn next(&mut self, mut way: Way) {
        let Some((pattern, id)) = self.pending.pop() else { return self.finish(way) };
        let (entry, kept) = (self.view[id], self.pending.len());
        way.is_new |= entry.data.changed >= self.since;
        match *pattern {
            Pattern::Variable(slot) if entry.data.constant.is_some() || !self.rule.is_constant(slot) => {
                self.bind(slot, usize::from(id) as u32, way);
            }
            Pattern::Literal(number) => {
                let constants = &self.view.egraph.analysis.constants;
                let bits = entry.data.constant.and_then(|number| constants[number as usize].uniform());
                if bits.is_some() && bits == number.as_literal(entry.data.shape.scalar) {
                    self.next(way);
                }
            }
            Pattern::Typed(named, ref inner) if fits(named, entry.data.shape) => {
                self.pending.push((inner, id));
                self.next(way);
            }
            Pattern::Named(slot, ref inner) => {
                self.pending.push((inner, id));
                self.bind(slot, usize::from(id) as u32, way);
            }
            Pattern::Op(Op::Splat, _, ref args) if entry.data.lane.is_some() => {
                self.pending.extend(entry.data.lane.map(|lane| (&args[0], self.view.egraph.find(lane))));
                self.next(way);
            }
            Pattern::Op(op, index, ref args) => {
                for node in entry.nodes.iter().filter(|node| node.head == Head::Op(op)) {
                    let Some(left) = self.steps.checked_sub(1) else { break };
                    *self.steps = left;
                    let way = Way { context: way.context.with(node), is_new: way.is_new || node.round >= self.since };
                    self.operands(index, args, node, way);
                }
            }
            _ => {}
        }
        self.pending.truncate(kept);
        self.pending.push((pattern, id));
    }

    fn finish(&mut self, Way { context, is_new }: Way) {
        if !is_new {
            return;
        }
        let (rule, mut found) = (self.rule, Match { context, ..self.found });
        let only_offers = rule.claim == Claim::Equals && !rule.simplifies && rule.right.computes();
        let stage = if let Some(stage) = self.barred {
            stage
        } else if !context.granted().contains(rule.needs) || context.mixed && only_offers {
            Stage::Freedom
        } else {
            let is_exact = !rule.needs.intersects(Freedoms::REARRANGE);
            let bound = Bound { egraph: self.view.egraph, found: &found, is_exact, relies: Cell::new(0) };
            let holds = rule.guard.as_ref().is_none_or(|guard| guard.holds(&bound));
            found.relies = bound.relies.get();
            let is_full = only_offers && self.view[found.root].nodes.len() > MAX_MEMBERS && rule.target.is_empty();
            if holds
                && !is_full
                && !self.matches[self.first..].iter().rev().take(4).any(|seen| seen.slots == found.slots)
            {
                self.matches.push(found);
            }
            if holds { Stage::Unbuilt } else { Stage::Guard }
        };
        if let Some(trace) = &mut self.trace {
            trace.note(stage, &found);
        }
    }
}
