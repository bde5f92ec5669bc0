//! Texts that must read back as they are, and texts that must be refused.

use super::{parse, print};
use crate::ir::Module;

/// Every kind of statement, as the printer writes it.
const EVERYTHING: &str = r##"spirv 1.5
generator 0x8000b
capability Float16, PhysicalStorageBufferAddresses, 99999
extension "SPV_KHR_non_semantic_info"
memory_model PhysicalStorageBuffer64 GLSL450
source OpSource 2, 450, @0, "a \"b\"\n\u{1}é"

string @0 = "blur.frag"
import @1 = "GLSL.std.450"
import @2 = "NonSemantic.Shader.DebugInfo.100"
forward $0 PhysicalStorageBuffer
const @size: u32 = OpSpecConstant 4 SpecId(0)
type $Node = struct(
    next: $0 Offset(0),
    "2 b": [@size x f32] Offset(8) Unknown(77777, "x"),
) Block
type $0 = *PhysicalStorageBuffer $Node
type $1 = [i32 2 x f32]
type $2 = [i32 2 x f32]
type $3 = OpTypeImage f32, 1, 0, 0, 0, 1, 0
const @3: $1 = (0x7fc00001, -inf)
const @4 = OpExtInstWithForwardRefsKHR @2, DebugSource, @5
const @5 = OpExtInst @2, DebugExpression
var @"": *UniformConstant $3 DescriptorSet(0) Binding(1)
var @""#1: *Input f32x4 BuiltIn(FragCoord)
var @6: *Private $1 = @3

entry Fragment @main "other" (@""#1) OriginUpperLeft FPFastMathDefault(f32, u32 0)

fn @"f(u1;"(%x: u32 relaxed, %0: $0 AliasedPointer) -> f16x2 control(2) {
    switch %x, default: b3(0.1), 1: b1, 0xffffffff: b2 merge b3
b1:
    jump b2
b2:
    %1 = load %0 align(16)
    exit OpKill
b3(%2: f16x2):
    %3 = fadd (1.0, undef), %2 precise fast(nnan, nsz)
    return %3
}

fn @main() {
    %v = var $2
    at line(@0, 1, 0)
    debug_declare @4, @5, %v
    at line(@0, 3, 1) scope(@2, DebugScope, @4)
    %0 = load @6
    %1 = extract %0, 1
    debug_value @4, @5, %1 part(1, 0)
    debug_value @4, @5
    %2 = insert %0, 2.0, 0
    %3 = access %v, u32 1
    store %3, nan
    at
    %4: f32x2 = splat %1
    %5: u32 = OpExtInst @1, PackHalf2x16, %4 NoSignedWrap
    %6: i32 = iadd %5, i32 -1
    %7 = call @"f(u1;"(7, null)
    OpControlBarrier u32 2, &u32 2, @size
    jump b1
b1:
    jump b2 merge b4 continue b3 control(8, 3)
b2:
    return
b3:
    unreachable
b4:
    unreachable
}
"##;

fn reprint(text: &str) -> String {
    print(&parse(text).unwrap_or_else(|error| panic!("{error}")))
}

fn error(text: &str) -> String {
    parse(text).expect_err(text).to_string().lines().next().unwrap().into()
}

#[test]
fn an_error_points_at_its_place() {
    let error = parse("fn @f() {\r\n  %x = iadd %y, 1\r\n}").unwrap_err().to_string();
    assert_eq!(error, "2:13: `%y` is not defined before this\n  |\n2 |   %x = iadd %y, 1\n  |             ^");
}

#[test]
fn other_languages_are_not_taken_for_the_text_ir() {
    for text in [EVERYTHING, "; a note\n\nfn @f() {", "var @v: *Private f32"] {
        assert!(super::is_text_ir(text), "{text}");
    }
    for text in ["", "fn main() {}", "const pi = 3.14;", "#version 450", "; SPIR-V\nOpCapability Shader"] {
        assert!(!super::is_text_ir(text), "{text}");
    }
}

#[test]
fn an_import_may_be_followed_by_a_constant() {
    let text = "import @set = \"GLSL.std.450\"\nfn @f() {\nOpMemoryBarrier &@set, u32 20\nreturn\n}";
    assert!(reprint(text).contains("@set, u32 20"));
}

#[test]
fn printed_text_is_a_fixed_point() {
    assert_eq!(reprint(EVERYTHING), EVERYTHING);
}

#[test]
fn line_endings_tabs_and_a_byte_order_mark_do_not_matter() {
    let short = "fn @f() {\n    return\n}\n";
    assert_eq!(crate::Module::from_text(&format!("\u{feff}{short}")).unwrap().to_text(), short);
    assert_eq!(reprint(&format!("sir 1 ; x\n{EVERYTHING}").replace('\n', "\r\n").replace("    ", "\t")), EVERYTHING);
}

const MANUAL: &str = include_str!("../../../docs/ir.md");

#[test]
fn the_manuals_examples_are_modules() {
    let blocks = MANUAL.split("```").skip(1).step_by(2).filter(|block| block.starts_with("sir"));
    let printed: Vec<String> = blocks.map(|block| reprint(block.split_once('\n').unwrap().1)).collect();
    assert!(printed[0].contains("    jump b1(0, 0)\n"));
}

#[test]
fn only_live_things_are_printed() {
    let text = "var @unused: *Private f32\nentry GLCompute @main\nfn @dead() {\nreturn\n}\nfn @main() {\nreturn\nlost:\nreturn\n}";
    assert_eq!(reprint(text), "entry GLCompute @main\n\nfn @main() {\n    return\n}\n");
}

#[test]
fn errors_give_line_column_and_cause() {
    for (text, message) in [
        ("; nothing", "1:1: the text is empty"),
        ("sir 2", "1:1: this is version 2 of the format; only 1 is known"),
        ("\nstring @é", "2:9: expected a name or a number"),
        ("string @a = \"é\" ?", "1:17: unexpected character '?'"),
        ("string @a = \"x", "1:13: this string is never closed"),
        ("fn @f(%x: u32 {\n}", "1:6: this bracket is never closed"),
        ("fn @f() {\n return", "1:1: this function has no closing `}` on a line of its own"),
        ("fn @f() {\n}", "2:1: the block before this has no terminator"),
        ("fn @f() {\n jump x\n}", "2:7: expected a block of this function, found `x`"),
        ("fn @f() {\n %x = iadd %y, 1\n}", "2:12: `%y` is not defined before this"),
        ("fn @f(%x: u8) {\n %y = iadd %x, 256\n}", "2:16: expected a value that fits i8, found `256`"),
        ("fn @f(%x: u8) {\n %x = not %x\n}", "2:2: `%x` is defined twice"),
        ("fn @f(%x: u8) {\n %y = fneg %x\n}", "2:7: `fneg` cannot take these operands"),
        ("fn @f(%x: u8) {\n %y: f32 = fneg %x\n return\n}", "2:2: `fneg` cannot give f32 from (u8)"),
        ("sir 1\nvar @v: *Private [0 x f32]\nsir 1", "2:1: an array's length must be a positive integer"),
        ("const @a = OpExtInst @b", "1:22: `@b` is not declared before this"),
    ] {
        assert_eq!(error(text), message);
    }
}

#[test]
fn nesting_is_limited() {
    for opener in ["[", "*Private "] {
        let text = format!("type $t = {}f32{}", opener.repeat(100_000), "]".repeat(100_000));
        assert!(error(&text).ends_with("this is nested more than 260 deep"));
    }
    let chain: String = (0..300).map(|level| format!("type ${} = struct(${level})\n", level + 1)).collect();
    assert_eq!(error(&format!("type $0 = f32\n{chain}")), "256:1: types are nested more than 255 deep");
}

/// Whatever is left after a token is dropped, doubled or replaced is refused, or is a module that reads back.
#[test]
fn damaged_text_never_panics() {
    let words: Vec<&str> = EVERYTHING.split_inclusive([' ', '\n', '(', ')']).collect();
    let mut accepted = 0;
    for index in 0..words.len() {
        for replacement in ["", &words[index].repeat(2), words[(index * 31 + 7) % words.len()]] {
            let text = [&words[..index].concat(), replacement, &words[index + 1..].concat()].concat();
            if let Ok(module) = parse(&text) {
                accepted += 1;
                assert_eq!(reprint(&print(&module)), print(&module));
            }
        }
    }
    assert!(accepted > 0);
}

#[test]
fn a_module_with_nothing_to_print_reads_back() {
    let text = Module::from_text("type $Unused = struct(f32)").unwrap().to_text();
    assert_eq!(text, "spirv 1.0\n");
    assert_eq!(Module::from_text(&text).unwrap().to_text(), text);
}

#[test]
fn a_variable_may_carry_its_debug_declare() {
    let head = "import @0 = \"NonSemantic.Shader.DebugInfo.100\"\nconst @1 = OpExtInst @0, DebugExpression";
    let text = reprint(&format!("{head}\nfn @f() {{\n%v = var f32 debug(@0, DebugDeclare, @1, self, @1)\nreturn\n}}"));
    assert!(text.contains("    %v = var f32\n    debug_declare @1, @1, %v\n"), "{text}");
}
