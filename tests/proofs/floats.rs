//! Rules that are true over the reals are also judged in floats.

use super::{CASES, expect, one, proved, tested};
use eggshade::{Rule, RuleVerdict};

fn is_ruinous(verdict: &RuleVerdict) -> bool {
    matches!(verdict, RuleVerdict::Refuted { counterexample, .. } if counterexample.contains("in floats"))
}

#[test]
fn the_tester_and_the_prover_refute_ruinous_rules() {
    let rules = Rule::parse("ruinous.rules", include_str!("ruinous.rules")).unwrap();
    expect(tested(rules.clone()), is_ruinous);
    expect(proved(rules[..6].to_vec()), is_ruinous);
}

#[test]
fn harmless_rules_pass_and_only_those_that_harm_halves_get_a_note() {
    let rules = Rule::parse("harmless.rules", include_str!("harmless.rules")).unwrap();
    expect(tested(rules.clone()), |verdict| matches!(verdict, RuleVerdict::Passed { .. }));
    for rule in rules {
        assert_eq!(rule.note().is_some(), rule.name().starts_with("noted-"), "{rule}: {:?}", rule.note());
        assert_eq!(rule.warning(), None, "{rule}");
    }
}

#[test]
fn a_refutation_shows_the_input_and_what_to_do() {
    let verdict = one("(rule a (fabs ?x) => (fabs (fsub (fadd ?x 1e8) 1e8)) :needs (reassoc))").test(CASES);
    let expected = "refuted\n  ?x: f32 = 1.0\n  the left side gives 1.0\n  the right side gives 0.0\n  \
        in floats the right side loses over half of its bits\n  \
        add a guard that excludes this, such as `(accurate)`, or mark the rule `:fast`";
    assert_eq!(verdict.to_string(), expected);
}

#[test]
fn a_wrongly_named_freedom_gets_a_warning() {
    for (sides, named, wanted) in [
        ("(fdiv ?x #c) => (fmul ?x (/ 1.0 #c))", "reassoc", "recip"),
        ("(fdiv ?a ?b) => (fmul ?a (fdiv 1.0 ?b))", "contract", "recip"),
        ("(fadd (fmul ?a ?b) ?c) => (ffma ?a ?b ?c)", "approx", "contract"),
        ("(fmul (fmul ?a ?b) ?c) => (fmul ?a (fmul ?b ?c))", "contract", "reassoc"),
        ("(fadd (fmul ?k ?a) (fmul ?k ?b)) => (fmul ?k (fadd ?a ?b))", "recip", "reassoc"),
        ("(fmul (exp ?a) (exp ?b)) => (exp (fadd ?a ?b))", "reassoc", "approx"),
    ] {
        let warning = |freedom| one(&format!("(rule a {sides} :needs ({freedom} nsz))")).warning();
        let expected = format!("which needs `{wanted}`, but it names `{named}`;");
        assert!(warning(named).is_some_and(|text| text.contains(&expected)), "{sides}: {:?}", warning(named));
        assert_eq!(warning(wanted), None);
    }
}

#[test]
fn the_built_in_rules_name_their_freedoms() {
    let warned = |rule: &Rule| Some(format!("{}: {}", rule.name(), rule.warning()?));
    assert_eq!(Rule::built_in().iter().filter_map(warned).collect::<Vec<_>>(), [""; 0]);
}
