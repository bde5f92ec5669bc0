// dxc: -T cs_6_0 -fspv-debug=vulkan-with-source
Texture2D<float> fine;
Texture2D<float> rough;
RWStructuredBuffer<float> heights;

[numthreads(1, 1, 1)]
void main() {
    Texture2D<float> levels[2] = {fine, rough};
    for (uint level = 0; level < 2; level++)
        heights[level] = levels[level].Load(int3(0, 0, 0));
}
