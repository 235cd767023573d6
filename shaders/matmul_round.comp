#version 450
// Rounds m aligned lines of n elements from a to the rows of matmul_int8.glsl in c, whose view counts words.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
#include "matmul_params.glsl"
#include "int8_block.glsl"
#include "matmul_int8.glsl"

layout(constant_id = 9) const uint A_TYPE = 1;
INPUT(a, 0, A_TYPE)
BUFFER_VIEWS(c, 2, writeonly)

void main() {
	uvec2 at;
	if (!findPiece(BLOCK, at)) return;
	vec4 x[BLOCK / 4];
	[[unroll]] for (uint i = 0; i < BLOCK / 4; i++) x[i] = aQuad(lineStart(p.a, at.x) + at.y + 4 * i);
	Int8Block block = roundToInt8(x);
	uint row = lineStart(p.c, at.x);
	[[unroll]] for (uint i = 0; i < 2; i++) cPacks[row / 4 + at.y / 16 + i] = block.halves[i];
	cPairs[firstFacts(row, p.n) + at.y / BLOCK] = floatBitsToUint(block.scale * vec2(1, block.totals.x + block.totals.y));
}
