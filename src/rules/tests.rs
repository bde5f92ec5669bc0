use super::outline::Outline;
use super::*;
use crate::ir::Op;

fn error_of(text: &str) -> String {
    RuleFile::checked("my.rules", text)
        .and_then(|file| RuleSet::new(vec![file]).settle_names())
        .unwrap_err()
        .to_string()
}

fn compiled(text: &str) -> RuleSet {
    RuleSet::new(vec![RuleFile::checked("my.rules", text).unwrap_or_else(|error| panic!("{error}"))])
}

#[test]
fn the_built_in_rules_are_what_their_files_compile_to() {
    for file in built_in::all() {
        let text = std::fs::read_to_string(format!("{}/{}", env!("CARGO_MANIFEST_DIR"), file.name)).unwrap();
        assert_eq!(format!("{:?}", file.tables), format!("{:?}", compile::compile(&text, &[]).unwrap()));
    }
}

#[test]
fn encoding_keeps_every_built_in_rule() {
    let rules = RuleSet::new(built_in::all());
    for id in rules.ids() {
        let tokens = lexer::Lexer::new(rules.source(id)).next_form().unwrap().unwrap();
        let sexp = sexp::Sexp::parse(tokens.iter().map(|token| (token.text, token.span()))).unwrap();
        let parsed = parse::rule(&sexp, rules.name(id).to_owned(), &[]).unwrap();
        // Unlike `==`, this tells -0.0 from 0.0.
        assert_eq!(format!("{:?}", rules.rule(id)), format!("{parsed:?}"));
    }
}

#[test]
fn disable_accepts_every_released_name() {
    let mut rules = RuleSet::new(built_in::PORTABLE.clone());
    let released = include_str!("../../tests/proofs/released-names.txt").lines().filter(|line| !line.starts_with(';'));
    let refused: Vec<&str> = released.flat_map(str::split_whitespace).filter(|name| !rules.disable(name)).collect();
    assert!(refused.is_empty(), "add these to rules/retired.txt: {refused:?}");
    assert!(!rules.disable("no-such-rule"));
}

#[test]
fn the_successors_of_retired_rules_exist() {
    let rules = RuleSet::new(built_in::all());
    for name in built_in::retired().flat_map(|(_, successors)| successors) {
        assert!(rules.ids().any(|id| rules.name(id) == name), "rules/retired.txt names `{name}`");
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
        ("(rule a (iadd ?x 0) -> ?x)", "expected `=>` or `<=>`", "LEFT => RIGHT"),
        ("(rule a ?x => ?x)", "must be an op", "for instance"),
        ("(rule a (OP ?x ?x) => ?x :for (OP and or))", "already a rule called `a`", "my.rules:2"),
        ("(rule a (iadd ?x 0 :for (A b)) => ?x)", "placeholder", "comes last"),
        ("(version 2)", "format 2", "newer"),
        ("(rule a (iadd ?x \"0\") => ?x)", "unexpected character", "without quotes"),
        ("(rule a (iadd ?x _) => _)", "`_` binds nothing", "a name"),
        ("(rule a (iadd ?x [1 2) => ?x)", "`[` is never closed", "add a `]`"),
        ("(rule a (iadd ?x 0) <=> ?x)", "must be an op", "two rules"),
        ("(rule a (ineg ?x) <=> (isub 0 ?x) :refines)", "one direction", "write `=>`"),
        ("(rule a (iadd ?x #c) => ?x :if (= #c [0 0]))", "no vectors", "(extract #c 0)"),
        ("(rule a (iadd ?x 0) => ?x :target (or))", "expected a feature", "`or`"),
        ("(rule)", "name", "add-zero"),
        ("()", "expected `rule`", "(rule …)"),
    ] {
        let shown = error_of(&format!("; é\n{text}"));
        let parts = [message, help, "my.rules:2:", "^"];
        assert!(parts.iter().all(|part| shown.contains(part)), "{text}:\n{shown}");
    }
}

#[test]
fn files_may_be_saved_in_any_editor() {
    let text = "\u{feff}; größer\r\n(version 1)\r\n(rule\tadd-zero\r\n\t(iadd ?x 0) => ?x) ; fin";
    let rules = compiled(text);
    assert_eq!(rules.ids().map(|id| (rules.name(id), rules.line(id))).collect::<Vec<_>>(), [("add-zero", 3)]);
}

#[test]
fn a_family_has_one_rule_for_each_value() {
    let text = "(rule MIN-of-MAX (MIN ?x (MAX ?x #c)) => ?x :for (MIN umin smin) (MAX umax smax))";
    let rules = compiled(text);
    let names: Vec<&str> = rules.ids().map(|id| rules.name(id)).collect();
    assert_eq!(names, ["umin-of-umax", "smin-of-smax"]);
    let operands = OpSet::of(Op::SMax);
    assert_eq!(
        rules.starting_with(Op::SMin)[0].1,
        Outline { root: Op::SMin, operands, below: OpSet::CONSTANT, depth: 2, is_inexact: false, only_offers: false }
    );
}

fn sources(text: &str) -> Vec<String> {
    let rules = compiled(text);
    rules.ids().map(|id| rules.source(id).to_owned()).collect()
}

#[test]
fn several_fors_give_every_combination() {
    let text = "(rule A-B (A (B ?x) (B ?y)) => (C ?x ?y) :for (A ieq ine) (C ieq ine) :for (B ineg not bitrev))";
    let rules = compiled(text);
    let names: Vec<&str> = rules.ids().map(|id| rules.name(id)).collect();
    assert_eq!(names, ["ieq-ineg", "ieq-not", "ieq-bitrev", "ine-ineg", "ine-not", "ine-bitrev"]);
    assert_eq!(sources(text)[4], "(rule ine-not (ine (not ?x) (not ?y)) => (ine ?x ?y))");
    let huge = format!("(rule a (iadd ?x 0) => ?x {})", ":for (A 1 2 3 4) ".repeat(40));
    assert!(error_of(&huge).contains("only 2048 rules"));
}

#[test]
fn a_two_way_rule_is_two_rules_with_one_switch() {
    let text = "(rule minus (ineg ?x) <=> (isub 0 ?x) :if (= (bits ?x) 32))";
    let forward = "(rule minus (ineg ?x) => (isub 0 ?x) :if (= (bits ?x) 32))";
    assert_eq!(sources(text), [forward, "(rule minus-reverse (isub 0 ?x) => (ineg ?x) :if (= (bits ?x) 32))"]);
    let mut rules = compiled(text);
    assert!(rules.disable("minus"));
    assert!(rules.starting_with(Op::INeg).is_empty() && rules.starting_with(Op::ISub).is_empty());
}

#[test]
fn other_spellings_mean_the_same() {
    for (short, long) in [
        ("(iadd ?x [1, 2]) => [3 0]", "(iadd ?x (construct 1 2)) => (construct 3 0)"),
        ("(iadd (as u16x2 ?x) ?y) => (as u16 ?x)", "(iadd (as i16x2 ?x) ?y) => (as i16 ?x)"),
        ("(and (ugt ?x ?y) (uge ?x 1)) => (sgt ?x 2)", "(and (ult ?y ?x) (ule 1 ?x)) => (slt 2 ?x)"),
        ("(and (fgt ?x ?y) (fuge ?x 1.0)) => (fge ?x 2.0)", "(and (flt ?y ?x) (fule 1.0 ?x)) => (fle 2.0 ?x)"),
    ] {
        let [short, long] = [short, long].map(|sides| {
            let rules = compiled(&format!("(rule a {sides})"));
            rules.ids().map(|id| rules.rule(id).clone()).collect::<Vec<_>>()
        });
        assert_eq!(short, long);
    }
}

#[test]
fn brackets_in_names_and_placeholders_stay_letters() {
    assert_eq!(sources("(rule a (iadd ?x[0] 0) => ?x[0])"), ["(rule a (iadd ?x[0] 0) => ?x[0])"]);
    assert_eq!(sources("(rule a ([OP] ?x 0) => ?x :for ([OP] iadd))"), ["(rule a (iadd ?x 0) => ?x)"]);
}

#[test]
fn requirements_combine() {
    let rules = compiled("(rule a (iadd ?x 0) => ?x :target (or (has a) (not (or (has b) (has c)))) :target (has d))");
    let target = &rules.rule(rules.ids().next().unwrap()).target;
    assert_eq!(target.to_string(), "(with `a` or (without `b` and without `c`)) and with `d`");
    let met = ["d", "abd", "bd", "a"].map(|features| target.holds(&|name| features.contains(name)));
    assert_eq!(met, [true, true, false, false]);
}

#[test]
fn each_unknown_feature_gets_one_warning_at_its_place() {
    let text =
        "(rule a-N (iadd ?x N) => ?x\n  :target (or (has F) (not (has premable))) :for (F mad mud) :for (N 0 1))";
    let known = || vec!["mad".to_owned(), "preamble".to_owned()];
    let warnings = RuleFile::checked("my.rules", text).unwrap().unknown_features(known);
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert!(warnings[0].starts_with("my.rules:2:33: ") && warnings[0].ends_with("did you mean `preamble`?"));
    assert!(warnings[1].starts_with("my.rules:2:57: ") && warnings[1].ends_with("did you mean `mad`?"));
}

#[test]
fn deep_nesting_is_refused() {
    assert!(error_of(&"(".repeat(100_000)).contains("nest only 32 deep"));
}

#[test]
fn the_manual_has_every_function_and_query() {
    let manual = include_str!("../../docs/rules.md").replace("\\|", "|");
    let names = expr::Function::NAMES.iter().chain(expr::Query::NAMES);
    let missing: Vec<_> = names.filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "docs/rules.md lacks {missing:?}");
}
