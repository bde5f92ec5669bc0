// dxc: -T ps_6_0 -fspv-debug=line
Texture2D<float4> day;
Texture2D<float4> night;
SamplerState filter;

float4 main(float2 uv : UV) : SV_Target {
    Texture2D<float4> sky = day;
    if (uv.y > 0.5) sky = night;
    return sky.SampleLevel(filter, uv, 0);
}
