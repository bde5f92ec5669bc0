#version 450
// A sun over a hazy horizon. Much of the work is the same for every pixel.
layout(set = 0, binding = 0) uniform Sky {
    vec3 tint;
    float hour;
    float haze;
    float exposure;
    float sunSize;
};
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    float angle = radians((hour - 6.0) * 15.0);
    vec2 sun = vec2(0.5 - 0.4 * cos(angle), 0.9 - 0.7 * sin(angle));
    vec3 light = pow(tint, vec3(2.2)) * exp2(exposure) * max(sin(angle), 0.1);
    float disc = 1.0 - smoothstep(sunSize * 0.8, sunSize, distance(uv, sun));
    float fog = exp(-(1.0 - uv.y) / haze);
    colour = vec4(mix(light * (0.3 + disc), vec3(0.8), fog), 1.0);
}
