//! Tests and proves the built-in rules, and checks that the tester and the prover tell true rules from false ones.

mod built_in;
mod floats;
mod mutation;

use eggshade::{Prover, Rule, RuleVerdict};
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many random cases each rule gets here.
const CASES: usize = 400;

fn true_rules() -> Vec<Rule> {
    Rule::parse("true.rules", include_str!("true.rules")).unwrap()
}

fn false_rules() -> Vec<Rule> {
    Rule::parse("false.rules", include_str!("false.rules")).unwrap()
}

fn one(text: &str) -> Rule {
    Rule::parse("one.rules", text).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

/// Fails with every rule whose verdict is not as expected.
fn expect(verdicts: impl IntoIterator<Item = (Rule, RuleVerdict)>, is_expected: impl Fn(&RuleVerdict) -> bool) {
    let odd = verdicts.into_iter().filter(|(_, verdict)| !is_expected(verdict));
    let odd: Vec<_> =
        odd.map(|(rule, verdict)| format!("{}:{}: {rule}: {verdict}", rule.file(), rule.line())).collect();
    assert!(odd.is_empty(), "\n{}", odd.join("\n"));
}

fn tested(rules: Vec<Rule>) -> impl Iterator<Item = (Rule, RuleVerdict)> {
    rules.into_iter().map(|rule| (rule.clone(), rule.test(CASES)))
}

/// Runs `check` on each rule, with one solver for each core.
fn in_parallel<T: Send>(rules: &[Rule], check: impl Fn(&mut Prover, &Rule) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut prover = Prover::new().unwrap_or_else(|error| panic!("{error}"));
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        places.map_while(|place| Some((place, check(&mut prover, rules.get(place)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores.min(rules.len())).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    results.sort_by_key(|&(place, _)| place);
    results.into_iter().map(|(_, result)| result).collect()
}

fn proved(rules: Vec<Rule>) -> impl Iterator<Item = (Rule, RuleVerdict)> {
    let verdicts = in_parallel(&rules, |prover, rule| prover.prove(rule).unwrap());
    rules.into_iter().zip(verdicts)
}

#[test]
fn every_built_in_rule_passes_its_test() {
    expect(tested(Rule::built_in()), |verdict| !verdict.is_failure());
}

#[test]
fn the_tester_passes_true_rules_and_refutes_false_ones() {
    expect(tested(true_rules()), |verdict| matches!(verdict, RuleVerdict::Passed { .. }));
    expect(tested(false_rules()), |verdict| matches!(verdict, RuleVerdict::Refuted { .. }));
}

#[test]
fn the_prover_proves_true_rules() {
    expect(proved(true_rules()), |verdict| matches!(verdict, RuleVerdict::Proved { .. }));
}

#[test]
fn the_prover_refutes_false_rules_without_the_testers_search() {
    let (subtle, plain) = false_rules().into_iter().partition(|rule| rule.name().starts_with("tester-"));
    expect(proved(plain), |verdict| matches!(verdict, RuleVerdict::Refuted { .. }));
    expect(proved(subtle), |verdict| !matches!(verdict, RuleVerdict::Proved { over_reals: false, .. }));
}

#[test]
fn the_prover_finds_what_no_test_would() {
    let rule = one("(rule a (ieq (xor (imul (as i32 ?x) 77) 0x1234567) 0x7654321) => false)");
    assert!(!rule.test(CASES).is_failure());
    expect(proved(vec![rule]), |verdict| verdict.to_string().contains("the left side gives true"));
}

#[test]
fn giving_up_is_not_a_proof() {
    let halves = "(iadd (imul (and ?a 15) ?b) (shl (imul (ushr ?a 4) ?b) 4))";
    let rule = one(&format!("(rule a (imul (as i64 ?a) ?b) => {halves})"));
    expect(proved(vec![rule]), |verdict| *verdict == RuleVerdict::Undecided);
}

#[test]
fn a_rule_that_never_applies_is_a_failure() {
    let rules = [
        "(rule a (iadd ?x #c) => ?x :if (and (< #c 4) (> #c 9)))",
        "(rule a (iadd ?x 0) => ?x :if (= (bits ?x) 24))",
        "(rule a (iadd ?x 0) => (iadd ?x (/ 1 0)))",
        "(rule a (shl ?x 64) => 0)",
    ];
    let verdicts = tested(rules.map(one).into()).chain(proved(rules.map(one).into()));
    expect(verdicts, |verdict| matches!(verdict, RuleVerdict::Idle { .. }));
}

#[test]
fn a_counterexample_is_shrunk() {
    let verdict = one("(rule a (umin ?x 1000) => ?x)").test(CASES);
    assert_eq!(
        verdict.to_string(),
        "refuted\n  ?x: i32 = 0xffffffff (-1)\n  the left side gives 1000\n  the right side gives 0xffffffff (-1)"
    );
}

#[test]
fn a_rule_prints_as_it_could_be_written() {
    let rules = Rule::parse("my.rules", "\n(rule OP-same (OP ?x ?x) ; twice\n => ?x :for (OP and or))").unwrap();
    assert_eq!(rules[1].to_string(), "(rule or-same (or ?x ?x) => ?x)");
    assert_eq!((rules[1].name(), rules[1].file(), rules[1].line()), ("or-same", "my.rules", 2));
}

#[cfg(feature = "cli")]
#[test]
fn without_a_solver_testing_works_and_proving_says_what_to_install() {
    let run = |command: &str| {
        let mut eggshade = std::process::Command::new(env!("CARGO_BIN_EXE_eggshade"));
        let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/proofs/true.rules");
        eggshade.args(["rules", command, rules, "--name", "mul-one"]).env("PATH", "").output().unwrap()
    };
    assert_eq!(String::from_utf8_lossy(&run("test").stdout), "1 rule: 1 passed, 0 failed\n");
    let proving = run("prove");
    assert_eq!(proving.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&proving.stderr).contains("install z3"));
}

#[test]
fn the_identities_of_other_compilers_can_be_written_and_pass_their_tests() {
    for text in [include_str!("wanted.rules"), include_str!("ported.rules")] {
        for rule in Rule::parse("other.rules", text).unwrap() {
            let verdict = rule.test(300);
            assert!(!verdict.is_failure(), "{}: {verdict}", rule.name());
        }
    }
}
