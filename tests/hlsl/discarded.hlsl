// dxc: -T ps_6_0
// The discard lies between two ordered accesses. Only the unused input needs the `Geometry` capability.
RasterizerOrderedTexture2D<float> coverage;

void main(float4 position : SV_Position, uint primitive : SV_PrimitiveID) {
    float known = coverage[position.xy];
    if (known >= 1) discard;
    coverage[position.xy] = known + 0.25;
}
