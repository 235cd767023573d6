#version 450
// RMS norm, layer norm, softmax and unit length: each finds a summary of a row, and rescales the row by it.
// A row that one team takes is read once if DEPTH is not zero. Longer rows are summarized by the piece first.
// variant plain:
// variant subgroup: -DSUBGROUPS
#include "lines.glsl"
#include "team.glsl"

const uint RMS = 0, LAYER = 1, SOFTMAX = 2, UNIT = 3;
layout(constant_id = 6) const uint KIND = RMS;
layout(constant_id = 7) const uint GAIN_TYPE = NONE;
layout(constant_id = 8) const uint BIAS_TYPE = NONE;
// Whether binding 3 has p.count summaries for each row. A bias then follows the gain in binding 2.
layout(constant_id = 9) const bool SUMMARIZED = false;

LINE_INPUT(gain, 2, GAIN_TYPE)
LINE_INPUT(bias, 3, BIAS_TYPE)

// The center is the maximum for softmax. For layer norm it is near the mean, and center + rest is the mean
// to more digits than one float has. The spread is the sum of exponentials or squares about that.
struct Summary { float center, rest, spread, count; };

const float LOWEST = -3.402823466e38;

vec4 held[DEPTH + 1];

#define EACH_QUAD [[unroll]] for (uint q = 0, i = begin + 4 * member; DEPTH > 0 ? q < DEPTH : i < end; q++, i += 4 * TEAM)
#define QUAD (DEPTH > 0 ? held[q] : toFloat(X_TYPE, xFour(i)))

float sumOf(vec4 v) { return v.x + v.y + (v.z + v.w); }

// Not every driver's exp keeps a NaN or gives zero for -Inf.
vec4 exponential(vec4 v) { return mix(mix(exp(v), vec4(0), lessThan(v, vec4(-87))), v, isNaN(v)); }

// A compiler may reorder subtractions, but not across an operation on the bits, and it cannot know that this one
// changes none. The qualifier precise would do the same, but on Metal makes each operation a call.
vec4 inOrder(vec4 v) { return uintBitsToFloat(floatBitsToUint(v) | p.resumes >> 1); }

// Sums has the sums of the differences from the center and of their squares.
Summary centered(float center, vec2 sums, float count) {
	float rest = KIND == LAYER ? sums.x / count : 0, spread = sums.y - rest * sums.x;
	return Summary(center, rest, spread < 0 ? 0 : spread, count);
}

Summary summarizeElements() {
	float center = 0, count = float(end - begin);
	if (KIND == SOFTMAX || KIND == LAYER) {
		vec4 all = vec4(KIND == SOFTMAX ? LOWEST : 0);
		EACH_QUAD {
			vec4 v = QUAD;
			all = KIND == SOFTMAX ? max(all, v) : all + mix(vec4(0), v, inPiece(i));
		}
		center = KIND == SOFTMAX ? teamMax(max(max(all.x, all.y), max(all.z, all.w))) : teamSum(vec2(sumOf(all), 0)).x / count;
	}
	vec4 sums = vec4(0), spread = vec4(0);
	EACH_QUAD {
		vec4 difference = QUAD - center;
		if (KIND == LAYER) sums += mix(vec4(0), difference, inPiece(i));
		spread += mix(vec4(0), KIND == SOFTMAX ? exponential(difference) : difference * difference, inPiece(i));
	}
	return centered(center, teamSum(vec2(sumOf(sums), sumOf(spread))), count);
}

// The one past the last is what earlier sections have left.
Summary summaryAt(uint i) {
	vec4 s = uintBitsToFloat(i < p.count ? biasPacks[INDEX(3, i) / 4] : yPacks[starts[1] / 4]);
	return Summary(s.x, s.y, s.z, s.w);
}

#define EACH_SUMMARY for (uint i = from + member; i < to; i += TEAM)

Summary mergeSummaries(uint from, uint to) {
	float center = KIND == SOFTMAX ? LOWEST : 0;
	vec2 weighted = vec2(0, KIND == SOFTMAX ? 1 : 0), sums = vec2(0);
	if (KIND == SOFTMAX) {
		EACH_SUMMARY center = max(center, summaryAt(i).center);
		center = teamMax(center);
	} else {
		EACH_SUMMARY {
			Summary s = summaryAt(i);
			weighted += vec2(s.center, 1) * s.count;
		}
		weighted = teamSum(weighted);
		if (KIND == LAYER) center = weighted.x / weighted.y;
	}
	EACH_SUMMARY {
		Summary s = summaryAt(i);
		float difference = inOrder(vec4(s.center - center)).x + s.rest;
		if (KIND == SOFTMAX) sums.y += s.spread * exponential(vec4(difference)).x;
		else if (KIND == LAYER) sums += vec2(s.count * difference, s.spread + s.count * difference * difference);
		else sums.y += s.spread;
	}
	return centered(center, teamSum(sums), weighted.y);
}

vec4 biasAfterGain(uint i) { return uintBitsToFloat(gainRawEach(starts[2] + p.size + min(i + LANES, end - 1))); }

// The scalar is epsilon.
void rescale(Summary s) {
	float scale;
	if (KIND == SOFTMAX) scale = s.spread == 0 ? 0 : 1 / s.spread;
	else if (KIND == UNIT) scale = s.spread == 0 ? 0 : inversesqrt(s.spread);
	else scale = inversesqrt(s.spread / s.count + p.scalar);
	EACH_QUAD {
		vec4 v = QUAD;
		if (KIND == SOFTMAX) v = exponential(v - s.center);
		if (KIND == LAYER) v = inOrder(v - s.center) - s.rest;
		v *= scale;
		if (GAIN_TYPE != NONE) v *= toFloat(GAIN_TYPE, gainFour(i));
		if (BIAS_TYPE != NONE) v += SUMMARIZED ? biasAfterGain(i) : toFloat(BIAS_TYPE, biasFour(i));
		ySetFour(i, toRaw(Y_TYPE, v));
	}
}

void main() {
	findPiece();
	if (X_TYPE != NONE && DEPTH > 0) {
		EACH_QUAD held[q] = toFloat(X_TYPE, xFour(i));
	}
	Summary s;
	if (X_TYPE == NONE) s = mergeSummaries(begin, end + p.resumes);
	else if (SUMMARIZED) s = mergeSummaries(0, p.count);
	else s = summarizeElements();
	if (Y_TYPE != NONE) rescale(s);
	else if (hasPiece && member == 0) yPacks[INDEX(1, piece) / 4] = floatBitsToUint(vec4(s.center, s.rest, s.spread, s.count));
}
