//! Debug builds: a debugger can show variables, and the code is the same as without debug information.

use super::scratch::{Scratch, assert_has, assert_lacks};
use super::spirv::{both_ways, built, definition, find, glsl, optimized};

/// What a debugger is told, in order: `name[part] = value`, or `name in %variable`. A computed value is given by
/// its operation. The stores are listed too, to show where each record stands.
fn story(text: &str) -> Vec<String> {
    let tell = |line: &str| {
        let words: Vec<&str> = line.split(' ').collect();
        let relation = match words[..] {
            ["OpStore", ..] => return Some("store".to_owned()),
            [_, _, _, _, _, "DebugValue", ..] => "=",
            [_, _, _, _, _, "DebugDeclare", ..] => "in",
            _ => return None,
        };
        let name = definition(text, definition(text, words[6])[4])[1].trim_matches('"');
        let path: String = words[9..].iter().map(|index| format!("[{}]", definition(text, index)[2])).collect();
        let value = match definition(text, words[7])[..] {
            ["OpConstant", _, value] | ["OpExtInst", _, _, value, ..] => value,
            ["OpVariable", ..] => words[7],
            ref other => other[0],
        };
        Some(format!("{name}{path} {relation} {value}"))
    };
    text.lines().filter_map(tell).collect()
}

#[track_caller]
fn assert_tells(text: &str, name: &str, wanted: &[&str]) {
    let about = |line: &String| line.split([' ', '[']).next() == Some(name);
    assert_eq!(story(text).into_iter().filter(about).collect::<Vec<_>>(), wanted, "{text}");
}

/// Stripping after optimizing gives the same functions as stripping before.
#[track_caller]
fn assert_same_code(scratch: &Scratch) {
    scratch.succeeds("eggshade opt in.spv -o debug.spv && eggshade opt -O0 --strip-debug debug.spv -o after.spv");
    scratch.succeeds("eggshade opt --strip-debug in.spv -o plain.spv && eggshade opt -O0 plain.spv -o before.spv");
    let code = |name: &str| {
        let text = String::from_utf8(scratch.succeeds(&format!("spirv-dis --raw-id {name}")).stdout).unwrap();
        text[text.find("OpFunction ").unwrap()..].to_owned()
    };
    assert_eq!(code("after.spv"), code("before.spv"));
}

#[test]
fn variables_keep_their_values() {
    let scratch = built(Scratch::empty(), "glslang -V -gVS \"$INPUTS/variables.frag\"");
    for text in both_ways(&scratch) {
        assert_tells(&text, "lit", &["lit = FMax"]);
        assert_tells(&text, "light", &["light[0] = Exp", "light[1][1] = Asin"]);
        assert_tells(&text, "facing", &["facing = FMax", "facing = Exp"]);
        assert_tells(&text, "wrapped", &["wrapped = Sqrt", "wrapped = Sqrt"]);
        assert_tells(&text, "i", &["i = 0", "i = OpPhi", "i = OpIAdd"]);
        assert_tells(&text, "gain", &["gain = 2", "gain = OpSelect"]);
        assert_tells(&text, "table", &["table in %table"]);
        // Nothing is computed for the debugger, and it is not left with a value that may be out of date.
        assert_lacks(&text, &[" Tan "]);
        assert_tells(&text, "never", &["never = 4", "never = OpUndef"]);
        assert_has(&story(&text).join(", "), &["k = 0, store, k = 1, store, k = 2"]);
    }
    assert_same_code(&scratch);
    for flag in ["--strip-debug", "--strip-nonsemantic"] {
        assert_lacks(&optimized(&scratch, &format!("in.spv {flag}")), &["Debug"]);
    }
}

#[test]
fn debug_values_in_the_input_follow_later_changes() {
    let scratch = built(Scratch::empty(), "glslang -V -gVS \"$INPUTS/variables.frag\"");
    scratch.succeeds("eggshade opt -O1 --disable inline --disable unroll in.spv -o once.spv");
    let text = optimized(&scratch, "once.spv");
    assert_tells(&text, "wrapped", &["wrapped = Sqrt", "wrapped = Sqrt"]);
    assert_has(&story(&text).join(", "), &["k = 0, store, k = 1, store, k = 2"]);
}

#[test]
fn a_vector_that_is_no_longer_built_is_given_lane_by_lane() {
    let source = "layout(location = 0) in float x; layout(location = 0) out float o;
        void main() { vec2 pair = vec2(exp(x), 3.0); o = pair.x; }";
    let scratch = glsl("frag", "-gVS", source);
    assert_tells(&optimized(&scratch, "in.spv"), "pair", &["pair[0] = Exp", "pair[1] = 3"]);
    assert_same_code(&scratch);
}

#[test]
fn opencl_debug_info_is_carried_and_can_be_stripped() {
    let scratch = built(Scratch::empty(), "spirv-as --target-env vulkan1.1 \"$INPUTS/opencl-debug.spvasm\"");
    for text in both_ways(&scratch) {
        assert_eq!(story(&text), ["x = OpLoad", "y = OpFMul", "store"], "{text}");
        assert_eq!(find(&text, "DebugInlinedAt")[6], "71");
        let inlined = text.lines().rfind(|line| line.contains("DebugFunction ")).unwrap();
        assert_eq!(definition(&text, inlined.rsplit(' ').next().unwrap())[3], "DebugInfoNone");
    }
    assert_same_code(&scratch);
    assert_lacks(&optimized(&scratch, "in.spv --strip-debug"), &["Debug"]);
    assert_has(&optimized(&scratch, "in.spv --strip-nonsemantic"), &["DebugScope", "DebugValue"]);
}

/// As Slang does, this describes each assignment and no join.
#[test]
fn a_variable_follows_a_select_only_if_it_had_both_its_values() {
    let source = "import @info = \"NonSemantic.Shader.DebugInfo.100\"
        const @plain = OpExtInst @info, DebugExpression
        const @both = OpExtInst @info, DebugLocalVariable
        const @one = OpExtInst @info, DebugLocalVariable
        fn @f(%c: bool) -> f32 {
            debug_value @both, @plain, 2.0
            debug_value @one, @plain, 7.0
            branch %c, arm, end(2.0) merge end
        arm:
            debug_value @both, @plain, 3.0
            debug_value @one, @plain, 3.0
            jump end(3.0)
        end(%x: f32):
            return %x
        }";
    let scratch = Scratch::empty();
    scratch.write("in.sir", source);
    scratch.succeeds("eggshade opt in.sir -o out.sir");
    let wanted = ["debug_value @one, @plain\n", "%0 = select %c, 3.0, 2.0\n    debug_value @both, @plain, %0\n"];
    assert_has(&scratch.text("out.sir"), &wanted);
}
