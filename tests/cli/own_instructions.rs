//! What a user's target file can declare, and what it is warned of.

use super::scratch::{Scratch, assert_has};

const HEAD: &str = "format = 1\nname = \"mine\"\nextends = \"rdna2\"\n";

const AVERAGE: &str = r#"
[[op]]
names = ["avg"]
sources = ["?a: i32", "?b: i32"]
meaning = "(iadd (and ?a ?b) (ushr (xor ?a ?b) 1))"
"#;

const MEAN: &str = "fn @f(%x: u32, %y: u32) -> u32 {
    %both = and %x, %y
    %either = xor %y, %x
    %half = ushr %either, 1
    %mean = iadd %half, %both
    return %mean
}";

fn with_target(entries: &str, function: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("gpu.toml", format!("{HEAD}{entries}"));
    scratch.write("f.sir", function);
    scratch
}

fn printed(scratch: &Scratch, command: &str) -> String {
    String::from_utf8(scratch.succeeds(&format!("({command}) 2>&1")).stdout).unwrap()
}

#[test]
fn a_declared_instruction_is_selected_read_back_and_run() {
    let scratch = with_target(AVERAGE, MEAN);
    assert_has(&printed(&scratch, "eggshade opt f.sir --target gpu.toml --verify -o f.lir && cat f.lir"), &["avg %"]);
    scratch.succeeds("eggshade check f.sir f.lir --target gpu.toml");
    scratch.write("gpu.toml", format!("{HEAD}{}", AVERAGE.replace("(and", "(or")));
    assert_has(&printed(&scratch, "eggshade check f.sir f.lir --target gpu.toml; echo exit $?"), &["exit 1"]);
}

#[test]
fn a_rule_with_a_declared_instruction_is_proved_by_its_meaning() {
    let scratch = with_target(AVERAGE, MEAN);
    scratch.write("my.rules", "(rule twice (avg ?a ?a) => ?a)\n(rule wrong (ushr (iadd ?a ?b) 1) => (avg ?a ?b))");
    let text = printed(&scratch, "eggshade rules prove my.rules --target gpu.toml; true");
    assert_has(&text, &["twice: proved", "wrong: refuted"]);
}

#[test]
fn a_mistake_in_a_meaning_has_its_place() {
    let scratch = with_target(&AVERAGE.replace("(xor ?a ?b)", "(xor ?a ?c)"), MEAN);
    assert_has(
        &printed(&scratch, "eggshade targets gpu.toml; true"),
        &["gpu.toml:8:", "`?c` is not one of the `sources`"],
    );
}

#[test]
fn entries_that_can_have_no_effect_are_warnings() {
    let entries = "features = [\"premable\"]\n[immediates.inline]\nintegers = [64, -16]\n\
        [[op]]\nnames = [\"rcp\"]\nneg = [1]\n[[op]]\nnames = [\"floor\"]\nabsent = true\n";
    let scratch = with_target(entries, MEAN);
    let wanted = ["gpu.toml:4:13: unknown feature", "give the least first", "no source 1 of `rcp`", "`floor`"];
    assert_has(&printed(&scratch, "eggshade opt f.sir --target gpu.toml -o f.lir"), &wanted);
    assert_has(&printed(&scratch, "eggshade targets gpu.toml"), &["features: output-scale, premable"]);
}

#[test]
fn a_wrong_lowering_fails_verification() {
    let entries = "rules = [\"gpu.rules\"]\n[[op]]\nnames = [\"sqrt\"]\nabsent = true\n";
    let scratch = with_target(entries, "fn @f(%x: f32) -> f32 {\n%y = sqrt %x\nreturn %y\n}");
    let command = "eggshade opt f.sir --target gpu.toml --verify -o f.lir; echo exit $?";
    scratch.write("gpu.rules", "(rule half (sqrt ?a) => (fmul ?a 0.5) :lowers)");
    assert_has(&printed(&scratch, command), &["error: f.sir: gpu.rules:1:7: the lowering `half` is wrong", "exit 1"]);
    scratch.write("gpu.rules", "(rule twice (sqrt ?a) => (rcp (rsq ?a)) :lowers)");
    assert_has(&printed(&scratch, command), &["exit 0"]);
}

#[test]
fn wide_integers_and_buffer_addresses_lower_on_the_gpus_that_have_them() {
    let scratch = Scratch::empty();
    let source = "#version 450
        #extension GL_EXT_buffer_reference2 : require
        #extension GL_ARB_gpu_shader_int64 : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; int64_t values[4]; };
        layout(push_constant) uniform Start { Node first; uint count; };
        layout(binding = 0) buffer Out { uint64_t results[]; };
        void main() {
            int64_t sum = 0;
            Node node = first;
            for (uint i = 0; i < (count & 3); i++, node = node.next) sum += abs(node.values[i]) * 3 >> i;
            (node + 1).values[0] = sum % 1000 + int64_t(float(sum & 255));
            results[0] = min(uint64_t(sum) / (results[1] | 1), uint64_t(node)) - uint(count);
        }";
    scratch.write("a.comp", source);
    scratch.succeeds("glslang -V --target-env vulkan1.2 a.comp -o a.spv");
    for gpu in ["nvc0", "adreno6", "gen8", "gen12", "gen12.5", "rdna2"] {
        assert_has(
            &printed(&scratch, &format!("eggshade opt a.spv --target {gpu} --verify -o a.lir && cat a.lir")),
            &["udiv.i64"],
        );
    }
    assert_has(&printed(&scratch, "eggshade opt a.spv --target nv50 -o a.lir; true"), &["nv50 has no 64-bit"]);
}
