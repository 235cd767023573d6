// What the sorting kernels share. An entry is the words of an element as they are, and then its index if that is wanted.
// Keys are made from entries when they are needed, so the sign of a zero and the bits of a NaN survive.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
#include "bits.glsl"
#include "scoria_index.glsl"

layout(constant_id = 1) const uint ITEMS = 1; // for each invocation
layout(constant_id = 2) const uint ELEMENT_WORDS = 1;
// An operand with more words than an element holds entries. A target with none is absent.
layout(constant_id = 3) const uint SOURCE_WORDS = 1;
layout(constant_id = 4) const uint TARGET_WORDS = 1;
layout(constant_id = 5) const bool NARROW_TARGET = false;
layout(constant_id = 6) const bool STORES_INDICES = false;

const uint TILE = gl_WorkGroupSize.x * ITEMS;
const bool IS_WIDE = ELEMENT_WORDS == 2;

layout(push_constant) uniform Params {
	uint lines, inners;
	uint size, kept;     // a line of the source has size entries, and the target takes the first few
	uint first;          // the index of a line's first element
	uint sign, infinity; // in an element's top word; zero if the type has none
	uint flip;           // all ones to descend
	uint pieces;         // each kernel says what these are
	uint keyWord, shift; // of this pass's digit
	Place source, target, indices;
} p;

BITS_INPUT(source, 0, SOURCE_WORDS)

uvec3 loadEntry(uvec2 line, uint i) {
	uvec3 entry = sourceLoad(addressOf(p.source, line, i), p.source.packing);
	if (SOURCE_WORDS > ELEMENT_WORDS) return entry;
	return IS_WIDE ? uvec3(entry.xy, p.first + i) : uvec3(entry.x, p.first + i, 0);
}

uint indexOf(uvec3 entry) { return IS_WIDE ? entry.z : entry.y; }

// A key is the index, the low word and the top word, and later ones weigh more. All NaNs share the greatest, and -0 has that of 0.
uvec3 keyOf(uvec3 entry) {
	uint low = IS_WIDE ? entry.x : 0, top = IS_WIDE ? entry.y : entry.x, size = top & ~p.sign;
	bool isFloat = p.infinity != 0, isNaN = isFloat && (size | min(low, 1)) > p.infinity;
	uvec2 key = uvec2(low, isFloat ? size | p.sign : top ^ p.sign);
	key = isFloat && top != size && (size | low) != 0 ? uvec2(~low, p.sign - 1 - size) : key;
	return uvec3(indexOf(entry), (isNaN ? uvec2(~0u) : key) ^ p.flip);
}

#ifndef ONLY_READS
BITS_OUTPUT(target, 1, TARGET_WORDS, NARROW_TARGET)
layout(binding = 2) writeonly buffer Indices { uint indices[]; };

void storeEntry(uvec2 line, uint i, uvec3 entry) {
	targetStore(addressOf(p.target, line, i), p.target.packing, entry);
	if (STORES_INDICES) indices[addressOf(p.indices, line, i)] = indexOf(entry);
}
#endif
