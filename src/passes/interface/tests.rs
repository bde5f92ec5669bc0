use crate::formats::{spirv, text};
use crate::support::error::Error;
use crate::{Level, Optimizer, Options};

/// The module as text, after it has been through SPIR-V, so that what the writer leaves out is gone.
fn edited(source: &str, options: Options) -> Result<String, Error> {
    let words = spirv::write(text::parse(source).unwrap())?;
    let optimized = Optimizer::new(options)?.optimize_spirv(&words)?;
    Ok(text::print(&spirv::read(&optimized.words)?))
}

fn plain() -> Options {
    Options::default().level(Level::O0)
}

#[track_caller]
fn assert_holds(text: &str, kept: &[&str], gone: &[&str]) {
    kept.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
    gone.iter().for_each(|part| assert!(!text.contains(part), "`{part}` is still in\n{text}"));
}

const DESCRIBED: &str = r#"
extension "SPV_KHR_non_semantic_info"
extension "SPV_GOOGLE_hlsl_functionality1"
source OpSource 2, 450
import @printf = "NonSemantic.DebugPrintf"
string @file = "tint.frag"
string @format = "got %f"
var @tint: *Output f32 Location(0) UserSemantic("SV_Target")
entry Fragment @main (@tint) OriginUpperLeft
fn @main() {
    at line(@file, 12, 1)
    OpExtInst @printf, 1, @format, f32 0.5
    store @tint, 0.5
    return
}"#;

#[test]
fn nothing_is_stripped_by_default() {
    let text = edited(DESCRIBED, Options::default()).unwrap();
    assert_holds(&text, &["@tint", "tint.frag", "OpSource", "got %f", "SV_Target", "SPV_GOOGLE"], &[]);
}

#[test]
fn stripping_debug_leaves_printf_and_decorations() {
    let text = edited(DESCRIBED, plain().strip_debug(true)).unwrap();
    assert_holds(&text, &["got %f", "SV_Target", "Location(0)", "main"], &["tint", "OpSource", "line("]);
}

#[test]
fn stripping_nonsemantic_leaves_names_and_lines() {
    let text = edited(DESCRIBED, plain().strip_nonsemantic(true)).unwrap();
    assert_holds(&text, &["@tint", "line(", "Location(0)"], &["got %f", "SV_Target", "extension", "NonSemantic"]);
}

const SPECIALIZED: &str = "
const @count: u32 = OpSpecConstant 4 SpecId(0)
const @offset: i32 = OpSpecConstant 1 SpecId(1)
const @enabled: bool = OpSpecConstantFalse SpecId(2)
const @gain: f32 = OpSpecConstant 0x3f800000 SpecId(3)
const @twice: u32 = OpSpecConstantOp 128, @count, @count
const @many: bool = OpSpecConstantOp 172, @twice, @count
const @size: u32x3 = OpSpecConstantComposite @count, @twice, @count BuiltIn(WorkgroupSize)
const @turned: u32x2 = OpSpecConstantOp 79, @size, @size, 1, 0
const @height: u32 = OpSpecConstantOp 81, @turned, 0
type $Data = struct(a: u32 Offset(0), b: f32 Offset(4)) BufferBlock
var @data: *Uniform $Data DescriptorSet(0) Binding(0)
var @shared: *Workgroup [@twice x i32]
entry GLCompute @main LocalSize(1, 1, 1)
fn @main() {
    %both = and @enabled, @many
    %a = select %both, @height, 0
    %a_at = access @data, 0
    store %a_at, %a
    %b_at = access @data, 1
    store %b_at, @gain
    %shared_at = access @shared, 0
    store %shared_at, @offset
    return
}";

#[test]
fn new_defaults_stay_specializable() {
    let options = plain().spec_constant(0, 9).spec_constant(2, true).spec_constant(77, "unused");
    assert_holds(&edited(SPECIALIZED, options).unwrap(), &["9 SpecId(0)", "OpSpecConstantTrue SpecId(2)"], &[]);
}

#[test]
fn a_float_may_be_given_in_hexadecimal() {
    let text = edited(SPECIALIZED, plain().spec_constant(3, "-0x1.8p+3")).unwrap();
    assert_holds(&text, &["OpSpecConstant 0xc1400000 SpecId(3)"], &[]);
    assert!(edited(SPECIALIZED, plain().spec_constant(3, "0x1p200")).is_err());
}

#[test]
fn frozen_constants_fold() {
    let options = Options::default().freeze_spec_constants(true).spec_constant(0, 21).spec_constant(1, -3);
    let text = edited(SPECIALIZED, options.spec_constant(2, 1).spec_constant(3, 0.25)).unwrap();
    assert_holds(&text, &[", 42\n", ", 0.25\n", ", -3\n", "[42 x i32]", "(21, 42, 21) BuiltIn"], &["Spec", "select"]);
}

#[test]
fn a_default_must_fit_its_type() {
    for (id, value) in [(0, "-1"), (0, "1.5"), (0, "4294967296"), (1, "2147483648"), (2, "2"), (3, "1e99"), (3, "")] {
        let error = edited(SPECIALIZED, plain().spec_constant(id, value)).unwrap_err().to_string();
        assert_holds(&error, &[&format!("constant {id} "), &format!("`{value}`")], &[]);
    }
}

#[test]
fn freezing_an_array_to_no_length_is_refused() {
    let error = edited(SPECIALIZED, plain().spec_constant(0, 0).freeze_spec_constants(true)).unwrap_err();
    assert_holds(&error.to_string(), &["frozen", "length"], &[]);
    let vector = SPECIALIZED.replace(
        "var @shared: *Workgroup [@twice x i32]",
        "type $Long = OpTypeVectorIdEXT i32, @twice\nvar @shared: *Workgroup [2 x i32]\nvar @long: *Output $Long",
    );
    let error = edited(&vector, plain().spec_constant(0, 0).freeze_spec_constants(true)).unwrap_err();
    assert_holds(&error.to_string(), &["frozen", "no components"], &[]);
}

const BOUND: &str = "
spirv 1.4
type $Data = struct(a: u32 Offset(0)) Block
var @written: *StorageBuffer $Data DescriptorSet(0) Binding(0)
var @ignored: *StorageBuffer $Data DescriptorSet(0) Binding(1)
var @stray: *Input f32 Location(3)
entry Fragment @main (@written, @ignored, @stray) OriginUpperLeft
fn @main() {
    %dead = load @ignored
    %at = access @written, 0
    store %at, 1
    return
}";

#[test]
fn unused_bindings_go_only_on_request() {
    assert_holds(&edited(BOUND, Options::default()).unwrap(), &["Binding(1)"], &["load"]);
    let text = edited(BOUND, Options::default().remove_unused_bindings(true)).unwrap();
    assert_holds(&text, &["Binding(0)", "Location(3)"], &["ignored", "Binding(1)"]);
}

#[test]
fn the_id_bound_is_enforced() {
    let bound = spirv::write(text::parse(BOUND).unwrap()).unwrap()[3];
    assert!(edited(BOUND, plain().max_id_bound(bound)).is_ok());
    let error = edited(BOUND, plain().max_id_bound(bound - 1)).unwrap_err();
    assert_holds(&error.to_string(), &[&format!("id bound of {bound}")], &[]);
}

#[test]
fn a_module_that_cannot_be_edited_is_an_error() {
    let mut words = spirv::write(text::parse(BOUND).unwrap()).unwrap();
    words.push(1 << 16 | 0xfff0);
    let optimize = |options| Optimizer::new(options).unwrap().optimize_spirv(&words);
    assert_eq!(optimize(plain()).unwrap().words, words);
    assert!(matches!(optimize(plain().strip_debug(true)), Err(Error::Unsupported { .. })));
}
