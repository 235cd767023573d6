// What every kernel of a convolution is told. In each group, it is a product of a matrix of filters with one of windows, which is never stored.
// A window's number counts through the batch and the places of the result, and k through the channels and the taps of a filter.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
#include "elements.glsl"
#include "reciprocal.glsl"
#include "scoria_index.glsl"

layout(constant_id = 1) const uint C_TYPE = 1;
// Says that four columns of the result are adjacent and aligned.
layout(constant_id = 2) const bool IN_QUADS = false;
layout(constant_id = 3) const bool ACCUMULATES = false;
// If not, the filters are the rows of the product.
layout(constant_id = 4) const bool WINDOWS_ARE_ROWS = false;
layout(constant_id = 5) const uint RANK = 2;
// Whether the batch and the channels are counted through before the axes of space, or after them.
layout(constant_id = 6) const bool BATCH_FIRST = false;
layout(constant_id = 7) const bool CHANNELS_FIRST = false;
// How far the image moves from place to place, and from tap to tap. The second may be negative, and then wraps.
layout(constant_id = 40) const uint STEP_X = 1;
layout(constant_id = 41) const uint STEP_Y = 1;
layout(constant_id = 42) const uint STEP_Z = 1;
layout(constant_id = 43) const uint DILATION_X = 1;
layout(constant_id = 44) const uint DILATION_Y = 1;
layout(constant_id = 45) const uint DILATION_Z = 1;

// Offsets and strides count elements. In the result and the filter, the filters of one group follow those of the last.
layout(push_constant) uniform Params {
	uvec3 windowLengths; // of the axes that are counted through, but for the last
	uint windows;
	uvec3 depthLengths; // the same for k
	uint k;
	uvec3 size; // of the image
	uint filters; // in a group
	uvec3 first; // the position of the first window's first tap
	uint groups;
	uvec3 imageStrides;
	uint splitDepth; // workgroups may share out k, and then each split has a dense result of its own
	uvec3 resultStrides;
	uint resultBatch;
	uint imageOffset, imageBatch, imageChannel, imageGroup;
	uint resultOffset, resultFilter, filterOffset, filterLine;
} conv;

uvec3 reciprocalsOf(uvec3 n) { return uvec3(reciprocalOf(n.x), reciprocalOf(n.y), reciprocalOf(n.z)); }

uvec3 windowReciprocals = reciprocalsOf(conv.windowLengths), depthReciprocals = reciprocalsOf(conv.depthLengths);

// Returns the position in space, and in w, that along the other axis.
uvec4 digitsOf(uint number, uvec3 lengths, uvec3 reciprocals, bool otherFirst) {
	uvec4 digits = uvec4(0);
	digits.x = divide(number, lengths.x, reciprocals.x);
	digits.y = RANK > 1 ? divide(number, lengths.y, reciprocals.y) : number;
	if (RANK > 1) digits.z = RANK > 2 ? divide(number, lengths.z, reciprocals.z) : number;
	if (RANK > 2) digits.w = number;
	return otherFirst ? digits.yzwx : uvec4(digits.x, RANK > 1 ? digits.y : 0, RANK > 2 ? digits.z : 0, number);
}

uvec4 windowDigits(uint window) { return digitsOf(window, conv.windowLengths, windowReciprocals, BATCH_FIRST); }

uint offsetOf(uvec3 at, uvec3 strides) { return at.x * strides.x + (RANK > 1 ? at.y * strides.y : 0) + (RANK > 2 ? at.z * strides.z : 0); }

// An element of the image is at the sum of two spots: that of a window, and that of a k. Either may lie outside.
struct Spot {
	uvec3 at;
	uint offset;
};

Spot spotOfWindow(uint window, uint group) {
	uvec4 digits = windowDigits(window);
	uvec3 at = conv.first + digits.xyz * uvec3(STEP_X, STEP_Y, STEP_Z);
	return Spot(at, conv.imageOffset + group * conv.imageGroup + digits.w * conv.imageBatch + offsetOf(at, conv.imageStrides));
}

Spot spotOfDepth(uint k) {
	uvec4 digits = digitsOf(k, conv.depthLengths, depthReciprocals, CHANNELS_FIRST);
	uvec3 at = digits.xyz * uvec3(DILATION_X, DILATION_Y, DILATION_Z);
	return Spot(at, digits.w * conv.imageChannel + offsetOf(at, conv.imageStrides));
}

bool isInside(Spot window, Spot depth) {
	bvec3 inside = lessThan(window.at + depth.at, conv.size);
	return all(bvec3(inside.x, RANK < 2 || inside.y, RANK < 3 || inside.z));
}

OUTPUT(c, 2, C_TYPE)

// At is a row and a column. Filters are counted from the first of a group.
uint resultIndex(uint split, uint group, uvec2 at) {
	uvec4 digits = windowDigits(WINDOWS_ARE_ROWS ? at.x : at.y);
	uint first = conv.resultOffset + split * conv.groups * conv.filters * conv.windows;
	return first + (group * conv.filters + (WINDOWS_ARE_ROWS ? at.y : at.x)) * conv.resultFilter + digits.w * conv.resultBatch + offsetOf(digits.xyz, conv.resultStrides);
}

// Stores those of four sums that lie before the end of their row.
void storeSums(uint split, uint group, uvec2 at, uint columns, vec4 sums) {
	if (IN_QUADS) {
		uint index = resultIndex(split, group, at);
		if (ACCUMULATES) sums += cQuad(index);
		cSetQuad(index, sums);
		return;
	}
	uvec4 indices;
	[[unroll]] for (uint i = 0; i < 4; i++) indices[i] = resultIndex(split, group, uvec2(at.x, min(at.y + i, columns - 1)));
	if (ACCUMULATES) sums += cEach(indices);
	uvec4 raw = toRaw(C_TYPE, sums);
	[[unroll]] for (uint i = 0; i < 4; i++) {
		if (at.y + i < columns) cSetRaw(indices[i], raw[i]);
	}
}
