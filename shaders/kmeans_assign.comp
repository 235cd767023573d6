#version 450
// Finds each row's nearest centroid in f32. A workgroup multiplies a tile of rows by
// one tile of centroids after another, and folds each product into running minima,
// so the rows × k matrix never exists.
#extension GL_GOOGLE_include_directive : require
#include "kmeans.glsl"
#include "kmeans_search.glsl"
#include "kmeans_tile.glsl"

const uint MY_QUADS = MY_CENTROIDS / 4, TILE_QUADS = TILE_CENTROIDS / 4;

// The rows' slab is stored quad by quad, with padding that spreads the stores over the banks.
// That of the centroids follows, column by column. At the end the results take their place.
const uint ROW_STRIDE = TILE_ROWS + 2;
const uint CENTROID_SLAB = SLAB_QUADS * ROW_STRIDE, SLAB_END = CENTROID_SLAB + DEPTH * TILE_QUADS;
shared vec4 tile[SLAB_END > ACROSS * TILE_ROWS ? SLAB_END : ACROSS * TILE_ROWS];
shared float normParts[TILE_ROWS * SLAB_QUADS];

const uint ROW_FETCHES = (TILE_ROWS * SLAB_QUADS + THREADS - 1) / THREADS;
const uint CENTROID_FETCHES = (DEPTH * TILE_QUADS + THREADS - 1) / THREADS;
vec4 nextRows[ROW_FETCHES];
vec4 nextCentroids[CENTROID_FETCHES];
float norms[ROW_FETCHES]; // of the quads that this invocation fetches

uint across, down;
vec4 scores[MY_ROWS * MY_QUADS];

void fetch(uint cluster, uint slab) {
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        nextRows[i] = looseQuad(tileRow(TILE_ROWS, lineOf(i, SLAB_QUADS)), slab * SLAB_QUADS + placeOf(SLAB_QUADS));
    }
    [[unroll]] for (uint i = 0; i < CENTROID_FETCHES; i++) {
        if (!isWithin(i, TILE_QUADS, DEPTH)) continue;
        nextCentroids[i] = model[CENTRED + (slab * DEPTH + lineOf(i, TILE_QUADS)) * (PADDED_K / 4) + cluster / 4 + placeOf(TILE_QUADS)];
    }
}

void stage(uint slab) {
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        nextRows[i] = centred(nextRows[i], slab * SLAB_QUADS + placeOf(SLAB_QUADS));
        norms[i] += dot(nextRows[i], nextRows[i]);
    }
    barrier();
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        if (isWithin(i, SLAB_QUADS, TILE_ROWS)) tile[placeOf(SLAB_QUADS) * ROW_STRIDE + lineOf(i, SLAB_QUADS)] = nextRows[i];
    }
    [[unroll]] for (uint i = 0; i < CENTROID_FETCHES; i++) {
        if (isWithin(i, TILE_QUADS, DEPTH)) tile[CENTROID_SLAB + i * THREADS + gl_LocalInvocationIndex] = nextCentroids[i];
    }
    barrier();
}

// The column comes in two parts, so that the compiler sees which addresses differ by a constant.
void addColumn(uint first, uint i) {
    uint quad = first / 4 + i / 4, element = (UNROLLED < 4 ? first % 4 : 0) + i % 4;
    float x[MY_ROWS];
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) x[r] = tile[quad * ROW_STRIDE + down + r * DOWN][element];
    [[unroll]] for (uint c = 0; c < MY_QUADS; c++) {
        vec4 centroids = tile[first * TILE_QUADS + across + (CENTROID_SLAB + i * TILE_QUADS + c * ACROSS)];
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) scores[r * MY_QUADS + c] = fma(vec4(x[r]), centroids, scores[r * MY_QUADS + c]);
    }
}

void main() {
    across = gl_LocalInvocationIndex % ACROSS;
    down = gl_LocalInvocationIndex / ACROSS;
    Nearest nearest[MY_ROWS];
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) nearest[r] = NONE;

    uint end = searchEnd();
    if (FETCHES_AHEAD) fetch(firstCentroid, 0);
    for (uint cluster = firstCentroid; cluster < end; cluster += TILE_CENTROIDS) {
        [[unroll]] for (uint c = 0; c < MY_QUADS; c++) {
            vec4 norm = model[NORMS + cluster / 4 + c * ACROSS + across];
            [[unroll]] for (uint r = 0; r < MY_ROWS; r++) scores[r * MY_QUADS + c] = norm;
        }
        [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) norms[i] = 0;
        [[dont_unroll]] for (uint slab = 0; slab < SLABS; slab++) {
            if (!FETCHES_AHEAD) fetch(cluster, slab);
            stage(slab);
            uint next = slab + 1 < SLABS ? cluster : cluster + TILE_CENTROIDS;
            if (FETCHES_AHEAD && next < end) fetch(next, slab + 1 < SLABS ? slab + 1 : 0);

            [[dont_unroll]] for (uint first = 0; first < DEPTH; first += UNROLLED) {
                [[unroll]] for (uint i = 0; i < UNROLLED; i++) addColumn(first, i);
            }
        }
        // Labels are counted without this invocation's place, so that all of a subgroup have the same.
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
            [[unroll]] for (uint i = 0; i < MY_CENTROIDS; i++) consider(nearest[r], scores[r * MY_QUADS + i / 4][i % 4], cluster + i / 4 * 4 * ACROSS + i % 4);
        }
    }

    barrier();
    // Labels are below 2^24, so a float holds them.
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
        tile[across * TILE_ROWS + r * DOWN + down] = vec4(nearest[r].best, nearest[r].second, nearest[r].label + 4 * across, 0);
    }
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        if (isWithin(i, SLAB_QUADS, TILE_ROWS)) normParts[i * THREADS + gl_LocalInvocationIndex] = norms[i];
    }
    barrier();
    for (uint row = gl_LocalInvocationIndex; row < TILE_ROWS; row += THREADS) {
        Nearest n = NONE;
        [[dont_unroll]] for (uint i = 0; i < ACROSS; i++) {
            vec4 part = tile[i * TILE_ROWS + row];
            merge(n, Nearest(part.x, part.y, uint(part.z)));
        }
        float norm = 0;
        [[unroll]] for (uint i = 0; i < SLAB_QUADS; i++) norm += normParts[row * SLAB_QUADS + i];
        uint global = gl_WorkGroupID.x * TILE_ROWS + row;
        if (global < rows) conclude(global, n, norm, 0, FAR);
    }
}
