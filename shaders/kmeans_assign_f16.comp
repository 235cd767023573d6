#version 450
// kmeans_assign on the matrix units: f16 products with f32 sums, in the device's own shape.
// Each invocation owns one row and some of the centroids, and each subgroup multiplies the rows of its invocations.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "kmeans.glsl"
#include "kmeans_search.glsl"
#include "kmeans_tile.glsl"

layout(constant_id = 11) const uint M = 16;
layout(constant_id = 12) const uint N = 16;
layout(constant_id = 13) const uint K = 16;
layout(constant_id = 14) const uint SUBGROUP = 32;

layout(binding = 1) readonly buffer ModelHalves { uvec4 modelHalves[]; };

const uint FRAGMENTS_DOWN = SUBGROUP / M, FRAGMENTS_ACROSS = MY_CENTROIDS / N;
const float LARGEST_HALF = 65000;

// An octet is eight halves. The rows' slab comes first, then that of the centroids. Between two
// tiles the products take their place. Lines of all three are padded against bank conflicts.
const uint OCTETS = DEPTH / 8, STRIDE = OCTETS + 1, PRODUCT_STRIDE = N / 4 + 1;
const uint CENTROID_SLAB = TILE_ROWS * STRIDE, SLAB_END = CENTROID_SLAB + TILE_CENTROIDS * STRIDE;
shared uvec4 tile[SLAB_END > THREADS * PRODUCT_STRIDE ? SLAB_END : THREADS * PRODUCT_STRIDE];
shared float normParts[TILE_ROWS * OCTETS];

const uint ROW_FETCHES = (TILE_ROWS * OCTETS + THREADS - 1) / THREADS;
const uint CENTROID_FETCHES = (TILE_CENTROIDS * OCTETS + THREADS - 1) / THREADS;
mat2x4 nextRows[ROW_FETCHES];
uvec4 nextCentroids[CENTROID_FETCHES];
float norms[ROW_FETCHES]; // of the octets that this invocation fetches

uint firstRow, firstMine; // of this subgroup, within the tile
coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[FRAGMENTS_DOWN * FRAGMENTS_ACROSS];

void fetch(uint cluster, uint slab) {
    uint octet = slab * OCTETS + placeOf(OCTETS);
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        uint row = tileRow(TILE_ROWS, lineOf(i, OCTETS));
        nextRows[i] = mat2x4(looseQuad(row, 2 * octet), looseQuad(row, 2 * octet + 1));
    }
    [[unroll]] for (uint i = 0; i < CENTROID_FETCHES; i++) {
        if (isWithin(i, OCTETS, TILE_CENTROIDS)) nextCentroids[i] = modelHalves[CENTRED + (cluster + lineOf(i, OCTETS)) * (PADDED_COLUMNS / 8) + octet];
    }
}

void stage(uint slab) {
    uint place = placeOf(OCTETS), quad = slab * SLAB_QUADS + 2 * place;
    uvec4 halves[ROW_FETCHES];
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        vec4 a = centred(nextRows[i][0], quad), b = centred(nextRows[i][1], quad + 1);
        norms[i] += dot(a, a) + dot(b, b);
        halves[i] = uvec4(packHalf2x16(a.xy), packHalf2x16(a.zw), packHalf2x16(b.xy), packHalf2x16(b.zw));
    }
    barrier();
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        if (isWithin(i, OCTETS, TILE_ROWS)) tile[lineOf(i, OCTETS) * STRIDE + place] = halves[i];
    }
    [[unroll]] for (uint i = 0; i < CENTROID_FETCHES; i++) {
        if (isWithin(i, OCTETS, TILE_CENTROIDS)) tile[CENTROID_SLAB + lineOf(i, OCTETS) * STRIDE + place] = nextCentroids[i];
    }
    barrier();
}

void addProducts(uint octet) {
    coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> x[FRAGMENTS_DOWN];
    [[unroll]] for (uint r = 0; r < FRAGMENTS_DOWN; r++) {
        coopMatLoad(x[r], tile, (firstRow + r * M) * STRIDE + octet, STRIDE, gl_CooperativeMatrixLayoutRowMajor);
    }
    [[unroll]] for (uint c = 0; c < FRAGMENTS_ACROSS; c++) {
        coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> centroids;
        coopMatLoad(centroids, tile, CENTROID_SLAB + (firstMine + c * N) * STRIDE + octet, STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
        [[unroll]] for (uint r = 0; r < FRAGMENTS_DOWN; r++) {
            sums[r * FRAGMENTS_ACROSS + c] = coopMatMulAdd(x[r], centroids, sums[r * FRAGMENTS_ACROSS + c]);
        }
    }
}

void main() {
    uint first = gl_SubgroupID * SUBGROUP, me = first + gl_SubgroupInvocationID;
    firstRow = first % TILE_ROWS;
    firstMine = first / TILE_ROWS * MY_CENTROIDS;
    Nearest nearest = NONE;

    uint end = searchEnd();
    if (FETCHES_AHEAD) fetch(firstCentroid, 0);
    for (uint cluster = firstCentroid; cluster < end; cluster += TILE_CENTROIDS) {
        [[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN * FRAGMENTS_ACROSS; i++) sums[i] = coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
        [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) norms[i] = 0;

        [[dont_unroll]] for (uint slab = 0; slab < SLABS; slab++) {
            if (!FETCHES_AHEAD) fetch(cluster, slab);
            stage(slab);
            uint next = slab + 1 < SLABS ? cluster : cluster + TILE_CENTROIDS;
            if (FETCHES_AHEAD && next < end) fetch(next, slab + 1 < SLABS ? slab + 1 : 0);

            [[dont_unroll]] for (uint column = 0; column < DEPTH; column += UNROLLED) {
                [[unroll]] for (uint i = 0; i < UNROLLED; i += K) addProducts(column / 8 + i / 8);
            }
        }

        // Which invocation holds which element is not defined, so rows pass through shared memory.
        barrier();
        [[unroll]] for (uint c = 0; c < FRAGMENTS_ACROSS; c++) {
            [[unroll]] for (uint r = 0; r < FRAGMENTS_DOWN; r++) {
                coopMatStore(sums[r * FRAGMENTS_ACROSS + c], tile, (first + r * M) * PRODUCT_STRIDE, PRODUCT_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
            }
            subgroupBarrier();
            [[unroll]] for (uint q = 0; q < N / 4; q++) {
                uint label = cluster + firstMine + c * N + 4 * q;
                vec4 scores = uintBitsToFloat(tile[me * PRODUCT_STRIDE + q]) + model[NORMS + label / 4];
                [[unroll]] for (uint i = 0; i < 4; i++) consider(nearest, scores[i], label + i);
            }
            subgroupBarrier();
        }
    }

    tile[me * PRODUCT_STRIDE] = uvec4(floatBitsToUint(nearest.best), floatBitsToUint(nearest.second), nearest.label, 0);
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        if (isWithin(i, OCTETS, TILE_ROWS)) normParts[i * THREADS + gl_LocalInvocationIndex] = norms[i];
    }
    barrier();
    uint global = gl_WorkGroupID.x * TILE_ROWS + me;
    if (me >= TILE_ROWS || global >= rows) return;
    [[unroll]] for (uint i = 1; i < ACROSS; i++) {
        uvec4 part = tile[(i * TILE_ROWS + me) * PRODUCT_STRIDE];
        merge(nearest, Nearest(uintBitsToFloat(part.x), uintBitsToFloat(part.y), part.z));
    }
    float norm = 0;
    [[unroll]] for (uint i = 0; i < OCTETS; i++) norm += normParts[me * OCTETS + i];
    // The model is scaled so that halves lose digits only below 1.
    conclude(global, nearest, norm, 1, LARGEST_HALF * LARGEST_HALF);
}
