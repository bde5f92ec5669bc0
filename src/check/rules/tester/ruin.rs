//! Looks for ordinary inputs on which a rule that is true over the reals ruins a float result.
//!
//! A result is ruined if the right side loses over half of its significant bits or is not finite, while the left side
//! is accurate. The left side must stay accurate when its steps are rounded differently. Otherwise it was only lucky,
//! and the rule would be blamed for a cancellation that both sides have.

use super::super::case::{Case, Match, show};
use super::super::instance::{Accuracy, Instance};
use super::ordinary;
use super::run::{Arithmetic, Run};
use super::sample::Sampler;
use super::shrink::plainest;
use crate::check::random::dice::Dice;
use crate::ir::{Datum, Freedoms, Op, Scalar};
use crate::rules::expr::{Expr, Safety};
use crate::rules::safety::Candidate;

/// The fewest cases that a search tries.
const FEWEST_CASES: usize = 1500;
/// How many typings of one width are searched.
const TYPINGS: usize = 3;
/// The search is a random walk, which starts afresh after this many steps.
const WALK: usize = 50;
/// How many changes the search for a case that satisfies the guard may try.
const PATIENCE: usize = 2000;
/// How many runs with other roundings must leave the left side accurate.
const ROUGH_RUNS: u64 = 24;

/// A counterexample that refutes the rule. One at 16 bits counts only if the rule is for no other width, or if the
/// optimizer would not hold the rule back there.
pub fn refutation(instances: &[Instance], cases: usize) -> Option<String> {
    let [half, single, double] = [16, 32, 64].map(|bits| typings(instances, bits));
    let wide = if single.is_empty() { double } else { single };
    let only_fuses = |instance: &&Instance| !instance.rule.needs.intersects(Freedoms::REARRANGE - Freedoms::CONTRACT);
    let halves_count = wide.is_empty() || half.iter().any(only_fuses);
    search(&wide, cases).or_else(|| halves_count.then(|| search(&half, cases))?)
}

/// A counterexample at 16 bits.
pub fn at_16_bits(instances: &[Instance]) -> Option<String> {
    search(&typings(instances, 16), FEWEST_CASES)
}

/// The commonest typings in which the rule applies and its narrowest float has this width.
fn typings<'a>(instances: &'a [Instance<'a>], bits: u8) -> Vec<&'a Instance<'a>> {
    let is_judged = |instance: &&Instance| {
        instance.accuracy() == Accuracy::Real
            && !instance.rule.is_fast
            && narrowest(instance, instance.nodes.len()).bits == bits
            && !instance.is_ruled_out()
    };
    let applies = |instance: &&Instance| Sampler::new(instance, PATIENCE).next(&mut Dice::new(0)).is_some();
    instances.iter().filter(is_judged).take(8 * TYPINGS).filter(applies).take(TYPINGS).collect()
}

/// The narrowest float type among the first `count` nodes.
fn narrowest(instance: &Instance, count: usize) -> Scalar {
    let floats = instance.nodes[..count].iter().map(|node| node.shape.scalar).filter(|scalar| scalar.is_float());
    floats.min_by_key(|scalar| scalar.bits).unwrap_or(Scalar::F32)
}

/// The first typing gets most of the cases, since it has the fewest lanes.
fn search(typings: &[&Instance], cases: usize) -> Option<String> {
    (0..).zip(typings).find_map(|(seed, instance)| {
        let share = cases.max(FEWEST_CASES) / if seed == 0 { 1 } else { 10 };
        let found = walk(instance, share, Dice::new(seed))?;
        let (case, ending) = plainest(found, |case| ruin(instance, case))?;
        let names = Run::to_names(instance, &case, &mut Arithmetic::Exact);
        let mut lines = Match { instance, case: &case, nodes: &names.values }.describe();
        lines.push(ending);
        Some(lines.join("\n"))
    })
}

/// Changes a few variables at a time, and keeps each change after which the rule still applies.
fn walk(instance: &Instance, steps: usize, mut dice: Dice) -> Option<Case> {
    let mut sampler = Sampler::new(instance, PATIENCE);
    for _ in 0..steps.div_ceil(WALK) {
        let Some(mut case) = sampler.next(&mut dice) else { continue };
        let mut values = Vec::new();
        for _ in 0..WALK {
            let changed = ordinary::change(instance, &case, &values, &mut dice);
            let Some(run) = Run::new(instance, &changed, Arithmetic::Exact) else { continue };
            if may_be_ruined(instance, &run) && ruin(instance, &changed).is_some() {
                return Some(changed);
            }
            (case, values) = (changed, run.values);
        }
    }
    None
}

/// The relative error that costs half of the significant bits.
fn ruinous_error(instance: &Instance) -> f64 {
    libm::sqrt(narrowest(instance, instance.left + 1).epsilon() / 2.0)
}

/// One lane as a number, unless it is undefined or not finite.
fn number(value: &Option<Datum>, lane: usize) -> Option<f64> {
    let value = value.as_ref().filter(|value| value.undefined >> lane & 1 == 0)?;
    let (scalar, bits) = (value.shape.scalar, value.lanes[lane]);
    Some(if scalar.is_float() { scalar.decode(bits) } else { bits as f64 }).filter(|number| number.is_finite())
}

/// Whether a lane of the result is within a relative `error` of `wanted`. Integers and truths must be equal.
fn is_near(result: &Option<Datum>, lane: usize, wanted: f64, error: f64) -> bool {
    let allowed = |scalar: Scalar| if scalar.is_float() { error * wanted.abs() + scalar.least_normal() } else { 0.0 };
    let both = number(result, lane).zip(result.as_ref());
    both.is_some_and(|(actual, datum)| (actual - wanted).abs() <= allowed(datum.shape.scalar))
}

/// A quick test, which compares the sides only with each other.
fn may_be_ruined(instance: &Instance, run: &Run) -> bool {
    let (left, right, error) = (&run.values[instance.left], &run.values[instance.right], ruinous_error(instance));
    (0..instance.nodes[instance.left].shape.lanes())
        .any(|lane| number(left, lane).is_some_and(|left| !is_near(right, lane, left, error / 2.0)))
}

/// If the default float mode would apply the rule to this case and ruin the result, says what each side gives.
fn ruin(instance: &Instance, case: &Case) -> Option<String> {
    ordinary::is_ordinary(instance, case).then_some(())?;
    let run = Run::new(instance, &with_default_guards(instance, case), Arithmetic::Exact)?;
    let (left, right, shape) =
        (&run.values[instance.left], &run.values[instance.right], instance.nodes[instance.left].shape);
    run.values[..=instance.left].iter().flatten().all(|value| !nearly_overflows(value)).then_some(())?;
    let (real, error) = (Run::left_side(instance, case, Arithmetic::Wide), ruinous_error(instance));
    // The left side must be better by a clear margin: 4 times at 16 bits, and 28 times at 32.
    let slight = libm::pow(error, 1.4);
    let is_ruined = |&lane: &usize| {
        // The left side may get a finite result by way of a pole, where real numbers have no value.
        let Some(wanted) = number(&real, lane).or(number(left, lane)) else { return false };
        let nearly_underflows =
            shape.scalar.is_float() && wanted != 0.0 && wanted.abs() < 2.0 * shape.scalar.least_normal();
        let rough = |seed| Run::left_side(instance, case, Arithmetic::Rough(Dice::new(seed)));
        !nearly_underflows
            && !is_near(right, lane, wanted, error)
            && is_near(left, lane, wanted, slight)
            && (0..ROUGH_RUNS).all(|seed| is_near(&rough(seed), lane, wanted, slight))
    };
    let harm = match number(right, (0..shape.lanes()).find(is_ruined)?) {
        None => "has no finite result",
        Some(_) if shape.scalar.is_float() => "loses over half of its bits",
        Some(_) => "rounds its way to the wrong answer",
    };
    let right = right.as_ref().map_or("has undefined behaviour".into(), |value| format!("gives {}", show(value)));
    Some(format!(
        "the left side gives {}\nthe right side {right}\nin floats the right side {harm}",
        show(left.as_ref()?)
    ))
}

fn nearly_overflows(value: &Datum) -> bool {
    let scalar = value.shape.scalar;
    let is_near = |lane: f64| lane.is_finite() && scalar.decode(scalar.encode(2.0 * lane)).is_infinite();
    scalar.is_float() && value.floats().any(is_near)
}

/// `case`, with each safety guard answered as the analysis would answer it in the default float mode, if it knew the
/// tightest bounds.
fn with_default_guards(instance: &Instance, case: &Case) -> Case {
    let names = Run::to_names(instance, case, &mut Arithmetic::Exact);
    let bindings = Match { instance, case, nodes: &names.values };
    let shape = instance.nodes[instance.left].shape;
    let candidate = Candidate { rule: instance.rule, bindings: &bindings, shape, is_fast: false, is_relaxed: false };
    // These two guards assume well-behaved matrices. That excuses another order of their products, and nothing else.
    let is_matrix_chain = instance.ops().all(|op| matches!(op, Op::MatMul | Op::MatVec | Op::VecMat | Op::Transpose));
    let mut hints = case.hints;
    for (bit, hint) in instance.hints.iter().enumerate() {
        let holds = match **hint {
            Expr::Safety(Safety::Direction(_) | Safety::Projection(_)) => !is_matrix_chain,
            Expr::Safety(guard) => candidate.satisfies(guard),
            _ => continue,
        };
        hints = hints & !(1 << (bit % 64)) | u64::from(holds) << (bit % 64);
    }
    Case { hints, ..case.clone() }
}
