#version 450
// Sums, for each cluster, its rows' differences from its centroid. A cell is one cluster's rows in one slab
// of rows, and a team of invocations sums a strip of its columns in registers. The workgroup first marks each
// row of its cells with a bit. Teams take the bits in order, so the sums do not depend on who marked first.
#extension GL_GOOGLE_include_directive : require
#include "kmeans.glsl"

layout(local_size_x_id = 3) in;
layout(constant_id = 4) const uint THREADS = 256;
layout(constant_id = 5) const uint TEAMS = 16;
layout(constant_id = 6) const uint TEAM = 16;   // invocations, each with a quad
layout(constant_id = 7) const uint AT_ONCE = 4; // rows whose loads start before the first is needed
#include "scoria_index.glsl"

const uint STRIPS = (COLUMNS + 4 * TEAM - 1) / (4 * TEAM);
const uint WORDS = TEAMS > 32 ? 1024 / TEAMS : 32, BLOCK = 32 * WORDS; // rows that are marked at a time
const uint RUN = 32; // rows that are summed apart, so that a large cell loses few digits

layout(push_constant) uniform Params { uint rows, slabRows, slabs, stride, k; };
layout(binding = 2) readonly buffer Labels { uint labels[]; };
// A slab has k × COLUMNS sums, k counts and k × STRIPS sums of squares. After the
// last comes a checksum of the labels, which shows when they stop changing without storing them.
layout(binding = 3) buffer Partials { float partials[]; };
layout(binding = 3) buffer PartialQuads { vec4 partialQuads[]; };
layout(binding = 3) buffer PartialWords { uint partialWords[]; };
layout(binding = 4) uniform Position { uvec2 firstRow; };

shared uint marks[WORDS * TEAMS];
shared uint markedWords[TEAMS]; // a bit for each word of marks that is not zero
shared float squareParts[THREADS];
shared uint groupChecksum;

uint me, team, checksum = 0, count = 0;
vec4 sums = vec4(0), squares = vec4(0);

uint scramble(uint x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

// mark takes the block at one offset in each slab that has a cell of the workgroup.
void mark(uint firstCell, uint offset) {
    barrier();
    for (uint i = me; i < WORDS * TEAMS; i += THREADS) marks[i] = 0;
    if (me < TEAMS) markedWords[me] = 0;
    barrier();
    for (uint slab = firstCell / k; slab < slabs && slab * k < firstCell + TEAMS; slab++) {
        uint start = slab * slabRows + offset, end = min(min(start + BLOCK, (slab + 1) * slabRows), rows);
        for (uint i = me; start + i < end; i += THREADS) {
            uint label = labels[start + i], owner = slab * k + label - firstCell;
            if (owner >= TEAMS) continue;
            atomicOr(marks[i / 32 * TEAMS + owner], 1u << i % 32);
            atomicOr(markedWords[owner], 1u << i / 32);
            checksum += scramble(scramble(firstRow.x + start + i) + label);
        }
    }
    barrier();
}

void addMarked(uint start, uint quad, Centroid c) {
    uint words = markedWords[team], word = 0, bits = 0, row = start;
    while ((words | bits) != 0) {
        vec4 runSums = vec4(0), runSquares = vec4(0);
        [[dont_unroll]] for (uint taken = 0; taken < RUN && (words | bits) != 0; taken += AT_ONCE) {
            vec4 x[AT_ONCE];
            bool isNew[AT_ONCE];
            [[unroll]] for (uint i = 0; i < AT_ONCE; i++) {
                bool movesOn = bits == 0 && words != 0;
                word = movesOn ? findLSB(words) : word;
                words &= ~(1u << word);
                bits = mix(bits, marks[word * TEAMS + team], movesOn);
                isNew[i] = bits != 0;
                row = isNew[i] ? start + 32 * word + findLSB(bits) : row;
                bits &= bits - 1;
                x[i] = looseQuad(row, quad);
            }
            [[unroll]] for (uint i = 0; i < AT_ONCE; i++) {
                vec4 difference = mix(vec4(0), residual(x[i], c), bvec4(isNew[i]));
                runSums += difference;
                runSquares = fma(difference, difference, runSquares);
                count += uint(isNew[i]);
            }
        }
        sums += runSums;
        squares += runSquares;
    }
}

void main() {
    me = gl_LocalInvocationIndex;
    team = me / TEAM;
    uint strip = scoriaGroup() % STRIPS, firstCell = scoriaGroup() / STRIPS * TEAMS;
    uint slab = (firstCell + team) / k, cluster = (firstCell + team) % k, quad = strip * TEAM + me % TEAM;
    bool hasQuad = team < TEAMS && slab < slabs && 4 * quad < COLUMNS;
    if (me == 0) groupChecksum = 0;

    Centroid c = centroidQuad(cluster, min(quad, QUADS - 1));
    for (uint offset = 0; offset < min(slabRows, rows); offset += BLOCK) {
        mark(firstCell, offset);
        if (hasQuad) addMarked(slab * slabRows + offset, quad, c);
    }
    squares = trimmed(squares, quad);
    squareParts[me] = (squares.x + squares.y) + (squares.z + squares.w);
    if (strip == 0 && checksum != 0) atomicAdd(groupChecksum, checksum);
    barrier();
    if (me == 0 && strip == 0) atomicAdd(partialWords[slabs * stride], groupChecksum);
    if (!hasQuad) return;

    uint at = slab * stride + cluster * COLUMNS + 4 * quad;
    if (COLUMNS % 4 == 0) partialQuads[at / 4] = sums;
    else for (uint i = 0; i < min(4, COLUMNS - 4 * quad); i++, sums = sums.yzwx) partials[at + i] = sums.x;
    if (me % TEAM > 0) return;
    float teamSquares = 0;
    [[dont_unroll]] for (uint i = 0; i < TEAM; i++) teamSquares += squareParts[me + i];
    uint counts = slab * stride + k * COLUMNS;
    if (strip == 0) partials[counts + cluster] = count;
    partials[counts + k + cluster * STRIPS + strip] = teamSquares;
}
