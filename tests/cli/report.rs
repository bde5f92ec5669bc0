//! `--report`.

use super::scratch::{SHADER, Scratch, assert_has, assert_lacks, declined, spirv};
use serde_json::Value;

fn mixed() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in/bad.spv", "");
    scratch.write("in/deep/good \"one\".spv", spirv());
    scratch.write("in/new.spv", declined());
    scratch
}

#[test]
fn json_lines_have_one_object_for_each_module() {
    let scratch = mixed();
    assert_eq!(scratch.run("eggshade opt in -o out --report report.jsonl").code, Some(1));
    let rows: Vec<Value> =
        scratch.text("report.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let column = |key| rows.iter().map(|row| row[key].as_str()).collect::<Vec<_>>();
    assert_eq!(column("file"), ["bad.spv", "deep/good \"one\".spv", "new.spv"].map(Some));
    assert_eq!(column("status"), ["error", "optimized", "unchanged"].map(Some));
    assert_eq!(column("reason")[..2], [Some("in/bad.spv: word 0: the file is empty"), None]);
    assert_has(column("reason")[2].unwrap(), &["opcode 65520"]);
    assert!(rows[1]["cost_after"].as_f64().unwrap() <= rows[1]["cost_before"].as_f64().unwrap());
    assert!(rows.iter().all(|row| row["rules"].is_object()));
}

#[test]
fn the_page_is_whole_in_itself() {
    let scratch = mixed();
    scratch.run("eggshade opt in -o out --report report.html");
    let page = scratch.text("report.html");
    assert_has(&page, &["1 of 3 modules optimized", "the file is empty", "opcode 65520"]);
    assert_has(&page, &["<tr class=changed><td>    %slot = var f32<td>    %0 = fmul 5.0, @gain", "fadd"]);
    assert_lacks(&page, &["<script", "src=", "href=", "url("]);
}

#[test]
fn names_stay_text_in_the_page() {
    let scratch = Scratch::empty();
    scratch.write("in/<img>&amp;.sir", SHADER.replace("@color", "@\"</pre><script>\""));
    scratch.write("in/<video>.spv", "");
    scratch.run("eggshade opt in -o out --report report.html");
    let page = scratch.text("report.html");
    assert_has(&page, &["&lt;img&gt;&amp;amp;.sir", "&lt;/pre&gt;&lt;script&gt;", "&lt;video&gt;"]);
    assert_lacks(&page, &["<img", "<script", "<video"]);
}

#[test]
fn the_page_ranks_modules_and_counts_rules() {
    let scratch = Scratch::empty();
    let shader = |body| format!("fn @f(%x: u32) -> u32 {{\n{body}\nreturn %y\n}}\n");
    scratch.write("in/a-none.sir", shader("%y = iadd %x, 1"));
    scratch.write("in/b-all.sir", shader("%n = bitrev %x\n%y = bitrev %n"));
    scratch.write("in/c-half.sir", shader("%a = iadd %x, 1\n%n = bitrev %a\n%z = bitrev %n\n%y = xor %z, %x"));
    scratch.write("own.rules", "(rule own-rule (bitrev (bitrev ?x)) => ?x)");
    // This target has no fixed cost, so a module can lose all of its cost.
    scratch.write("bare.toml", "format = 1\nname = \"bare\"");
    scratch.succeeds(
        "eggshade opt in -o out --target bare.toml --no-builtin-rules --rules own.rules --report report.html",
    );
    let page = scratch.text("report.html");
    assert!(["b-all", "c-half", "a-none"].map(|name| page.find(name).unwrap()).is_sorted());
    assert_has(&page, &["<code>own-rule</code><td>2<td>2", "own-rule ×1", "<span>100%</span>"]);
    assert_eq!(page.matches("<div>1<div class=bar").count(), 3);
}

#[test]
fn the_page_records_the_settings_and_says_what_rules_do() {
    let scratch = Scratch::empty();
    scratch.write("a.sir", "fn @f(%x: u32) -> u32 {\n%y = udiv %x, 8\nreturn %y\n}");
    scratch.succeeds("eggshade opt a.sir -o b.sir --target rdna2 --float strict --report a.html");
    let settings = format!("eggshade {}, target rdna2, float mode strict", env!("CARGO_PKG_VERSION"));
    let rule = "<code>(udiv ?x #d)</code> becomes <code>(ushr ?x (ilog2 #d))</code>, if <code>(pow2 #d)</code>";
    assert_has(&scratch.text("a.html"), &[&settings, rule]);
}

#[test]
fn changes_stand_under_their_source_lines() {
    let scratch = Scratch::empty();
    let glsl = "#version 450\nlayout(binding = 0) buffer Data { uint x; };\nvoid main() {\n  x /= 8; // <b>\n}";
    scratch.write("a.comp", glsl);
    scratch.write("a.wgsl", "@group(0) @binding(0) var<storage, read_write> x: u32;\n@compute @workgroup_size(1)\nfn main() {\n  x *= 1; // <b>\n}");
    for (compile, heading, old) in [
        ("glslang -V -g a.comp -o in", "a.comp:4 <code>x /= 8; // &lt;b&gt;</code>", "udiv"),
        ("glslang -V -gVS a.comp -o in", "a.comp:4 <code>x /= 8; // &lt;b&gt;</code>", "udiv"),
        ("cp a.wgsl in", "in:4 <code>x *= 1; // &lt;b&gt;</code>", "imul"),
    ] {
        scratch.succeeds(&format!("{compile} && eggshade opt in -o out.spv --report a.html"));
        let page = scratch.text("a.html");
        assert_has(&page, &[heading]);
        let rows = page.split_once(heading).unwrap().1.split("<th").next().unwrap();
        assert!(rows.split("<tr").any(|row| row.starts_with(" class=changed") && row.contains(old)), "{rows}");
    }
}

#[cfg(feature = "wgsl")]
#[test]
fn the_source_lines_of_wgsl_are_the_authors() {
    let scratch = Scratch::empty();
    let source = "override limit = 0.5;
        @fragment fn main(@location(0) x: f32) -> @location(0) f32 {
            if x * 1.0 > limit { discard; }
            return x + 0.0;
        }";
    scratch.write("a.wgsl", source);
    scratch.succeeds("eggshade opt a.wgsl -o b.wgsl --report report.html");
    assert_has(&scratch.text("report.html"), &["limit { discard; }"]);
}
