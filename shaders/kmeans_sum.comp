#version 450
// Sums, for each cluster, its rows' differences from its centroid. A workgroup takes a slab
// of rows, a few columns and a range of clusters. Each invocation owns one column of a
// table in shared memory, so there are no atomics, and the order of the sums is fixed.
#extension GL_GOOGLE_include_directive : require
#include "kmeans.glsl"

const uint LANES = 32, AT_ONCE = 8;
layout(local_size_x = LANES) in;

layout(constant_id = 3) const uint RANGE = 64; // clusters in the table

layout(push_constant) uniform Params { uint rows, slabRows, k; };
layout(binding = 2) readonly buffer Labels { uint labels[]; };
// For each slab: k × COLUMNS sums, k counts, COLUMNS sums of squares for each range, and a checksum in four bytes.
layout(binding = 3) writeonly buffer Partials { float partials[]; };
layout(binding = 4) uniform Position { uvec2 firstRow; };

shared float sums[RANGE * LANES];
shared uint counts[RANGE];

uint scramble(uint x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

void main() {
    uint lane = gl_LocalInvocationIndex, column = gl_WorkGroupID.y * LANES + lane;
    uint firstCluster = gl_WorkGroupID.z * RANGE, clusters = min(RANGE, k - firstCluster);
    bool isCounter = column == 0, isChecker = isCounter && firstCluster == 0;
    if (column >= COLUMNS) return;
    for (uint c = 0; c < clusters; c++) {
        sums[c * LANES + lane] = 0;
        if (isCounter) counts[c] = 0;
    }

    float squares = 0, scale = exactScale();
    uint checksum = 0; // of the labels, which shows when they stop changing without storing them
    uint end = min((gl_WorkGroupID.x + 1) * slabRows, rows);
    for (uint row = gl_WorkGroupID.x * slabRows; row < end; row += AT_ONCE) {
        // All the loads start before the first is needed.
        uint slots[AT_ONCE];
        float differences[AT_ONCE];
        [[unroll]] for (uint i = 0; i < AT_ONCE; i++) slots[i] = row + i < end ? labels[row + i] - firstCluster : ~0u;
        [[unroll]] for (uint i = 0; i < AT_ONCE; i++) {
            differences[i] = 0;
            if (slots[i] < clusters) {
                uint at = (firstCluster + slots[i]) * PADDED_COLUMNS + column;
                precise float r = (data[(row + i) * COLUMNS + column] - modelFloats[4 * HIGH + at]) - modelFloats[4 * LOW + at];
                differences[i] = r * scale;
            }
        }
        float recent = 0;
        [[unroll]] for (uint i = 0; i < AT_ONCE; i++) {
            recent += differences[i] * differences[i];
            if (slots[i] < clusters) {
                sums[slots[i] * LANES + lane] += differences[i];
                if (isCounter) counts[slots[i]]++;
            }
            if (isChecker && row + i < end) checksum += scramble(scramble(firstRow.x + row + i) + slots[i]);
        }
        squares += recent;
    }

    uint squaresAt = k * COLUMNS + k, checksumAt = squaresAt + gl_NumWorkGroups.z * COLUMNS;
    uint slab = gl_WorkGroupID.x * (checksumAt + 4);
    for (uint c = 0; c < clusters; c++) {
        partials[slab + (firstCluster + c) * COLUMNS + column] = sums[c * LANES + lane];
        if (isCounter) partials[slab + k * COLUMNS + firstCluster + c] = counts[c];
    }
    partials[slab + squaresAt + gl_WorkGroupID.z * COLUMNS + column] = squares;
    if (isChecker) {
        [[unroll]] for (uint i = 0; i < 4; i++) partials[slab + checksumAt + i] = checksum >> 8 * i & 0xff;
    }
}
