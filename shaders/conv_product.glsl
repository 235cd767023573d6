// Gives the kernels of products what matmul_params.glsl and matmul_epilogue.glsl would, for a convolution. Their batch is its groups.
#define ONLY_FLOATS
#include "conv_params.glsl"

layout(constant_id = 8) const uint PENDING = 1;

// The factor that is gathered from the image: see matmul_factors.glsl.
const bool IMAGE = WINDOWS_ARE_ROWS;

// Both views are the filter's. Nothing is quantised.
struct Product {
	uvec4 a, b;
	uint m, n, k, splitDepth, bFirst, bLineLength;
};

uvec4 filterView = uvec4(conv.filterOffset, conv.filterLine, 0, 0);
Product p = Product(filterView, filterView, WINDOWS_ARE_ROWS ? conv.windows : conv.filters, WINDOWS_ARE_ROWS ? conv.filters : conv.windows, conv.k, conv.splitDepth, 0, 0);

uint group;

bool enterBatch(uint index) {
	group = index;
	return group < conv.groups;
}

bool linesAlongK(bool factor);

uint lineStart(uvec4 view, uint line) { return view.x + group * conv.filters * (linesAlongK(!IMAGE) ? view.y : 1) + line * view.y; }

struct Quad {
	uvec2 at;
	vec4 sums;
};

Quad pending[PENDING];

void storePending(uint split) {
	[[unroll]] for (uint i = 0; i < PENDING; i++) {
		if (pending[i].at.x < p.m && pending[i].at.y < p.n) storeSums(split, group, pending[i].at, p.n, pending[i].sums);
	}
}
