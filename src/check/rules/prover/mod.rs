//! Proves rules with z3.
//!
//! A [`claim`] is put to the solver in several ways, the cheapest first, until one shows that it has no counterexample.
//! What the solver offers as a counterexample may rest on a function that it was told too little about, so it counts
//! only once the tester has run it.

mod bitwise;
mod claim;
mod float;
mod ieee;
mod integer;
mod number;
mod ops;
mod real;
mod solver;
mod term;
#[cfg(test)]
mod tests;
mod typings;

use super::instance::{Instance, Standard, instances};
use super::{Rule, RuleVerdict, tester};
use crate::ir::{Op, Signature};
use crate::rules::syntax::Slot;
use crate::support::error::Error;
use crate::support::hash::HashSet;
use claim::Pin;
use number::Unsupported;
use ops::{Encoder, Theory};
use solver::{Answer, Solver, Tactic};
use term::{Script, Term, Terms};

/// The solver's steps for a way that works at once or not at all. It takes a few million in a second.
const GLANCE: u64 = 300_000;
/// Its steps for a way that may need a search.
const SEARCH: u64 = 6_000_000;

/// Proves rules with `z3`, which it runs from the `PATH` and keeps running.
///
/// The solver's work is limited in steps and not in time, so one version of z3 always gives the same verdict.
pub struct Prover {
    solver: Solver,
    effort: u64,
    /// The queries of this rule that have no solution. Typings that differ often ask the same one.
    impossible: HashSet<Script>,
    last_way: Option<Way>,
}

/// A way to look for a proof.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// In one query, of at most so many steps.
    Whole(Theory, Tactic, u64),
    /// For each likely value of an amount or a power of two.
    ByCases,
    /// For each value of an 8-bit constant.
    ByBytes,
}

/// What came of trying to show that some case cannot be.
enum Attempt {
    Proved,
    Refuted(String),
    /// The solver's counterexample is none, or the claim could not be stated.
    Open,
    /// The solver used up its steps.
    Spent,
}

impl Prover {
    /// Starts the solver. It is an error if z3 is not installed.
    pub fn new() -> Result<Prover, Error> {
        Ok(Prover { solver: Solver::start()?, effort: 1, impossible: HashSet::default(), last_way: None })
    }

    /// Lets the solver work so many times as long on each query. The default is 1.
    #[must_use]
    pub fn effort(self, effort: u32) -> Prover {
        Prover { effort: effort.max(1).into(), ..self }
    }

    /// Proves the rule at every type and shape that it admits, narrow types first, for as long as the solver can.
    pub fn prove(&mut self, rule: &Rule) -> Result<RuleVerdict, Error> {
        self.solver.reset()?;
        self.impossible.clear();
        self.last_way = None;
        let (instances, true) = instances(rule.syntax()) else { return Ok(RuleVerdict::Undecided) };
        let typings = typings::representatives(&instances);
        let groups: Vec<_> = typings.chunk_by(|a, b| a.0 == b.0).collect();
        let mut over_reals = false;
        for (place, group) in groups.iter().enumerate() {
            for (_, instance) in *group {
                match self.prove_instance(instance, &mut over_reals)? {
                    Attempt::Proved => {}
                    Attempt::Refuted(counterexample) => return Ok(RuleVerdict::Refuted { counterexample }),
                    _ if over_reals => return Ok(RuleVerdict::Undecided),
                    _ => return self.proved_only_at(&groups[..place]),
                }
            }
        }
        Ok(match self.may_apply(&typings)? {
            true => RuleVerdict::Proved { over_reals },
            false => RuleVerdict::Idle { reason: "it never applies where its left side is defined".into() },
        })
    }

    fn proved_only_at(&mut self, groups: &[&[(u8, &Instance)]]) -> Result<RuleVerdict, Error> {
        let mut widths = Vec::new();
        for group in groups {
            if self.may_apply(group)? {
                widths.push(group[0].0.into());
            }
        }
        Ok(if widths.is_empty() { RuleVerdict::Undecided } else { RuleVerdict::ProvedAt { widths } })
    }

    /// A proof says nothing of a width at which the rule never applies.
    fn may_apply(&mut self, group: &[(u8, &Instance)]) -> Result<bool, Error> {
        for (_, instance) in group {
            let (theory, terms) =
                (if instance.standard() == Standard::Real { Theory::Real } else { Theory::Outline }, Terms::default());
            let Ok(goal) = claim::relevance(instance, Encoder { terms: &terms, theory, contrary: false }) else {
                return Ok(true);
            };
            let tactic = if theory == Theory::Real { Tactic::General } else { Tactic::Circuit };
            if goal.known() == Some(true) || !matches!(self.ask(goal, tactic, GLANCE / 3)?, Answer::Impossible) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn prove_instance(&mut self, instance: &Instance, over_reals: &mut bool) -> Result<Attempt, Error> {
        let mut ways = ways(instance);
        // What worked at one typing is likely to at the next, and what did not is not.
        if let Some(place) = ways.iter().position(|&way| Some(way) == self.last_way) {
            ways.rotate_left(place);
        }
        for way in ways {
            let attempt = match way {
                Way::Whole(theory, tactic, steps) => self.attempt(instance, theory, &[], tactic, steps)?,
                Way::ByCases => self.by_cases(instance, typings::splits(instance))?,
                Way::ByBytes => self.by_cases(instance, typings::byte(instance))?,
            };
            match attempt {
                // What is too much in outline is too much with real multipliers in it.
                Attempt::Spent if way == Way::Whole(Theory::Outline, Tactic::Circuit, SEARCH) => break,
                Attempt::Open | Attempt::Spent => {}
                _ => {
                    *over_reals |= matches!(way, Way::Whole(Theory::Real, ..));
                    self.last_way = Some(way);
                    return Ok(attempt);
                }
            }
        }
        Ok(Attempt::Open)
    }

    /// Proves the rule for the listed values of one of the variables, and for all its other values at once.
    fn by_cases(&mut self, instance: &Instance, splits: Vec<(Slot, Vec<u64>)>) -> Result<Attempt, Error> {
        for (slot, values) in splits {
            let terms = Terms::default();
            let encoder = Encoder { terms: &terms, theory: Theory::Outline, contrary: false };
            let Ok(goal) = claim::failure(instance, encoder, &[]) else { break };
            let variable = claim::variable(encoder, slot, 0, instance.shapes[slot].scalar);
            let is_other = terms.all(values.iter().map(|&value| !variable.equals(variable.like(value.into()))));
            let answer = self.ask(is_other & goal, Tactic::Circuit, SEARCH / 4)?;
            let mut attempt = Attempt::of(answer, instance, &[]);
            for &value in &values {
                if matches!(attempt, Attempt::Proved) {
                    attempt = self.attempt(instance, Theory::Exact, &[(slot, value)], Tactic::Circuit, GLANCE * 2)?;
                }
            }
            if matches!(attempt, Attempt::Proved | Attempt::Refuted(_)) {
                return Ok(attempt);
            }
        }
        Ok(Attempt::Open)
    }

    fn attempt(
        &mut self,
        instance: &Instance,
        theory: Theory,
        pins: &[Pin],
        tactic: Tactic,
        steps: u64,
    ) -> Result<Attempt, Error> {
        let terms = Terms::default();
        match claim::failure(instance, Encoder { terms: &terms, theory, contrary: false }, pins) {
            Ok(goal) => Ok(Attempt::of(self.ask(goal, tactic, steps)?, instance, pins)),
            Err(Unsupported) => Ok(Attempt::Open),
        }
    }

    fn ask(&mut self, goal: Term, tactic: Tactic, steps: u64) -> Result<Answer, Error> {
        if goal.known() == Some(false) {
            return Ok(Answer::Impossible);
        }
        let script = goal.terms.script(goal);
        if self.impossible.contains(&script) {
            return Ok(Answer::Impossible);
        }
        if tactic == Tactic::Decompose && script.has_integers {
            return Ok(Answer::Unknown);
        }
        let answer = self.solver.check(&script, tactic, steps * self.effort)?;
        if matches!(answer, Answer::Impossible) {
            self.impossible.insert(script);
        }
        Ok(answer)
    }
}

impl Attempt {
    fn of(answer: Answer, instance: &Instance, pins: &[Pin]) -> Attempt {
        match answer {
            Answer::Impossible => Attempt::Proved,
            Answer::Possible(model) => tester::counterexample(instance, claim::case(instance, &model, pins))
                .map_or(Attempt::Open, Attempt::Refuted),
            Answer::Unknown => Attempt::Spent,
        }
    }
}

/// The ways that are worth trying, the cheapest first.
fn ways(instance: &Instance) -> Vec<Way> {
    use {Tactic::*, Theory::*, Way::*};
    let as_reals = [Whole(Real, General, GLANCE / 6), Whole(Real, Decompose, GLANCE / 2)];
    let has = |wanted: &dyn Fn(Op) -> bool| instance.ops().any(wanted);
    match instance.standard() {
        Standard::Real => as_reals.to_vec(),
        Standard::Bounded => {
            [&[Whole(Outline, Circuit, GLANCE * 2)], &as_reals[..], &[Whole(Exact, Circuit, SEARCH / 4)]].concat()
        }
        Standard::Exact if instance.has_floats() => {
            vec![Whole(Outline, Circuit, SEARCH), Whole(Exact, Circuit, SEARCH)]
        }
        Standard::Exact => {
            let multiplies = has(&integer::multiplies);
            let shifts = has(&|op| matches!(op.signature(), Signature::Shift | Signature::BitField(_)));
            let is_polynomial =
                multiplies || has(&|op| op == Op::Shl) && has(&|op| matches!(op, Op::IAdd | Op::ISub | Op::INeg));
            let ways = [
                (is_polynomial, Whole(Polynomial, Expand, GLANCE / 10)),
                (multiplies, Whole(Outline, Circuit, SEARCH / 2)),
                (shifts && !multiplies, Whole(Bitwise, Circuit, SEARCH / 2)),
                (multiplies || shifts, ByCases),
                (true, Whole(Exact, Circuit, if multiplies { SEARCH / 3 } else { SEARCH })),
                (multiplies, ByBytes),
            ];
            ways.into_iter().filter(|way| way.0).map(|way| way.1).collect()
        }
    }
}
