// dxc: -T ps_6_0 -fspv-debug=vulkan
// The debug type of the struct names its method, which is declared later.
struct Fog {
    float density;
    float over(float depth) { return exp(-density * depth); }
};

float main(float depth : DEPTH) : SV_Target {
    Fog fog = { 0.25 };
    return fog.over(depth);
}
