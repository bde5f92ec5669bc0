// dxc: -T ps_6_0 -fspv-target-env=vulkan1.2
// Arrays of descriptors as arguments and copies, indexed at run time.
struct Library { Texture2D<float4> pages[260]; float gain; };
Texture2D<float4> pages[260];
StructuredBuffer<float4> tints[3];
SamplerState filter;

float4 read(Library from, uint page, float2 uv) {
    return from.pages[NonUniformResourceIndex(page % 260)].SampleLevel(filter, uv, 0) * from.gain;
}
float4 tint(StructuredBuffer<float4> from, uint at) { return from[at]; }

float4 main(float2 uv : UV, nointerpolation uint page : PAGE) : SV_Target {
    Library library;
    library.pages = pages;
    library.gain = uv.x;
    return read(library, page, uv) + tint(tints[NonUniformResourceIndex(page % 3)], 2);
}
