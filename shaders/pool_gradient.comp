#version 450
// Each element of an image adds up the source at the windows that it lies in, or with HAS_WINNERS, at those that it won.
#extension GL_GOOGLE_include_directive : require
#include "pool.glsl"

layout(binding = 2) readonly buffer Winners { uvec2 winners[]; };

vec4 sums = vec4(0);

// Within is how far the first lane lies from the window's corner.
void takeWindow(ivec3 window, ivec3 within) {
	uvec4 x = within.x + (ALONG_CHANNELS ? uvec4(0) : lanes), taps = x / DILATION_X;
	uvec4 takes = uvec4(lessThan(taps, uvec4(TAPS_X))) & uvec4(equal(taps * DILATION_X, x));
	if (HAS_WINNERS) {
		uint first = indexOf(p.winners, window);
		uvec4 at = first + lanes * p.winners.channel, won = uvec4(winners[first].y);
		if (ALONG_CHANNELS) won.yzw = uvec3(winners[at.y].y, winners[at.z].y, winners[at.w].y);
		takes &= uvec4(equal(~won, p.firstTap + within.z / DILATION_Z * TAPS_IN_PLANE + within.y / DILATION_Y * TAPS_IN_ROW + taps));
	}
	uint first = indexOf(p.source, window);
	uvec4 raw = ALONG_CHANNELS ? loadSource(first + lanes * p.source.channel) : uvec4(sourceRaw(first));
	sums += toFloat(SOURCE_TYPE, raw * takes);
}

void main() {
	if (!findLanes()) return;
	ivec3 strides = ivec3(STRIDE_X, STRIDE_Y, STRIDE_Z), span = (ivec3(TAPS_X, TAPS_Y, TAPS_Z) - 1) * ivec3(DILATION_X, DILATION_Y, DILATION_Z);
	ivec3 at = p.first + place, last = at + ivec3(ALONG_CHANNELS ? 0 : lanes.w, 0, 0);
	ivec3 start = (max(at - span, 0) + strides - 1) / strides, end = min(max(last + strides, 0) / strides, p.size);
	for (int z = start.z; z < end.z; z++) {
		for (int y = start.y; y < end.y; y++) {
			ivec3 within = at - ivec3(0, y, z) * strides;
			if (within.z % DILATION_Z != 0 || within.y % DILATION_Y != 0) continue;
			for (int x = start.x; x < end.x; x++) takeWindow(ivec3(x, y, z), within - ivec3(x * STRIDE_X, 0, 0));
		}
	}
	storeSums(sums);
}
