// Which tile of c a workgroup computes. It sums a slab of SLAB_DEPTH values of k at a time.
#ifdef CONVOLVES
#include "conv_product.glsl"
#else
#include "matmul_params.glsl"
#include "matmul_epilogue.glsl"
#endif

layout(constant_id = 15) const uint TILE_ROWS = 32;
layout(constant_id = 16) const uint TILE_COLUMNS = 32;
layout(constant_id = 17) const uint SLAB_DEPTH = 32;
// A part is the share of a tile that one invocation or subgroup sums.
layout(constant_id = 18) const uint PART_ROWS = 16;
layout(constant_id = 19) const uint PART_COLUMNS = 16;
layout(constant_id = 20) const uint UNROLLED_DEPTH = 32;
// Shared memory holds one or two slabs, each of STAGE_SIZE elements.
layout(constant_id = 21) const uint STAGES = 1;
layout(constant_id = 22) const uint STAGE_SIZE = 1024;
layout(constant_id = 23) const uint SHARED_SIZE = 1024;
// For drivers that take seconds to compile long code: the loop also sums the final slab, at the cost of a test.
layout(constant_id = 28) const bool SHORT_CODE = false;

const uint INVOCATIONS = gl_WorkGroupSize.x;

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

// Whether this invocation's item of a turn is among the first so many. Only the turn that straddles the limit is decided at run time.
bool dealtBefore(uint turn, uint limit) {
	if ((turn + 1) * INVOCATIONS <= limit) return true;
	return turn * INVOCATIONS < limit && turn * INVOCATIONS + gl_LocalInvocationIndex < limit;
}

// Each kernel defines these. A slab passes through registers, and a stage is given as its first index in shared memory.
// Only the last slab can reach past the end of k, so only it is fetched with care.
void fetchSlab(uint firstK, bool isLast);
void stashSlab(uint stage);
void multiplyUnrolled(uint stage, uint firstK);

uint stageOf(uint slab) { return slab % STAGES * STAGE_SIZE; }

// The mask changes nothing, but shows the compiler that no address wraps, so that it can fold offsets into the loads.
void multiplySlab(uint slab) {
	uint stage = stageOf(slab);
	if (UNROLLED_DEPTH == SLAB_DEPTH) {
		multiplyUnrolled(stage, 0);
	} else {
		[[dont_unroll]] for (uint k = 0; k < SLAB_DEPTH; k += UNROLLED_DEPTH) multiplyUnrolled(stage, k & SLAB_DEPTH - UNROLLED_DEPTH);
	}
}

// The last slab is summed first, which leaves the loop with whole ones and no test. Each is in flight while the one before it is multiplied.
void multiplyTile() {
	uint first = split * p.splitDepth, last = first + (min(p.k - first, p.splitDepth) - 1) / SLAB_DEPTH * SLAB_DEPTH, slab = 0;
	fetchSlab(last, true);
	stashSlab(0);
	barrier();
	[[dont_unroll]] for (uint k = first; k < last + uint(SHORT_CODE); k += SLAB_DEPTH) {
		bool fetches = !SHORT_CODE || k < last;
		if (fetches) fetchSlab(k, false);
		multiplySlab(slab++);
		if (STAGES == 1) barrier();
		if (fetches) stashSlab(stageOf(slab));
		barrier();
	}
	if (!SHORT_CODE) multiplySlab(slab);
}
