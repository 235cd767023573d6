#version 450
// C (+)= A × B on any device: each invocation keeps its part of the tile in registers.
// variant f32:
// variant f16: -DHALF
#extension GL_GOOGLE_include_directive : require
#include "matmul.glsl"

layout(binding = 2) buffer CQuads { vec4 cQuads[]; };

// A quad is four neighbouring rows of A, or columns of B, at one k.
shared vec4 quads[STAGES * STAGE_PACKS];

const uint BANK_QUADS = 8;
const uint PARTS_DOWN = TILE_ROWS / PART_ROWS;
const uint PARTS_ACROSS = TILE_COLUMNS / PART_COLUMNS;

vec4 sums[PART_ROWS][PART_COLUMNS / 4];

// Slabs are k-major. The skew spreads over the banks the stores of neighbours that hold one line's packs.
uint quadsAt(bool operand, uint stage, uint k) {
	uint first = operand == A ? 0 : SLAB_DEPTH * TILE_ROWS / 4 + BANK_QUADS;
	uint skew = linesAlongK(operand) ? k / PACK * BANK_QUADS / (SLAB_DEPTH / PACK) : 0;
	return stage + first + k * (tileSide(operand) / 4) + skew;
}

vec4 unpackQuad(uvec4 pack, uint quad) {
#ifdef HALF
	return vec4(unpackHalf2x16(pack[2 * quad]), unpackHalf2x16(pack[2 * quad + 1]));
#else
	return uintBitsToFloat(pack);
#endif
}

// Transposing in registers keeps every store a whole vector: on Metal, stores to parts of one would race.
void stashBlock(bool operand, uint stage, uint line, uint pack, uvec4 block[4]) {
	[[unroll]] for (uint q = 0; q < PACK / 4; q++) {
		mat4 lines = mat4(unpackQuad(block[0], q), unpackQuad(block[1], q), unpackQuad(block[2], q), unpackQuad(block[3], q));
		uint quad = pack * (PACK / 4) + q;
		[[unroll]] for (uint i = 0; i < 4; i++) {
			if (linesAlongK(operand)) quads[quadsAt(operand, stage, 4 * quad + i) + line / 4] = transpose(lines)[i];
			else quads[quadsAt(operand, stage, line + i) + quad] = lines[i];
		}
	}
}

// Returns this invocation's first quad of A and of B. Its others follow at steps of
// PARTS_DOWN and PARTS_ACROSS, so that neighbours read one quad of A and one row of banks of B.
uvec2 firstQuads() {
	uint width = min(BANK_QUADS, PARTS_ACROSS);
	uint run = gl_LocalInvocationIndex / width;
	return uvec2(run % PARTS_DOWN, run / PARTS_DOWN * width + gl_LocalInvocationIndex % width);
}

void multiplyAt(uint stage, uint k) {
	uvec2 first = firstQuads() + uvec2(quadsAt(A, stage, k), quadsAt(B, stage, k));
	vec4 b[PART_COLUMNS / 4];
	[[unroll]] for (uint j = 0; j < PART_COLUMNS / 4; j++) b[j] = quads[first.y + j * PARTS_ACROSS];
	[[unroll]] for (uint i = 0; i < PART_ROWS / 4; i++) {
		vec4 a = quads[first.x + i * PARTS_DOWN];
		[[unroll]] for (uint row = 0; row < 4; row++) {
			[[unroll]] for (uint j = 0; j < PART_COLUMNS / 4; j++) {
				sums[4 * i + row][j] = fma(vec4(a[row]), b[j], sums[4 * i + row][j]);
			}
		}
	}
}

void multiplyUnrolled(uint stage, uint firstK) {
	[[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k++) multiplyAt(stage, firstK + k);
}

void storeQuad(uint row, uint column, vec4 quad) {
	if (!C_ALIGNED) {
		[[dont_unroll]] for (uint i = 0; i < 4; i++) storeValue(row, column + i, quad[i]);
	} else if (row < p.m && column < p.n) {
		uint at = (p.cOffset + row * p.cStride + column) / 4;
		if (ACCUMULATE) quad += cQuads[at];
		cQuads[at] = quad;
	}
}

void main() {
	uvec2 corner;
	if (!findTile(corner)) return;

	[[unroll]] for (uint i = 0; i < PART_ROWS; i++) {
		[[unroll]] for (uint j = 0; j < PART_COLUMNS / 4; j++) sums[i][j] = vec4(0);
	}
	multiplyTile(corner);

	uvec2 first = corner + 4 * firstQuads();
	[[unroll]] for (uint i = 0; i < PART_ROWS; i++) {
		[[unroll]] for (uint j = 0; j < PART_COLUMNS / 4; j++) {
			storeQuad(first.x + i / 4 * 4 * PARTS_DOWN + i % 4, first.y + j * 4 * PARTS_ACROSS, sums[i][j]);
		}
	}
}
