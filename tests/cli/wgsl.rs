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
fn overrides_are_set_by_name_in_every_command() {
    let scratch = Scratch::new();
    scratch.write("a.wgsl", shader("override count: u32; @id(4) override k = 2.0;", "return f32(count) * k;"));
    let flag = "--set-spec-const-default-value";
    scratch.succeeds(&format!("eggshade opt a.wgsl -o a.sir --verify {flag} 'count:010 k:0x1p2'"));
    assert_has(&scratch.text("a.sir"), &["32.0"]);
    scratch.succeeds(&format!("eggshade explain a.wgsl {flag} count:3"));
    scratch.succeeds(&format!("eggshade check a.wgsl a.sir {flag} count:16"));
    assert_eq!(scratch.run(&format!("eggshade check a.wgsl a.sir {flag} count:15")).code, Some(1));
    scratch.fails(&format!("eggshade opt a.wgsl -o b.spv {flag} count:1.5"), 1, &["override count", "`1.5`"]);
    for line in [format!("a.wgsl {flag} 'count:1 gain:2'"), format!("in.spv {flag} gain:2")] {
        assert_has(&scratch.succeeds(&format!("eggshade opt -o - {line}")).stderr, &["no WGSL override named `gain`"]);
    }
    let module = eggshade::Module::from_wgsl_with(&scratch.text("a.wgsl"), &[("count", 1.0), ("k", 7.0)]).unwrap();
    assert_has(&module.to_text(), &["7.0"]);
}

#[track_caller]
fn assert_valid(scratch: &Scratch, name: &str) {
    for environment in ["vulkan1.1", "vulkan1.4"] {
        let mut validator = crate::khronos::command("spirv-val");
        let done = validator.args(["--target-env", environment]).arg(scratch.path(name)).output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }
}

#[test]
fn an_override_leaves_unused_bindings_in_place() {
    let scratch = Scratch::empty();
    let unused = "@group(0) @binding(1) var<uniform> tint: mat2x2f; @group(0) @binding(2) var image: texture_2d<f32>;
                  @group(0) @binding(3) var<storage> table: array<f32>; @group(0) @binding(4) var linear: sampler;
                  var<immediate> pushed: vec4f; override idle: f32;";
    scratch.write("a.wgsl", shader(&format!("override k = 2.0; {unused}"), "return x * k;"));
    scratch.succeeds("eggshade opt a.wgsl -o a.spv");
    assert_has(&scratch.listing("a.spv"), &["Binding(1)", "Binding(2)", "Binding(3)", "Binding(4)", "@pushed"]);
    assert_valid(&scratch, "a.spv");
}

#[test]
fn workgroup_memory_has_no_explicit_layout() {
    let scratch = Scratch::empty();
    let source = "
        struct Shared { turn: mat2x2f, pair: array<u32, 2> }
        struct Own { inner: array<Shared, 2>, count: atomic<u32> }
        override size = 3;
        @group(0) @binding(0) var<storage, read_write> data: array<Shared, 2>;
        var<workgroup> tile: array<f32, size>;
        var<workgroup> one: Shared;
        var<workgroup> own: Own;
        fn swapped(value: Shared) -> Shared { return Shared(value.turn, array(value.pair[1], value.pair[0])); }
        @compute @workgroup_size(1) fn main() {
            own.inner = data;
            one = swapped(own.inner[1]);
            own.inner[1].pair = array(7u, 9u);
            tile[one.pair[0] % 3] = 1.0;
            data[0] = workgroupUniformLoad(&one);
            data[1].pair[0] = own.inner[1].pair[1] + atomicAdd(&own.count, 1u) + u32(tile[0] + tile[1] + tile[2]);
        }";
    let same_effect = "
        struct Shared { turn: mat2x2f, pair: array<u32, 2> }
        @group(0) @binding(0) var<storage, read_write> data: array<Shared, 2>;
        @compute @workgroup_size(1) fn main() {
            data[0] = Shared(data[1].turn, array(data[1].pair[1], data[1].pair[0]));
            data[1].pair[0] = 10;
        }";
    scratch.write("a.wgsl", source);
    scratch.write("b.wgsl", same_effect);
    for level in ["-O0", "-O2"] {
        scratch.succeeds(&format!("eggshade opt {level} a.wgsl -o a.spv && eggshade check b.wgsl a.spv --cases 20"));
        assert_valid(&scratch, "a.spv");
    }
}

#[test]
fn shift_amounts_count_modulo_the_width() {
    let scratch = Scratch::empty();
    let body =
        "var n = 33u; return f32((1u << n) + (vec2(64u) >> vec2(n, n + 1)).y) + f32(-256i >> n) + f32(1lu << n >> 33);";
    scratch.write("a.wgsl", shader("", body));
    scratch.succeeds("eggshade opt a.wgsl -o a.sir");
    assert_has(&scratch.text("a.sir"), &["-109.0"]);
}

#[test]
fn a_vertex_shader_gives_its_points_a_size() {
    let scratch = Scratch::empty();
    let source = "@vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f { return p; }";
    scratch.write("a.wgsl", source);
    scratch.succeeds("eggshade opt a.wgsl -o a.spv");
    assert_has(&scratch.listing("a.spv"), &["BuiltIn(PointSize)", ", 1.0"]);
    let without = eggshade::Module::from_wgsl_with_options(source, &eggshade::WgslOptions::default().point_size(false));
    scratch.write("without.sir", without.unwrap().to_text());
    assert_lacks(&scratch.text("without.sir"), &["PointSize"]);
    scratch.succeeds("eggshade check a.wgsl without.sir && eggshade check a.spv a.wgsl");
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

#[test]
fn half_floats_need_the_capability_for_varyings_only_if_they_are_varyings() {
    let scratch = Scratch::empty();
    scratch.write("inside.wgsl", shader("enable f16;", "return f32(sin(f16(x)));"));
    scratch.write(
        "passed.wgsl",
        "enable f16; @fragment fn main(@location(0) x: f16) -> @location(0) f32 { return f32(x); }",
    );
    for (name, is_needed) in [("inside", false), ("passed", true)] {
        for flags in ["", "--trim-capabilities"] {
            scratch.succeeds(&format!("eggshade opt {name}.wgsl -o out.spv {flags} && spirv-val out.spv"));
            assert_eq!(scratch.listing("out.spv").contains("StorageInputOutput16"), is_needed, "{name} {flags}");
        }
    }
}
