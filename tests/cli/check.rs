//! `eggshade check` and `opt --verify`.

use super::scratch::{Scratch, assert_has};

/// A function of `%x` and `%y` that returns `%r`.
fn function(ty: &str, body: &str) -> String {
    format!("fn @f(%x: {ty}, %y: {ty}) -> {ty} {{\n{body}\nreturn %r\n}}\n")
}

#[track_caller]
fn says(scratch: &Scratch, line: &str, code: i32, parts: &[&str]) {
    let ran = scratch.run(line);
    assert_eq!(ran.code, Some(code), "{line}\n{}", ran.stderr);
    assert_has(&String::from_utf8(ran.stdout).unwrap(), parts);
}

#[test]
fn each_verdict_has_its_exit_code() {
    let scratch = Scratch::new();
    scratch.write("third.sir", function("f32", "%r = fdiv %x, 3.0"));
    scratch.write("scaled.sir", function("f32", "%r = fmul %x, 0.33333334"));
    scratch.write("broken.sir", function("u32", "%r = udiv %x, 0"));
    says(&scratch, "eggshade check third.sir scaled.sir --cases 9", 0, &["no difference in 9 cases", "100%"]);
    let different = ["different in `f`: result is", "\n  x = ", "seed 5 repeats this"];
    says(&scratch, "eggshade check third.sir - --float strict --seed 5 < scaled.sir", 1, &different);
    says(&scratch, "eggshade check broken.sir broken.sir", 3, &["could not decide", "a division by zero"]);
    scratch.fails("eggshade check in.spv missing.spv", 1, &["missing.spv"]);
    scratch.fails("eggshade check in.spv in.spv --cases 0", 2, &["--cases"]);
}

#[test]
fn verify_withholds_a_wrong_result() {
    let scratch = Scratch::empty();
    scratch.write("in.sir", function("u32", "%r = udiv %x, %y"));
    scratch.write("wrong.rules", "(rule wrong (udiv ?x ?y) => (ushr ?x ?y))");
    scratch.succeeds("eggshade opt in.sir -o right.sir --verify");
    scratch.fails("eggshade opt in.sir -o wrong.sir --verify --rules wrong.rules", 1, &["in.sir", "failed --verify"]);
}

#[test]
fn verify_warns_if_it_cannot_decide_and_allows_requested_edits() {
    let scratch = Scratch::new();
    scratch.write("broken.sir", function("u32", "%r = udiv %x, 0"));
    assert_has(
        &scratch.succeeds("eggshade opt broken.sir -o out.sir --verify").stderr,
        &["warning:", "could not decide"],
    );
    scratch.succeeds("eggshade opt in.spv -o out.spv --verify --freeze-spec-const");
    says(&scratch, "eggshade check in.spv out.spv", 1, &["gain = "]);
}

#[test]
fn an_expanded_exponential_may_underflow() {
    let scratch = Scratch::empty();
    let body = "%x = fadd %a, 75.0\n%y = fsub %b, 124.0\n%p = exp %x\n%q = exp %y\n%r = fmul %p, %q\nreturn %r";
    scratch.write("a.sir", format!("fn @f(%a: f32, %b: f32) -> f32 {{\n{body}\n}}"));
    let ran = scratch.run("eggshade opt -q a.sir -o a.lir --target gen12 --verify && grep -c ex2 a.lir");
    assert_eq!((ran.stdout.as_slice(), ran.stderr.as_str()), (&b"1\n"[..], ""));
}
