// dxc: -T ps_6_0
// Each access to an ordered view comes with an interlock of its own, and Vulkan allows one in all.
RasterizerOrderedTexture2D<uint> heads;
RWTexture2D<uint> counts;

void count(RWTexture2D<uint> image, uint2 at) { InterlockedAdd(image[at], 1); }

void main(float4 position : SV_Position) {
    uint2 at = uint2(position.xy);
    count(counts, at);
    if (position.z > 0.5) heads[at] = heads[at] + 1;
    if (position.w > 2) return;
    heads[at + 1] = 7;
}
