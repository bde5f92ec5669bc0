// dxc: -spirv -fcgl -Vd -T ps_6_0 -fspv-target-env=vulkan1.1
struct Pixel { float4 screen : SV_Position; float3 position : POSITION; float3 normal : NORMAL; float4 tangent : TANGENT;
               float2 uv : UV; float4 paint : COLOR; };
struct Surface { float3 albedo; float3 normal; float3 glow; float roughness; float metal; float occlusion; float height; };
struct Knobs { float4 colour; float4 transform; float4 range; uint flags; uint mode; float amount; float scale; };
struct Light { float3 position; float reach; float3 colour; uint kind; float3 direction; float cone; float4x4 toShadow; };
struct Map { Texture2D<float4> image; SamplerState filter; };
struct Maps { Map colour; Map bump; Map mask; };
struct Material { Maps maps; StructuredBuffer<Knobs> knobs; uint first; };
struct Lighting { StructuredBuffer<Light> lights; Map shadow; };

cbuffer Frame { float3 eye; float time; float4 fog; uint features; uint lightCount; };
StructuredBuffer<Knobs> allKnobs;
StructuredBuffer<Light> sunLights, localLights;
Texture2D<float4> sunShadow, localShadow;
SamplerState repeating, clamping;

float square(float x) { return x * x; }
float luma(float3 c) { return dot(c, float3(0.299, 0.587, 0.114)); }
float remap(float x, float4 r) { return lerp(r.z, r.w, saturate((x - r.x) / max(r.y - r.x, 1e-3))); }
bool has(Knobs k, uint bit) { return (k.flags >> bit & 1) != 0; }
Map bind(Texture2D<float4> image, SamplerState filter) { Map m = {image, filter}; return m; }
Material material(Maps maps, uint first) {
    Material m;
    m.maps = maps;
    m.knobs = allKnobs;
    m.first = first;
    return m;
}
Lighting lighting(StructuredBuffer<Light> lights, Texture2D<float4> shadows) {
    Lighting set;
    set.lights = lights;
    set.shadow = bind(shadows, clamping);
    return set;
}
Knobs knobsOf(Material m, uint node) { return m.knobs[m.first + node]; }
float4 read(Map m, float2 uv) { return m.image.SampleLevel(m.filter, uv, 0); }
float2 place(float2 uv, Knobs k) {
    if (!has(k, 1)) return uv;
    return uv * k.transform.xy + k.transform.zw;
}
float hash(float2 p) {
    uint n = uint(int(p.x)) * 7919u + uint(int(p.y)) * 104729u;
    return float((n ^ n >> 7) * 40503u & 1023u) / 1023;
}
float valueNoise(float2 p) {
    float2 cell = floor(p), t = smoothstep(0, 1, p - cell);
    return lerp(lerp(hash(cell), hash(cell + float2(1, 0)), t.x), lerp(hash(cell + float2(0, 1)), hash(cell + 1), t.x), t.y);
}
float fractal(float2 p, uint octaves) {
    float sum = 0, weight = 0.5;
    for (uint i = 0; i < octaves; i++, p *= 2.03, weight *= 0.5) sum += weight * valueNoise(p);
    return sum;
}
float4 triplanar(Map m, float3 p, float3 n) {
    float3 w = abs(n) / max(dot(abs(n), 1), 1e-3);
    if (w.y > 0.95) return read(m, p.xz);
    return w.x * read(m, p.yz) + w.y * read(m, p.xz) + w.z * read(m, p.xy);
}
float2 parallax(Map m, float2 uv, float3 view, float depth) {
    for (int i = 0; i < 8; i++) {
        if (read(m, uv).a >= 1 - i / 8.0) return uv;
        uv -= view.xy * depth / 8;
    }
    return uv;
}
float3 blend(float3 a, float3 b, uint mode) {
    switch (mode & 3) {
    case 0: return a * b;
    case 1: return a + b - a * b;
    case 2: return luma(a) < 0.5 ? 2 * a * b : 1 - 2 * (1 - a) * (1 - b);
    default: return b;
    }
}
float3 bend(float3 n, float4 tangent, float2 slope) {
    return normalize(n + slope.x * tangent.xyz + slope.y * tangent.w * cross(n, tangent.xyz));
}
Surface mix(Surface a, Surface b, float t) {
    if (t <= 0) return a;
    Surface s = {lerp(a.albedo, b.albedo, t), normalize(lerp(a.normal, b.normal, t)), a.glow + t * b.glow,
                 lerp(a.roughness, b.roughness, t), lerp(a.metal, b.metal, t), min(a.occlusion, b.occlusion), max(a.height, b.height)};
    return s;
}
float shadow(Map m, Light light, float3 p) {
    float4 at = mul(light.toShadow, float4(p, 1));
    if (at.w <= 0) return 1;
    float lit = 0;
    [unroll] for (int i = 0; i < 4; i++) lit += step(at.z / at.w, read(m, at.xy / at.w + float2(i & 1, i >> 1) / 1024).r);
    return lit / 4;
}
float falloff(Light light, float3 p, out float3 towards) {
    towards = -light.direction;
    if (light.kind == 0) return 1;
    float range = distance(light.position, p);
    if (range > light.reach) return 0;
    towards = (light.position - p) / max(range, 1e-3);
    float fade = square(1 - square(range / light.reach));
    return light.kind == 1 ? fade : fade * smoothstep(light.cone, 1, dot(-towards, light.direction));
}
float3 reflected(Surface s, float3 v, float3 l) {
    float3 h = normalize(v + l), f0 = lerp(0.04, s.albedo, s.metal);
    float a = square(max(s.roughness, 0.05)), nl = saturate(dot(s.normal, l)), nv = abs(dot(s.normal, v));
    float d = square(a) / (3.14159 * square(square(dot(s.normal, h)) * (square(a) - 1) + 1));
    float3 f = f0 + (1 - f0) * pow(1 - saturate(dot(v, h)), 5);
    return nl * (d * f * 0.5 / max(lerp(2 * nl * nv, nl + nv, a), 1e-3) + (1 - f) * (1 - s.metal) * s.albedo / 3.14159);
}
float3 illuminate(Lighting set, uint count, Surface s, float3 p, float3 v) {
    float3 sum = 0;
    for (uint i = 0; i < count; i++) {
        Light light = set.lights[i];
        float3 l;
        float strength = falloff(light, p, l);
        if (strength <= 0) continue;
        sum += strength * shadow(set.shadow, light, p) * light.colour * reflected(s, v, l);
    }
    return sum;
}
