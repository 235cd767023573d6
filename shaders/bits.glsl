// Elements as plain bits, for kernels that move or count them and do no arithmetic on them.
// A word holds 2^packing elements. That is a parameter, so that one pipeline serves all widths up to a word.
#ifndef BITS_GLSL
#define BITS_GLSL

// Where the lines of an operand lie. Addresses count elements up to a word wide, and otherwise words.
struct Place { uint offset, step, inner, outer, packing; };

// A line has a number along two axes. The division is left out where the outer one has length 1.
uvec2 lineAt(uint number, uint inners, uint lines) {
	if (inners == lines) return uvec2(number, 0);
	uint outer = number / inners;
	return uvec2(number - outer * inners, outer);
}

uint addressOf(Place place, uvec2 line, uint i) { return place.offset + line.x * place.inner + line.y * place.outer + i * place.step; }

uint shiftOf(uint address, uint packing) { return address << 5 - packing & 31; }
uint maskOf(uint packing) { return ~0u >> 32 - (32u >> packing); }

#define BITS_VIEWS(name, slot, access) \
	layout(binding = slot) access buffer name##AsWords { uint name##Words[]; }; \
	layout(binding = slot) access buffer name##AsPairs { uvec2 name##Pairs[]; };

// BITS_INPUT(x, 0, WORDS) gives xLoad, for elements of up to three words. The rest of the vector is zero.
#define BITS_INPUT(name, slot, words) BITS_VIEWS(name, slot, readonly) \
	uvec3 name##Load(uint at, uint packing) { \
		if (words == 1) return uvec3(name##Words[at >> packing] >> shiftOf(at, packing) & maskOf(packing), 0, 0); \
		if (words == 2) return uvec3(name##Pairs[at >> 1], 0); \
		return uvec3(name##Words[at], name##Words[at + 1], name##Words[at + 2]); \
	}

// BITS_OUTPUT gives xStore. A narrow element takes atomics, because another invocation may write the rest of its word.
#define BITS_OUTPUT(name, slot, words, isNarrow) BITS_VIEWS(name, slot, ) \
	void name##Store(uint at, uint packing, uvec3 bits) { \
		if (isNarrow) { \
			atomicAnd(name##Words[at >> packing], ~(maskOf(packing) << shiftOf(at, packing))); \
			atomicOr(name##Words[at >> packing], bits.x << shiftOf(at, packing)); \
		} else if (words == 1) { \
			name##Words[at] = bits.x; \
		} else if (words == 2) { \
			name##Pairs[at >> 1] = bits.xy; \
		} else if (words == 3) { \
			name##Words[at] = bits.x; \
			name##Words[at + 1] = bits.y; \
			name##Words[at + 2] = bits.z; \
		} \
	}

#endif
