#version 450
// Searches again for the rows that kmeans_assign was unsure of, from differences,
// which cost three times as much and lose nothing. There are usually very few.
#extension GL_GOOGLE_include_directive : require
#include "kmeans.glsl"
#include "kmeans_search.glsl"

const uint ACROSS = 16, DOWN = 8, MY_ROWS = 4, TILE_ROWS = DOWN * MY_ROWS;
layout(local_size_x = ACROSS * DOWN) in;

shared float bests[ACROSS * TILE_ROWS];
shared uint bestLabels[ACROSS * TILE_ROWS];

void main() {
    uint count = unsureCount, first = gl_WorkGroupID.x * TILE_ROWS;
    if (first >= count) return;
    uint across = gl_LocalInvocationIndex % ACROSS, mine = gl_LocalInvocationIndex / ACROSS * MY_ROWS;

    uint myRows[MY_ROWS];
    Nearest nearest[MY_ROWS];
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
        myRows[r] = work[min(first + mine + r, count - 1)];
        nearest[r] = NONE;
    }
    uint end = first + mine < count ? min(endCentroid, centroidsInUse()) : 0;
    for (uint cluster = firstCentroid + across; cluster < end; cluster += ACROSS) {
        vec4 distances = vec4(0);
        for (uint quad = 0; 4 * quad < COLUMNS; quad++) {
            Centroid c = centroidQuad(cluster, quad);
            [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
                vec4 difference = residual(rowQuad(myRows[r], quad), c);
                distances[r] += dot(difference, difference);
            }
        }
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) consider(nearest[r], distances[r], cluster);
    }

    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
        bests[across * TILE_ROWS + mine + r] = nearest[r].best;
        bestLabels[across * TILE_ROWS + mine + r] = nearest[r].label;
    }
    barrier();
    uint slot = gl_LocalInvocationIndex;
    if (slot < TILE_ROWS && first + slot < count) {
        Nearest n = NONE;
        [[unroll]] for (uint i = 0; i < ACROSS; i++) {
            merge(n, Nearest(bests[i * TILE_ROWS + slot], FAR, bestLabels[i * TILE_ROWS + slot]));
        }
        keep(work[first + slot], n);
    }
}
