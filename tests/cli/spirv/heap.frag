// Inlining `pick` puts blocks between the load of each handle and its use.
#version 460
#extension GL_EXT_descriptor_heap : require
#extension GL_EXT_nonuniform_qualifier : require
layout(descriptor_heap) uniform texture2D images[];
layout(descriptor_heap) uniform sampler samplers[];
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
vec2 pick(vec2 p) { if (p.x > 0.5) discard; return p; }
void main() { color = textureLod(sampler2D(images[3], samplers[1]), pick(uv), 0.0); }
