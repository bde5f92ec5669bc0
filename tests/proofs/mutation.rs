//! Breaks the built-in rules in small ways. Each mutant must be rejected, unless it is still true.
//!
//! A run takes one mutant of every few rules. `MUTANTS=all` takes every mutant of every rule.

use super::{CASES, in_parallel};
use eggshade::{Prover, Rule, RuleVerdict};

/// One rule in so many is mutated.
const STRIDE: usize = 5;

/// An op is swapped for the next in its group.
const GROUPS: &[&str] = &[
    "iadd isub imul",
    "udiv sdiv umod srem smod",
    "ineg iabs isign",
    "umin umax smin smax",
    "and or xor",
    "shl ushr sshr",
    "ubfe sbfe",
    "zext sext",
    "utof stof",
    "ftou ftos",
    "ieq ine ult ule slt sle",
    "feq fne flt fle fueq fune fult fule",
    "fadd fsub fmul fdiv",
    "fneg fabs fsign",
    "fmin fmax nmin nmax",
    "floor ceil ftrunc fract",
    "sqrt rsqrt exp exp2 log log2 sin cos",
    "rcp rsq lg2 ex2",
    "umulhi smulhi",
    "dot distance",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    SwapAnOp,
    DropAGuard,
    DropAFreedom,
    MoveAConstant,
}

const CHANGES: [Change; 4] = [Change::DropAGuard, Change::DropAFreedom, Change::MoveAConstant, Change::SwapAnOp];

/// The place after the form that starts at `start`.
fn end_of_form(tokens: &[&str], start: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &&str| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0
    };
    start + tokens[start..].iter().position(closes).unwrap() + 1
}

/// The texts of the mutants that one kind of change makes.
fn mutants(rule: &Rule, change: Change) -> Vec<String> {
    let text = rule.to_string().replace('(', " ( ").replace(')', " ) ");
    let tokens: Vec<&str> = text.split_whitespace().collect();
    let replace = |from: usize, to: usize, with: &str| [&tokens[..from], &[with], &tokens[to..]].concat().join(" ");
    let option = |name: &str| tokens.iter().position(|token| *token == name);
    // Each item of the list at `open` in turn, from item `first` on.
    let without_items = |open: usize, first: usize| {
        let starts = std::iter::successors(Some(open + 1), |&at| (tokens[at] != ")").then(|| end_of_form(&tokens, at)));
        let starts: Vec<usize> = starts.skip(first).collect();
        starts.windows(2).map(|item| replace(item[0], item[1], "")).collect()
    };
    let sides = 3..end_of_form(&tokens, option("=>").unwrap() + 1);
    let changed = |new: &dyn Fn(&str) -> Option<String>| {
        sides.clone().filter_map(|at| Some(replace(at, at + 1, &new(tokens[at])?))).collect()
    };
    match (change, option(":if"), option(":needs")) {
        (Change::SwapAnOp, ..) => changed(&|token| {
            let group = GROUPS.iter().find(|group| group.split(' ').any(|op| op == token))?;
            group.split(' ').cycle().skip_while(|op| *op != token).nth(1).map(str::to_owned)
        }),
        (Change::MoveAConstant, ..) => changed(&|token| match token.parse::<i64>() {
            Ok(int) => Some((int + 1).to_string()),
            _ => token.parse::<f64>().ok().filter(|real| real.is_finite()).map(|real| format!("{:?}", real + 1.0)),
        }),
        (Change::DropAGuard, Some(at), _) if tokens[at + 2] == "and" => without_items(at + 1, 1),
        (Change::DropAGuard, Some(at), _) => vec![replace(at, end_of_form(&tokens, at + 1), "")],
        (Change::DropAFreedom, _, Some(at)) => without_items(at + 1, 0),
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Rejected,
    StillTrue,
    /// A long test finds no fault, and the solver gives up.
    Unsettled,
    /// The tester refutes it and the prover proves it, so one of them is wrong.
    Disputed,
}

fn fate(prover: &mut Prover, mutant: &Rule) -> Fate {
    // The reals know nothing of infinities or of error bounds.
    let is_beyond_the_reals =
        |counterexample: &str| ["finite", "Vulkan", "sign", "in floats"].iter().any(|it| counterexample.contains(it));
    match (mutant.test(CASES), prover.prove(mutant).unwrap()) {
        (RuleVerdict::Refuted { counterexample, .. }, RuleVerdict::Proved { over_reals, .. }) => {
            if over_reals && is_beyond_the_reals(&counterexample) { Fate::Rejected } else { Fate::Disputed }
        }
        (tested, proved) if tested.is_failure() || proved.is_failure() => Fate::Rejected,
        (_, RuleVerdict::Proved { .. }) => Fate::StillTrue,
        _ if mutant.test(10 * CASES).is_failure() => Fate::Rejected,
        _ => Fate::Unsettled,
    }
}

#[test]
fn mutants_of_the_built_in_rules_are_rejected_unless_still_true() {
    let is_thorough = std::env::var_os("MUTANTS").is_some_and(|value| value == "all");
    let (mut changes, mut rules) = (Vec::new(), Vec::new());
    for (turn, rule) in Rule::built_in().iter().step_by(if is_thorough { 1 } else { STRIDE }).enumerate() {
        let all = (0..CHANGES.len()).map(|offset| CHANGES[(turn + offset) % CHANGES.len()]).flat_map(|change| {
            let texts = mutants(rule, change);
            let order = (0..texts.len()).map(move |offset| texts[(turn + offset) % texts.len()].clone());
            order.filter_map(move |text| Some((change, Rule::parse("mutant.rules", &text).ok()?.remove(0))))
        });
        for (change, mutant) in all.take(if is_thorough { usize::MAX } else { 1 }) {
            changes.push(change);
            rules.push(mutant);
        }
    }
    let fates = in_parallel(&rules, fate);
    let with = |wanted| {
        rules.iter().zip(&fates).filter(|&(_, &fate)| fate == wanted).map(|(rule, _)| rule).collect::<Vec<_>>()
    };
    let (rejected, still_true, unsettled) =
        (with(Fate::Rejected).len(), with(Fate::StillTrue).len(), with(Fate::Unsettled));
    println!("{} mutants: {rejected} rejected, {still_true} still true, unsettled: {unsettled:#?}", rules.len());
    assert!(with(Fate::Disputed).is_empty(), "refuted and yet proved: {:#?}", with(Fate::Disputed));
    // As with the rules themselves, a few that are true are beyond the solver.
    assert!(unsettled.len() * 20 <= rules.len());
    assert!(rejected > 2 * still_true);
    for change in CHANGES {
        assert!(
            changes.iter().zip(&fates).any(|pair| pair == (&change, &Fate::Rejected)),
            "no {change:?} was rejected"
        );
    }
}
