//! WGSL in.

use super::scratch::{Scratch, assert_has, assert_lacks, spirv};

const LIT: &str = include_str!("../../examples/shaders/lit.wgsl");

/// A fragment shader of `x` with these declarations before it and this body.
fn shader(declarations: &str, body: &str) -> String {
    format!("{declarations}\n@fragment fn main(@location(0) x: f32) -> @location(0) f32 {{\n{body}\n}}\n")
}

#[test]
fn all_entry_points_come_through_from_a_file_or_a_pipe() {
    let scratch = Scratch::empty();
    scratch.write("lit.wgsl", LIT);
    scratch.succeeds("eggshade opt lit.wgsl -o lit.spv --validate-after-all --target-env vulkan1.1");
    assert_has(&scratch.listing("lit.spv"), &["entry Vertex @vertex", "entry Fragment @fragment", "@scene"]);
    assert_lacks(&scratch.listing("lit.spv"), &["call"]);
    assert_eq!(scratch.succeeds("eggshade opt - -o - < lit.wgsl").stdout, scratch.read("lit.spv"));
}

#[test]
fn a_folder_compiles_sources_that_have_no_binary_beside_them() {
    let scratch = Scratch::empty();
    scratch.write("in/a.wgsl", LIT);
    scratch.write("in/b.wgsl", LIT);
    scratch.write("in/b.spv", spirv());
    assert_has(&scratch.succeeds("eggshade opt in -o out").stderr, &["passed over for a .spv of the same name: 1"]);
    assert_eq!(scratch.files("out"), ["a.spv", "b.spv"]);
    assert_has(&scratch.listing("out/b.spv"), &["@gain"]);
}

#[test]
fn errors_are_at_the_line_of_the_source() {
    let scratch = Scratch::empty();
    for (source, parts) in [
        (shader("", "return y;"), ["a.wgsl:3:8: ", "`y`", "return y;"]),
        (shader("", "let é = 1\nreturn x;"), ["a.wgsl:4:1: ", "`;`", "return x;"]),
        (shader("", "\nreturn x + f32(x << 1u);"), ["a.wgsl:4:", "f32", "x << 1u"]),
        (shader("\noverride k: f32;", "return k;"), ["a.wgsl:2:", "no value", "override k"]),
        ("fn helper() {}".into(), ["a.wgsl: ", "no entry point", "@compute"]),
    ] {
        scratch.write("a.wgsl", source);
        scratch.fails("eggshade opt a.wgsl -o a.spv", 1, &parts);
    }
}

#[test]
fn overrides_take_their_defaults_or_the_values_given() {
    let scratch = Scratch::empty();
    scratch.write(
        "a.wgsl",
        shader("@id(4) override k = 2.0; @id(5) override on = true;", "return select(x, k * 3.0, on);"),
    );
    scratch.succeeds("eggshade opt a.wgsl -o a.sir");
    assert_has(&scratch.text("a.sir"), &["6.0"]);
    scratch.succeeds("eggshade opt a.wgsl -o a.sir --set-spec-const-default-value '4:5 5:true 9:1'");
    assert_has(&scratch.text("a.sir"), &["15.0"]);
    scratch.fails("eggshade opt a.wgsl -o a.sir --set-spec-const-default-value 4:big", 1, &["override 4", "`big`"]);
}

#[test]
fn an_index_is_kept_in_bounds() {
    let scratch = Scratch::empty();
    scratch.write("a.wgsl", shader("@group(0) @binding(0) var<storage> table: array<f32>;", "return table[u32(x)];"));
    scratch.succeeds("eggshade opt a.wgsl -o a.sir");
    assert_has(&scratch.text("a.sir"), &["OpArrayLength", "umin"]);
}

#[test]
fn a_texel_is_loaded_at_unsigned_coordinates() {
    let scratch = Scratch::empty();
    let image = "@group(0) @binding(0) var image: texture_2d<f32>;";
    scratch.write("a.wgsl", shader(image, "return textureLoad(image, vec2u(u32(x)), 0).x;"));
    scratch.succeeds("eggshade opt a.wgsl -o a.sir");
    assert_has(&scratch.text("a.sir"), &["OpImageQuerySizeLod", "OpImageFetch"]);
}

#[test]
fn long_chains_are_compiled_up_to_the_limit_and_refused_past_it() {
    let scratch = Scratch::empty();
    let sum = |count| format!("return x{};", "+x".repeat(count));
    let choice = |count| format!("let b = x > 0; if b {{}} {} return x;", "else if b {}".repeat(count));
    for (within, past) in [(sum(9_990), sum(100_000)), (choice(990), choice(100_000))] {
        scratch.write("a.wgsl", shader("", &within));
        scratch.succeeds("eggshade opt -O0 a.wgsl -o -");
        scratch.write("a.wgsl", shader("", &past));
        scratch.fails(
            "eggshade opt a.wgsl -o -",
            1,
            &["a.wgsl:3:", "past the limit of 10000 operators or 1000 `else`"],
        );
    }
    scratch.write("a.wgsl", " ".repeat(3 << 20));
    scratch.fails("eggshade opt a.wgsl -o -", 1, &["past the limit of 2 MiB"]);
}
