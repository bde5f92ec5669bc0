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

#[test]
fn a_proof_has_exit_codes_of_its_own() {
    let scratch = Scratch::new();
    let needle = "%m = imul %x, 0x9e3779b1\n%s = ushr %m, 15\n%h = xor %m, %s\n%hit = ieq %h, 0x9f99e7a6\n%r = select %hit, 0, %x";
    scratch.write("x.sir", function("u32", "%r = or %x, %x"));
    scratch.write("same.sir", function("u32", "%s = iadd %x, %y\n%r = isub %s, %y"));
    scratch.write("needle.sir", function("u32", needle));
    says(&scratch, "eggshade check x.sir same.sir --prove --float strict", 0, &["proved equal", "no two bindings"]);
    says(&scratch, "eggshade check x.sir same.sir --prove", 3, &["could not decide", "strict float mode"]);
    says(&scratch, "eggshade check x.sir needle.sir", 0, &["no difference"]);
    says(&scratch, "eggshade check x.sir needle.sir --prove", 1, &["different in `f`", "x = 0x6b1d40c7"]);
    scratch.fails("tool=$(command -v eggshade); PATH= $tool check x.sir same.sir --prove", 1, &["install", "z3"]);
}

#[test]
fn verify_can_prove() {
    let scratch = Scratch::empty();
    scratch.write("in.sir", function("u32", "%m = imul %x, %x\n%hit = ieq %m, 0x7a31c9b1\n%r = select %hit, %y, %x"));
    scratch.write("wrong.rules", "(rule wrong (ieq (imul ?x ?x) 0x7a31c9b1) => false)");
    let proved = scratch.succeeds("eggshade opt in.sir -o right.sir -q --verify=prove --float strict");
    assert_eq!(proved.stderr, "");
    assert_has(&scratch.succeeds("eggshade opt --verify=prove in.sir -o out.sir").stderr, &["warning", "strict float"]);
    scratch.succeeds("eggshade opt --verify in.sir -o missed.sir --rules wrong.rules");
    scratch.fails("eggshade opt in.sir -o wrong.sir --verify=prove --rules wrong.rules", 1, &["failed --verify"]);
}

#[test]
fn folders_are_compared_by_name() {
    let scratch = Scratch::empty();
    for name in ["a/same.sir", "a/deep/other.sir", "a/alone.sir"] {
        scratch.write(name, function("u32", "%r = iadd %x, %y"));
    }
    scratch.succeeds("eggshade opt a -o b && eggshade opt a -o a/inside --emit spirv");
    says(&scratch, "eggshade check a a/inside", 0, &["3 pairs: 3 same"]);
    says(&scratch, "eggshade check b a/inside --prove --float strict -j 1", 0, &["3 pairs: 3 proved"]);
    scratch.write("b/deep/other.sir", function("u32", "%r = isub %x, %y"));
    let line = "rm -rf b/alone.sir a/inside && eggshade check a b --report report.jsonl";
    says(&scratch, line, 1, &["deep/other.sir: different in `f`", "3 pairs: 1 same, 1 different, 1 failed"]);
    let fields = |line: &str| {
        let object: serde_json::Value = serde_json::from_str(line).unwrap();
        format!("{} {}", object["file"].as_str().unwrap(), object["verdict"].as_str().unwrap())
    };
    let report: Vec<String> = scratch.text("report.jsonl").lines().map(fields).collect();
    assert_eq!(report, ["alone.sir error", "deep/other.sir different", "same.sir same"]);
    scratch.fails("eggshade check a b/same.sir", 2, &["two shaders or two folders"]);
}
