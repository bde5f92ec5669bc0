// Each loop reads memory at a counter, into a value that is first used after the counter's. Through SPIRV-Cross the
// read must stay ahead of the counter's update.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer In { uint count; uint a[16]; uint next[16]; };
layout(binding = 1) writeonly buffer Out { uint sum, linked, nested; };

void main() {
    uint n = count & 15u, s = 0u;
    for (uint i = 0u; i < n; i++) s = s * 3u + a[i];
    sum = s;

    // Both are indices, so no order of the two would do.
    uint at = 0u;
    for (uint i = 0u; i < n; i++) at = (next[at] ^ a[i]) & 15u;
    linked = at;

    uint t = 0u;
    for (uint i = 0u; i < n; i++, t = t * 5u + 1u) {
        for (uint j = 0u; j < i; t += a[j] * next[i], j++) t ^= j;
    }
    nested = t;
}
