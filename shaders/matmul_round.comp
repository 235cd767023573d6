#version 450
// Rounds m aligned lines of n elements from a to the rows of matmul_int8.glsl in c, whose view counts words.
#extension GL_GOOGLE_include_directive : require
#include "matmul_params.glsl"
#include "matmul_int8.glsl"

layout(constant_id = 9) const uint A_TYPE = 1;
INPUT(a, 0, A_TYPE)
BUFFER_VIEWS(c, 2, writeonly)

void main() {
	uvec2 at;
	if (!findPiece(BLOCK, at)) return;
	vec4 x[BLOCK / 4];
	uvec4 peaks = uvec4(0);
	[[unroll]] for (uint i = 0; i < BLOCK / 4; i++) {
		x[i] = aQuad(lineStart(p.a, at.x) + at.y + 4 * i);
		peaks = max(peaks, floatBitsToUint(x[i]) & 0x7fffffffu); // as bits, NaN is the largest
	}
	float scale = uintBitsToFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w))) / 127, inverse = 1 / max(scale, 1e-37), total = 0;
	uint row = lineStart(p.c, at.x);
	[[unroll]] for (uint pack = 0; pack < 2; pack++) {
		uvec4 words;
		[[unroll]] for (uint i = 0; i < 4; i++) {
			vec4 rounded = roundEven(x[4 * pack + i] * inverse);
			uvec4 bytes = (uvec4(ivec4(rounded)) & 0xffu) << uvec4(0, 8, 16, 24);
			words[i] = bytes.x | bytes.y | bytes.z | bytes.w;
			total += dot(rounded, vec4(1));
		}
		cPacks[row / 4 + at.y / 16 + pack] = words;
	}
	cPairs[firstFacts(row, p.n) + at.y / BLOCK] = floatBitsToUint(vec2(scale, scale * total));
}
