#version 450
// kmeans_assign on the matrix units: f16 products with f32 sums, in the device's own shape.
// Each invocation owns one row, and each subgroup multiplies the rows of its invocations.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "kmeans.glsl"
#include "kmeans_search.glsl"

const uint TILE_ROWS = 128, TILE_CENTROIDS = 64, DEPTH = 32;
layout(local_size_x = TILE_ROWS) in;

layout(constant_id = 3) const uint M = 16;
layout(constant_id = 4) const uint N = 16;
layout(constant_id = 5) const uint K = 16;
layout(constant_id = 6) const uint SUBGROUP = 32;

layout(binding = 1) readonly buffer ModelHalves { uvec4 modelHalves[]; };

const uint DOWN = SUBGROUP / M, ACROSS = TILE_CENTROIDS / N;
const uint SLABS = PADDED_COLUMNS / DEPTH;
const float LARGEST_HALF = 65000;

// An octet is eight halves. Rows of both tiles are padded against bank conflicts.
const uint OCTETS = DEPTH / 8, ROW_STRIDE = OCTETS + 1, PRODUCT_STRIDE = N / 4 + 1;
shared uvec4 slabRows[TILE_ROWS * ROW_STRIDE];
shared vec4 products[TILE_ROWS * PRODUCT_STRIDE];

uvec4 nextRows[OCTETS];

void fetch(uint slab) {
    [[unroll]] for (uint i = 0; i < OCTETS; i++) {
        uint at = i * TILE_ROWS + gl_LocalInvocationIndex;
        uint row = gl_WorkGroupID.x * TILE_ROWS + at / OCTETS, quad = 2 * (slab * OCTETS + at % OCTETS);
        vec4 a = centredQuad(row, quad), b = centredQuad(row, quad + 1);
        nextRows[i] = uvec4(packHalf2x16(a.xy), packHalf2x16(a.zw), packHalf2x16(b.xy), packHalf2x16(b.zw));
    }
}

float slabNorm(uint row) {
    float norm = 0;
    [[unroll]] for (uint i = 0; i < OCTETS; i++) {
        uvec4 octet = slabRows[row * ROW_STRIDE + i];
        [[unroll]] for (uint j = 0; j < 4; j++) norm += dot(unpackHalf2x16(octet[j]), unpackHalf2x16(octet[j]));
    }
    return norm;
}

void main() {
    uint firstRow = gl_SubgroupID * SUBGROUP, row = firstRow + gl_SubgroupInvocationID;
    Nearest nearest = NONE;
    float norm = 0;

    // The first tile is searched even if it is unused, for the norms.
    uint end = max(min(endCentroid, centroidsInUse()), firstCentroid + 1);
    fetch(0);
    for (uint cluster = firstCentroid; cluster < end; cluster += TILE_CENTROIDS) {
        coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[DOWN * ACROSS];
        [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) sums[i] = coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);

        [[dont_unroll]] for (uint slab = 0; slab < SLABS; slab++) {
            [[unroll]] for (uint i = 0; i < OCTETS; i++) {
                uint at = i * TILE_ROWS + gl_LocalInvocationIndex;
                slabRows[at / OCTETS * ROW_STRIDE + at % OCTETS] = nextRows[i];
            }
            barrier();
            if (slab + 1 < SLABS || cluster + TILE_CENTROIDS < end) fetch((slab + 1) % SLABS);
            if (cluster == firstCentroid) norm += slabNorm(row);

            [[unroll]] for (uint column = 0; column < DEPTH; column += K) {
                coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> x[DOWN];
                [[unroll]] for (uint r = 0; r < DOWN; r++) {
                    coopMatLoad(x[r], slabRows, (firstRow + r * M) * ROW_STRIDE + column / 8, ROW_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
                }
                // The centroids are few and every workgroup reads them, so they come straight from the cache.
                [[unroll]] for (uint c = 0; c < ACROSS; c++) {
                    coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> centroids;
                    uint at = CENTRED + ((cluster + c * N) * PADDED_COLUMNS + slab * DEPTH + column) / 8;
                    coopMatLoad(centroids, modelHalves, at, PADDED_COLUMNS / 8, gl_CooperativeMatrixLayoutColumnMajor);
                    [[unroll]] for (uint r = 0; r < DOWN; r++) sums[r * ACROSS + c] = coopMatMulAdd(x[r], centroids, sums[r * ACROSS + c]);
                }
            }
            barrier();
        }

        // Which invocation holds which element is not defined, so rows pass through shared memory.
        [[unroll]] for (uint c = 0; c < ACROSS; c++) {
            [[unroll]] for (uint r = 0; r < DOWN; r++) {
                coopMatStore(sums[r * ACROSS + c], products, (firstRow + r * M) * PRODUCT_STRIDE, PRODUCT_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
            }
            subgroupBarrier();
            [[unroll]] for (uint q = 0; q < N / 4; q++) {
                uint label = cluster + c * N + 4 * q;
                vec4 scores = products[row * PRODUCT_STRIDE + q] + model[NORMS + label / 4];
                [[unroll]] for (uint i = 0; i < 4; i++) consider(nearest, scores[i], label + i);
            }
            subgroupBarrier();
        }
    }
    // The model is scaled so that halves lose digits only below 1.
    uint global = gl_WorkGroupID.x * TILE_ROWS + row;
    if (global < rows) conclude(global, nearest, norm, 1, LARGEST_HALF * LARGEST_HALF);
}
