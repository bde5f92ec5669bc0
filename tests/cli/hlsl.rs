//! Legalization, on DXC's raw output. `benches/compilers --refresh` makes `tests/hlsl/*.spv` from the HLSL beside them.

use super::scratch::{Scratch, assert_has, assert_lacks};

const LEGAL: [&str; 12] = [
    "debugged",
    "elements",
    "aliases",
    "arrays",
    "conditional",
    "discarded",
    "formats",
    "globals",
    "interpolants",
    "methods",
    "ordered",
    "unrolled",
];

fn with(name: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("raw.spv", std::fs::read(format!("{}/tests/hlsl/{name}.spv", env!("CARGO_MANIFEST_DIR"))).unwrap());
    scratch
}

/// The validated output, as text.
#[track_caller]
fn legalized(name: &str, flags: &str) -> String {
    let scratch = with(name);
    let ran =
        scratch.succeeds(&format!("eggshade {flags} raw.spv -o out.spv && spirv-val --target-env vulkan1.2 out.spv"));
    assert_eq!(ran.stderr, "", "{name}");
    scratch.listing("out.spv")
}

#[test]
fn raw_output_becomes_valid_at_every_level_with_or_without_the_flag() {
    for name in LEGAL {
        for flags in [
            "--legalize-hlsl",
            "--legalize-hlsl -O1",
            "-O --verify",
            "--legalize-hlsl -O --disable inline --disable mem2reg",
        ] {
            legalized(name, flags);
        }
    }
}

#[test]
fn each_use_reaches_the_right_resource() {
    let scratch = with("aliases");
    scratch.write(
        "plain.comp",
        "#version 450
         layout(binding = 0) buffer Left { uint left[]; };
         layout(binding = 1) buffer Right { uint right[]; };
         layout(binding = 2) buffer Log { uint log[]; };
         layout(binding = 3) buffer Counter { int count; };
         void main() { left[0] = 3; right[1] = right[2]; uint value = left[5]; log[atomicAdd(count, 1)] = value; }",
    );
    scratch.succeeds(
        "glslang -V plain.comp -o plain.spv && eggshade --legalize-hlsl --remove-unused-bindings raw.spv -o out.spv",
    );
    scratch.succeeds("eggshade check plain.spv out.spv --float strict");
}

#[test]
fn a_method_changes_the_memory_that_it_is_called_on() {
    let scratch = with("methods");
    scratch.write(
        "plain.comp",
        "#version 450
         layout(local_size_x = 4) in;
         struct Span { vec2 ends; float weights[2]; };
         struct Body { Span span; float mass; };
         layout(binding = 0) buffer Bodies { Body bodies[]; };
         void main() {
             uint lane = gl_LocalInvocationIndex;
             float by = (bodies[lane + 4].mass + 2.0) * bodies[lane + 4].span.weights[1];
             bodies[lane].mass += by;
             bodies[lane].span.ends *= by;
         }",
    );
    scratch.succeeds("glslang -V plain.comp -o plain.spv && eggshade --legalize-hlsl raw.spv -o out.spv");
    scratch.succeeds("eggshade check plain.spv out.spv");
}

#[test]
fn nested_loops_are_unrolled_and_offsets_become_constant() {
    let text = legalized("unrolled", "--legalize-hlsl");
    // `Lod | ConstOffset` is 10.
    let samples: Vec<&str> = text.lines().filter(|line| line.contains("OpImageSampleExplicitLod")).collect();
    assert_eq!(samples.len(), 6);
    assert!(samples.iter().all(|line| line.contains(", 10, ")), "{text}");
    assert_has(samples[4], &["(1, -2)"]);
}

#[test]
fn noinline_is_obeyed_where_legality_allows() {
    let text = legalized("conditional", "--legalize-hlsl -O");
    assert_has(&text, &["call @soften", "load @base", "load @detail"]);
    assert_lacks(&text, &["@read"]);
}

#[test]
fn a_copied_descriptor_array_is_indexed_in_place_and_stays_non_uniform() {
    let text = legalized("arrays", "--legalize-hlsl -O");
    assert_eq!(text.matches("access @pages").count(), 1);
    for marked in ["access @pages", "access @tints", "OpSampledImage"] {
        assert!(text.lines().any(|line| line.contains(marked) && line.ends_with("nonuniform")), "{marked} in:\n{text}");
    }
    assert_has(&text, &["SampledImageArrayNonUniformIndexing", "StorageBufferArrayNonUniformIndexing"]);
}

#[test]
fn global_structs_take_the_bindings_that_dxc_left_for_them() {
    let text = legalized("globals", "--legalize-hlsl -O");
    for (name, binding) in [("materials[0].maps", 0), ("materials[0].filter", 2), ("materials[1].maps", 3), ("grid", 6)]
    {
        assert!(
            text.lines().any(|line| line.contains(name) && line.ends_with(&format!("Binding({binding})"))),
            "{name} in:\n{text}"
        );
    }
    assert_has(&text, &["[6 x "]);
}

#[test]
fn one_interlock_covers_every_ordered_access() {
    let text = legalized("ordered", "--legalize-hlsl -O");
    let only = |word| {
        assert_eq!(text.matches(word).count(), 1, "{word} in:\n{text}");
        text.find(word).unwrap()
    };
    assert!(only("OpBeginInvocationInterlockEXT") < text.find("branch").unwrap());
    assert!(text[only("OpEndInvocationInterlockEXT")..].lines().nth(1).unwrap().contains("return"));
}

#[test]
fn a_discard_inside_the_interlock_ends_it_first() {
    let text = legalized("discarded", "--legalize-hlsl -O");
    let lines: Vec<&str> = text.lines().collect();
    let ends = lines.windows(2).filter(|pair| pair[0].contains("OpEndInvocationInterlockEXT"));
    let next: Vec<&str> = ends.map(|pair| pair[1].trim()).collect();
    assert!(next.len() == 2 && next.iter().any(|line| line.contains("OpKill")), "{text}");
}

#[test]
fn the_geometry_capability_goes_with_its_last_use() {
    assert_has(&legalized("discarded", "--legalize-hlsl -O --trim-capabilities"), &["Geometry"]);
    let flags = "--legalize-hlsl -O --trim-capabilities --remove-unused-interface-variables";
    assert_lacks(&legalized("discarded", flags), &["Geometry"]);
}

#[test]
fn image_formats_and_buffer_layouts_reach_through_locals() {
    let scratch = with("formats");
    scratch.write(
        "plain.comp",
        "#version 450
         layout(binding = 0, rgba8) uniform image2D colours;
         layout(binding = 1, rgba16f) uniform image2D levels[4];
         layout(binding = 2) uniform Palette { vec4 entries[3]; };
         void main() {
             uvec3 id = gl_GlobalInvocationID;
             imageStore(colours, ivec2(id.xy), entries[2]);
             imageStore(levels[id.z % 4], ivec2(id.xy), entries[id.z % 3]);
         }",
    );
    scratch.succeeds("glslang -V plain.comp -o plain.spv && eggshade --legalize-hlsl raw.spv -o out.spv");
    scratch.succeeds("eggshade check plain.spv out.spv --float strict");
}

#[test]
fn elements_are_taken_from_the_globals_themselves() {
    let text = legalized("elements", "--legalize-hlsl -O");
    assert_has(&text, &["access @logs", "access @maps", "access @in.var.CORNERS"]);
    assert_lacks(&text, &["= var "]);
}

#[test]
fn a_ray_stage_lists_its_payload_and_reads_its_lane_anew() {
    let scratch = with("rays");
    for flags in ["--legalize-hlsl", "-O --trim-capabilities"] {
        scratch.succeeds(&format!("eggshade {flags} raw.spv -o out.spv && spirv-val --target-env vulkan1.2 out.spv"));
        let text = String::from_utf8(scratch.succeeds("spirv-dis out.spv").stdout).unwrap();
        assert_eq!(text.matches("OpLoad %uint %SubgroupLocalInvocationId Volatile").count(), 2, "{text}");
        assert_eq!(text.contains("SPV_KHR_ray_query"), !flags.contains("trim"), "{text}");
    }
}

#[test]
fn without_vulkans_memory_model_the_variable_is_volatile() {
    let scratch = Scratch::empty();
    for (version, is_volatile) in [("1.5", false), ("1.6", true)] {
        let source = format!(
            "spirv {version}
             var @helper: *Input bool BuiltIn(HelperInvocation)
             entry Fragment @main(@helper) OriginUpperLeft
             fn @main() {{\nreturn\n}}"
        );
        scratch.write("raw.sir", source);
        scratch.succeeds("eggshade opt -O0 raw.sir -o raw.spv && eggshade --legalize-hlsl raw.spv -o out.spv");
        assert_eq!(scratch.listing("out.spv").contains("Volatile"), is_volatile);
    }
}

#[test]
fn a_choice_at_run_time_is_refused_with_its_resources_and_line() {
    for flags in ["--legalize-hlsl", "-O"] {
        let line = format!("eggshade {flags} raw.spv -o out.spv");
        with("cannot-branch").fails(&line, 1, &["raw.spv: ", "cannot-branch.hlsl:9: `sky`", "`day` and `night`"]);
        with("cannot-index").fails(&line, 1, &["cannot-index.hlsl:10: `levels`", "`fine` and `rough`", "[unroll]"]);
    }
}

#[test]
fn growth_past_the_limit_is_refused() {
    let scratch = Scratch::empty();
    let level =
        |n: u32| format!("float f{n}(Texture2D<float> t, int x) {{ return f{}(t, x) + f{0}(t, x + {n}); }}\n", n - 1);
    let source = format!(
        "Texture2D<float> image;\nfloat f0(Texture2D<float> t, int x) {{ return t.Load(int3(x, 0, 0)); }}\n{}\
         float4 main(float x : X) : SV_Target {{ return f24(image, int(x)); }}",
        (1..=24).map(level).collect::<String>()
    );
    scratch.write("tree.hlsl", source);
    scratch.succeeds("glslang -V -D -Od -S frag -e main --auto-map-bindings tree.hlsl -o raw.spv");
    scratch.fails("eggshade --legalize-hlsl raw.spv -o out.spv", 1, &["limit of 1000000 instructions"]);
}

#[test]
fn only_capabilities_that_nothing_needs_are_trimmed() {
    let declared = |name| {
        let text = legalized(name, "--legalize-hlsl -O --trim-capabilities");
        text.lines()
            .filter(|line| line.starts_with("capability") || line.starts_with("extension"))
            .collect::<Vec<_>>()
            .join("; ")
    };
    assert_eq!(declared("methods"), "");
    assert_eq!(declared("interpolants"), "capability InterpolationFunction");
    assert_eq!(
        declared("ordered"),
        "capability FragmentShaderPixelInterlockEXT; extension \"SPV_EXT_fragment_shader_interlock\""
    );
    assert_has(&legalized("methods", "--legalize-hlsl -O"), &["RayQueryKHR"]);
}

#[test]
fn a_variant_loses_what_its_dead_code_needed() {
    let scratch = Scratch::empty();
    scratch.write(
        "in.frag",
        "#version 450
         #extension GL_KHR_shader_subgroup_vote : require
         #extension GL_KHR_shader_subgroup_ballot : require
         layout(constant_id = 0) const bool FANCY = false;
         layout(location = 0) in float plain;
         layout(location = 1) in float fancy;
         layout(location = 2) sample in float each;
         layout(location = 0) out float result;
         void main() {
             result = subgroupElect() ? plain : 0.0;
             if (FANCY && subgroupAll(fancy > each)) result = float(double(subgroupBroadcastFirst(fancy)) * 0.1lf);
         }",
    );
    let flags = "-O --freeze-spec-const --trim-capabilities --remove-unused-interface-variables";
    scratch.succeeds(&format!(
        "glslang -V --target-env vulkan1.1 in.frag -o in.spv && eggshade {flags} in.spv -o out.spv"
    ));
    scratch.succeeds(&format!(
        "spirv-val --target-env vulkan1.1 out.spv && eggshade {flags} --preserve-interface in.spv -o kept.spv"
    ));
    assert_has(&scratch.listing("out.spv"), &["GroupNonUniform", "@plain", "@each"]);
    assert_lacks(&scratch.listing("out.spv"), &["Float64", "Vote", "Ballot", "@fancy"]);
    assert_has(&scratch.listing("kept.spv"), &["@fancy"]);
}
