//! The functions that the output declares, for what WGSL has no built-in for.

pub const FROM_BITS: &str = "fn eggshade_float(bits: u32) -> f32 { return bitcast<f32>(bits); }";

/// The name and the text of the inverse of a matrix with two, three and four rows: its adjugate over its determinant.
pub const INVERSES: [(&str, &str); 3] = [
    (
        "eggshade_inverse2",
        "fn eggshade_inverse2(m: mat2x2f) -> mat2x2f {
    return mat2x2f(m[1].y, -m[0].y, -m[1].x, m[0].x) * (1.0 / determinant(m));
}",
    ),
    (
        "eggshade_inverse3",
        "fn eggshade_inverse3(m: mat3x3f) -> mat3x3f {
    let rows = mat3x3f(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));
    return transpose(rows) * (1.0 / dot(rows[0], m[0]));
}",
    ),
    (
        "eggshade_inverse4",
        "fn eggshade_inverse4(m: mat4x4f) -> mat4x4f {
    let left = cross(m[0].xyz, m[1].xyz);
    let right = cross(m[2].xyz, m[3].xyz);
    let left_w = m[0].xyz * m[1].w - m[1].xyz * m[0].w;
    let right_w = m[2].xyz * m[3].w - m[3].xyz * m[2].w;
    let rows = mat4x4f(
        vec4(cross(m[1].xyz, right_w) + right * m[1].w, -dot(m[1].xyz, right)),
        vec4(cross(right_w, m[0].xyz) - right * m[0].w, dot(m[0].xyz, right)),
        vec4(cross(m[3].xyz, left_w) + left * m[3].w, -dot(m[3].xyz, left)),
        vec4(cross(left_w, m[2].xyz) - left * m[2].w, dot(m[2].xyz, left)),
    );
    return transpose(rows) * (1.0 / dot(rows[0], m[0]));
}",
    ),
];
