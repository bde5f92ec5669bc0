// dxc: -T ps_6_0
// One texture reaches its use on several paths, and through a function that must not be inlined.
Texture2D<float4> base;
Texture2D<float4> detail;
SamplerState filter;
static const bool DETAILED = true;

[noinline] float4 read(Texture2D<float4> image, float2 uv) { return image.SampleLevel(filter, uv, 0); }
[noinline] float4 soften(float4 colour) { return colour * colour * 0.5; }
Texture2D<float4> pick(bool detailed) {
    if (detailed) return detail;
    return base;
}

float4 main(float2 uv : UV) : SV_Target {
    Texture2D<float4> image;
    float scale = 1;
    if (uv.x > 0) { image = base; scale = 2; } else { image = pick(false); }
    return soften(read(image, uv * scale)) + read(pick(DETAILED), uv);
}
