#version 450
// The epilogue as a step of its own. It first adds up p.k sets of sums, which p.a places.
#extension GL_GOOGLE_include_directive : require
#include "matmul_params.glsl"
#include "matmul_epilogue.glsl"

INPUT(a, 0, F32)

void main() {
	uvec2 at;
	if (!findPiece(4, at)) return;
	vec4 sums = vec4(0);
	for (uint split = 0; split < p.k; split++) {
		uint first = lineStart(p.a, at.x) + split * p.splitStride;
		uvec4 i = first + min(at.y + uvec4(0, 1, 2, 3), p.n - 1);
		if (IN_QUADS) sums += aQuad(i.x);
		else sums += aEach(i);
	}
	storeQuad(0, at, finished(Quad(at, sums)));
}
