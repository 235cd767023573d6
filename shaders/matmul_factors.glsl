// Loads from the factors. A pack is 128 bits of a line.
#include "weights.glsl"

layout(constant_id = 9) const uint A_TYPE = 1;
layout(constant_id = 10) const bool A_LINES_ALONG_K = true;
// Aligned means that every line is whole packs at a multiple of 16 bytes.
layout(constant_id = 11) const bool A_ALIGNED = false;
layout(constant_id = 12) const uint B_TYPE = 1;
layout(constant_id = 13) const bool B_LINES_ALONG_K = false;
layout(constant_id = 14) const bool B_ALIGNED = false;
// A quantised b is loaded and decoded in runs of 8, 16 or 32, which are at most a pack, and divide its part of each line.
layout(constant_id = 24) const uint QUANTISED_RUN = 8;

BUFFER_VIEWS(a, 0, readonly)
BUFFER_VIEWS(b, 1, readonly)
WEIGHTS(b, B_TYPE)

// Factors are named by constants, so that each branch on one folds away.
const bool A = true, B = false;

uint typeOf(bool factor) { return factor == A ? A_TYPE : B_TYPE; }

// A module with ONLY_FLOATS compiles sooner.
#ifdef ONLY_FLOATS
bool isDecoded(bool factor) { return false; }
#else
bool isDecoded(bool factor) { return factor == B && isQuantised(B_TYPE); }
#endif

bool linesAlongK(bool factor) { return factor == A ? A_LINES_ALONG_K : B_LINES_ALONG_K; }

uint loadWord(bool factor, uint index) {
	if (factor == A) return aWords[index];
	return bWords[index];
}

// These read count elements, at most a pack, from any position. The rest of the pack is zero.
uvec4 gatherWide(bool factor, uint at, uint count) {
	uvec4 pack = uvec4(0);
	[[unroll]] for (uint i = 0; i < 4; i++) {
		if (i < count) pack[i] = loadWord(factor, at + i);
	}
	return pack;
}

uvec4 gatherNarrow(bool factor, uint at, uint count) {
	uint odd = at & 1, words[5];
	[[unroll]] for (uint i = 0; i < 5; i++) {
		words[i] = 0;
		if (2 * i < count + odd) words[i] = loadWord(factor, at / 2 + i);
	}
	uvec4 pack;
	[[unroll]] for (uint i = 0; i < 4; i++) {
		uint pair = odd == 0 ? words[i] : words[i] >> 16 | words[i + 1] << 16;
		pack[i] = pair & (2 * i + 1 < count ? ~0u : 2 * i < count ? 0xffffu : 0u);
	}
	return pack;
}

// At is a line and an element of it, and size counts both. What lies outside reads as zero, and is not touched.
uvec4 loadPack(bool factor, bool narrow, uvec2 at, uvec2 size) {
	if (at.x >= size.x || at.y >= size.y) return uvec4(0);
	uint first = lineStart(factor == A ? p.a : p.b, at.x) + at.y, inPack = narrow ? 8 : 4;
	if (factor == A && A_ALIGNED) return aPacks[first / inPack];
	if (factor == B && B_ALIGNED) return bPacks[first / inPack];
	uint count = min(size.y - at.y, inPack);
	if (narrow) return gatherNarrow(factor, first, count);
	return gatherWide(factor, first, count);
}

// A run is some elements of a line, as they were loaded. Decoding them is a separate step, so that other work can
// hide the wait for memory. A quantised one has its quants in low, its scales in high, and its place in the line.
struct Run {
	uvec4 low, high;
	uint place;
};

// Line is the index of its first pack.
Run loadQuantised(uint line, uint place) {
	uint perWord = B_TYPE == Q8_0 ? 4 : 8, words = QUANTISED_RUN / perWord;
	uvec4 quants;
	if (words == 4) quants = bPacks[line + place / perWord / 4];
	else if (words == 2) quants = bPairs[line * 2 + place / perWord / 2].xyxy;
	else quants = uvec4(bWords[line * 4 + place / perWord]);
	return Run(quants, bSide(line, p.bLineLength, place), place);
}

// Outside the factor, a run is zeroes. So is a quantised one, by its scale.
Run loadRun(bool factor, uvec2 at, uvec2 size, uint wideElements) {
	Run run = Run(uvec4(0), uvec4(0), 0);
	if (isDecoded(factor)) {
		if (at.x < size.x && at.y < size.y) run = loadQuantised(lineStart(p.b, at.x) / 4, p.bFirst + at.y);
		return run;
	}
	run.low = loadPack(factor, isNarrow(typeOf(factor)), at, size);
	if (wideElements > 4 && typeOf(factor) == F32) run.high = loadPack(factor, false, at + uvec2(0, 4), size);
	return run;
}

bool isAligned(bool factor) { return isDecoded(factor) || (factor == A ? A_ALIGNED : B_ALIGNED); }

uint packLength(bool factor) { return isNarrow(typeOf(factor)) ? 8 : 4; }

// Works out once where a run of an aligned factor lies: its first two packs, or if quantised, its line and its place in that.
// A run past the last row or column is moved onto that. It then only spoils sums that are not stored, and needs no test.
uvec2 placeOfRun(bool factor, uvec2 at, uvec2 size) {
	uint piece = isDecoded(factor) ? QUANTISED_RUN : packLength(factor);
	uvec2 elements = at.y + uvec2(0, 4);
	if (linesAlongK(factor)) at.x = min(at.x, size.x - 1);
	else elements = min(elements, size.y - 1) & ~(piece - 1);
	uint line = lineStart(factor == A ? p.a : p.b, at.x);
	if (isDecoded(factor)) return uvec2(line / 4, p.bFirst + elements.x);
	uint first = (line + elements.x) / piece;
	return uvec2(first, linesAlongK(factor) ? first + 1 : (line + elements.y) / piece);
}

uvec4 packOf(bool factor, uint index) {
	if (factor == A) return aPacks[index];
	return bPacks[index];
}

// Loads the run that lies k further on than a placed one.
Run loadPlacedRun(bool factor, uvec2 place, uint k, uint wideElements) {
	uint stride = factor == A ? p.a.y : p.b.y;
	if (isDecoded(factor)) return linesAlongK(factor) ? loadQuantised(place.x, place.y + k) : loadQuantised(place.x + k * (stride / 4), place.y);
	uint further = linesAlongK(factor) ? k / packLength(factor) : k * (stride / packLength(factor));
	Run run = Run(packOf(factor, place.x + further), uvec4(0), 0);
	if (wideElements > 4 && typeOf(factor) == F32) run.high = packOf(factor, place.y + further);
	return run;
}

vec4 quadOf(bool factor, Run run, uint quad) {
	uint type = typeOf(factor);
	if (isDecoded(factor)) {
		uint first = run.place & ~(QUANTISED_RUN - 1);
		vec2 scale = scaleAndOffset(type, run.high, first | 4 * quad & (type == Q6_K ? 16u : 0u));
		vec4 values = quantQuad(type, run.low[type == Q8_0 ? quad : quad / 2], run.high, first | 4 * quad) * scale.x;
		return hasOffset(type) ? values + scale.y : values;
	}
	if (isNarrow(type)) return narrowQuad(type, quad == 0 ? run.low.xy : run.low.zw);
	return uintBitsToFloat(quad == 0 ? run.low : run.high);
}

// The same four values as f16.
uvec2 halvesOf(bool factor, Run run, uint quad) {
	if (typeOf(factor) == F16) return quad == 0 ? run.low.xy : run.low.zw;
	vec4 values = quadOf(factor, run, quad);
	return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
}

uvec4 halfPackOf(bool factor, Run run, uint pack) { return uvec4(halvesOf(factor, run, 2 * pack), halvesOf(factor, run, 2 * pack + 1)); }
