//! Finds the matches of all rules.
//!
//! A rule is tried only on nodes with its root op whose operands hold the ops that it wants, and only where something
//! within its reach has changed since the last iteration. Commutative ops are tried in both orders.

use super::bound::{Bound, Context, Match, Plans};
use crate::egraph::Settings;
use crate::egraph::explain::{Stage, Trace};
use crate::egraph::node::Node;
use crate::egraph::view::{Index, Member, View};
use crate::rules::program::{Instruction, Program, Scan};
use crate::rules::syntax::{MAX_SLOTS, fits};
use crate::rules::{OpSet, Rule, RuleId};
use egg::Id;

/// A class with more members than this is offered no more, but may still be replaced.
const MAX_MEMBERS: usize = 4;

/// One rule at one node may look at so many members for each op of its pattern, and find so many matches. A
/// pattern with several products on each side has thousands of matches among large classes, nearly all to the same end.
const VISITS: usize = 6;
const MAX_MATCHES: usize = 2;

/// Which matches an iteration wants: those with something that iteration `n` or a later one first sees.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub exact: u8,
    /// For the rules that need a freedom to round differently. `None` leaves them out.
    pub inexact: Option<u8>,
    /// Whether those may do anything but shrink.
    pub explores: bool,
}

/// One iteration's search.
pub struct Search<'a, 'r> {
    pub view: &'a View<'a>,
    pub settings: &'a Settings<'r>,
    pub plans: &'a Plans<'r>,
    pub wanted: Wanted,
    /// Each member that a pattern looks at costs one, and the search ends with them.
    pub steps: &'a mut usize,
    pub trace: Option<&'a mut Trace>,
    pub matches: &'a mut Vec<Match>,
}

impl Search<'_, '_> {
    pub fn run(self) {
        let (view, index) = (self.view, Index::new(self.view));
        let mut matcher =
            Matcher { search: self, index: &index, registers: Vec::new(), matched: Vec::new(), visits: 0 };
        for &id in view.ids.iter().filter(|&&id| !view[id].data.is_atom) {
            index.members(usize::from(id) as u32).iter().for_each(|member| matcher.try_rules(id, member));
        }
    }
}

struct Matcher<'a, 'r, 'i> {
    search: Search<'a, 'r>,
    index: &'i Index<'a>,
    registers: Vec<u32>,
    /// The nodes of the match so far, the root first.
    matched: Vec<&'a Node>,
    /// How many more members the rule under way may look at.
    visits: usize,
}

/// One rule at one node.
struct Attempt<'a, 'r> {
    id: RuleId,
    rule: &'r Rule,
    program: &'r Program,
    root: Member<'a>,
    since: u8,
    /// Where its matches start.
    first: usize,
    /// Why it cannot apply here, when it is matched only for the trace.
    barred: Option<Stage>,
}

impl<'a, 'r> Matcher<'a, 'r, '_> {
    fn try_rules(&mut self, id: Id, root: &Member<'a>) {
        let Search { view, settings, wanted, .. } = self.search;
        let (mut operands, mut below, mut newest) = (OpSet::default(), OpSet::default(), [root.stamp; 4]);
        for summary in root.operands().iter().map(|&arg| &self.index.summaries[arg as usize]) {
            operands |= summary.ops;
            below |= summary.below;
            (0..3).for_each(|level| newest[level + 1] = newest[level + 1].max(summary.newest[level]));
        }
        let earliest = wanted.inexact.unwrap_or(wanted.exact).min(wanted.exact);
        if newest[3] < earliest || *self.search.steps == 0 {
            return;
        }
        let scale = settings.budget.breadth;
        let is_full = view[id].nodes.len() > scale * MAX_MEMBERS;
        for (rule_id, outline) in settings.rules.starting_with(root.op) {
            let newest = newest[usize::from(outline.depth - 1).min(3)];
            if !operands.covers(outline.operands) || !below.covers(outline.below) || newest < earliest {
                continue;
            }
            let (rule, program) = settings.rules.compiled(*rule_id);
            if !(program.is_exact || program.shrinks || wanted.explores) {
                continue;
            }
            let since = if program.is_exact { Some(wanted.exact) } else { wanted.inexact };
            let barred = if !rule.target.iter().all(|(feature, has)| settings.costs.has(feature) == *has) {
                Some(Stage::Target)
            } else if since.is_none() || !view[id].data.tolerance.contains(rule.needs) || !settings.allows(rule) {
                Some(Stage::Freedom)
            } else {
                (is_full && program.only_offers && !program.shrinks && rule.target.is_empty()).then_some(Stage::Budget)
            };
            let since = since.unwrap_or(0);
            if newest < since
                || barred.is_some() && self.search.trace.as_ref().is_none_or(|trace| !trace.watches(*rule_id))
            {
                continue;
            }
            if self.registers.len() < program.registers {
                self.registers.resize(program.registers, 0);
            }
            self.registers[0] = usize::from(id) as u32;
            let first = self.search.matches.len();
            let visits = scale * VISITS * program.scans;
            self.visits = visits;
            self.run(&Attempt { id: *rule_id, rule, program, root: *root, since, first, barred }, 0, false);
            *self.search.steps = self.search.steps.saturating_sub(visits - self.visits);
        }
    }

    /// Runs the program from instruction `start` on. `is_new` says whether the match so far has anything new.
    fn run(&mut self, attempt: &Attempt<'a, 'r>, start: usize, is_new: bool) {
        let (view, index) = (self.search.view, self.index);
        for (at, instruction) in attempt.program.instructions.iter().enumerate().skip(start) {
            let registers = &self.registers;
            let ops = |register: usize| index.summaries[registers[register] as usize].ops;
            let data = |register: usize| view[Id::from(registers[register] as usize)].data;
            let holds = match *instruction {
                Instruction::Same(a, b) => registers[a] == registers[b],
                Instruction::IsLane(register, lane) => registers[register] == lane,
                Instruction::IsConstant(register) => ops(register).covers(OpSet::CONSTANT),
                Instruction::Holds(register, op) => ops(register).covers(OpSet::of(op)),
                Instruction::Fits(register, named) => fits(named, data(register).shape),
                Instruction::IsLiteral(register, number) => {
                    let datum = data(register).constant.map(|number| &view.egraph.analysis.constants[number as usize]);
                    datum.is_some_and(|datum| {
                        datum.uniform().is_some_and(|bits| number.as_literal(datum.shape.scalar) == Some(bits))
                    })
                }
                Instruction::Scan(ref scan) if scan.class == 0 => {
                    return self.enter(attempt, scan, &attempt.root, at + 1, is_new);
                }
                Instruction::Scan(ref scan) => {
                    let members = index.members(registers[scan.class]);
                    for member in members.iter().filter(|member| member.op == scan.op) {
                        self.enter(attempt, scan, member, at + 1, is_new);
                    }
                    return;
                }
            };
            if !holds {
                return;
            }
        }
        self.finish(attempt);
    }

    #[inline]
    fn enter(&mut self, attempt: &Attempt<'a, 'r>, scan: &Scan, member: &Member<'a>, next: usize, is_new: bool) {
        let is_new = is_new || member.stamp >= attempt.since;
        if scan.is_last && !is_new || usize::from(member.arity) != scan.arity || self.visits == 0 {
            return;
        }
        self.visits -= 1;
        for (register, &arg) in self.registers[scan.first..].iter_mut().zip(member.operands()) {
            *register = arg;
        }
        self.registers[scan.first + scan.arity] = member.node.imm;
        self.matched.push(member.node);
        self.run(attempt, next, is_new);
        if scan.swaps && member.args[0] != member.args[1] {
            self.registers.swap(scan.first, scan.first + 1);
            self.run(attempt, next, is_new);
        }
        self.matched.pop();
    }

    fn finish(&mut self, attempt: &Attempt<'a, 'r>) {
        let Attempt { rule, program, .. } = *attempt;
        let Search { view, plans, .. } = self.search;
        let mut slots = [0; MAX_SLOTS];
        for (slot, register) in slots.iter_mut().zip(program.slots.iter().map_while(|&register| register)) {
            *slot = self.registers[register];
        }
        let context = self.matched[1..].iter().fold(Context::at(self.matched[0]), |context, node| context.with(node));
        let mut found =
            Match { rule: attempt.id, root: Id::from(self.registers[0] as usize), slots, context, relies: 0 };
        let stage = if let Some(stage) = attempt.barred {
            stage
        } else if !context.granted().contains(rule.needs) || context.mixed && program.only_offers {
            Stage::Freedom
        } else if rule.guard.as_ref().is_none_or(|guard| {
            let bound = Bound::new(view.egraph, rule, &found, plans, |id| view[id].data);
            let holds = guard.holds(&bound);
            found.relies = bound.relies.get();
            holds
        }) {
            if !self.search.matches[attempt.first..].iter().any(|seen| seen.slots == slots) {
                self.search.matches.push(found);
                if self.search.matches.len() - attempt.first == self.search.settings.budget.breadth * MAX_MATCHES {
                    self.visits = 0;
                }
            }
            Stage::Unbuilt
        } else {
            Stage::Guard
        };
        if let Some(trace) = &mut self.search.trace {
            trace.note(stage, &found);
        }
    }
}
