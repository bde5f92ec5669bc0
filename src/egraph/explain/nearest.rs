//! Finds the expression that comes nearest to matching a rule, and where the two differ.
//!
//! Unlike the matcher, this goes on after a mismatch. It takes the best way to fit each operand in turn, and does not
//! go back to an earlier one.

use super::changes::Explainer;
use super::findings::class;
use super::{Trace, syntax};
use crate::egraph::saturate::{Index, Member};
use crate::egraph::view::View;
use crate::ir::{Block, Kind, Op};
use crate::rules::Rule;
use crate::rules::matcher::Handle;
use crate::rules::syntax::{self as rules, MAX_SLOTS, Pattern, Slot};
use std::cell::Cell;
use std::cmp::Reverse;

/// How many members are tried for one expression.
const MAX_VISITS: usize = 256;
/// What a matching op or literal adds to the score. Anything else that matches adds 1.
const FORM: u32 = 2;

#[derive(Clone, Debug)]
pub struct NearMiss {
    rank: (u32, Reverse<usize>, bool),
    pub place: String,
    /// Empty if it matches, but the search ended before it got there.
    pub differences: Vec<String>,
}

/// A pattern laid over an expression.
#[derive(Clone, Default)]
struct Fit<'r> {
    score: u32,
    slots: [Option<Handle>; MAX_SLOTS],
    misses: Vec<(&'r Pattern, Handle, Miss)>,
}

#[derive(Clone, Copy)]
enum Miss {
    Form,
    /// A select that is not known to equal the `and` or `or`.
    Guarded,
    NotConstant,
    Type,
    Lane(u32),
    /// The variable is already bound to this.
    Bound(Slot, Handle),
}

impl<'r> Fit<'r> {
    fn rank(&self) -> (u32, Reverse<usize>) {
        (self.score, Reverse(self.misses.len()))
    }

    fn check(mut self, holds: bool, score: u32, miss: (&'r Pattern, Handle, Miss)) -> Self {
        if holds {
            self.score += score;
        } else {
            self.misses.push(miss);
        }
        self
    }

    fn bind(mut self, slot: Slot, to: Handle, (pattern, value): (&'r Pattern, Handle)) -> Self {
        let Some(bound) = self.slots[slot] else {
            self.slots[slot] = Some(to);
            return self;
        };
        self.check(bound == to, 1, (pattern, value, Miss::Bound(slot, bound)))
    }
}

struct Fitter<'a, 'r> {
    view: &'a View<'a>,
    index: &'a Index<'a>,
    rule: &'r Rule,
    visits: Cell<usize>,
}

impl<'r> Fitter<'_, 'r> {
    fn fit(&self, pattern: &'r Pattern, value: Handle, fit: Fit<'r>) -> Fit<'r> {
        let (shape, constant) = (self.view[class(value)].data.shape, self.view.constant(class(value)));
        match *pattern {
            Pattern::Variable(slot) if self.rule.is_constant(slot) && fit.slots[slot].is_none() => {
                let fit = fit.check(constant.is_some(), 1, (pattern, value, Miss::NotConstant));
                fit.bind(slot, value, (pattern, value))
            }
            Pattern::Variable(slot) => fit.bind(slot, value, (pattern, value)),
            Pattern::Literal(number) => {
                let bits = constant.and_then(|datum| datum.uniform());
                let is_equal = bits.is_some() && bits == number.as_literal(shape.scalar);
                fit.check(is_equal, FORM, (pattern, value, Miss::Form))
            }
            Pattern::Typed(named, ref inner) => {
                self.fit(inner, value, fit.check(rules::fits(named, shape), 1, (pattern, value, Miss::Type)))
            }
            Pattern::Named(slot, ref inner) => self.fit(inner, value, fit.bind(slot, value, (pattern, value))),
            Pattern::Op(op, index, ref args) => {
                let members = self.index.members(value);
                let is_alike = |member: &&Member| member.op == op && member.operands().len() == args.len();
                let mut fits = Vec::new();
                for member in members.iter().filter(is_alike) {
                    let (mut fit, lane) = (Fit { score: fit.score + FORM, ..fit.clone() }, member.node.imm);
                    fit = match index {
                        rules::Index::Bound(slot) => fit.bind(slot, lane, (pattern, value)),
                        rules::Index::Fixed(wanted) if op.has_lane() => {
                            fit.check(wanted == lane, 1, (pattern, value, Miss::Lane(lane)))
                        }
                        rules::Index::Fixed(_) => fit,
                    };
                    self.fit_operands(op, args, member.operands(), &fit, &mut fits);
                }
                if fits.is_empty() {
                    // The operands of another op may still fit, as those of `sshr` do where the rule has `ushr`.
                    let guarded = members.iter().find_map(|member| self.short_circuit(op, member));
                    let kind = if guarded.is_some() { Miss::Guarded } else { Miss::Form };
                    let mut fit = fit.check(false, 0, (pattern, value, kind));
                    fit.score += if guarded.is_some() { FORM } else { 0 };
                    let other = members.iter().map(Member::operands).find(|operands| operands.len() == args.len());
                    fits.push(fit.clone());
                    if let Some(operands) = guarded.as_ref().map(|pair| &pair[..]).or(other) {
                        self.fit_operands(op, args, operands, &fit, &mut fits);
                    }
                }
                fits.into_iter().rev().max_by_key(Fit::rank).expect("there is one")
            }
        }
    }

    /// Adds a fit to `fits` for each order of the operands. Once the visits are used up, it adds only a first one.
    fn fit_operands(&self, op: Op, args: &'r [Pattern], operands: &[Handle], fit: &Fit<'r>, fits: &mut Vec<Fit<'r>>) {
        let mut operands = operands.to_vec();
        for order in 0..=usize::from(op.is_commutative()) {
            if self.visits.get() == 0 && !fits.is_empty() {
                return;
            }
            self.visits.set(self.visits.get().saturating_sub(1));
            operands.swap(0, order);
            fits.push(args.iter().zip(&operands).fold(fit.clone(), |fit, (arg, &value)| self.fit(arg, value, fit)));
        }
    }

    /// The two operands of the `&&` or `||` that `member` may come from, if `op` is its counterpart.
    fn short_circuit(&self, op: Op, member: &Member) -> Option<[Handle; 2]> {
        let (&[condition, a, b], Op::Select) = (member.operands(), member.op) else { return None };
        let is_known = |arm, truth| {
            arm == condition || self.view.constant(class(arm)).is_some_and(|datum| datum.uniform() == Some(truth))
        };
        match op {
            _ if member.node.shape.scalar.kind != Kind::Bool => None,
            Op::And => is_known(b, 0).then_some([condition, a]),
            Op::Or => is_known(a, 1).then_some([condition, b]),
            _ => None,
        }
    }
}

/// Keeps this e-graph's nearest miss in `trace`, if it is the nearest so far.
pub fn record(explainer: &Explainer, rule: &Rule, trace: &mut Trace) {
    let mut storage = Vec::new();
    let view = &View::new(explainer.view.egraph, &mut storage);
    let fitter = Fitter { view, index: &Index::new(view), rule, visits: Cell::new(0) };
    let fit = |&id| {
        fitter.visits.set(MAX_VISITS);
        let fit = fitter.fit(&rule.left, usize::from(id) as Handle, Fit::default());
        let (score, misses) = fit.rank();
        ((score, misses, explainer.firsts.contains_key(&explainer.view.find(id))), id, fit)
    };
    let fits = view.ids.iter().rev().filter(|&&id| !view[id].data.is_atom).map(fit);
    if let Some((rank, id, fit)) = fits.filter(|(.., fit)| fit.score >= FORM).max_by_key(|&(rank, ..)| rank)
        && trace.near_miss.as_ref().is_none_or(|known| known.rank < rank)
    {
        let differences = fit.misses.iter().map(|&miss| difference(explainer, rule, miss)).collect();
        trace.near_miss = Some(NearMiss { rank, place: explainer.site(explainer.view.find(id)), differences });
    }
    for code in out_of_reach(explainer, rule) {
        if !trace.out_of_reach.contains(&code) {
            trace.out_of_reach.push(code);
        }
    }
}

fn difference(explainer: &Explainer, rule: &Rule, (pattern, value, miss): (&Pattern, Handle, Miss)) -> String {
    let (wanted, found) = (syntax::pattern(pattern, rule), explainer.opened(class(value)));
    let cause = match miss {
        Miss::Form => String::new(),
        Miss::Guarded => ", whose second operand may be undefined when the first decides the result".into(),
        Miss::NotConstant => ", which is not a constant".into(),
        Miss::Type => format!(", which is {}", explainer.view.egraph[class(value)].data.shape),
        Miss::Lane(lane) => format!(", which is lane {lane}"),
        Miss::Bound(slot, bound) => {
            let is_lane = rule.variables[slot].1 == rules::Sort::Lane;
            let bound = if is_lane { bound.to_string() } else { explainer.operand(class(bound)).to_string() };
            format!(", but {} is already {bound}", syntax::name(slot, rule))
        }
    };
    format!("for {wanted} it has {found}{cause}")
}

/// The first branch that an `and` or `or` in the rule may be meant for, and the first invariant op like its root.
fn out_of_reach(explainer: &Explainer, rule: &Rule) -> impl Iterator<Item = String> {
    let (info, labels) = (explainer.info, &explainer.labels);
    let (function, blocks) = (info.function, info.cfg.order());
    let is_short_circuit = |&&header: &&Block| {
        let (edges, merge) = (function.blocks[header].terminator.edges(), function.blocks[header].merge.block());
        let is_boolean = |&arg| info.shape(arg).is_some_and(|shape| shape.scalar.kind == Kind::Bool);
        edges.iter().any(|edge| Some(edge.block) == merge && matches!(&edge.args[..], [arg] if is_boolean(arg)))
    };
    let branch = blocks.iter().find(is_short_circuit).filter(|_| rule.left.has(Op::And) || rule.left.has(Op::Or)).map(|&header| {
        let line = labels.line(function.blocks[header].loc);
        format!(
            "a `&&` or `||`{line} stays a branch, because its second operand reads memory, can trap or costs too much \
             to run in vain; compute that operand before the test"
        )
    });
    let is_invariant = |&&inst: &&_| {
        Some(function.insts[inst].op) == rule.left.root()
            && explainer.skeleton.classes[inst].is_none()
            && info.restricted.is_invariant(inst)
    };
    let invariant = blocks.iter().flat_map(|&block| &function.blocks[block].insts).find(is_invariant);
    let invariant =
        invariant.map(|&inst| format!("{} is left as written, since it feeds an invariant output", labels.place(inst)));
    branch.into_iter().chain(invariant)
}
