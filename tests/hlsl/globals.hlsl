// dxc: -T ps_6_0 -fspv-target-env=vulkan1.2
// A global struct of resources and an array of two dimensions, which Vulkan has no descriptors for.
struct Material { Texture2D<float4> maps[2]; SamplerState filter; };
Material materials[2];
Texture2D<float4> grid[2][3];
cbuffer Draw { uint row; uint column; };

float4 shade(Material material, float2 uv) { return material.maps[row & 1].SampleLevel(material.filter, uv, 0); }

float4 main(float2 uv : UV) : SV_Target {
    return shade(materials[1], uv) + grid[row & 1][column % 3].SampleLevel(materials[0].filter, uv, 0);
}
