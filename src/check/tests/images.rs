//! What images hold, and the ways to spell a sample.

use super::{different, fragment, fragments};
use crate::semantics::interp::tests::glsl;
use crate::{Checker, FloatMode, Verdict};

#[test]
fn texels_have_flat_regions_and_a_whole_range() {
    for changed in [
        "t.a == 0.0 ? vec4(1) : t",
        "t.r == 1.0 ? vec4(0) : t",
        "t.a > 0.001 && t.a < 0.002 ? vec4(1) : t",
        "min(t, 8.0)",
        "max(t, 0.0)",
    ] {
        let [a, b] = ["t", changed].map(|value| fragment(&format!("vec4 t = texture(image, uv); colour = {value};")));
        for mode in [FloatMode::Default, FloatMode::Fast, FloatMode::Strict] {
            different(Checker::new().float(mode).check(&a, &b).verdict);
        }
    }
}

#[test]
fn a_texel_stays_within_its_format() {
    let clamps = |format: &str| {
        let head = format!(
            "layout(binding = 0, {format}) uniform image2D from; layout(binding = 1, rgba32f) uniform image2D to;"
        );
        let shader = |value| {
            glsl(
                "comp",
                &format!(
                    "{head} void main() {{ vec4 t = imageLoad(from, ivec2(3)); imageStore(to, ivec2(0), {value}); }}"
                ),
            )
        };
        Checker::new().check(&shader("t"), &shader("clamp(t, 0.0, 1.0)")).verdict
    };
    assert_eq!([clamps("rgba8"), clamps("r16")], [Verdict::Same, Verdict::Same]);
    different(clamps("rgba8_snorm"));
    different(clamps("rgba16f"));
}

#[test]
fn each_spelling_of_a_sample_agrees_with_the_plain_one() {
    let verdict = |a, b| fragments(&format!("colour = {a};"), &format!("colour = {b};"));
    for (plain, same, other) in [
        ("texture(image, uv * (1.0 / uv.y))", "textureProj(image, uv.xyy)", "textureProj(image, uv.yxy)"),
        ("texture(image, uv)", "texture(image, uv, 0.0)", "texture(image, uv, 1.0)"),
        ("texture(image, uv)", "textureOffset(image, uv, ivec2(0))", "textureOffset(image, uv, ivec2(0, 1))"),
        ("texture(image, uv / uv.x)", "textureProj(image, vec3(uv, uv.x))", "textureProj(image, vec3(uv, uv.y))"),
        (
            "textureLod(image, uv * 0.25, 2.0)",
            "textureProjLod(image, vec4(uv, 9, 4), 2.0)",
            "textureProjLod(image, vec4(uv, 4, 9), 2.0)",
        ),
        (
            "texture(image, uv * uv)",
            "textureGrad(image, uv * uv, dFdx(uv * uv), dFdy(uv * uv))",
            "textureGrad(image, uv * uv, dFdx(uv), dFdy(uv))",
        ),
        ("textureGather(image, uv, 1)", "textureGatherOffset(image, uv, ivec2(0), 1)", "textureGather(image, uv, 2)"),
        (
            "texelFetch(image, ivec2(uv) - 2, 1)",
            "texelFetchOffset(image, ivec2(uv), 1, ivec2(-2))",
            "texelFetchOffset(image, ivec2(uv), 1, ivec2(2))",
        ),
    ] {
        assert_eq!([verdict(plain, same), verdict(same, plain)], [Verdict::Same, Verdict::Same], "{same}");
        different(verdict(plain, other));
    }
}
