#version 450
// Adds a chunk's partial sums to the totals of the pass. Each total is a pair of floats,
// the second holding what the first rounded away, so that no number of chunks wears it down.

const uint THREADS = 128;
layout(local_size_x = THREADS) in;

layout(push_constant) uniform Params { uint size, slabs; };
layout(binding = 0) readonly buffer Partials { float partials[]; };
layout(binding = 1) buffer Totals { vec2 totals[]; };

void main() {
    uint i = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS + gl_LocalInvocationIndex;
    if (i >= size) return;
    vec4 parts = vec4(0);
    for (uint slab = 0; slab < slabs; slab += 4) {
        for (uint j = 0; j < 4; j++) parts[j] += slab + j < slabs ? partials[(slab + j) * size + i] : 0;
    }
    precise float added = (parts.x + parts.y) + (parts.z + parts.w);
    precise vec2 total = totals[i];
    precise float sum = total.x + added;
    precise float absorbed = sum - total.x;
    precise float lost = (total.x - (sum - absorbed)) + (added - absorbed) + total.y;
    precise float high = sum + lost;
    precise float low = lost - (high - sum);
    totals[i] = vec2(high, low);
}
