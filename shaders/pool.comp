#version 450
// The sum, mean, greatest element or winner of each window.
#extension GL_GOOGLE_include_directive : require
#include "pool.glsl"
#include "order.glsl"

const uint MINUS_INFINITY = 0xff800000u;

vec4 sums = vec4(0), counts = vec4(0);
// The lanes' best entries so far.
uvec4 keys = uvec4(0), complements = uvec4(0);

// At is the first lane's element.
void takeTap(ivec3 at, uint tap) {
	ivec4 x = at.x + (ALONG_CHANNELS ? ivec4(0) : ivec4(lanes) * STRIDE_X);
	bvec4 inside = lessThan(uvec4(x), uvec4(p.size.x));
	if (!any(inside)) return;
	uvec4 raw = loadSource(indexOf(p.source, ivec3(0, at.yz)) + (ALONG_CHANNELS ? x * p.source.x + lanes * p.source.channel : mix(ivec4(0), x, inside) * p.source.x));
	if (MAXIMISES) {
		uvec4 found = mix(uvec4(0), keysOf(SOURCE_TYPE, raw, false), inside);
		// The least integer has the key 0, and wins all the same if it comes first.
		uvec4 wins = uvec4(greaterThan(found, keys)) | uvec4(inside) & uvec4(equal(complements, uvec4(0)));
		complements = mix(complements, uvec4(~tap), bvec4(wins));
		keys = max(keys, found);
	} else {
		sums += toFloat(SOURCE_TYPE, mix(uvec4(0), raw, inside));
		counts += vec4(inside);
	}
}

void storeWinners() {
	uvec4 indices = resultIndices();
	[[unroll]] for (uint i = 0; i < 4; i++) {
		uvec2 entry = uvec2(keys[i], complements[i]);
		if (lanes[i] == i && (!ACCUMULATES || isAbove(entry, resultPairs[indices[i]]))) resultPairs[indices[i]] = entry;
	}
}

void storeGreatest() {
	if (ACCUMULATES) keys = max(keys, keysOf(RESULT_TYPE, resultRawEach(resultIndices()), false));
	if (!isInteger(RESULT_TYPE)) keys = max(keys, floatKeys(uvec4(MINUS_INFINITY), false));
	uvec4 raw;
	[[unroll]] for (uint i = 0; i < 4; i++) raw[i] = rawOfKey(RESULT_TYPE, keys[i], false);
	storeResult(raw);
}

void main() {
	if (!findLanes()) return;
	ivec3 corner = p.first + place * ivec3(STRIDE_X, STRIDE_Y, STRIDE_Z);
	for (int z = 0; z < TAPS_Z; z++) {
		for (int y = 0; y < TAPS_Y; y++) {
			ivec3 row = corner + ivec3(0, y * DILATION_Y, z * DILATION_Z);
			if (any(greaterThanEqual(uvec2(row.yz), uvec2(p.size.yz)))) continue;
			for (int x = 0; x < TAPS_X; x++) takeTap(row + ivec3(x * DILATION_X, 0, 0), p.firstTap + z * TAPS_IN_PLANE + y * TAPS_IN_ROW + x);
		}
	}
	if (HAS_WINNERS) storeWinners();
	else if (MAXIMISES) storeGreatest();
	else storeSums(COUNTS ? sums / max(counts, 1) : sums);
}
