// What pooling and its gradient share. Each invocation has four neighbours in the result: its lanes.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
#include "elements.glsl"
#include "reciprocal.glsl"
#include "scoria_index.glsl"

layout(constant_id = 1) const uint SOURCE_TYPE = 1;
layout(constant_id = 2) const uint RESULT_TYPE = 1;
// If not, the lanes lie along x.
layout(constant_id = 3) const bool ALONG_CHANNELS = false;
// These say that the lanes are adjacent and aligned.
layout(constant_id = 4) const bool SOURCE_IN_QUADS = false;
layout(constant_id = 5) const bool RESULT_IN_QUADS = false;
// The result holds what earlier parts of the window gave.
layout(constant_id = 6) const bool ACCUMULATES = false;
layout(constant_id = 7) const bool MAXIMISES = false;
// The winner of a window is an entry of order.glsl, with the number of a tap.
layout(constant_id = 8) const bool HAS_WINNERS = false;
// A sum is divided by how many of its taps lie in the image.
layout(constant_id = 9) const bool COUNTS = false;
layout(constant_id = 10) const int TAPS_X = 1;
layout(constant_id = 11) const int TAPS_Y = 1;
layout(constant_id = 12) const int TAPS_Z = 1;
layout(constant_id = 13) const int STRIDE_X = 1;
layout(constant_id = 14) const int STRIDE_Y = 1;
layout(constant_id = 15) const int STRIDE_Z = 1;
layout(constant_id = 16) const int DILATION_X = 1;
layout(constant_id = 17) const int DILATION_Y = 1;
layout(constant_id = 18) const int DILATION_Z = 1;
// Those of the whole window, of which the taps above may be a part.
layout(constant_id = 19) const int TAPS_IN_ROW = 1;
layout(constant_id = 20) const int TAPS_IN_PLANE = 1;

// A view places a tensor, in elements.
struct View { uint offset, batch, channel, z, y, x; };

layout(push_constant) uniform Params {
	ivec3 size; // of the source
	uint items;
	ivec3 first; // see ops.slide
	uint firstTap;
	uvec3 lengths; // of the result
	uint channels;
	View source, result, winners;
	float scale;
} p;

INPUT(source, 0, SOURCE_TYPE)
OUTPUT(result, 1, RESULT_TYPE)

// Where the first lane is. Lanes past the end of their axis repeat the last.
uint batch, channel;
ivec3 place;
uvec4 lanes;

bool findLanes() {
	if (!scoriaItem(p.items, batch)) return false;
	uint length = ALONG_CHANNELS ? p.channels : p.lengths.x, first = 4 * divide(batch, ceilDiv(length, 4));
	place.x = int(ALONG_CHANNELS ? divide(batch, p.lengths.x) : first);
	place.y = int(divide(batch, p.lengths.y));
	place.z = int(divide(batch, p.lengths.z));
	channel = ALONG_CHANNELS ? first : divide(batch, p.channels);
	lanes = min(uvec4(0, 1, 2, 3), length - 1 - first);
	return true;
}

uint indexOf(View view, ivec3 at) { return view.offset + batch * view.batch + channel * view.channel + at.z * view.z + at.y * view.y + at.x * view.x; }

uvec4 resultIndices() { return indexOf(p.result, place) + lanes * (ALONG_CHANNELS ? p.result.channel : p.result.x); }

uvec4 loadSource(uvec4 indices) {
	if (SOURCE_IN_QUADS) return sourceRawQuad(indices.x);
	return sourceRawEach(indices);
}

void storeResult(uvec4 raw) {
	uvec4 indices = resultIndices();
	if (RESULT_IN_QUADS) {
		resultSetRawQuad(indices.x, raw);
		return;
	}
	[[unroll]] for (uint i = 0; i < 4; i++) {
		if (lanes[i] == i) resultSetRaw(indices[i], raw[i]);
	}
}

void storeSums(vec4 sums) {
	sums *= p.scale;
	if (ACCUMULATES) sums += resultEach(resultIndices());
	storeResult(toRaw(RESULT_TYPE, sums));
}
