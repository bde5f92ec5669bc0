// A gather with a bias takes derivatives, so it stays in the control flow where it was written.
// keeps: both gathers in their arms
// check: count 2 OpImageGather
#version 450
#extension GL_AMD_texture_gather_bias_lod : require
layout(set = 0, binding = 0) uniform sampler2D image;
layout(location = 0) in vec3 uv;
layout(location = 0) out vec4 color;

void main() {
    vec4 texels;
    if (gl_FrontFacing) texels = textureGather(image, uv.xy, 0, 1.0) * 3.0;
    else texels = sin(textureGather(image, uv.xy, 0, 1.0));
    color = texels;
}
