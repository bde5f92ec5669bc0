// dxc: -T cs_6_0
// DXC gives the stated format to the global alone, and forgets the layout inside a local constant buffer.
[[vk::image_format("rgba8")]] RWTexture2D<float4> colours;
[[vk::image_format("rgba16f")]] RWTexture2D<float4> levels[4];

struct Palette { float4 entries[3]; };
ConstantBuffer<Palette> palette;

struct Canvas { RWTexture2D<float4> image; ConstantBuffer<Palette> paints; };

void fill(RWTexture2D<float4> image, uint2 at, float4 colour) { image[at] = colour; }

[numthreads(1, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    Canvas canvas;
    canvas.image = colours;
    canvas.paints = palette;
    fill(canvas.image, id.xy, canvas.paints.entries[2]);
    fill(levels[id.z % 4], id.xy, canvas.paints.entries[id.z % 3]);
}
