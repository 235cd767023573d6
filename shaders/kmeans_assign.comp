#version 450
// Finds each row's nearest centroid in f32. A workgroup multiplies a tile of rows by
// one tile of centroids after another, and folds each product into running minima,
// so the rows × k matrix never exists.
#extension GL_GOOGLE_include_directive : require
#include "kmeans.glsl"
#include "kmeans_search.glsl"

const uint THREADS = 128;
layout(local_size_x = THREADS) in;

layout(constant_id = 3) const uint ACROSS = 16;        // threads side by side over the centroids
layout(constant_id = 4) const uint ROW_QUADS = 2;      // a thread has four times this many rows
layout(constant_id = 5) const uint CENTROID_QUADS = 2; // and four times this many centroids
layout(constant_id = 6) const uint DEPTH = 16;         // columns in a slab

const uint DOWN = THREADS / ACROSS;
const uint TILE_ROWS = 4 * ROW_QUADS * DOWN;
const uint TILE_QUADS = CENTROID_QUADS * ACROSS;
const uint SLABS = PADDED_COLUMNS / DEPTH;
const uint MY_ROWS = 4 * ROW_QUADS;

// Both slabs are stored column by column, so that the inner loop reads whole quads.
// The padding spreads the transposing stores over the banks.
const uint ROW_STRIDE = TILE_ROWS / 4 + 1;
const uint CENTROID_SLAB = DEPTH * ROW_STRIDE;
const uint SLAB_END = CENTROID_SLAB + DEPTH * TILE_QUADS;
const uint RESULTS_END = TILE_ROWS * ACROSS;
shared vec4 tile[SLAB_END > RESULTS_END ? SLAB_END : RESULTS_END];

// Rows are fetched as blocks of four by four, which turn over in registers.
const uint ROW_BLOCKS = TILE_ROWS / 4 * DEPTH / 4;
const uint ROW_FETCHES = (ROW_BLOCKS + THREADS - 1) / THREADS;
const uint CENTROID_FETCHES = (DEPTH * TILE_QUADS + THREADS - 1) / THREADS;
mat4 nextRows[ROW_FETCHES];
vec4 nextCentroids[CENTROID_FETCHES];

void fetch(uint cluster, uint slab) {
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        uint block = i * THREADS + gl_LocalInvocationIndex;
        if (block < ROW_BLOCKS) {
            [[unroll]] for (uint j = 0; j < 4; j++) {
                uint row = gl_WorkGroupID.x * TILE_ROWS + block / (DEPTH / 4) * 4 + j;
                nextRows[i][j] = centredQuad(row, slab * (DEPTH / 4) + block % (DEPTH / 4));
            }
        }
    }
    [[unroll]] for (uint i = 0; i < CENTROID_FETCHES; i++) {
        uint at = min(i * THREADS + gl_LocalInvocationIndex, DEPTH * TILE_QUADS - 1);
        nextCentroids[i] = model[CENTRED + (slab * DEPTH + at / TILE_QUADS) * (PADDED_K / 4) + cluster / 4 + at % TILE_QUADS];
    }
}

void stage() {
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        uint block = i * THREADS + gl_LocalInvocationIndex;
        if (block < ROW_BLOCKS) {
            mat4 columns = transpose(nextRows[i]);
            [[unroll]] for (uint j = 0; j < 4; j++) {
                tile[(block % (DEPTH / 4) * 4 + j) * ROW_STRIDE + block / (DEPTH / 4)] = columns[j];
            }
        }
    }
    [[unroll]] for (uint i = 0; i < CENTROID_FETCHES; i++) {
        uint at = i * THREADS + gl_LocalInvocationIndex;
        if (at < DEPTH * TILE_QUADS) tile[CENTROID_SLAB + at] = nextCentroids[i];
    }
}

void main() {
    uint across = gl_LocalInvocationIndex % ACROSS, down = gl_LocalInvocationIndex / ACROSS;
    Nearest nearest[MY_ROWS];
    vec4 norms[ROW_QUADS]; // this thread's share of them
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) nearest[r] = NONE;
    [[unroll]] for (uint r = 0; r < ROW_QUADS; r++) norms[r] = vec4(0);

    // The first tile is searched even if it is unused, for the norms.
    uint end = max(min(endCentroid, centroidsInUse()), firstCentroid + 1);
    fetch(firstCentroid, 0);
    for (uint cluster = firstCentroid; cluster < end; cluster += 4 * TILE_QUADS) {
        vec4 scores[MY_ROWS * CENTROID_QUADS];
        [[unroll]] for (uint c = 0; c < CENTROID_QUADS; c++) {
            vec4 norm = model[NORMS + cluster / 4 + c * ACROSS + across];
            [[unroll]] for (uint r = 0; r < MY_ROWS; r++) scores[r * CENTROID_QUADS + c] = norm;
        }
        [[dont_unroll]] for (uint slab = 0; slab < SLABS; slab++) {
            stage();
            barrier();
            // The next slab travels while this one is multiplied.
            uint next = slab + 1 < SLABS ? cluster : cluster + 4 * TILE_QUADS;
            if (next < end) fetch(next, (slab + 1) % SLABS);

            [[unroll]] for (uint column = 0; column < DEPTH; column++) {
                vec4 centroids[CENTROID_QUADS];
                [[unroll]] for (uint c = 0; c < CENTROID_QUADS; c++) {
                    centroids[c] = tile[CENTROID_SLAB + column * TILE_QUADS + c * ACROSS + across];
                }
                [[unroll]] for (uint q = 0; q < ROW_QUADS; q++) {
                    vec4 x = tile[column * ROW_STRIDE + q * DOWN + down];
                    [[unroll]] for (uint i = 0; i < 4 * CENTROID_QUADS; i++) {
                        scores[4 * q * CENTROID_QUADS + i] += x[i / CENTROID_QUADS] * centroids[i % CENTROID_QUADS];
                    }
                }
            }
            if (cluster == firstCentroid) {
                [[unroll]] for (uint column = 0; column < DEPTH; column += ACROSS) {
                    [[unroll]] for (uint q = 0; q < ROW_QUADS; q++) {
                        vec4 x = column + across < DEPTH ? tile[(column + across) * ROW_STRIDE + q * DOWN + down] : vec4(0);
                        norms[q] += x * x;
                    }
                }
            }
            barrier();
        }
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
            [[unroll]] for (uint i = 0; i < 4 * CENTROID_QUADS; i++) {
                consider(nearest[r], scores[r * CENTROID_QUADS + i / 4][i % 4], cluster + 4 * (i / 4 * ACROSS + across) + i % 4);
            }
        }
    }

    // Labels are below 2^24, so a float holds them.
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
        uint row = 4 * (r / 4 * DOWN + down) + r % 4;
        tile[across * TILE_ROWS + row] = vec4(nearest[r].best, nearest[r].second, nearest[r].label, norms[r / 4][r % 4]);
    }
    barrier();
    for (uint row = gl_LocalInvocationIndex; row < TILE_ROWS; row += THREADS) {
        Nearest n = NONE;
        float norm = 0;
        [[unroll]] for (uint i = 0; i < ACROSS; i++) {
            vec4 part = tile[i * TILE_ROWS + row];
            merge(n, Nearest(part.x, part.y, uint(part.z)));
            norm += part.w;
        }
        uint global = gl_WorkGroupID.x * TILE_ROWS + row;
        if (global < rows) conclude(global, n, norm, 0, INFINITY);
    }
}
