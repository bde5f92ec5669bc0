// An array of structs that is copied from a uniform buffer through two calls is read in place.
// keeps: the size
// check: count 0 OpVariable %\w+ Function
// check: count 2 OpLoad %v4float
#version 450
struct Light { vec4 position; vec4 colors[3]; };
layout(set = 0, binding = 0) uniform Scene { Light lights[40]; };
layout(location = 0) in int which;
layout(location = 0) out vec4 result;

vec4 shade(Light all[40], int i) { return all[i].position + all[i].colors[i & 1]; }
vec4 outer(Light all[40]) { return shade(all, which); }
void main() { result = outer(lights); }
