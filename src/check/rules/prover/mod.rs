//! Proves rules with z3.
//!
//! The rule's [`claim`] is given to the solver with several strategies, the cheapest first, until one shows that there
//! is no counterexample. A model from the solver may rely on a function that has too few axioms, so it counts as a
//! counterexample only once the tester has reproduced it.

mod claim;
mod number;
#[cfg(test)]
mod tests;
mod typings;

use super::instance::{Accuracy, Instance, instances};
use super::{Rule, RuleVerdict, invocations, tester};
use crate::ir::{Op, Signature};
use crate::rules::syntax::Slot;
use crate::semantics::smt::integer;
use crate::semantics::smt::ops::{Encoder, Theory};
use crate::semantics::smt::solver::{Answer, Solver, Tactic};
use crate::semantics::smt::term::{Script, Term, Terms};
use crate::support::error::Error;
use crate::support::hash::HashSet;
use claim::Pin;
use number::Unsupported;

/// The step limit for a strategy that works at once or not at all. z3 takes a few million steps a second.
const QUICK_STEPS: u64 = 300_000;
/// The step limit for a strategy that may need a search.
const SEARCH_STEPS: u64 = 6_000_000;
/// A proof by more cases than this first tries a batch of them in one query.
const MANY_CASES: usize = 400;
const BATCH: usize = 64;

/// Proves rules with `z3`, which it runs from the `PATH` and keeps running.
///
/// The solver's work is limited in steps and not in time, so one version of z3 always gives the same verdict.
pub struct Prover {
    solver: Solver,
    effort: u64,
    /// This rule's unsatisfiable queries so far. Different typings often lead to the same query.
    known_unsat: HashSet<Script>,
    last_strategy: Option<Strategy>,
}

/// A way to look for a proof.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// One query, with a step limit.
    Whole(Theory, Tactic, u64),
    /// One query for each likely value of a shift amount or a power of two.
    ByCases,
    /// One query for each value of an 8-bit constant.
    ByBytes,
}

/// The result of one attempt at a proof.
enum Attempt {
    Proved,
    Refuted(String),
    /// The solver's counterexample was spurious, or the claim could not be encoded.
    Open,
    /// The solver used up its steps.
    OutOfSteps,
}

impl Prover {
    /// Starts the solver. It is an error if z3 is not installed.
    pub fn new() -> Result<Prover, Error> {
        Ok(Prover { solver: Solver::start()?, effort: 1, known_unsat: HashSet::default(), last_strategy: None })
    }

    /// Multiplies the solver's step limit for each query. The default is 1.
    #[must_use]
    pub fn effort(self, effort: u32) -> Prover {
        Prover { effort: effort.max(1).into(), ..self }
    }

    /// Proves the rule at every type and shape that it admits, narrow types first, for as long as the solver can.
    /// A rule that is true over the reals is still refuted if the tester finds that it ruins a float result.
    pub fn prove(&mut self, rule: &Rule) -> Result<RuleVerdict, Error> {
        let verdict = self.solve(rule)?;
        let ruinous = (!verdict.is_failure()).then(|| tester::ruinous(&instances(rule.syntax()).0, 0));
        Ok(ruinous.flatten().unwrap_or(verdict))
    }

    fn solve(&mut self, rule: &Rule) -> Result<RuleVerdict, Error> {
        self.solver.reset()?;
        self.known_unsat.clear();
        self.last_strategy = None;
        let (instances, true) = instances(rule.syntax()) else { return Ok(RuleVerdict::Undecided) };
        let typings = typings::representatives(&instances);
        let groups: Vec<_> = typings.chunk_by(|a, b| a.0 == b.0).collect();
        let mut over_reals = false;
        for (place, group) in groups.iter().enumerate() {
            for (_, instance) in *group {
                match self.prove_instance(instance, &mut over_reals)? {
                    Attempt::Proved => {}
                    Attempt::Refuted(counterexample) => return Ok(RuleVerdict::Refuted { counterexample }),
                    _ if over_reals || invocations::is_partial(rule.syntax()) => return Ok(RuleVerdict::Undecided),
                    _ => return self.proved_only_at(&groups[..place]),
                }
            }
        }
        Ok(match self.may_apply(&typings)? {
            true if invocations::is_partial(rule.syntax()) => RuleVerdict::Undecided,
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

    /// Whether the rule can apply in one of these typings. If it cannot, a proof is vacuous.
    fn may_apply(&mut self, group: &[(u8, &Instance)]) -> Result<bool, Error> {
        for (_, instance) in group {
            let (theory, terms) =
                (if instance.accuracy() == Accuracy::Real { Theory::Real } else { Theory::Abstract }, Terms::default());
            let Ok(goal) = claim::relevance(instance, Encoder { terms: &terms, theory, contrary: false }) else {
                return Ok(true);
            };
            let tactic = if theory == Theory::Real { Tactic::General } else { Tactic::Circuit };
            if goal.known() == Some(true) || !matches!(self.ask(goal, tactic, QUICK_STEPS / 3)?, Answer::Unsat) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn prove_instance(&mut self, instance: &Instance, over_reals: &mut bool) -> Result<Attempt, Error> {
        let mut strategies = strategies(instance);
        // The strategy that worked for the last typing is likely to work again, so start with it.
        if let Some(place) = strategies.iter().position(|&strategy| Some(strategy) == self.last_strategy) {
            strategies.rotate_left(place);
        }
        for strategy in strategies {
            let attempt = match strategy {
                Strategy::Whole(theory, tactic, steps) => self.attempt(instance, theory, &[], tactic, steps)?,
                Strategy::ByCases => self.by_cases(instance, typings::splits(instance))?,
                Strategy::ByBytes => self.by_cases(instance, typings::byte(instance))?,
            };
            match attempt {
                // If the abstract query is too hard, the exact one with its multipliers is too.
                Attempt::OutOfSteps if strategy == Strategy::Whole(Theory::Abstract, Tactic::Circuit, SEARCH_STEPS) => {
                    break;
                }
                Attempt::Open | Attempt::OutOfSteps => {}
                _ => {
                    *over_reals |= matches!(strategy, Strategy::Whole(Theory::Real, ..));
                    self.last_strategy = Some(strategy);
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
            let encoder = Encoder { terms: &terms, theory: Theory::Abstract, contrary: false };
            let Ok(goal) = claim::failure(instance, encoder, &[]) else { break };
            let variable = claim::variable(encoder, slot, 0, instance.shapes[slot].scalar);
            let is_other = terms.all(values.iter().map(|&value| !variable.equals(variable.like(value.into()))));
            let answer = self.ask(is_other & goal, Tactic::Circuit, SEARCH_STEPS / 4)?;
            let mut attempt = Attempt::of(answer, instance, &[]);
            for batch in values.chunks(BATCH) {
                if values.len() > MANY_CASES
                    && matches!(attempt, Attempt::Proved)
                    && self.expands(instance, slot, batch)?
                {
                    continue;
                }
                for &value in batch {
                    if matches!(attempt, Attempt::Proved) {
                        attempt =
                            self.attempt(instance, Theory::Exact, &[(slot, value)], Tactic::Circuit, QUICK_STEPS * 2)?;
                    }
                }
            }
            if matches!(attempt, Attempt::Proved | Attempt::Refuted(_)) {
                return Ok(attempt);
            }
        }
        Ok(Attempt::Open)
    }

    /// Whether both sides multiply out to the same polynomial for each of these values of a variable.
    fn expands(&mut self, instance: &Instance, slot: Slot, values: &[u64]) -> Result<bool, Error> {
        let terms = Terms::default();
        let encoder = Encoder { terms: &terms, theory: Theory::Polynomial, contrary: false };
        let failures = values.iter().map(|&value| claim::failure(instance, encoder, &[(slot, value)]));
        let Ok(failures) = failures.collect::<Result<Vec<_>, _>>() else { return Ok(false) };
        Ok(matches!(self.ask(terms.any(failures), Tactic::Expand, QUICK_STEPS)?, Answer::Unsat))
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
            return Ok(Answer::Unsat);
        }
        let script = goal.terms.script(goal);
        if self.known_unsat.contains(&script) {
            return Ok(Answer::Unsat);
        }
        if tactic == Tactic::Decompose && script.has_integers {
            return Ok(Answer::Unknown);
        }
        let answer = self.solver.check(&script, tactic, steps * self.effort)?;
        if matches!(answer, Answer::Unsat) {
            self.known_unsat.insert(script);
        }
        Ok(answer)
    }
}

impl Attempt {
    fn of(answer: Answer, instance: &Instance, pins: &[Pin]) -> Attempt {
        match answer {
            Answer::Unsat => Attempt::Proved,
            Answer::Sat(model) => tester::counterexample(instance, claim::case(instance, &model, pins))
                .map_or(Attempt::Open, Attempt::Refuted),
            Answer::Unknown => Attempt::OutOfSteps,
        }
    }
}

/// The strategies that are worth trying, the cheapest first.
fn strategies(instance: &Instance) -> Vec<Strategy> {
    use {Strategy::*, Tactic::*, Theory::*};
    let as_reals = [Whole(Real, General, QUICK_STEPS / 6), Whole(Real, Decompose, QUICK_STEPS / 2)];
    let has = |wanted: &dyn Fn(Op) -> bool| instance.ops().any(wanted);
    match instance.accuracy() {
        Accuracy::Real => as_reals.to_vec(),
        Accuracy::Bounded => {
            [&[Whole(Abstract, Circuit, QUICK_STEPS * 2)], &as_reals[..], &[Whole(Exact, Circuit, SEARCH_STEPS / 4)]]
                .concat()
        }
        Accuracy::Exact if instance.has_floats() => {
            vec![Whole(Abstract, Circuit, SEARCH_STEPS), Whole(Exact, Circuit, SEARCH_STEPS)]
        }
        Accuracy::Exact => {
            let multiplies = has(&integer::multiplies);
            let shifts = has(&|op| matches!(op.signature(), Signature::Shift | Signature::BitField(_)));
            let is_polynomial =
                multiplies || has(&|op| op == Op::Shl) && has(&|op| matches!(op, Op::IAdd | Op::ISub | Op::INeg));
            let strategies = [
                (is_polynomial, Whole(Polynomial, Expand, QUICK_STEPS / 10)),
                (multiplies, Whole(Abstract, Circuit, SEARCH_STEPS / 2)),
                (shifts && !multiplies, Whole(Bitwise, Circuit, SEARCH_STEPS / 2)),
                (multiplies || shifts, ByCases),
                (true, Whole(Exact, Circuit, if multiplies { SEARCH_STEPS / 3 } else { SEARCH_STEPS })),
                (multiplies, ByBytes),
            ];
            strategies.into_iter().filter(|strategy| strategy.0).map(|strategy| strategy.1).collect()
        }
    }
}
