//! SPIR-V that is easy to write wrongly, or that the tools after us are particular about.
//!
//! The inputs are in `spirv/`. These tests need glslang, SPIRV-Cross and a current SPIRV-Tools.

use super::scratch::{Scratch, assert_has, assert_lacks};

pub const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/spirv");

/// A folder in which `in.spv` has been made by this line, where `$INPUTS` is the folder of inputs.
#[track_caller]
pub fn built(scratch: Scratch, line: &str) -> Scratch {
    let ran = scratch.run(&format!("INPUTS='{INPUTS}'; {line} -o in.spv"));
    assert_eq!(ran.code, Some(0), "{line}\n{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
    scratch
}

/// Compiles a shader of this stage.
#[track_caller]
pub fn glsl(stage: &str, flags: &str, source: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("shader", format!("#version 460\n{source}"));
    built(scratch, &format!("glslang -V --target-env vulkan1.3 -S {stage} {flags} shader"))
}

/// Optimizes a file into `out.spv`, validates that, and gives its disassembly.
#[track_caller]
pub fn optimized(scratch: &Scratch, args: &str) -> String {
    assert_lacks(&scratch.succeeds(&format!("eggshade opt {args} -o out.spv")).stderr, &["unchanged"]);
    let line = "spirv-val --target-env vulkan1.3 out.spv && spirv-dis --no-indent --no-header out.spv";
    String::from_utf8(scratch.succeeds(line).stdout).unwrap()
}

/// [`optimized`] for `in.spv`, directly and by way of the text IR.
#[track_caller]
pub fn both_ways(scratch: &Scratch) -> [String; 2] {
    scratch.succeeds("eggshade opt -O0 in.spv -o in.sir");
    ["in.spv", "in.sir"].map(|input| optimized(scratch, input))
}

/// The words of the first instruction that has this text.
#[track_caller]
pub fn find<'a>(text: &'a str, part: &str) -> Vec<&'a str> {
    let line = text.lines().find(|line| format!(" {line} ").contains(part));
    line.unwrap_or_else(|| panic!("there is no {part:?} in:\n{text}")).split(' ').collect()
}

/// The opcode, type and operands of the instruction that defines `id`.
#[track_caller]
pub fn definition<'a>(text: &'a str, id: &str) -> Vec<&'a str> {
    find(text, &format!(" {id} = "))[2..].to_vec()
}

/// The results of the instructions with this opcode and a type that `wanted` accepts are used in their block only.
#[track_caller]
fn assert_block_local(text: &str, opcode: &str, wanted: impl Fn(&str) -> bool) {
    let blocks: Vec<&str> = text[text.find("OpFunction ").unwrap()..].split("OpLabel").collect();
    let lines = text.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    let ids: Vec<_> =
        lines.filter(|words| words.get(2) == Some(&opcode) && wanted(words[3])).map(|words| words[0]).collect();
    assert!(!ids.is_empty() && blocks.len() > 2, "{text}");
    for id in ids {
        let users = blocks.iter().filter(|block| block.split_whitespace().any(|word| word == id));
        assert_eq!(users.count(), 1, "{id} in:\n{text}");
    }
}

#[test]
fn a_shared_variable_keeps_its_null() {
    let source = "#extension GL_EXT_null_initializer : require
        layout(binding = 0) buffer Data { float v[]; };
        struct Pair { float a; int b; };
        shared bool b = {}; shared int i = {}; shared vec3 u = {}; shared mat2 m = {}; shared Pair p[2] = {};
        void main() { v[0] = float(b) + float(i) + u.x + m[0].y + p[0].a; }";
    for text in both_ways(&glsl("comp", "", source)) {
        for name in ["%b", "%i", "%u", "%m", "%p"] {
            assert_eq!(definition(&text, definition(&text, name)[3])[0], "OpConstantNull", "{name} in:\n{text}");
        }
    }
}

#[test]
fn a_nonsemantic_instruction_follows_the_function_that_it_names_or_goes_with_it() {
    let scratch = built(Scratch::empty(), "spirv-as --target-env vulkan1.1 \"$INPUTS/notes.spvasm\"");
    for text in both_ways(&scratch) {
        let notes = text.lines().filter(|line| line.contains("OpExtInst ")).map(|line| line.split(' ').nth(5).unwrap());
        assert_eq!(notes.collect::<Vec<_>>(), ["101", "102", "103", "104"], "{text}");
    }
    assert_lacks(&optimized(&scratch, "in.spv --strip-nonsemantic"), &["OpExtInst"]);
}

#[test]
fn a_handle_from_a_heap_is_loaded_in_the_block_that_uses_it() {
    let scratch = built(Scratch::empty(), "glslang -V --target-env vulkan1.3 \"$INPUTS/heap.frag\"");
    let text = optimized(&scratch, "in.spv");
    assert_block_local(&text, "OpLoad", |ty| matches!(definition(&text, ty)[0], "OpTypeImage" | "OpTypeSampler"));
}

#[test]
fn instructions_newer_than_rspirv_are_carried() {
    let scratch = built(Scratch::empty(), "spirv-as --target-env vulkan1.1 \"$INPUTS/newer.spvasm\"");
    for text in both_ways(&scratch) {
        assert_has(&text, &["OpConstantDataKHR", "7303023", "OpAbortKHR", "%float_2"]);
        assert_lacks(&text, &["OpFunctionCall", "OpPoisonKHR", "OpUnreachable"]);
        assert_eq!(text.matches("OpFreezeKHR").count(), 1, "{text}");
    }
}

#[test]
fn spirv_cross_gets_no_sample_in_the_arm_of_a_conditional() {
    let scratch = built(Scratch::empty(), "glslang -V \"$INPUTS/cross-sample-in-ternary.frag\"");
    let text = optimized(&scratch, "in.spv");
    assert_eq!(definition(&text, find(&text, "OpSelect ")[5])[0], "OpCopyObject", "{text}");

    let shader = |body: &str| {
        let source = format!(
            "#extension GL_KHR_shader_subgroup_vote : require
            layout(location = 0) in vec2 p; layout(location = 0) out float o; void main() {{ {body} }}"
        );
        optimized(&glsl("frag", "", &source), "in.spv")
    };
    let text = shader("bool a = subgroupAny(p.y > 1.0), b = p.x > 2.0; o = float(b && a);");
    assert_eq!(definition(&text, find(&text, "OpLogicalAnd")[4])[0], "OpGroupNonUniformAny", "{text}");
    assert_lacks(&text, &["OpCopyObject"]);
    let text = shader("bool a = dFdx(p.x) > 1.0, b = dFdy(p.y) > 2.0; o = float(a || b);");
    assert_eq!(definition(&text, find(&text, "OpLogicalOr")[5])[0], "OpCopyObject", "{text}");
    // A value with two uses gets a variable anyway.
    assert_lacks(&shader("float d = dFdx(p.x); o = d + (p.y > 0.0 ? d : 2.0);"), &["OpCopyObject"]);
}

#[test]
fn a_loop_through_spirv_cross_reads_memory_before_it_moves_the_index() {
    let scratch = built(Scratch::empty(), "glslang -V \"$INPUTS/cross-index-in-loop.comp\"");
    let is_installed = scratch.run("command -v spirv-cross").code == Some(0);
    assert!(is_installed, "this test needs SPIRV-Cross: install the package `spirv-cross`, or run .ci/test");
    for level in ["-O1", "-O2"] {
        optimized(&scratch, &format!("{level} in.spv"));
        scratch.succeeds("spirv-cross -V out.spv --output out.comp && glslang -V out.comp -o again.spv");
        scratch.succeeds("eggshade check in.spv again.spv --cases 64");
    }
}

#[cfg(feature = "wgsl")]
#[test]
fn naga_gets_the_types_that_it_needs() {
    let text = optimized(&Scratch::empty(), &format!("'{INPUTS}/naga-signedness.wgsl'"));
    let max = find(&text, " SMax ");
    assert_eq!([max[3], definition(&text, max[6])[1], definition(&text, max[7])[1]], ["%int"; 3], "{text}");

    let text = optimized(&Scratch::empty(), &format!("'{INPUTS}/naga-array-image-panic.wgsl'"));
    let coordinate = definition(&text, find(&text, "OpImageWrite")[2])[1];
    assert_has(&text, &[&format!("OpTypeVector {} 2", definition(&text, coordinate)[1])]);
}

#[test]
fn naga_gets_no_pointer_from_inside_a_loop() {
    let source = "layout(binding = 0) buffer Data { uint n; uint v[]; };
        void main() { uint i = 0; while (true) { if (v[i] > n) break; i += 3; } v[i] = 7; }";
    assert_block_local(&optimized(&glsl("comp", "", source), "in.spv"), "OpAccessChain", |_| true);
}

#[test]
fn naga_gets_no_narrow_constant_unless_the_input_had_one() {
    let shader = |term: &str| {
        let source = format!(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
            layout(binding = 0) buffer Data {{ int v[]; }};
            void main() {{ int k = -3; v[0] = int(int16_t(v[1]) / {term}); }}"
        );
        optimized(&glsl("comp", "", &source), "in.spv")
    };
    let text = shader("int16_t(k)");
    assert_has(&text, &["OpSConvert %short %int_n3"]);
    assert_lacks(&text, &["OpConstant %short"]);
    assert_has(&shader("-3s"), &["OpConstant %short -3"]);
}

#[test]
fn naga_gets_no_select_of_matrices() {
    let source = "layout(binding = 0) buffer Data { mat2 m[3]; float k; };
        void main() { mat2 a = m[0], b = m[1]; if (k > 0.0) a = b; m[2] = a; }";
    let text = optimized(&glsl("comp", "", source), "in.spv");
    assert_has(&text, &["OpPhi %mat2v2float"]);
}
