// dxc: -T ps_6_0
// The instructions need the inputs themselves, and get a copy, a part and a swizzle of one.
struct Varyings { float4 colour : COLOR; float2 uv[2] : UV; };

float2 centred(float2 value) { return EvaluateAttributeCentroid(value); }

float4 main(Varyings v) : SV_Target {
    return EvaluateAttributeAtSample(v.colour, 1) + float4(centred(v.uv[1]), centred(v.colour.zx));
}
