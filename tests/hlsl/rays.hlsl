// dxc: -T lib_6_6 -fspv-target-env=vulkan1.2
// DXC does not list the helper's payload for `start`, or mark the lane as one that a trace can change.
RaytracingAccelerationStructure scene;
RWStructuredBuffer<float> distances;

struct Hit { float distance; };

float probe(RaytracingAccelerationStructure where) {
    Hit hit = { 0 };
    RayDesc ray = { float3(0, 0, 0), 0, float3(0, 0, 1), 100 };
    TraceRay(where, RAY_FLAG_NONE, 255, 0, 1, 0, ray, hit);
    return hit.distance;
}

[shader("raygeneration")]
void start() {
    uint lane = WaveGetLaneIndex();
    distances[lane] = probe(scene);
    distances[WaveGetLaneIndex() + 64] = 1;
}

// Nor does it list this helper's attribute for `meet`. It lists it for `shade`, which has one already.
struct Surface { float side; };

void report(float distance) {
    Surface surface = { 1 };
    ReportHit(distance, 0, surface);
}

[shader("intersection")]
void meet() { report(2); }

[shader("closesthit")]
void shade(inout Hit hit, Surface surface) { hit.distance = surface.side; }

[shader("miss")]
void escape(inout Hit hit) { hit.distance = -1; }
