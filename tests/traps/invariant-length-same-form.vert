// Another shader with this position does not share its dot product, so the built-in functions stay as written here too.
// keeps: the invariant expression as written
// check: count 1 OpExtInst .* Length
// check: count 1 OpExtInst .* FMix
// check: count 1 OpFMod
#version 450
layout(location = 0) in vec4 p;
layout(location = 0) out float square;
invariant gl_Position;

void main() {
    square = dot(p, p);
    gl_Position = mix(p, mod(p, 1.0), 0.25) * length(p);
}
