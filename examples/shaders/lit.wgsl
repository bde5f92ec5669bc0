// A lit, fogged mesh, written the way the formulas read.

struct Scene {
    projection: mat4x4f,
    view: mat4x4f,
    model: mat4x4f,
    light_direction: vec3f,
    light_intensity: f32,
    light_color: vec3f,
    exposure: f32,
    fog_color: vec3f,
    fog_density: f32,
}

@group(0) @binding(0) var<uniform> scene: Scene;

struct Varyings {
    @builtin(position) clip: vec4f,
    @location(0) normal: vec3f,
    @location(1) albedo: vec3f,
    @location(2) depth: f32,
}

@vertex
fn vertex(@location(0) position: vec3f, @location(1) normal: vec3f, @location(2) albedo: vec3f) -> Varyings {
    let point = vec4f(position, 1.0);
    let clip = scene.projection * scene.view * scene.model * point;
    let eye = scene.view * scene.model * point;
    return Varyings(clip, (scene.model * vec4f(normal, 0.0)).xyz, albedo, -eye.z);
}

fn half_lambert(normal: vec3f, light: vec3f) -> f32 {
    let wrapped = saturate(dot(normalize(normal), light)) * 0.5 + 0.5;
    return pow(saturate(wrapped), 2.0);
}

@fragment
fn fragment(in: Varyings) -> @location(0) vec4f {
    let diffuse = half_lambert(normalize(in.normal), -scene.light_direction);
    let lit = in.albedo * scene.light_color * diffuse * scene.light_intensity * scene.exposure / 3.14159265;
    let visibility = exp(-scene.fog_density * in.depth) * exp(-0.01 * in.depth);
    return vec4f(lit * visibility + scene.fog_color * (1.0 - visibility), 1.0);
}
