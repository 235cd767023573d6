#version 450
// Measures a tile of rows against a tile of queries, from differences, which lose nothing far from
// the origin. Every tile shape adds a pair's columns in the same order, and so gives the same bits.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint FORMULA = 0;
layout(constant_id = 2) const bool WHOLE_QUADS = true; // the columns are a multiple of four
layout(constant_id = 3) const uint TILE_ROWS = 128;
layout(constant_id = 4) const uint TILE_QUERIES = 64;
layout(constant_id = 5) const uint MY_ROWS = 4;
layout(constant_id = 6) const uint MY_QUERIES = 8;
// A slab in shared memory has this many quads of four columns. With none, invocations read the buffers.
layout(constant_id = 7) const uint SLAB_QUADS = 4;

const bool STAGED = SLAB_QUADS > 0;
const uint DEPTH = STAGED ? SLAB_QUADS : 1;

layout(push_constant) uniform Params {
    uint firstRow, rows, queries, columns;
    // One dispatch takes these quads, and carries on from the one before it.
    uint firstQuad, endQuad;
    uint stride; // between the scores of two queries
    float scale, power;
    float one; // which the compiler cannot see, and so cannot turn an fma into an addition that it may reorder
};

layout(binding = 0) readonly buffer Data { float data[]; };
layout(binding = 0) readonly buffer DataQuads { vec4 dataQuads[]; };
layout(binding = 1) readonly buffer Queries { vec4 queryQuads[]; }; // padded with zeroes to whole quads
layout(binding = 2) buffer Scores { float scores[]; };

#include "neighbours_formula.glsl"

const uint ACROSS = TILE_ROWS / MY_ROWS, DOWN = TILE_QUERIES / MY_QUERIES, THREADS = ACROSS * DOWN;
const uint ROW_FETCHES = (TILE_ROWS * DEPTH + THREADS - 1) / THREADS;
const uint QUERY_FETCHES = (TILE_QUERIES * DEPTH + THREADS - 1) / THREADS;

// Slabs are stored quad by quad. The padding spreads the stores over the banks.
const uint ROW_STRIDE = TILE_ROWS + 2, QUERY_STRIDE = TILE_QUERIES + 2;
shared vec4 rowSlab[DEPTH * ROW_STRIDE];
shared vec4 querySlab[DEPTH * QUERY_STRIDE];
shared bool tileIsFinite;

uint across, down;
Sum sums[MY_QUERIES * MY_ROWS];
vec4 nextRows[ROW_FETCHES];
vec4 nextQueries[QUERY_FETCHES];
uint largestExponent = 0;

// rowQuad and queryQuad count within the tile. They repeat the last of all past the end, which is cheaper than skipping.
vec4 rowQuad(uint inTile, uint quad) {
    uint row = firstRow + min(gl_WorkGroupID.x * TILE_ROWS + inTile, rows - 1);
    if (WHOLE_QUADS) return dataQuads[row * (columns / 4) + quad];
    vec4 x;
    [[unroll]] for (uint i = 0; i < 4; i++) x[i] = data[row * columns + min(4 * quad + i, columns - 1)];
    return mix(vec4(0), x, lessThan(4 * quad + uvec4(0, 1, 2, 3), uvec4(columns)));
}

vec4 queryQuad(uint inTile, uint quad) {
    return queryQuads[min(gl_WorkGroupID.y * TILE_QUERIES + inTile, queries - 1) * ((columns + 3) / 4) + quad];
}

vec4 admit(vec4 x) {
    uvec4 exponents = floatBitsToUint(x) & INFINITY_BITS;
    largestExponent = max(max(largestExponent, exponents.x), max(max(exponents.y, exponents.z), exponents.w));
    return x * scale;
}

// fetched is which of a tile's rows or queries an invocation brings. Where they are few, several bring the same.
uint fetched(uint i, uint count) { return (i * (THREADS / DEPTH) + gl_LocalInvocationIndex / DEPTH) % count; }

void fetch(uint slabStart) {
    uint quad = min(slabStart + gl_LocalInvocationIndex % DEPTH, endQuad - 1);
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) nextRows[i] = rowQuad(fetched(i, TILE_ROWS), quad);
    [[unroll]] for (uint i = 0; i < QUERY_FETCHES; i++) nextQueries[i] = queryQuad(fetched(i, TILE_QUERIES), quad);
}

void stage() {
    uint me = gl_LocalInvocationIndex, quad = me % DEPTH;
    [[unroll]] for (uint i = 0; i < ROW_FETCHES; i++) {
        if (me < TILE_ROWS * DEPTH) rowSlab[quad * ROW_STRIDE + fetched(i, TILE_ROWS)] = admit(nextRows[i]);
    }
    [[unroll]] for (uint i = 0; i < QUERY_FETCHES; i++) {
        if (me < TILE_QUERIES * DEPTH) querySlab[quad * QUERY_STRIDE + fetched(i, TILE_QUERIES)] = nextQueries[i] * scale;
    }
}

// addQuad counts quads within the slab if there is one.
void addQuad(uint quad) {
    vec4 x[MY_ROWS];
    [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
        x[r] = STAGED ? rowSlab[quad * ROW_STRIDE + r * ACROSS + across] : admit(rowQuad(r * ACROSS + across, quad));
    }
    [[unroll]] for (uint q = 0; q < MY_QUERIES; q++) {
        vec4 y = STAGED ? querySlab[quad * QUERY_STRIDE + q * DOWN + down] : queryQuad(q * DOWN + down, quad) * scale;
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) add(sums[q * MY_ROWS + r], x[r], y);
    }
}

bool sawOnlyFinite() { return largestExponent != INFINITY_BITS; }

// addSlabs and addDirectly report whether the rows were finite.
bool addSlabs() {
    if (gl_LocalInvocationIndex == 0) tileIsFinite = true;
    fetch(firstQuad);
    [[dont_unroll]] for (uint slabStart = firstQuad; slabStart < endQuad; slabStart += DEPTH) {
        stage();
        barrier();
        // The next slab travels while this one is measured.
        if (slabStart + DEPTH < endQuad) fetch(slabStart + DEPTH);
        [[dont_unroll]] for (uint quad = 0; quad < min(DEPTH, endQuad - slabStart); quad++) addQuad(quad);
        barrier();
    }
    if (!sawOnlyFinite()) tileIsFinite = false;
    barrier();
    return tileIsFinite;
}

bool addDirectly() {
    if (gl_WorkGroupID.x * TILE_ROWS + across >= rows || gl_WorkGroupID.y * TILE_QUERIES + down >= queries) return true;
    for (uint quad = firstQuad; quad < endQuad; quad++) addQuad(quad);
    return sawOnlyFinite();
}

void main() {
    across = gl_LocalInvocationIndex % ACROSS;
    down = gl_LocalInvocationIndex / ACROSS;
    [[unroll]] for (uint q = 0; q < MY_QUERIES; q++) {
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) sums[q * MY_ROWS + r] = Sum(0, 0);
    }
    bool isFinite = STAGED ? addSlabs() : addDirectly();

    // A store is much code for a software driver, so one is compiled for each row, and the queries move down to it.
    [[dont_unroll]] for (uint query = gl_WorkGroupID.y * TILE_QUERIES + down; query < min((gl_WorkGroupID.y + 1) * TILE_QUERIES, queries); query += DOWN) {
        [[unroll]] for (uint r = 0; r < MY_ROWS; r++) {
            uint row = gl_WorkGroupID.x * TILE_ROWS + r * ACROSS + across;
            if (row < rows) {
                float earlier = firstQuad > 0 ? scores[query * stride + row] : 0;
                scores[query * stride + row] = isFinite && earlier != notFinite() ? score(sums[r], earlier, 4 * endQuad >= columns) : notFinite();
            }
        }
        [[unroll]] for (uint q = 1; q < MY_QUERIES; q++) {
            [[unroll]] for (uint r = 0; r < MY_ROWS; r++) sums[(q - 1) * MY_ROWS + r] = sums[q * MY_ROWS + r];
        }
    }
}
