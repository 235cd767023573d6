#version 450
// Writes each row's label and its exact squared distance from that centroid, for the host.
#extension GL_GOOGLE_include_directive : require
#include "kmeans.glsl"

const uint LANES = 4, TILE_ROWS = 32;
layout(local_size_x = LANES * TILE_ROWS) in;

layout(push_constant) uniform Params { uint rows; };
layout(binding = 2) readonly buffer Labels { uint labels[]; };
layout(binding = 3) writeonly buffer Report { uvec2 report[]; };

shared float parts[LANES * TILE_ROWS];

void main() {
    uint me = gl_LocalInvocationIndex, row = gl_WorkGroupID.x * TILE_ROWS + me / LANES;
    uint label = row < rows ? labels[row] : 0;
    vec4 squares = vec4(0);
    for (uint quad = me % LANES; row < rows && 4 * quad < COLUMNS; quad += LANES) {
        vec4 difference = residual(rowQuad(row, quad), centroidQuad(label, quad));
        squares += difference * difference;
    }
    parts[me] = (squares.x + squares.y) + (squares.z + squares.w);
    barrier();
    if (row < rows && me % LANES == 0) {
        report[row] = uvec2(label, floatBitsToUint((parts[me] + parts[me + 1]) + (parts[me + 2] + parts[me + 3])));
    }
}
