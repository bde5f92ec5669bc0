// dxc: -T ps_6_0
// Elements at a run-time index: of buffers with counters, of a copy of images with a format, and of an interpolated input.
RWStructuredBuffer<float> logs[4];
[[vk::image_format("rg16f")]] RWTexture2D<float2> maps[2];

void main(float2 corners[3] : CORNERS, uint which : WHICH) {
    float2 corner = EvaluateAttributeCentroid(corners[which % 3]);
    RWStructuredBuffer<float> log = logs[which % 4];
    log[0] = corner.x;
    RWTexture2D<float2> copies[2] = maps;
    copies[which % 2][uint2(0, 0)] = corner;
}
