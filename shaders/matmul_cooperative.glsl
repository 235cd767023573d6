// A product in f16 on matrix units: each subgroup keeps its part of the tile as a grid of f32 fragments.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

const uint IN_PACK = 8;
#include "matmul_slabs.glsl"

layout(constant_id = 25) const uint FRAGMENT_M = 16;
layout(constant_id = 26) const uint FRAGMENT_N = 16;
layout(constant_id = 27) const uint FRAGMENT_K = 16;

#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

const int ROW_MAJOR = gl_CooperativeMatrixLayoutRowMajor;
const int COLUMN_MAJOR = gl_CooperativeMatrixLayoutColumnMajor;
const uint FRAGMENTS_DOWN = PART_ROWS / FRAGMENT_M;
const uint FRAGMENTS_ACROSS = PART_COLUMNS / FRAGMENT_N;

FragmentC sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

// A pack of padding puts neighbouring lines in different banks.
uint lineStride(bool factor) { return lineLength(factor) / 8 + 1; }

// Eight invocations store at once. Two lines of four packs share no bank if they lie four lines apart.
uint dealtLine(bool factor, uint number) {
	return lineLength(factor) == 32 && runLength(factor) == 8 ? number & ~7u | (number & 1) << 2 | number >> 1 & 3 : number;
}

uint sideAt(bool factor, uint line) { return line; }

uint packAt(bool factor, uint line, uint pack) {
	uint first = factor == A ? 0 : (linesAlongK(A) ? TILE_ROWS : SLAB_DEPTH) * lineStride(A);
	return first + line * lineStride(factor) + pack;
}

uint fragmentsApart(bool factor, uint side, uint k) {
	return linesAlongK(factor) ? packsApart(factor, side, k / 8) : packsApart(factor, k, side / 8);
}

// Where this subgroup's first fragments of a and of b lie in a slab.
uvec2 firstFragments;

// Returns the first row and column, within the tile, of one of this subgroup's fragments.
uvec2 fragmentCorner(uint i, uint j) {
	const uint across = TILE_COLUMNS / PART_COLUMNS;
	return uvec2(gl_SubgroupID / across * PART_ROWS + i * FRAGMENT_M, gl_SubgroupID % across * PART_COLUMNS + j * FRAGMENT_N);
}

void multiplyAt(uint stage, uint k) {
	FragmentB b[FRAGMENTS_ACROSS];
	[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) {
		uint at = stage + firstFragments.y + fragmentsApart(B, j * FRAGMENT_N, k);
		if (B_LINES_ALONG_K) coopMatLoad(b[j], packs, at, lineStride(B), COLUMN_MAJOR);
		else coopMatLoad(b[j], packs, at, lineStride(B), ROW_MAJOR);
	}
	[[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
		FragmentA a;
		uint at = stage + firstFragments.x + fragmentsApart(A, i * FRAGMENT_M, k);
		if (A_LINES_ALONG_K) coopMatLoad(a, packs, at, lineStride(A), ROW_MAJOR);
		else coopMatLoad(a, packs, at, lineStride(A), COLUMN_MAJOR);
		[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) sums[i][j] = coopMatMulAdd(a, b[j], sums[i][j]);
	}
}

void multiplyUnrolled(uint stage, uint firstK) {
	[[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k += FRAGMENT_K) multiplyAt(stage, firstK + k);
}

// Which invocation holds which element is unspecified, so each row of fragments makes a trip through
// shared memory. The loop keeps the epilogue's code small.
void storePart() {
	const uint IN_ROW = FRAGMENT_N / 4, IN_FRAGMENT = FRAGMENT_M * IN_ROW, QUADS = FRAGMENTS_ACROSS * IN_FRAGMENT;
	uint first = gl_SubgroupID * QUADS;
	[[dont_unroll]] for (uint top = 0; top < FRAGMENTS_DOWN; top++) {
		[[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
			if (i != top) continue;
			[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) coopMatStore(sums[i][j], packs, first + j * IN_FRAGMENT, IN_ROW, ROW_MAJOR);
		}
		subgroupBarrier();
		[[dont_unroll]] for (uint done = 0; done < QUADS; done += PENDING * gl_SubgroupSize) {
			[[unroll]] for (uint i = 0; i < PENDING; i++) {
				uint quad = done + i * gl_SubgroupSize + gl_SubgroupInvocationID;
				uvec2 at = fragmentCorner(top, quad / IN_FRAGMENT) + uvec2(quad % IN_FRAGMENT / IN_ROW, quad % IN_ROW * 4);
				pending[i] = Quad(corner + at, uintBitsToFloat(packs[first + quad]));
			}
			storePending(split);
		}
		subgroupBarrier();
	}
}

void main() {
	if (!findTile()) return;
	[[unroll]] for (uint i = 0; i < FRAGMENTS_DOWN; i++) {
		[[unroll]] for (uint j = 0; j < FRAGMENTS_ACROSS; j++) sums[i][j] = FragmentC(0);
	}
	uvec2 part = fragmentCorner(0, 0);
	firstFragments = uvec2(packAt(A, 0, 0) + fragmentsApart(A, part.x, 0), packAt(B, 0, 0) + fragmentsApart(B, part.y, 0));
	placeRuns();
	multiplyTile();
	barrier(); // the sums leave through the slabs' memory
	storePart();
}
