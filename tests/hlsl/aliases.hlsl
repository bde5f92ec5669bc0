// dxc: -T cs_6_0
// Buffers and their counters in locals, statics, parameters and results.
RWStructuredBuffer<uint> left;
RWStructuredBuffer<uint> right;
AppendStructuredBuffer<uint> log;
static RWStructuredBuffer<uint> current = left;

RWStructuredBuffer<uint> side(uint which) {
    if (which * 3 > 2) return right;
    return left;
}
void record(AppendStructuredBuffer<uint> to, uint value) { to.Append(value); }

[numthreads(1, 1, 1)]
void main() {
    current[0] = 3;
    current = right;
    current[1] = side(1)[2];
    record(log, side(0)[5]);
}
