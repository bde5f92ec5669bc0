//! WGSL out. Every output goes through naga, which `check` reads it with, and through Dawn.

use super::scratch::{Scratch, assert_has, assert_lacks};
use eggshade::{Checker, Error, FloatMode, Module, Optimizer, Options, RandomModules, Verdict, WgslOptions};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

const DAWN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/dawn");

#[track_caller]
fn dawn_accepts(scratch: &Scratch, files: &str) {
    let ran = scratch.run(&format!("'{DAWN}' {files}"));
    assert_eq!(ran.code, Some(0), "{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
}

/// The optimized source, which Dawn accepts and `--verify` finds no different.
#[track_caller]
fn optimized(name: &str, source: &str, flags: &str) -> String {
    let scratch = Scratch::empty();
    scratch.write(name, source);
    let compile = if name.ends_with(".wgsl") { format!("cp {name} in") } else { format!("glslang -V {name} -o in") };
    let ran = scratch.succeeds(&format!("{compile} && eggshade opt in -o out.wgsl {flags}"));
    assert_lacks(&ran.stderr, &["warning"]);
    dawn_accepts(&scratch, "out.wgsl");
    scratch.text("out.wgsl")
}

#[test]
fn the_interface_keeps_its_names() {
    let source = "
        struct Light0 { @size(32) power1: f32, turn: mat2x2f }
        struct Varyings { @builtin(position) clip: vec4f, @location(3) @interpolate(flat) layer2: u32 }
        @group(1) @binding(2) var<uniform> light0: Light0;
        @group(0) @binding(5) var unused7: texture_2d<f32>;
        @vertex fn vs2(@location(1) at: vec2f) -> Varyings {
            return Varyings(vec4(light0.turn * at, light0.power1, 1.0), 4u);
        }
        @fragment fn fs2(from_vertex: Varyings) -> @location(0) f32 { return f32(from_vertex.layer2); }";
    let names = ["fn vs2(", "fn fs2(", "struct Light0", "@size(32) power1: f32", "turn: mat2x2f", "layer2: u32"];
    let text = optimized("a.wgsl", source, "--verify");
    assert_has(&text, &names);
    assert_has(&text, &["@group(1) @binding(2) var<uniform> light0: Light0", "@group(0) @binding(5) var unused7"]);
}

const OVERRIDES: &str = "
    @id(4) override width: u32 = 8;
    override gain: f32;
    override twice = 2.0 * gain;
    var<workgroup> cells: array<f32, width * 2>;
    @group(0) @binding(0) var<storage, read_write> data: array<f32>;
    @compute @workgroup_size(width) fn main(@builtin(local_invocation_index) at: u32) {
        cells[at] += twice * data[at];
        workgroupBarrier();
        data[at] = cells[at + 1];
    }";

#[test]
fn an_override_stays_one_unless_it_is_given_a_value() {
    let open = ["@id(4) override width: u32 = 8u;", "override gain: f32;", "override twice: f32 = (2.0f * gain);"];
    let text = optimized("a.wgsl", OVERRIDES, "");
    assert_has(&text, &open);
    assert_has(&text, &["array<f32, (width * 2u)>", "@workgroup_size(width, 1, 1)"]);
    assert_has(&optimized("a.wgsl", OVERRIDES, "--strip-debug"), &open);
    let text = optimized("a.wgsl", OVERRIDES, "--verify --set-spec-const-default-value '4:16 gain:0.5'");
    assert_has(&text, &["array<f32, 32>", "@workgroup_size(16, 1, 1)"]);
    assert_lacks(&text, &["override width", "override gain"]);
}

#[test]
fn what_the_browser_adds_is_not_written() {
    let text = optimized("a.wgsl", OVERRIDES, "");
    assert_lacks(&text, &["min(", "arrayLength", "cells = ", "== 0u"]);
    assert_eq!(text.matches("workgroupBarrier").count(), 1);
    let source = "
        @group(0) @binding(0) var sky: texture_cube<f32>;
        @group(0) @binding(1) var soft: sampler;
        @group(0) @binding(2) var<storage> steps: array<u32>;
        @fragment fn main(@location(0) ray: vec3f) -> @location(0) u32 {
            return (u32(textureSample(sky, soft, ray).x) / steps[i32(ray.y)]) << arrayLength(&steps);
        }";
    let text = optimized("a.wgsl", source, "--verify");
    assert_has(&text, &["steps: array<u32>"]);
    assert_lacks(&text, &["select(", "clamp(", "max(", "min(", "31u"]);
}

#[test]
fn a_barrier_stays_in_control_flow_that_dawn_sees_is_uniform() {
    let source = "
        var<workgroup> trips: u32;
        @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) at: u32) {
            if at == 0 { trips = data[0] % 4; }
            let count = workgroupUniformLoad(&trips);
            for (var trip = 0u; trip < count; trip++) { data[1 + at] += trip; storageBarrier(); }
        }";
    assert_has(&optimized("a.wgsl", source, "--verify"), &["workgroupUniformLoad(&trips)", "storageBarrier()"]);
}

#[test]
fn discard_bytes_and_the_largest_float_come_through() {
    let source = "
        @fragment fn main(@location(0) x: f32, @location(1) @interpolate(flat) bits: u32) -> @location(0) vec4f {
            if x < 0.0 { discard; }
            if x > 9.0 { return vec4(0x1.fffffep127f); } else { return vec4f(unpack4xU8(bits)) * dpdx(x); }
        }";
    assert_has(&optimized("a.wgsl", source, "--verify"), &["discard;", "3.4028234663852886e38f"]);
}

#[test]
fn textures_keep_their_formats_and_integer_layers() {
    let source = "
        @group(0) @binding(0) var layers: texture_2d_array<f32>;
        @group(0) @binding(1) var soft: sampler;
        @group(0) @binding(2) var screen: texture_storage_2d<bgra8unorm, write>;
        @fragment fn main(@location(0) uv: vec2f, @location(1) @interpolate(flat) layer: i32) {
            textureStore(screen, vec2u(uv), textureSample(layers, soft, uv, layer) + textureSample(layers, soft, uv.yx, layer));
        }";
    let text = optimized("a.wgsl", source, "--verify");
    assert_has(&text, &["texture_storage_2d<bgra8unorm, write>"]);
    assert_lacks(&text, &["round("]);
}

#[test]
fn only_the_entry_point_with_two_sources_blends() {
    let source = "enable dual_source_blending;
        struct Both { @location(0) @blend_src(0) colour: vec4f, @location(0) @blend_src(1) weight: vec4f }
        @fragment fn dual() -> Both { return Both(vec4(1.0), vec4(0.5)); }
        @fragment fn plain() -> @location(0) vec4f { return vec4(1.0); }";
    assert_eq!(optimized("a.wgsl", source, "--verify").matches("@blend_src").count(), 2);
}

#[test]
fn spirv_keeps_its_layout_and_its_specialization_constants() {
    let source = "#version 450
        layout(local_size_x_id = 0) in;
        layout(constant_id = 2) const float GAIN = 1.5;
        layout(binding = 0, row_major) uniform Frame { float weights[3]; mat2x3 turn; } frame;
        layout(binding = 1) buffer Data { uint count; float values[]; };
        void main() {
            uint at = atomicAdd(count, 1u);
            values[gl_GlobalInvocationID.x] = GAIN * frame.weights[at % 3u] + (frame.turn * vec2(1.0, 2.0)).y;
        }";
    let text = optimized("a.comp", source, "--verify");
    assert_has(
        &text,
        &["@id(2) override GAIN: f32 = 1.5f;", "@size(16) value: f32", "count: atomic<u32>", "transpose("],
    );
}

#[test]
fn an_output_keeps_its_initializer() {
    let source = "var @shade: *Output f32 = 0.5 Location(0)\nentry Fragment @main(@shade) OriginUpperLeft\nfn @main() {\nreturn\n}";
    assert_has(&Module::from_text(source).unwrap().to_wgsl().unwrap(), &["var shade_: f32 = 0.5f;"]);
}

#[test]
fn what_wgsl_lacks_is_an_error() {
    let scratch = Scratch::empty();
    for (declarations, body, cause) in [
        (
            "layout(binding = 0) uniform sampler2D sky;",
            "color = texture(sky, vec2(0.5));",
            "combined image and sampler",
        ),
        ("layout(binding = 0) uniform Far { double x; };", "color = vec4(x);", "64-bit floats"),
        ("layout(binding = 0) buffer Log { float x; };", "for (;;) x += 1.0;", "a loop without an exit"),
    ] {
        scratch.write(
            "a.frag",
            format!("#version 450\nlayout(location = 0) out vec4 color;\n{declarations}\nvoid main() {{ {body} }}"),
        );
        scratch.succeeds("glslang -V a.frag -o a.spv");
        scratch.fails("eggshade opt a.spv -o a.wgsl", 1, &["a.spv: WGSL cannot express this module", cause]);
    }
    scratch.write("b.wgsl", "@group(0) @binding(0) var video: texture_external;\n@fragment fn main() { _ = video; }");
    scratch.fails("eggshade opt b.wgsl -o c.wgsl", 1, &["`video` is a texture_external"]);
}

#[test]
fn check_tells_a_wrong_translation_from_one_that_only_lacks_bounds_checks() {
    let scratch = Scratch::empty();
    scratch.write(
        "a.comp",
        "#version 450\nlayout(binding = 0) buffer Data { float v[]; };\nvoid main() { v[gl_WorkGroupID.x] *= 3.0; }",
    );
    scratch.succeeds("glslang -V a.comp -o a.spv && eggshade opt a.spv -o a.wgsl && eggshade check a.spv a.wgsl");
    scratch.write("b.wgsl", scratch.text("a.wgsl").replace("3.0f", "4.0f"));
    assert_eq!(scratch.run("eggshade check a.spv b.wgsl").code, Some(1));
}

#[test]
fn random_shaders_keep_their_meaning() {
    let (scratch, mut runner, mut same) = (Scratch::empty(), TestRunner::deterministic(), 0);
    let cases = std::env::var("EGGSHADE_CASES").map_or(200, |cases| cases.parse().unwrap());
    let optimizer = Optimizer::new(Options::default().float(FloatMode::Strict)).unwrap();
    for case in 0..cases {
        let input =
            RandomModules::new().with_fragment_shaders().with_statements(30).new_tree(&mut runner).unwrap().current();
        let mut output = input.clone();
        optimizer.optimize(&mut output).unwrap();
        let text = match output.to_wgsl() {
            Err(Error::Unsupported { reason, .. }) if reason.contains(": it") => continue,
            other => other.unwrap_or_else(|error| panic!("{error}{input:?}")),
        };
        let read = Module::from_wgsl_with_options(&text, &WgslOptions::default().for_wgsl_output(true)).unwrap();
        let check = Checker::new().cases(6).check(&input, &read);
        assert!(!matches!(check.verdict, Verdict::Different(_)), "{check}\n{text}{output:?}");
        same += usize::from(matches!(check.verdict, Verdict::Same));
        scratch.write(format!("{case}.wgsl"), text);
    }
    assert!(same > cases / 8, "only {same} shaders were compared");
    dawn_accepts(&scratch, "*.wgsl");
}

#[test]
fn an_entry_point_goes_on_using_the_bindings_that_it_did() {
    let source = "
        const DEBUG = false;
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        @group(0) @binding(1) var<uniform> kept: vec4f;
        @group(0) @binding(2) var depths: texture_depth_2d;
        @group(0) @binding(3) var nearer: sampler_comparison;
        @group(0) @binding(4) var<uniform> foreign: vec4f;
        fn probe() -> f32 { return textureSampleCompareLevel(depths, nearer, vec2(0.5), 0.5); }
        @compute @workgroup_size(1) fn main() { _ = kept; data[0] = 1.0; if DEBUG { data[1] = probe(); } }";
    let text = optimized("a.wgsl", source, "--verify");
    assert_has(&text, &["_ = &kept;", "_ = depths;", "_ = nearer;", "nearer: sampler_comparison"]);
    assert_lacks(&text, &["_ = &data;", "_ = &foreign;", "textureSample"]);
    assert_lacks(&optimized("a.wgsl", source, "--remove-unused-bindings"), &["kept", "nearer"]);
}

#[test]
fn an_override_of_zero_is_not_seen_to_divide() {
    // WebGPU would refuse the pipeline, as naga refuses to read such output for `--verify`.
    let source = "
        override steps = 0u;
        @group(0) @binding(0) var<storage, read_write> data: array<vec2u>;
        fn share(a: vec2u, b: u32) -> vec2u { if b == 0u { return a; } return a / b + a.x % b; }
        @compute @workgroup_size(1) fn main() { data[0] = share(data[1], steps); }";
    assert_lacks(&optimized("a.wgsl", source, "--verify"), &["/ steps", "% steps", "vec2u(steps)"]);
}

#[test]
fn a_name_that_must_stay_and_hides_a_needed_built_in_is_told() {
    let scratch = Scratch::empty();
    let source = "
        @group(0) @binding(0) var<storage, read_write> data: f32;
        @compute @workgroup_size(1) fn sqrt() { data = pow(data, 0.5); }";
    scratch.write("a.wgsl", source);
    scratch.fails("eggshade opt a.wgsl -o out.wgsl", 1, &["`sqrt` hides a built-in", "rename it"]);
    assert_has(&optimized("a.wgsl", &source.replace("0.5", "0.3"), "--verify"), &["fn sqrt("]);
}

#[test]
fn glsl_functions_that_wgsl_lacks_are_written_out() {
    let inverses = "#version 450
        layout(binding = 0) uniform Matrices { mat4 a; mat3 b; vec4 c; };
        layout(location = 0) in vec4 at;
        void main() {
            gl_Position = inverse(a) * at + vec4(inverse(b) * at.xyz, 0) + vec4(inverse(mat2(c)) * at.xy, 0, 0);
            gl_PointSize = 1.0;
        }";
    optimized("a.vert", inverses, "--verify");
    let samples = "#version 450
        layout(binding = 0) uniform texture2D flat_map; layout(binding = 1) uniform texture2DArray layers;
        layout(binding = 2) uniform sampler linear; layout(binding = 3) uniform texture2D depths;
        layout(binding = 4) uniform samplerShadow nearer;
        layout(location = 0) in vec4 at; layout(location = 0) out vec4 colour;
        void main() {
            colour = textureProj(sampler2D(flat_map, linear), at.xyz) + texture(sampler2DArray(layers, linear), at.xyz)
                * textureProj(sampler2DShadow(depths, nearer), at);
        }";
    optimized("a.frag", samples, "--verify");
}

#[test]
fn a_specialized_workgroup_size_can_size_an_array() {
    let source = "#version 450
        layout(local_size_x_id = 0) in;
        layout(binding = 0) buffer Data { uint data[]; };
        shared uint cells[gl_WorkGroupSize.x];
        void main() { cells[gl_LocalInvocationIndex] = data[0]; barrier(); data[gl_LocalInvocationIndex + 1] = cells[0]; }";
    assert_has(&optimized("a.comp", source, "--verify"), &["cells: array<u32, setting>"]);
}
