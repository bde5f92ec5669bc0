use super::*;

fn fault(text: &str) -> String {
    RuleFile::checked("my.rules", text)
        .and_then(|file| RuleSet::new(vec![file]).settle_names())
        .unwrap_err()
        .to_string()
}

#[test]
fn the_built_in_rules_are_well_typed_and_have_distinct_names() {
    let all = BUILT_IN.iter().chain(LISTING);
    let files = all.map(|(name, text)| RuleFile::checked(name, text).unwrap_or_else(|e| panic!("{e}")));
    RuleSet::new(files.collect()).settle_names().unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn the_build_outlines_the_built_in_rules_as_reading_them_does() {
    let outlines = |file: RuleFile| file.entries.iter().map(|entry| (entry.start, entry.outline)).collect::<Vec<_>>();
    for (name, text) in BUILT_IN {
        assert_eq!(outlines(RuleFile::built_in(name, text)), outlines(RuleFile::checked(name, text).unwrap()));
    }
}

#[test]
fn mistakes_are_shown_with_their_place_and_a_suggestion() {
    for (text, message, help) in [
        ("(rule a (iadd ?x 0) => ?x", "never closed", "add a `)`"),
        ("(rule a (iadd ?x 0) => ?x\n(rule b (iadd ?x 0) => ?x))", "never closed", "add a `)`"),
        ("(rule a (idad ?x 0) => ?x)", "unknown op `idad`", "`iadd`"),
        ("(rule a (iadd ?x 0) => ?y)", "`?y` is not bound", "`?x`"),
        ("(rule a (iadd ?x #c) => ?x :if (pow3 #c))", "unknown guard or function `pow3`", "`pow2`"),
        ("(rule a (fadd ?x 0.0) => ?x :needs (nzs))", "unknown freedom", "`nsz`"),
        ("(rule a (fadd ?x 0) => ?x)", "no value can match", "`1.0`"),
        ("(rule a (fadd ?x ?y) => (iadd ?x ?y))", "cannot have the type", "`1.0`"),
        ("(rule a (iadd ?x #c) => ?x :if (+ #c 1))", "not true or false", "compare"),
        ("(rule a (iadd ?x) => ?x)", "takes 2 operands, not 1", "give it"),
        ("(rule a (iadd ?x 0) -> ?x)", "expected `=>`", "LEFT => RIGHT"),
        ("(rule a ?x => ?x)", "must be an op", "for instance"),
        ("(rule a (OP ?x ?x) => ?x :for (OP and or))", "already a rule called `a`", "my.rules:2"),
        ("(rule a (iadd ?x 0 :for (A b)) => ?x)", "placeholder", "comes last"),
        ("(version 2)", "format 2", "newer"),
        ("(rule)", "name", "add-zero"),
        ("()", "expected `rule`", "(rule …)"),
    ] {
        let shown = fault(&format!("; é\n{text}"));
        let parts = [message, help, "my.rules:2:", "^"];
        assert!(parts.iter().all(|part| shown.contains(part)), "{text}:\n{shown}");
    }
}

#[test]
fn files_may_be_saved_in_any_editor() {
    let text = "\u{feff}; größer\r\n(version 1)\r\n(rule\tadd-zero\r\n\t(iadd ?x 0) => ?x) ; fin";
    let file = RuleFile::checked("my.rules", text).unwrap();
    assert_eq!(file.rule(&file.entries[0]).name, "add-zero");
}

#[test]
fn a_family_has_one_rule_for_each_value() {
    let text = "(rule MIN-of-MAX (MIN ?x (MAX ?x #c)) => ?x :for (MIN umin smin) (MAX umax smax))";
    let file = RuleFile::checked("my.rules", text).unwrap();
    let names: Vec<&str> = file.entries.iter().map(|entry| file.rule(entry).name.as_str()).collect();
    assert_eq!(names, ["umin-of-umax", "smin-of-smax"]);
    let operands = OpSet::of(Op::SMax);
    assert_eq!(file.entries[1].outline, Outline { root: Op::SMin, operands, below: OpSet::CONSTANT, depth: 2 });
}

#[test]
fn deep_nesting_is_refused() {
    assert!(fault(&"(".repeat(100_000)).contains("nest only 32 deep"));
}

#[test]
fn the_manual_has_every_function_and_query() {
    let manual = include_str!("../../docs/rules.md").replace("\\|", "|");
    let names = expr::Function::NAMES.iter().chain(expr::Query::NAMES);
    let missing: Vec<_> = names.filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "docs/rules.md lacks {missing:?}");
}
