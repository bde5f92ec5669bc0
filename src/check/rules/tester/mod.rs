//! Tests a rule on random values, at every type and shape that it admits. It needs no solver.

mod bounds;
mod judge;
mod ordinary;
pub mod ruin;
pub mod run;
pub mod sample;
mod shrink;
pub mod values;

use super::RuleVerdict;
use super::case::Case;
use super::instance::Instance;
use crate::check::random::dice::Dice;
use judge::{Finding, judge};
use proptest::strategy::{NewTree, Strategy};
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner};
use sample::Sampler;
use shrink::{MAX_SHRINKS, Shrinker, plainest};
use std::cell::{Cell, RefCell};
use std::fmt;

/// The fewest cases that a typing gets.
const FEWEST_CASES: usize = 2;
/// How many steps the search for a first case may take, per case requested.
const PATIENCE: usize = 40;

/// Runs about `cases` cases: a third at the first typing, a third at the other scalar ones, and a third at all.
pub fn test(instances: &[Instance], cases: usize) -> RuleVerdict {
    let live: Vec<&Instance> = instances.iter().filter(|instance| !instance.is_ruled_out()).collect();
    let is_scalar = |instance: &Instance| instance.nodes.iter().all(|node| node.shape.is_scalar());
    let scalars = live.iter().filter(|instance| is_scalar(instance)).count();
    let (mut agreed, mut typings, mut applied) = (0, 0, false);
    for (seed, instance) in (0..).zip(&live) {
        let extra = match typings {
            0 if seed < 8 => cases / 3,
            _ if is_scalar(instance) => cases / 3 / scalars,
            _ => 0,
        };
        let share = (cases / 3 / live.len() + extra).max(FEWEST_CASES);
        match test_instance(instance, share, Dice::new(seed)) {
            Ok(None) => {}
            Ok(Some(count)) => (agreed, typings, applied) = (agreed + count, typings + usize::from(count > 0), true),
            Err(counterexample) => return RuleVerdict::Refuted { counterexample },
        }
    }
    match agreed {
        0 if applied => RuleVerdict::Idle { reason: "the left side is never defined where the rule applies".into() },
        0 => RuleVerdict::Idle { reason: "the guard never holds, or some constant never has a value".into() },
        _ => ruinous(instances, cases).unwrap_or(RuleVerdict::Passed { cases: agreed, typings }),
    }
}

/// The number of cases in which the sides agreed, or `None` if the rule never applied.
fn test_instance(instance: &Instance, cases: usize, mut dice: Dice) -> Result<Option<usize>, String> {
    let mut sampler = Sampler::new(instance, (cases * PATIENCE).min(4000));
    let Some(first) = sampler.next(&mut dice) else { return Ok(None) };
    let strategy = Cases { first, source: RefCell::new((sampler, dice)) };
    let agreed = Cell::new(0);
    let outcome = runner(cases).run(&strategy, |case| match judge(instance, &case) {
        Finding::Disagreement(_) => Err(TestCaseError::fail("")),
        finding => {
            agreed.set(agreed.get() + usize::from(matches!(finding, Finding::Agreement)));
            Ok(())
        }
    });
    match outcome {
        Ok(()) => Ok(Some(agreed.get())),
        Err(TestError::Fail(reason, case)) => Err(counterexample(instance, case).unwrap_or(reason.to_string())),
        Err(TestError::Abort(reason)) => Err(reason.to_string()),
    }
}

/// If the rule fails on `case`, shrinks the case and describes the failure.
pub fn counterexample(instance: &Instance, case: Case) -> Option<String> {
    let fails = |case: &Case| if let Finding::Disagreement(found) = judge(instance, case) { Some(found) } else { None };
    plainest(case, fails).map(|(case, found)| found.describe(instance, &case))
}

/// The refutation of a rule that ruins a float result, if about `cases` cases show one.
pub fn ruinous(instances: &[Instance], cases: usize) -> Option<RuleVerdict> {
    let advice = "add a guard that excludes this, such as `(accurate)`, or mark the rule `:fast`";
    let found = ruin::refutation(instances, cases)?;
    Some(RuleVerdict::Refuted { counterexample: format!("{found}\n{advice}") })
}

/// A runner that reads no setting from the environment that could change a verdict, and writes no file.
fn runner(cases: usize) -> TestRunner {
    let config = Config {
        cases: u32::try_from(cases).unwrap_or(u32::MAX),
        max_shrink_iters: MAX_SHRINKS,
        max_shrink_time: 0,
        failure_persistence: None,
        verbose: 0,
        ..Config::default()
    };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift))
}

/// The cases of one typing in which the rule applies.
struct Cases<'a> {
    first: Case,
    source: RefCell<(Sampler<'a>, Dice)>,
}

impl fmt::Debug for Cases<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cases").field(&self.first).finish()
    }
}

impl Strategy for Cases<'_> {
    type Tree = Shrinker;
    type Value = Case;

    fn new_tree(&self, _: &mut TestRunner) -> NewTree<Self> {
        let (sampler, dice) = &mut *self.source.borrow_mut();
        Ok(Shrinker::new(sampler.next(dice).unwrap_or_else(|| self.first.clone())))
    }
}
