// dxc: -T cs_6_0
// `this` points into a buffer or into groupshared memory, where the method expects a local struct.
struct Span { float2 ends; float weights[2]; };
struct Body {
    Span span;
    float mass;
    void grow(float by) { mass += by; Span copy = span; copy.ends *= by; span = copy; }
    float moment() { return mass * span.weights[1]; }
};
RWStructuredBuffer<Body> bodies;
groupshared Body cached[4];

[numthreads(4, 1, 1)]
void main(uint lane : SV_GroupIndex) {
    cached[lane] = bodies[lane + 4];
    cached[lane].grow(2);
    bodies[lane].grow(cached[lane].moment());
}
