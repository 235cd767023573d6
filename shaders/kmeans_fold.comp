#version 450
// Adds a chunk's partial sums to the totals of the pass. Each total is a pair of floats, the second holding
// what the first rounded away, so that no number of chunks wears it down. After them comes the checksum.
#extension GL_GOOGLE_include_directive : require

layout(local_size_x = 128) in;
#include "scoria_index.glsl"

layout(push_constant) uniform Params { uint size, slabs, stride, zero; };
layout(binding = 0) readonly buffer Partials { float partials[]; };
layout(binding = 0) readonly buffer PartialWords { uint partialWords[]; };
layout(binding = 1) buffer Totals { vec2 totals[]; };
layout(binding = 1) buffer TotalWords { uint totalWords[]; };

// rounded hides from the compiler where a value came from. By algebra, nothing would ever be lost.
float rounded(float x) { return uintBitsToFloat(floatBitsToUint(x) | zero); }

void main() {
    uint i;
    if (!scoriaItem(size, i)) return;
    if (i == 0) totalWords[2 * size] += partialWords[slabs * stride];
    vec4 parts = vec4(0);
    for (uint slab = 0; slab < slabs; slab += 4) {
        for (uint j = 0; j < 4; j++) parts[j] += slab + j < slabs ? partials[(slab + j) * stride + i] : 0;
    }
    float added = rounded((parts.x + parts.y) + (parts.z + parts.w));
    vec2 total = totals[i];
    float sum = rounded(total.x + added), absorbed = rounded(sum - total.x);
    float lost = rounded(rounded(total.x - rounded(sum - absorbed)) + rounded(added - absorbed) + total.y);
    float high = rounded(sum + lost);
    totals[i] = vec2(high, lost - rounded(high - sum));
}
