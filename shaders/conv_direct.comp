#version 450
// A convolution with too few filters in a group to fill a tile. Each invocation sums four columns
// of the product, whose filters are here those of all groups. A split takes every so many values of k.
#extension GL_GOOGLE_include_directive : require
#include "conv_params.glsl"

layout(constant_id = 8) const bool SPLITS = false;
layout(constant_id = 9) const uint IMAGE_TYPE = 1;
// Then neighbouring invocations take neighbouring values of k.
layout(constant_id = 10) const bool IMAGE_ALONG_K = false;
// These say that four columns are adjacent and aligned.
layout(constant_id = 11) const bool IMAGE_IN_QUADS = false;
layout(constant_id = 12) const uint FILTER_TYPE = 1;
layout(constant_id = 13) const bool FILTER_ALONG_K = true;
layout(constant_id = 14) const bool FILTER_IN_QUADS = false;

INPUT(image, 0, IMAGE_TYPE)
INPUT(weights, 1, FILTER_TYPE)

Spot windows[4];

vec4 imageOf(uint k) {
	Spot depth = spotOfDepth(k);
	uvec4 raw = uvec4(0);
	if (IMAGE_IN_QUADS) {
		if (isInside(windows[0], depth)) raw = imageRawQuad(windows[0].offset + depth.offset);
	} else {
		[[unroll]] for (uint i = 0; i < 4; i++) {
			if (isInside(windows[i], depth)) raw[i] = imageRaw(windows[i].offset + depth.offset);
		}
	}
	return toFloat(IMAGE_TYPE, raw);
}

vec4 weightsOf(uvec4 filters, uint k) {
	uvec4 at = conv.filterOffset + (FILTER_ALONG_K ? filters * conv.filterLine + k : k * conv.filterLine + filters);
	if (!WINDOWS_ARE_ROWS) return vec4(weightsAt(at.x));
	if (FILTER_IN_QUADS) return weightsQuad(at.x);
	return weightsEach(at);
}

void main() {
	uint rows = WINDOWS_ARE_ROWS ? conv.windows : conv.groups * conv.filters, columns = WINDOWS_ARE_ROWS ? conv.groups * conv.filters : conv.windows;
	uint splits = SPLITS ? ceilDiv(conv.k, conv.splitDepth) : 1, across = ceilDiv(columns, 4), split = 0, row;
	if (!scoriaItem(splits * rows * across, row)) return;
	if (SPLITS && IMAGE_ALONG_K) split = divide(row, splits);
	uint column = 4 * divide(row, across);
	if (SPLITS && !IMAGE_ALONG_K) {
		split = row;
		row = divide(split, rows);
	}

	uvec4 each = min(column + uvec4(0, 1, 2, 3), columns - 1), filters = WINDOWS_ARE_ROWS ? each : uvec4(row);
	[[unroll]] for (uint i = 0; i < 4; i++) {
		uint group = filters[i];
		divide(group, conv.filters);
		windows[i] = spotOfWindow(WINDOWS_ARE_ROWS ? row : each[i], group);
	}
	vec4 sums = vec4(0);
	for (uint k = split; k < conv.k; k += splits) sums = fma(imageOf(k), weightsOf(filters, k), sums);
	storeSums(split, 0, uvec2(row, column), columns, sums);
}
