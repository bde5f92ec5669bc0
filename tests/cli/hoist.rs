//! `--hoist-uniforms`, and the forms of its evaluator.

use super::scratch::{Scratch, assert_has, assert_lacks};
use eggshade::hoist::{Evaluator, Hoisting};
use eggshade::{Optimizer, Options, Target};

/// Floats, integers, a matrix, a branch and two divisions, from a uniform block and push constants.
const SHADER: &str = "#version 450
layout(local_size_x = 8) in;
layout(set = 1, binding = 2) uniform Frame { layout(row_major) mat3 turn; vec3 sun; float angle; uint width; int bias; };
layout(push_constant) uniform Push { float gain; uint mode; };
layout(binding = 0) buffer Data { vec4 data[]; };
void main() {
    uint at = gl_GlobalInvocationID.x;
    vec3 light = turn * normalize(sun) * exp2(gain);
    float slope = (mode & 1u) == 0u ? tan(angle) : sqrt(abs(angle)) * float(bias / 3 + (bias >> 2));
    data[at].xyz = data[at].xyz * light + slope;
    data[at].w = float(at / width + at % max(width * mode, 1u));
}";

fn with(shader: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("in.comp", shader);
    scratch.succeeds("glslang -V in.comp -o in.spv");
    scratch
}

fn evaluator(scratch: &Scratch, target: &str) -> Evaluator {
    let options = Options::default().hoist_uniforms(Hoisting::default()).target(Target::named(target).unwrap());
    let words = eggshade::spirv_words(&scratch.read("in.spv")).unwrap();
    Optimizer::new(options).unwrap().optimize_spirv(&words).unwrap().report.evaluator.unwrap()
}

#[test]
fn the_shader_and_its_evaluator_are_valid_and_do_what_the_original_did() {
    let scratch = with(SHADER);
    for flags in ["", "--target rdna2", "--float strict", "--float fast", "-O1"] {
        let ran = scratch.succeeds(&format!("eggshade opt in.spv -o out.spv --hoist-uniforms --verify {flags}"));
        assert_has(&ran.stderr, &["bytes hoisted to set 0, binding 920"]);
        assert_lacks(&ran.stderr, &["warning"]);
        scratch
            .succeeds("spirv-val --target-env vulkan1.0 out.spv && spirv-val --target-env vulkan1.0 out.evaluator.spv");
    }
    assert_lacks(&scratch.listing("out.spv"), &["= tan", "= exp2", "= normalize"]);
    scratch.succeeds("eggshade check in.spv out.spv --evaluator out.evaluator.spv");
}

#[test]
fn a_wrong_evaluator_is_found_out() {
    let scratch = with(SHADER);
    scratch.write("other.comp", SHADER.replace("tan(", "atan("));
    scratch.succeeds("glslang -V other.comp -o other.spv && eggshade opt other.spv -o wrong.spv --hoist-uniforms");
    scratch.succeeds("eggshade opt in.spv -o out.spv --hoist-uniforms");
    assert_eq!(scratch.run("eggshade check in.spv out.spv --evaluator wrong.evaluator.spv").code, Some(1));
}

#[test]
fn the_c_function_gives_what_the_library_does_on_any_bytes() {
    let scratch = with(SHADER);
    scratch.succeeds("eggshade opt in.spv -o my-shader.spv --hoist-uniforms --target rdna2 --evaluator .h");
    scratch.write(
        "main.c",
        r#"#include "my-shader.evaluator.h"
           #include <stdio.h>
           int main(void) {
               unsigned char frame[80], push[8], block[MY_SHADER_HOISTED_SIZE];
               while (fread(frame, 80, 1, stdin) && fread(push, 8, 1, stdin)) {
                   my_shader_evaluate(frame, push, block);
                   fwrite(block, sizeof block, 1, stdout);
               }
               return 0;
           }"#,
    );
    let special = [0, 1, u32::MAX, 1 << 31, 0x7f80_0000, 7];
    let word = |case: u32, at: u32| match case {
        0..36 => special[(if at.is_multiple_of(2) { case } else { case / 6 }) as usize % 6],
        _ if matches!(at, 16 | 17 | 21) => case * at % 1001,
        _ => (((case * 31 + at * 17) % 97) as f32 / 32.0 - 1.4).to_bits(),
    };
    let cases: Vec<Vec<u8>> =
        (0..100).map(|case| (0..22).flat_map(|at| word(case, at).to_le_bytes()).collect()).collect();
    scratch.write("cases", cases.concat());
    let compile =
        "gcc -std=c99 -pedantic -Wall -Wextra -Werror -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover";
    let printed = scratch.succeeds(&format!("{compile} main.c -o main -lm && ./main < cases")).stdout;
    let evaluator = evaluator(&scratch, "rdna2");
    assert_eq!(printed.len(), cases.len() * evaluator.size());
    for (case, found) in cases.iter().zip(printed.chunks(evaluator.size())) {
        let expected = evaluator.evaluate(&[&case[..80], &case[80..]]).unwrap();
        for field in evaluator.fields() {
            let [a, b] =
                [&expected[..], found].map(|bytes| u32::from_le_bytes(bytes[field.offset..][..4].try_into().unwrap()));
            let [x, y] = [a, b].map(f32::from_bits);
            // C's library and ours round the last bit of a function differently.
            let is_close = field.is_float && ((x - y).abs() <= 1e-5 * x.abs().max(1.0) || x.is_nan() && y.is_nan());
            assert!(a == b || is_close, "at {}: {x} ({a:#x}) and {y} ({b:#x})", field.offset);
        }
    }
}

#[test]
fn the_layout_and_the_report_say_where_the_block_goes() {
    let scratch = with(SHADER);
    scratch.succeeds(
        "eggshade opt in.spv -o out.spv --hoist-uniforms=2:5 --hoist-max-bytes 16 --evaluator a.json --report r.jsonl",
    );
    assert_has(&scratch.listing("out.spv"), &["DescriptorSet(2) Binding(5)"]);
    assert_has(
        &scratch.text("a.json"),
        &["\"set\": 2", "\"binding\": 5", "\"size\": 16", "\"name\": \"Frame\"", "\"type\": \"f32\""],
    );
    assert_has(&scratch.text("r.jsonl"), &["\"hoisted\":{\"binding\":5,"]);
    assert!(evaluator(&scratch, "generic").size() > 16);
    scratch.fails("eggshade opt in.spv -o new.spv --hoist-uniforms=1:2", 1, &["set 1, binding 2 is taken"]);
    scratch.fails("eggshade opt out.spv -o new.spv --hoist-uniforms", 1, &["hoisted already"]);
    scratch.fails("eggshade opt in.spv -o - --hoist-uniforms", 2, &["--evaluator FILE"]);
}

#[test]
fn a_module_with_nothing_to_hoist_gets_no_block_and_loses_a_stale_evaluator() {
    let scratch = Scratch::new();
    scratch.write("out.evaluator.spv", "old");
    let ran = scratch.succeeds("eggshade opt in.spv -o out.spv --hoist-uniforms --report -");
    assert_has(&ran.stderr, &["nothing was worth hoisting"]);
    assert_has(&String::from_utf8_lossy(&ran.stdout), &["\"hoisted\":null"]);
    assert_lacks(&scratch.listing("out.spv"), &["Binding(9"]);
    assert_eq!(scratch.files(""), ["in.spv", "out.spv"]);
}

#[test]
fn what_an_evaluator_cannot_know_or_must_not_read_stays() {
    let scratch = with(
        "#version 450
         layout(constant_id = 0) const float SHAPE = 2.0;
         layout(binding = 1) uniform Always { float a; };
         layout(binding = 2) uniform Seldom { float b; };
         layout(binding = 0) buffer Data { float data[]; };
         void main() {
             precise float exact = tan(a) * a;
             data[0] = exact + atan(a * SHAPE) + asin(a);
             if (data[1] > 0.0) data[2] = acos(b);
         }",
    );
    scratch.succeeds("eggshade opt in.spv -o out.spv --hoist-uniforms --verify");
    assert_has(&scratch.listing("out.spv"), &["= tan", "= atan", "= acos"]);
    assert_lacks(&scratch.listing("out.spv"), &["= asin"]);
}

#[test]
fn folders_keep_each_evaluator_beside_its_shader() {
    let scratch = with(SHADER);
    scratch
        .succeeds("mkdir in && mv in.spv in/a.spv && eggshade opt in -o out --hoist-uniforms && eggshade check in out");
    scratch.succeeds("eggshade opt out -o again");
    assert_eq!((scratch.files("out").len(), scratch.files("again")), (2, vec!["a.spv".to_owned()]));
}

#[test]
fn inverses_and_determinants_are_hoisted_and_count_as_a_gain() {
    let scratch = with(
        "#version 450
         layout(binding = 1) uniform Frame { mat4 a; mat3 b; vec4 c; };
         layout(binding = 0) buffer Data { vec4 data[]; };
         void main() {
             data[0] = inverse(a) * data[0] * determinant(a);
             data[1].xyz = transpose(inverse(b)) * data[1].xyz;
             data[2].xy = inverse(mat2(c)) * data[2].xy;
         }",
    );
    let cost = |flags: &str| {
        let ran = scratch.succeeds(&format!("eggshade opt -q in.spv -o out.spv --verify --report r.jsonl {flags}"));
        assert_eq!(ran.stderr, "");
        let report: serde_json::Value = serde_json::from_str(&scratch.text("r.jsonl")).unwrap();
        ["cost_before", "cost_after"].map(|key| report[key].as_f64().unwrap())
    };
    let (plain, hoisted) = (cost(""), cost("--hoist-uniforms"));
    assert!(hoisted[0] == plain[0] && hoisted[1] < plain[1], "{plain:?} and {hoisted:?}");
    assert_lacks(&scratch.listing("out.spv"), &["determinant", "OpExtInst", "Inverse", "fdiv"]);
}
