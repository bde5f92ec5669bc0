//! `eggshade explain`.

use super::scratch::{Scratch, assert_has, assert_lacks};

const FUNCTION: &str = "
fn @\"a\\\"b\"(%x: f32, %n: u32) -> f32 {
    %small = fmul %x, 0.5
    %large = fmul %small, 6.0
    %same = fadd %large, 0.0
    %shifted = shl %n, 30
    %gone = shl %shifted, 30
    %float: f32 = utof %gone
    %sum = fadd %same, %float
    return %sum
}
";

const RULES: &str = "
(rule dear (fmul ?x 0.5) => (fdiv ?x 2.0))
(rule never (shl ?x #c) => 0 :if (= #c 31))
(rule absent (sqrt ?x) => (fmul ?x (rsqrt ?x)) :needs (approx))
(rule elsewhere (fmul ?x 6.0) => (fmul (fadd ?x ?x) 3.0) :target (has doubling))
";

fn explain(flags: &str) -> (Option<i32>, String) {
    let scratch = Scratch::empty();
    scratch.write("f.sir", FUNCTION);
    scratch.write("my.rules", RULES);
    let ran = scratch.run(&format!("eggshade explain f.sir --rules my.rules {flags}"));
    (ran.code, String::from_utf8(ran.stdout).unwrap() + &ran.stderr)
}

#[test]
fn a_change_has_both_forms_its_rules_and_its_saving() {
    let (code, text) = explain("");
    assert_eq!(code, Some(0));
    assert_has(&text, &["before  (fmul (fmul x 0.5) 6.0)", "after   (fmul x 3.0)", "fmul-constants", "saved   1.0"]);
}

#[test]
fn a_rule_says_what_stopped_it() {
    for (flags, fate) in [
        ("--rule fmul-constants", "won: "),
        ("--rule dear", "cost: "),
        ("--rule never", "guard: "),
        ("--rule absent", "no match: "),
        ("--rule elsewhere", "target: it is for a GPU with `doubling`"),
        ("--rule fmul-constants --float strict", "missing freedom: it needs reassoc"),
        ("--rule dear --disable dear", "disabled: "),
    ] {
        let (code, text) = explain(flags);
        assert_eq!(code, Some(0), "{text}");
        assert!(text.lines().nth(1).unwrap().starts_with(fate), "{flags}: {text}");
    }
}

#[test]
fn a_drawing_has_the_chosen_member_beside_the_others() {
    let (code, dot) = explain("--dot");
    assert_eq!(code, Some(0));
    assert_has(&dot, &["digraph", "[label=\"fmul\\nfmul-constants\", style=filled", "[label=\"fmul\"]"]);
    assert_lacks(&dot, &["a\"b"]);
}

#[test]
fn an_unknown_rule_or_change_is_wrong_usage() {
    let (code, text) = explain("--rule deer");
    assert_eq!(code, Some(2));
    assert_has(&text, &["error: no rule is called `deer`; did you mean `dear`?"]);
    assert_eq!(explain("--dot 99").0, Some(2));
}

#[test]
fn uniform_work_is_counted_at_its_price() {
    let scratch = Scratch::empty();
    let shader = "@group(0) @binding(0) var<uniform> m: array<mat4x4f, 2>;
        @vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f { return m[0] * (m[1] * p); }";
    scratch.write("a.wgsl", shader);
    let told = String::from_utf8(scratch.run("eggshade explain a.wgsl --target adreno6 --float fast").stdout).unwrap();
    assert!(told.contains("matvec-uniforms") && !told.contains("saved   -"), "{told}");
}

#[test]
fn a_rewrite_by_a_pass_is_listed_followed_and_drawn() {
    assert_has(&explain("-O1").1, &["before  (fadd large 0.0)", "after   large", "rules   fadd-zero"]);
    assert_has(&explain("-O1 --rule fadd-zero").1, &["won: "]);
    assert_has(&explain("-O1 --dot").1, &["digraph", "[label=\"large\", style=filled"]);
    assert_has(&explain("-O1 --max-rewrites 0").1, &["0 expressions changed"]);
}

/// The rewritten product is part of a multiply-add in the result.
#[test]
fn a_change_inside_a_fused_sum_is_listed_and_wins() {
    let scratch = Scratch::empty();
    let function = "fn @f(%x: f32, %y: f32) -> f32 {\n%q = fdiv %x, 3.0\n%sum = fadd %q, %y\nreturn %sum\n}";
    scratch.write("f.sir", function);
    let told = |flags: &str| String::from_utf8(scratch.run(&format!("eggshade explain f.sir {flags}")).stdout).unwrap();
    assert_has(&told(""), &["before  (fdiv x 3.0)", "after   (fmul x 0.33333334)", "1 expression changed"]);
    assert_has(&told("--rule fdiv-constant"), &["won: "]);
}

/// A built-in rule adds the same right side first.
#[test]
fn a_rule_wins_whichever_rule_added_its_result() {
    let scratch = Scratch::empty();
    scratch.write("f.sir", "fn @f(%x: f32) -> f32 {\n%a = fmul %x, 0.5\n%b = fmul %a, 6.0\nreturn %b\n}");
    scratch.write("my.rules", "(rule mine (fmul (fmul ?x 0.5) 6.0) => (fmul ?x 3.0) :needs (reassoc))");
    let told = String::from_utf8(scratch.run("eggshade explain f.sir --rules my.rules --rule mine").stdout).unwrap();
    assert_has(&told, &["won: "]);
}
