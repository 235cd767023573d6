#version 450
// Copies m lines of n elements from a to aligned lines of c, and fills their last packs with zeroes.
// C has the type of a, or is f16.
#extension GL_GOOGLE_include_directive : require
#include "matmul_params.glsl"
#include "matmul_factors.glsl"

layout(constant_id = 1) const uint C_TYPE = 1;
layout(binding = 2) writeonly buffer C { uvec4 cPacks[]; };

void main() {
	uint inPack = isNarrow(C_TYPE) ? 8 : 4;
	uvec2 at;
	if (!findPiece(inPack, at)) return;
	Run run = loadRun(A, at, uvec2(p.m, p.n), inPack);
	cPacks[(lineStart(p.c, at.x) + at.y) / inPack] = C_TYPE == A_TYPE ? run.low : halfPackOf(A, run, 0);
}
