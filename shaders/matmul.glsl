// What the matrix multiplication kernels share: their interface, the order of
// tiles, and the loop that brings slabs of A and B through registers.
//
// A workgroup computes one tile of C, a slab of SLAB_DEPTH values of k at a time.
// A line is a row or column whose elements are adjacent in memory, a pack is 128
// bits of a line, and a block is the same pack of four neighbouring lines.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint TILE_ROWS = 32;
layout(constant_id = 2) const uint TILE_COLUMNS = 32;
layout(constant_id = 3) const uint SLAB_DEPTH = 32;
// A part is the share of a tile that one invocation or subgroup sums.
layout(constant_id = 4) const uint PART_ROWS = 16;
layout(constant_id = 5) const uint PART_COLUMNS = 16;
layout(constant_id = 6) const uint UNROLLED_DEPTH = 32;
// Shared memory holds one or two slabs, each of STAGE_PACKS.
layout(constant_id = 7) const uint STAGES = 1;
layout(constant_id = 8) const uint STAGE_PACKS = 1024;
layout(constant_id = 9) const bool A_LINES_ALONG_K = true;
layout(constant_id = 10) const bool B_LINES_ALONG_K = false;
// Aligned means that every line is whole packs at a multiple of 16 bytes.
layout(constant_id = 11) const bool A_ALIGNED = false;
layout(constant_id = 12) const bool B_ALIGNED = false;
layout(constant_id = 13) const bool C_ALIGNED = false;
layout(constant_id = 14) const bool ACCUMULATE = false;

// Offsets, and strides from line to line, count elements.
layout(push_constant) uniform Params {
	uint m, n, k;
	uint aOffset, aStride;
	uint bOffset, bStride;
	uint cOffset, cStride;
} p;

layout(binding = 0) readonly buffer AWords { uint aWords[]; };
layout(binding = 0) readonly buffer APacks { uvec4 aPacks[]; };
layout(binding = 1) readonly buffer BWords { uint bWords[]; };
layout(binding = 1) readonly buffer BPacks { uvec4 bPacks[]; };
layout(binding = 2) buffer CValues { float cValues[]; };

#ifdef HALF
const uint PACK = 8;
#else
const uint PACK = 4;
#endif

// Operands are named by constants, so that each branch on one folds away.
const bool A = true, B = false;

bool linesAlongK(bool operand) { return operand == A ? A_LINES_ALONG_K : B_LINES_ALONG_K; }
uint tileSide(bool operand) { return operand == A ? TILE_ROWS : TILE_COLUMNS; }
uint packsInLine(bool operand) { return (linesAlongK(operand) ? SLAB_DEPTH : tileSide(operand)) / PACK; }

uint loadWord(bool operand, uint index) {
	if (operand == A) return aWords[index];
	return bWords[index];
}

// Reads count elements, at most a pack, from any position. The rest of the pack is zero.
uvec4 gatherPack(bool operand, uint at, uint count) {
	uvec4 pack = uvec4(0);
#ifdef HALF
	uint odd = at & 1;
	uint words[5];
	[[unroll]] for (uint i = 0; i < 5; i++) {
		words[i] = 0;
		if (2 * i < count + odd) words[i] = loadWord(operand, at / 2 + i);
	}
	[[unroll]] for (uint i = 0; i < 4; i++) {
		uint pair = odd == 0 ? words[i] : words[i] >> 16 | words[i + 1] << 16;
		pack[i] = pair & (2 * i + 1 < count ? ~0u : 2 * i < count ? 0xffffu : 0u);
	}
#else
	[[unroll]] for (uint i = 0; i < 4; i++) {
		if (i < count) pack[i] = loadWord(operand, at + i);
	}
#endif
	return pack;
}

// Whatever lies outside the operand reads as zero, and is not touched.
uvec4 loadPack(bool operand, uint line, uint first) {
	uint side = operand == A ? p.m : p.n;
	uint lines = linesAlongK(operand) ? side : p.k;
	uint lineLength = linesAlongK(operand) ? p.k : side;
	if (line >= lines || first >= lineLength) return uvec4(0);

	uint at = first + (operand == A ? p.aOffset + line * p.aStride : p.bOffset + line * p.bStride);
	if (operand == A && A_ALIGNED) return aPacks[at / PACK];
	if (operand == B && B_ALIGNED) return bPacks[at / PACK];
	return gatherPack(operand, at, min(lineLength - first, PACK));
}

void storeValue(uint row, uint column, float value) {
	if (row >= p.m || column >= p.n) return;
	uint at = p.cOffset + row * p.cStride + column;
	if (ACCUMULATE) value += cValues[at];
	cValues[at] = value;
}

// Finds the first row and column of this workgroup's tile, if it has one. Tiles go
// down bands of a few rows, so that those running together share their operands in L2.
bool findTile(out uvec2 corner) {
	const uint BAND = 8;
	uint down = (p.m + TILE_ROWS - 1) / TILE_ROWS;
	uint across = (p.n + TILE_COLUMNS - 1) / TILE_COLUMNS;
	uint index = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
	if (index >= down * across) return false;

	uint top = index / (BAND * across) * BAND;
	uint height = min(BAND, down - top);
	uint inBand = index - top * across;
	corner = uvec2((top + inBand % height) * TILE_ROWS, inBand / height * TILE_COLUMNS);
	return true;
}

// Each kernel defines these two. A stage is given as its first index in shared memory.
void stashBlock(bool operand, uint stage, uint line, uint pack, uvec4 block[4]);
void multiplyUnrolled(uint stage, uint firstK);

// The blocks of both operands are dealt out as one list, so that no invocation holds more than its share.
const uint INVOCATIONS = gl_WorkGroupSize.x;
const uint A_BLOCKS = TILE_ROWS * SLAB_DEPTH / (4 * PACK);
const uint BLOCKS = A_BLOCKS + TILE_COLUMNS * SLAB_DEPTH / (4 * PACK);
const uint TURNS = (BLOCKS + INVOCATIONS - 1) / INVOCATIONS;

uvec4 fetched[TURNS][4];

// Only the turn that straddles the limit is left to be decided at run time.
bool dealtBefore(uint turn, uint limit) {
	if ((turn + 1) * INVOCATIONS <= limit) return true;
	return turn * INVOCATIONS < limit && turn * INVOCATIONS + gl_LocalInvocationIndex < limit;
}

// Returns the first line and the pack, within the slab, of this invocation's block.
uvec2 dealtBlock(bool operand, uint turn) {
	uint index = turn * INVOCATIONS + gl_LocalInvocationIndex - (operand == A ? 0 : A_BLOCKS);
	return uvec2(index / packsInLine(operand) * 4, index % packsInLine(operand));
}

void fetchBlock(bool operand, uint turn, uint firstOfSide, uint firstK) {
	uvec2 origin = linesAlongK(operand) ? uvec2(firstOfSide, firstK) : uvec2(firstK, firstOfSide);
	uvec2 at = origin + dealtBlock(operand, turn) * uvec2(1, PACK);
	[[unroll]] for (uint i = 0; i < 4; i++) fetched[turn][i] = loadPack(operand, at.x + i, at.y);
}

void fetchSlab(uvec2 corner, uint firstK) {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_BLOCKS)) fetchBlock(A, turn, corner.x, firstK);
		else if (dealtBefore(turn, BLOCKS)) fetchBlock(B, turn, corner.y, firstK);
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
void multiplyTile(uvec2 corner) {
	uint slabs = (p.k + SLAB_DEPTH - 1) / SLAB_DEPTH;
	[[dont_unroll]] for (uint next = 0; next <= slabs; next++) {
		if (next < slabs) fetchSlab(corner, next * SLAB_DEPTH);
		if (next > 0) multiplySlab((next - 1) % STAGES * STAGE_PACKS);
		if (STAGES == 1) barrier();
		if (next < slabs) stashSlab(next % STAGES * STAGE_PACKS);
		barrier();
	}
}
