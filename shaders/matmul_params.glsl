// What every kernel of a matrix product is told. They all take one list of specialization constants.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
#include "elements.glsl"
#include "scoria_index.glsl"

// A view places a batch of matrices, in elements: x leads to the first, y from line to
// line, and z and w along the batch's two axes. A line is a row or column that lies together.
layout(push_constant) uniform Params {
	uvec4 a, b, c, bias, other;
	uint biasStep, otherStep; // from column to column
	uint m, n, k;
	uint outer, inner; // the lengths of the batch's axes
	// Workgroups may share out k. Each split then has its own sums, splitStride after those before.
	uint splitDepth, splitStride;
	// A quantised b is bound in whole lines, and its view counts words. The product starts bFirst into each.
	uint bFirst, bLineLength;
} p;

// The matrix that this invocation works on.
uvec2 batch;

// Is false for the workgroups that folding the grid adds.
bool enterBatch(uint index) {
	batch = uvec2(index / p.inner, index % p.inner);
	return batch.x < p.outer;
}

uint lineStart(uvec4 view, uint line) { return view.x + batch.x * view.z + batch.y * view.w + line * view.y; }

uint ceilDiv(uint n, uint by) { return (n + by - 1) / by; }

// For kernels in which each invocation takes one piece of a line of an m×n matrix.
bool findPiece(uint pieceLength, out uvec2 at) {
	uint across = ceilDiv(p.n, pieceLength), index;
	if (!scoriaItem(p.outer * p.inner * p.m * across, index)) return false;
	at = uvec2(index / across % p.m, index % across * pieceLength);
	return enterBatch(index / across / p.m);
}
