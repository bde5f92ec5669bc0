// Each variable is found by a debugger in another way.
#version 450
layout(location = 0) in vec3 normal;
layout(location = 0) out vec4 color;
layout(binding = 0) buffer Data { int count; float v[]; };

struct Light { float power; vec2 angles; };

float shade(float facing) {
    float wrapped = sqrt(facing);
    return wrapped;
}

void main() {
    float lit = max(normal.z, 0.0);
    float unused = tan(lit);
    Light light;
    light.power = exp(lit);
    light.angles.y = asin(lit);
    float sum = shade(lit) + shade(light.power);
    for (int i = 0; i < count; i++) sum += v[i];
    for (int k = 0; k < 2; k++) v[k] = sum;
    float gain = 2.0;
    v[5] = lit;
    if (lit > 0.5) gain = 3.0;
    float never = 4.0;
    v[6] = gain;
    if (lit > 0.7) never = 5.0;
    float table[4] = float[](lit, sum, gain, 1.0);
    color = vec4(table[count], light.angles.y, sum, gain);
}
