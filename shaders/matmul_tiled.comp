#version 450
// A product on any device: each invocation keeps its part of the tile in registers.
// variant fused: -DONLY_FLOATS
// variant quantised:
// variant bare: -DBARE
#extension GL_GOOGLE_include_directive : require

const uint BLOCK_LINES = 4, F32_RUN = 4;
#include "matmul.glsl"

// A quad is four neighbouring rows of a, or columns of b, at one k.
shared vec4 quads[SHARED_PACKS];

const uint BANK_QUADS = 8;
const uint PARTS_DOWN = TILE_ROWS / PART_ROWS;
const uint PARTS_ACROSS = TILE_COLUMNS / PART_COLUMNS;
const uint QUADS_ACROSS = PART_COLUMNS / 4;

vec4 sums[PART_ROWS][QUADS_ACROSS];

// Slabs are k-major. The skew spreads over the banks the stores of neighbours that hold one line's runs.
uint quadsAt(bool factor, uint stage, uint k) {
	uint first = factor == A ? 0 : SLAB_DEPTH * TILE_ROWS / 4 + BANK_QUADS;
	uint skew = linesAlongK(factor) ? k / runLength(factor) * BANK_QUADS / runsInLine(factor) : 0;
	return stage + first + k * (tileSide(factor) / 4) + skew;
}

uint firstLineOfBlock(bool factor, uint number) { return number * BLOCK_LINES; }

// Transposing in registers keeps every store a whole vector: on Metal, stores to parts of one would race.
void stashQuads(bool factor, uint stage, uint line, uint run, Run block[BLOCK_LINES], uint q) {
	mat4 lines = mat4(quadOf(factor, block[0], q), quadOf(factor, block[1], q), quadOf(factor, block[2], q), quadOf(factor, block[3], q));
	uint quad = run * (runLength(factor) / 4) + q;
	[[unroll]] for (uint i = 0; i < 4; i++) {
		if (linesAlongK(factor)) quads[quadsAt(factor, stage, 4 * quad + i) + line / 4] = transpose(lines)[i];
		else quads[quadsAt(factor, stage, line + i) + quad] = lines[i];
	}
}

void stashBlock(bool factor, uint stage, uint line, uint run, Run block[BLOCK_LINES]) {
	stashQuads(factor, stage, line, run, block, 0);
	if (runLength(factor) > 4) stashQuads(factor, stage, line, run, block, 1);
}

// Returns this invocation's first quad of a and of b. Its others follow at steps of
// PARTS_DOWN and PARTS_ACROSS, so that neighbours read one quad of a and one row of banks of b.
uvec2 firstQuads() {
	uint width = min(BANK_QUADS, PARTS_ACROSS);
	uint group = gl_LocalInvocationIndex / width;
	return uvec2(group % PARTS_DOWN, group / PARTS_DOWN * width + gl_LocalInvocationIndex % width);
}

void multiplyAt(uint stage, uint k) {
	uvec2 first = firstQuads() + uvec2(quadsAt(A, stage, k), quadsAt(B, stage, k));
	vec4 b[QUADS_ACROSS];
	[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) b[j] = quads[first.y + j * PARTS_ACROSS];
	[[unroll]] for (uint i = 0; i < PART_ROWS / 4; i++) {
		vec4 a = quads[first.x + i * PARTS_DOWN];
		[[unroll]] for (uint row = 0; row < 4; row++) {
			[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) sums[4 * i + row][j] = fma(vec4(a[row]), b[j], sums[4 * i + row][j]);
		}
	}
}

void multiplyUnrolled(uint stage, uint firstK) {
	[[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k++) multiplyAt(stage, firstK + k);
}

// The loop keeps the epilogue's code small. The rows move up through it, because registers have no index.
void storePart() {
	const uint ROWS_AT_ONCE = PENDING / QUADS_ACROSS;
	uvec2 first = corner + 4 * firstQuads();
	[[dont_unroll]] for (uint top = 0; top < PART_ROWS; top += ROWS_AT_ONCE) {
		[[unroll]] for (uint i = 0; i < PENDING; i++) {
			uint row = top + i / QUADS_ACROSS, j = i % QUADS_ACROSS;
			pending[i] = Quad(first + uvec2(row / 4 * 4 * PARTS_DOWN + row % 4, j * 4 * PARTS_ACROSS), sums[i / QUADS_ACROSS][j]);
		}
		storePending(split);
		[[unroll]] for (uint i = ROWS_AT_ONCE; i < PART_ROWS; i++) {
			[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) sums[i - ROWS_AT_ONCE][j] = sums[i][j];
		}
	}
}

void main() {
	if (!findTile()) return;
	[[unroll]] for (uint i = 0; i < PART_ROWS; i++) {
		[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) sums[i][j] = vec4(0);
	}
	multiplyTile();
	storePart();
}
