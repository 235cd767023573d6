#version 450
// C (+)= A × B for f16 on matrix units: each subgroup keeps its part of the tile as a grid of f32 fragments.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#define HALF
#include "matmul.glsl"

layout(constant_id = 15) const uint FRAGMENT_M = 16;
layout(constant_id = 16) const uint FRAGMENT_N = 16;
layout(constant_id = 17) const uint FRAGMENT_K = 16;

#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

const int ROW_MAJOR = gl_CooperativeMatrixLayoutRowMajor;
const int COLUMN_MAJOR = gl_CooperativeMatrixLayoutColumnMajor;
const uint FRAGMENTS_DOWN = PART_ROWS / FRAGMENT_M;
const uint FRAGMENTS_ACROSS = PART_COLUMNS / FRAGMENT_N;

// Slabs keep the operands' own lines. Afterwards, the edges of C pass through here.
shared uvec4 packs[STAGES * STAGE_PACKS];

FragmentC sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

// A pack of padding puts neighbouring lines in different banks.
uint lineStride(bool operand) { return packsInLine(operand) + 1; }

uint packAt(bool operand, uint stage, uint line, uint pack) {
	uint first = operand == A ? 0 : (linesAlongK(A) ? TILE_ROWS : SLAB_DEPTH) * lineStride(A);
	return stage + first + line * lineStride(operand) + pack;
}

uint fragmentAt(bool operand, uint stage, uint side, uint k) {
	return linesAlongK(operand) ? packAt(operand, stage, side, k / PACK) : packAt(operand, stage, k, side / PACK);
}

void stashBlock(bool operand, uint stage, uint line, uint pack, uvec4 block[4]) {
	[[unroll]] for (uint i = 0; i < 4; i++) packs[packAt(operand, stage, line + i, pack)] = block[i];
}

// Returns the first row and column, within the tile, of one of this subgroup's fragments.
uvec2 fragmentCorner(uint i, uint j) {
	const uint across = TILE_COLUMNS / PART_COLUMNS;
	return uvec2(gl_SubgroupID / across * PART_ROWS + i * FRAGMENT_M, gl_SubgroupID % across * PART_COLUMNS + j * FRAGMENT_N);
}

void multiplyAt(uint stage, uint k) {
	FragmentB b[FRAGMENTS_ACROSS];
	[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
		uint at = fragmentAt(B, stage, fragmentCorner(0, j).y, k);
		if (B_LINES_ALONG_K) coopMatLoad(b[j], packs, at, lineStride(B), COLUMN_MAJOR);
		else coopMatLoad(b[j], packs, at, lineStride(B), ROW_MAJOR);
	}
	[[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
		FragmentA a;
		uint at = fragmentAt(A, stage, fragmentCorner(i, 0).x, k);
		if (A_LINES_ALONG_K) coopMatLoad(a, packs, at, lineStride(A), ROW_MAJOR);
		else coopMatLoad(a, packs, at, lineStride(A), COLUMN_MAJOR);
		[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) sums[i][j] = coopMatMulAdd(a, b[j], sums[i][j]);
	}
}

void multiplyUnrolled(uint stage, uint firstK) {
	[[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k += FRAGMENT_K) multiplyAt(stage, firstK + k);
}

void storeWhole(uvec2 corner, FragmentC fragment) {
	uint at = p.cOffset + corner.x * p.cStride + corner.y;
	if (ACCUMULATE) {
		FragmentC earlier;
		coopMatLoad(earlier, cValues, at, p.cStride, ROW_MAJOR);
		fragment += earlier;
	}
	coopMatStore(fragment, cValues, at, p.cStride, ROW_MAJOR);
}

// Which invocation holds which element is unspecified, so bounds can be checked only after a trip through memory.
void storeClipped(uvec2 corner, FragmentC fragment) {
	const uint elements = FRAGMENT_M * FRAGMENT_N;
	uint first = gl_SubgroupID * (elements / 4);
	coopMatStore(fragment, packs, first, FRAGMENT_N / 4, ROW_MAJOR);
	subgroupBarrier();
	[[dont_unroll]] for (uint i = gl_SubgroupInvocationID; i < elements; i += gl_SubgroupSize) {
		storeValue(corner.x + i / FRAGMENT_N, corner.y + i % FRAGMENT_N, uintBitsToFloat(packs[first + i / 4][i % 4]));
	}
	subgroupBarrier();
}

void storePart(uvec2 corner, bool interior) {
	[[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
		[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
			if (interior) storeWhole(corner + fragmentCorner(i, j), sums[i][j]);
			else storeClipped(corner + fragmentCorner(i, j), sums[i][j]);
		}
	}
}

void main() {
	uvec2 corner;
	if (!findTile(corner)) return;

	[[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
		[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) sums[i][j] = FragmentC(0);
	}
	multiplyTile(corner);

	if (C_ALIGNED && corner.x + TILE_ROWS <= p.m && corner.y + TILE_COLUMNS <= p.n) storePart(corner, true);
	else storePart(corner, false);
}
