//! `eggshade measure`, on lavapipe. Nothing here depends on how long a shader takes.

use super::scratch::{Scratch, assert_has, assert_lacks};
use serde_json::Value;

/// Only lavapipe, whatever else the machine has.
const MEASURE: &str = "VK_LOADER_DRIVERS_SELECT='*lvp*' eggshade measure";
const SIDE: usize = 256;

fn compile(scratch: &Scratch, name: &str, source: &str) {
    scratch.write(name, format!("#version 450\n{source}"));
    scratch.succeeds(&format!("glslang -V {name} -o {name}.spv"));
}

fn fragment(scratch: &Scratch, name: &str, declarations: &str, colour: &str) {
    let interface = "layout(location = 0) in vec2 at; layout(location = 0) out vec4 colour;";
    compile(scratch, name, &format!("{interface}\n{declarations}\nvoid main() {{ colour = {colour}; }}"));
}

#[track_caller]
fn objects(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    let printed = scratch.succeeds(&format!("{MEASURE} {arguments} --json")).stdout;
    String::from_utf8(printed).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The width, and the red, green and blue of each pixel.
fn picture(scratch: &Scratch, name: &str) -> (usize, Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(scratch.read(name))).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut pixels).unwrap().width as usize, pixels)
}

#[test]
fn the_picture_has_both_images_and_their_difference() {
    let scratch = Scratch::empty();
    fragment(&scratch, "a.frag", "", "vec4(at, 0.25, 1.0)");
    fragment(&scratch, "b.frag", "", "vec4(at, at.x < 0.5 ? 0.25 : 0.28125, 1.0)");
    assert_eq!(objects(&scratch, "a.frag.spv b.frag.spv --picture both.png")[0]["picture_difference"], 0.03125);
    let (width, pixels) = picture(&scratch, "both.png");
    let pixel = |panel: usize, x: usize, y: usize| &pixels[3 * (y * width + panel * SIDE + x)..][..3];
    assert_eq!((width, pixels.len()), (3 * SIDE, 9 * SIDE * SIDE));
    assert_eq!([pixel(0, 200, 50), pixel(1, 200, 50)], [[200, 50, 64], [200, 50, 72]]);
    assert_eq!([pixel(2, 50, 50), pixel(2, 200, 50)], [[0; 3], [128; 3]]);
}

#[test]
fn a_hoisted_shader_is_run_with_its_evaluator() {
    let scratch = Scratch::empty();
    let blocks =
        "layout(binding = 1) uniform Sun { float height; }; layout(push_constant) uniform Sky { float haze; };";
    fragment(&scratch, "a.frag", blocks, "vec4(at, 1.0, 1.0) * tan(height) * pow(haze, height)");
    scratch.succeeds("eggshade opt a.frag.spv -o b.spv --hoist-uniforms");
    let difference =
        || objects(&scratch, "a.frag.spv b.spv --picture both.png")[0]["picture_difference"].as_f64().unwrap();
    assert!(difference() < 1e-4);
    scratch.succeeds("rm b.evaluator.spv");
    assert!(difference() > 1e-2);
}

#[test]
fn every_stage_and_kind_of_resource_is_run() {
    let scratch = Scratch::empty();
    let textures =
        "layout(set = 1, binding = 0) uniform samplerCube sky; layout(binding = 0) uniform sampler2DArrayShadow shade;
        layout(binding = 1) uniform texture3D fog[2]; layout(binding = 2) uniform sampler soft;
        layout(binding = 3) uniform usamplerBuffer ids; layout(binding = 4) uniform sampler2DMS edges;";
    let colour = "texture(sky, at.xyx) * texture(shade, at.xyxy) + texture(sampler3D(fog[1], soft), at.xxy) + texelFetch(ids, 3) + texelFetch(edges, ivec2(1), 2)";
    fragment(&scratch, "in/a.frag", textures, colour);
    let vertex = "layout(location = 1) in mat3 turn; layout(location = 0) in ivec2 cell; layout(location = 2) out vec3 ray[2];
        layout(location = 0) flat out int row; void main() { ray[0] = ray[1] = turn[cell.x % 3]; row = cell.y; gl_Position = vec4(turn[0], 1); }";
    compile(&scratch, "in/b.vert", vertex);
    let compute = "layout(local_size_x_id = 0, local_size_y = 2) in; layout(binding = 0) buffer Log { uint count; vec3 rows[]; };
        layout(binding = 1, rgba16f) uniform image2D canvas; void main() { imageStore(canvas, ivec2(count), rows[atomicAdd(count, 1)].xyzz); }";
    compile(&scratch, "in/c.comp", compute);
    scratch.write("in/d.wgsl", include_str!("../../examples/shaders/lit.wgsl"));
    scratch.succeeds("eggshade opt in -o out");
    let rows = objects(&scratch, "in out");
    let column = |key| rows.iter().map(|row| row[key].as_str().unwrap()).collect::<Vec<_>>();
    assert_eq!(column("file"), ["a.frag.spv", "b.vert.spv", "c.comp.spv", "d.wgsl", "d.wgsl"]);
    assert_eq!(column("stage"), ["fragment", "vertex", "compute", "vertex", "fragment"]);
    for row in &rows {
        let spread = |value: &Value| ["low", "median", "high"].map(|key| value[key].as_f64().unwrap());
        assert!(
            [&row["a"]["time_us"], &row["b"]["time_us"], &row["time_ratio"]]
                .map(spread)
                .iter()
                .all(|it| it.is_sorted() && it[0] > 0.0),
            "{row}"
        );
        assert!(row["rounds"].as_u64() >= Some(11) && row["error"].is_null() && row["verdict"].is_string(), "{row}");
    }
}

#[test]
fn what_cannot_be_measured_gets_a_plain_message() {
    let scratch = Scratch::new();
    compile(&scratch, "in/a.geom", "layout(points) in; layout(points, max_vertices = 1) out; void main() {}");
    compile(&scratch, "in/b.comp", "void main() {}");
    let ran = scratch.succeeds(&format!("{MEASURE} in"));
    assert_has(
        &ran.stderr,
        &["note: ", "lacks VK_KHR_pipeline_executable_properties", "a.geom.spv, Geometry `main`: not measured"],
    );
    assert_has(
        &String::from_utf8(ran.stdout).unwrap(),
        &["llvmpipe", "b.comp.spv, compute `main`\n  time", "1 of 2 entry points measured"],
    );
    scratch.fails(&format!("{MEASURE} in/a.geom.spv"), 1, &["only vertex, fragment and compute"]);
    scratch.fails(&format!("{MEASURE} in.spv in/b.comp.spv"), 1, &["no fragment entry point `main`"]);
    scratch.fails(&format!("{MEASURE} in.spv --device 99"), 1, &["no Vulkan device 99", "llvmpipe"]);
    scratch.fails("VK_DRIVER_FILES=none eggshade measure in.spv", 1, &["there is no Vulkan device"]);
    scratch.fails(&format!("{MEASURE} in/b.comp.spv --picture a.png"), 2, &["needs a fragment shader"]);
    scratch.fails(&format!("{MEASURE} in.spv --picture in.spv"), 2, &["a file of its own"]);
    scratch.fails(&format!("{MEASURE} in.spv in"), 2, &["not one of each"]);
}

#[test]
fn the_report_has_the_figures_and_the_pictures_when_asked() {
    let scratch = Scratch::new();
    let opt = "VK_LOADER_DRIVERS_SELECT='*lvp*' eggshade opt in.spv -o out.spv --measure --report";
    scratch.succeeds(&format!("{opt} a.html && {opt} a.jsonl"));
    assert_has(
        &scratch.text("a.html"),
        &["On llvmpipe", "<td>time<td>", "<td>picture<td><td><td>no difference", "src=\"data:image/png;base64,iVBOR"],
    );
    assert_lacks(&scratch.text("a.html"), &["<script", "://"]);
    assert_eq!(serde_json::from_str::<Value>(&scratch.text("a.jsonl")).unwrap()["measured"][0]["stage"], "fragment");
}

#[test]
fn an_integer_varying_is_not_zero_and_constants_can_be_set() {
    let scratch = Scratch::empty();
    let declarations = "layout(location = 1) flat in int count; layout(constant_id = 3) const float level = 0.0;";
    fragment(&scratch, "a.frag", declarations, "vec4(0.0)");
    fragment(&scratch, "b.frag", declarations, "vec4(level * float(count))");
    let difference = |flags: &str| {
        objects(&scratch, &format!("a.frag.spv b.frag.spv --picture both.png {flags}"))[0]["picture_difference"].clone()
    };
    assert_eq!([difference(""), difference("--set-spec-const-default-value 3:0.25")], [0.0, 0.25]);
}
