//! What is not a module gets a message, exit code 1 and no output.

use super::scratch::{SHADER, Scratch, spirv};

#[track_caller]
fn refused(name: &str, contents: impl AsRef<[u8]>, parts: &[&str]) {
    let scratch = Scratch::empty();
    scratch.write(name, contents);
    scratch.fails(&format!("eggshade opt '{name}' -o out.spv"), 1, parts);
    scratch.write("out.spv", "earlier");
    scratch.fails(&format!("eggshade opt '{name}' -o out.spv"), 1, parts);
    assert_eq!(scratch.text("out.spv"), "earlier");
}

fn with_word(index: usize, word: u32) -> Vec<u8> {
    let mut bytes = spirv();
    bytes[4 * index..][..4].copy_from_slice(&word.to_le_bytes());
    bytes
}

#[test]
fn damage_is_told_with_its_cause_and_offset() {
    let words = spirv().len() / 4;
    refused("a.spv", "", &["a.spv: word 0: the file is empty"]);
    refused("a.spv", b"\x89PNG\r\n\x1a\n\0\0\0\r", &["word 0: not SPIR-V", "0x474e5089"]);
    refused("a.spv", &spirv()[..12], &["word 3: the file ends inside the header"]);
    refused("a.spv", &spirv()[..41], &["word 10: the file ends inside a word"]);
    refused("a.spv", &spirv()[..4 * words - 4], &[&format!("word {}: the file ends inside a function", words - 1)]);
    refused("a.spv", with_word(1, 0), &["word 1: ", "version"]);
    refused("a.spv", with_word(3, 2), &["outside the header's bound of 2"]);
    refused("a.spv", with_word(5, 0), &["word 5: an instruction has a length of 0"]);
}

#[test]
fn a_fault_in_text_is_shown_at_its_line() {
    refused("a.sir", SHADER.replace("fadd", "fad"), &["a.sir:12:13: ", "%five = fad %two"]);
    refused("a.sir", "", &["a.sir"]);
}

#[test]
fn a_module_without_code_is_not_written_as_spirv() {
    refused("a.sir", "spirv 1.3", &["a.sir: "]);
}

#[test]
fn a_spirv_instruction_in_text_must_follow_the_grammar() {
    let with = |line: &str| format!("string @text = \"\"\n{}", SHADER.replace("return", &format!("{line}\nreturn")));
    refused("a.sir", with("%a: f32 = OpCopyLogical"), &["a.sir: ", "OpCopyLogical: an operand is missing"]);
    refused("a.sir", with("%a: f32 = OpDPdx %two, 1"), &["a.sir: ", "OpDPdx: there are too many operands"]);
    refused("a.sir", with("%a: f32 = OpCopyLogical f32"), &["a.sir:16:", "an operand of OpCopyLogical is not a value"]);
    refused("a.sir", with("%a: f32x2 = OpCopyLogical %two"), &["a.sir:16:", "the types of OpCopyLogical do not match"]);
    refused(
        "a.sir",
        format!("import @set = \"Other\"\nconst @note = OpExtInst @set, 1\n{SHADER}"),
        &["a.sir: ", "\"Other\" is not supported"],
    );
}

#[test]
fn other_languages_get_the_command_that_compiles_them() {
    refused("a.frag", "#version 450\nvoid main() {}\n", &["GLSL", "glslang -V a.frag -o a.frag.spv"]);
    refused("my shader.vert", "void main() { }", &["glslang -V 'my shader.vert' -o 'my shader.vert.spv'"]);
    refused("a.glsl", "void main() {}", &["glslang -V -S STAGE a.glsl"]);
    refused("a.hlsl", "float4 main() {}", &["HLSL", "dxc -spirv"]);
    refused("a.frag", "float4 main() : SV_Target {}", &["HLSL", "dxc -spirv"]);
    refused("a.slang", "", &["slangc"]);
    refused("a.spv", "; SPIR-V\n OpCapability Shader\n", &["assembly", "spirv-as a.spv"]);
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let scratch = Scratch::empty();
    std::fs::File::create(scratch.path("huge.spv")).unwrap().set_len(8 << 30).unwrap();
    scratch.write("ids.spv", with_word(3, u32::MAX));
    scratch.write("deep.sir", format!("var @a: *Private {}f32", "[1 x ".repeat(100_000)));
    let limited =
        |input, part| scratch.fails(&format!("ulimit -v 400000; eggshade opt {input} -o out.spv"), 1, &[part]);
    limited("huge.spv", "huge.spv: the file is past the limit of 64 MiB");
    limited("- < /dev/zero", "<stdin>: the file is past the limit of 64 MiB");
    limited("ids.spv", "word 3: the id bound 4294967295 is past the limit of 4194303");
    limited("deep.sir", "deep");
}

#[test]
fn a_name_cannot_command_the_terminal() {
    let ran = Scratch::empty().run("CLICOLOR_FORCE=1 eggshade opt 'a\u{1b}[2Jb.spv' -o out.spv");
    assert!(ran.stderr.contains("a\u{fffd}[2Jb.spv"), "{}", ran.stderr);
}
