// What the two product kernels share: the order of tiles, and the loop that brings slabs of the factors through registers.
//
// A workgroup computes one tile of c, a slab of SLAB_DEPTH values of k at a time. A block is the same run
// of BLOCK_LINES neighbouring lines. The kernel defines that, and F32_RUN as the length of a run of f32.
#include "matmul_params.glsl"
#include "matmul_epilogue.glsl"
#include "matmul_factors.glsl"

layout(constant_id = 15) const uint TILE_ROWS = 32;
layout(constant_id = 16) const uint TILE_COLUMNS = 32;
layout(constant_id = 17) const uint SLAB_DEPTH = 32;
// A part is the share of a tile that one invocation or subgroup sums.
layout(constant_id = 18) const uint PART_ROWS = 16;
layout(constant_id = 19) const uint PART_COLUMNS = 16;
layout(constant_id = 20) const uint UNROLLED_DEPTH = 32;
// Shared memory holds one or two slabs, each of STAGE_PACKS.
layout(constant_id = 21) const uint STAGES = 1;
layout(constant_id = 22) const uint STAGE_PACKS = 1024;
layout(constant_id = 23) const uint SHARED_PACKS = 1024;

const uint A_RUN = A_TYPE == F32 ? F32_RUN : 8, B_RUN = B_TYPE == F32 ? F32_RUN : 8;

uint runLength(bool factor) { return factor == A ? A_RUN : B_RUN; }
uint tileSide(bool factor) { return factor == A ? TILE_ROWS : TILE_COLUMNS; }
uint runsInLine(bool factor) { return (linesAlongK(factor) ? SLAB_DEPTH : tileSide(factor)) / runLength(factor); }

// This workgroup's first row and column, and its share of k.
uvec2 corner;
uint split;

// Tiles go down bands of a few rows, so that those running together share their factors in L2.
bool findTile() {
	const uint BAND = 8;
	uint down = ceilDiv(p.m, TILE_ROWS), across = ceilDiv(p.n, TILE_COLUMNS), splits = ceilDiv(p.k, p.splitDepth);
	uint index = scoriaGroup() % (down * across), matrix = scoriaGroup() / (down * across);
	uint top = index / (BAND * across) * BAND;
	uint height = min(BAND, down - top);
	uint inBand = index - top * across;
	corner = uvec2((top + inBand % height) * TILE_ROWS, inBand / height * TILE_COLUMNS);
	split = matrix % splits;
	return enterBatch(matrix / splits);
}

// Each kernel defines these. A stage is given as its first index in shared memory.
uint firstLineOfBlock(bool factor, uint number);
void stashBlock(bool factor, uint stage, uint line, uint run, Run block[BLOCK_LINES]);
void multiplyUnrolled(uint stage, uint firstK);

// The blocks of both factors are dealt out as one list, so that no invocation holds more than its share.
const uint INVOCATIONS = gl_WorkGroupSize.x;
const uint A_BLOCKS = TILE_ROWS * SLAB_DEPTH / (BLOCK_LINES * A_RUN);
const uint BLOCKS = A_BLOCKS + TILE_COLUMNS * SLAB_DEPTH / (BLOCK_LINES * B_RUN);
const uint TURNS = (BLOCKS + INVOCATIONS - 1) / INVOCATIONS;

Run fetched[TURNS][BLOCK_LINES];

// Only the turn that straddles the limit is left to be decided at run time.
bool dealtBefore(uint turn, uint limit) {
	if ((turn + 1) * INVOCATIONS <= limit) return true;
	return turn * INVOCATIONS < limit && turn * INVOCATIONS + gl_LocalInvocationIndex < limit;
}

// Returns the first line and the run, within the slab, of this invocation's block.
uvec2 dealtBlock(bool factor, uint turn) {
	uint index = turn * INVOCATIONS + gl_LocalInvocationIndex - (factor == A ? 0 : A_BLOCKS);
	return uvec2(firstLineOfBlock(factor, index / runsInLine(factor)), index % runsInLine(factor));
}

void fetchBlock(bool factor, uint turn, uint firstK) {
	uvec2 origin = uvec2(factor == A ? corner.x : corner.y, firstK), size = uvec2(factor == A ? p.m : p.n, p.k);
	if (!linesAlongK(factor)) origin = origin.yx, size = size.yx;
	uvec2 at = origin + dealtBlock(factor, turn) * uvec2(1, runLength(factor));
	[[unroll]] for (uint i = 0; i < BLOCK_LINES; i++) fetched[turn][i] = loadRun(factor, at + uvec2(i, 0), size, F32_RUN);
}

void fetchSlab(uint firstK) {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_BLOCKS)) fetchBlock(A, turn, firstK);
		else if (dealtBefore(turn, BLOCKS)) fetchBlock(B, turn, firstK);
	}
}

void stashSlab(uint stage) {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		uvec2 inA = dealtBlock(A, turn), inB = dealtBlock(B, turn);
		if (dealtBefore(turn, A_BLOCKS)) stashBlock(A, stage, inA.x, inA.y, fetched[turn]);
		else if (dealtBefore(turn, BLOCKS)) stashBlock(B, stage, inB.x, inB.y, fetched[turn]);
	}
}

void multiplySlab(uint stage) {
	if (UNROLLED_DEPTH == SLAB_DEPTH) {
		multiplyUnrolled(stage, 0);
	} else {
		[[dont_unroll]] for (uint k = 0; k < SLAB_DEPTH; k += UNROLLED_DEPTH) multiplyUnrolled(stage, k);
	}
}

// Each slab's loads are in flight while the one before it is multiplied.
void multiplyTile() {
	uint firstK = split * p.splitDepth, slabs = ceilDiv(min(p.k - firstK, p.splitDepth), SLAB_DEPTH);
	[[dont_unroll]] for (uint next = 0; next <= slabs; next++) {
		if (next < slabs) fetchSlab(firstK + next * SLAB_DEPTH);
		if (next > 0) multiplySlab((next - 1) % STAGES * STAGE_PACKS);
		if (STAGES == 1) barrier();
		if (next < slabs) stashSlab(next % STAGES * STAGE_PACKS);
		barrier();
	}
}
