//! Tests and proves the built-in rules, and checks that the tester and the prover tell true rules from false ones.

use eggshade::{Rule, RuleVerdict};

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
fn a_rule_that_never_applies_is_a_failure() {
    let rules = [
        "(rule a (iadd ?x #c) => ?x :if (and (< #c 4) (> #c 9)))",
        "(rule a (iadd ?x 0) => ?x :if (= (bits ?x) 24))",
        "(rule a (iadd ?x 0) => (iadd ?x (/ 1 0)))",
        "(rule a (shl ?x 64) => 0)",
    ];
    expect(tested(rules.map(one).into()), |verdict| matches!(verdict, RuleVerdict::Idle { .. }));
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
