// dxc: -T ps_6_0
// Textures and texel offsets that are known only once nested loops are unrolled. The inner bound is the outer counter.
Texture2D<float4> near;
Texture2D<float4> middle;
Texture2D<float4> far;
SamplerState filter;
cbuffer Draw { uint passes; };

float4 main(float2 uv : UV) : SV_Target {
    Texture2D<float4> layers[3] = {near, middle, far};
    float4 sum = 0;
    [unroll] for (int layer = 0; layer < 3; layer++) {
        [unroll] for (int x = 0; x <= layer; x++) sum += layers[layer].SampleLevel(filter, uv, 0, int2(x, -layer));
        for (uint again = 0; again < (passes & 3); again++) sum *= 0.5;
    }
    return sum;
}
