// A struct is loaded on the trip that makes its descriptor index uniform. Its members are not loaded after the loop.
// keeps: the accesses to the buffer inside the loop
// check: every OpAccessChain %\w+ %materials is in-loop
#version 450
#extension GL_KHR_shader_subgroup_ballot : require
struct Surface { vec4 tint; vec4 glow; };
layout(set = 0, binding = 0) uniform Material { Surface surface; } materials[8];
layout(location = 0) flat in uint id;
layout(location = 0) out vec4 color;

void main() {
    Surface mine;
    for (;;) {
        uint turn = subgroupBroadcastFirst(id);
        if (turn == id) { mine = materials[turn].surface; break; }
    }
    color = mine.tint;
}
