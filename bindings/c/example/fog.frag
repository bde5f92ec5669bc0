#version 450
#extension GL_GOOGLE_include_directive : require
#include "haze.glsl"

layout(constant_id = 0) const bool HAS_FOG = true;
layout(binding = 0) uniform Weather { float angle; } weather;
layout(location = 0) in vec3 ray;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(0.2, 0.4, 0.8, 1.0);
    float fog = haze(length(ray), tan(weather.angle));
    colour.rgb = mix(colour.rgb, vec3(0.7), HAS_FOG ? fog : 0.0);
}
