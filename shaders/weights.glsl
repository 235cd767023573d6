// Rows of weights of any type. A row starts at a pack of 16 bytes, and a quantised one has these areas in turn:
//
//	Q8_0  a signed byte for each value; an f16 scale for each 32
//	Q4_0  nibbles; an f16 scale for each 32
//	Q4_K  nibbles; for each 256, the 16 bytes that start GGUF's block
//	Q6_K  nibbles; the two top bits of each value; a signed byte of scale for each 16; an f16 scale for each 256
//
// A word of nibbles has 8 consecutive values: four in the low halves of its bytes, then four in the high.
// A word of top bits has 16 in the same way. So one mask gives four neighbours, as an integer dot product wants them.
#ifndef WEIGHTS_GLSL
#define WEIGHTS_GLSL
#include "elements.glsl"

bool isQuantised(uint type) { return type >= Q8_0; }

// Most GPUs convert any byte of a word in one instruction, and their compilers know these forms.
vec4 unsignedBytes(uint word) { return vec4(uvec4(word) >> uvec4(0, 8, 16, 24) & 0xffu); }
vec4 signedBytes(uint word) { return vec4(ivec4(word) << ivec4(24, 16, 8, 0) >> 24); }

// Q6_K's values from k to k+3, plus 32, as bytes.
uint sixBitQuad(uint word, uvec4 side, uint k) {
	uint tops = (k & 16u) == 0 ? side.x : side.y;
	return word >> (k & 4u) & 0x0f0f0f0fu | (tops >> (k >> 1 & 6u) & 0x03030303u) << 4;
}

// What is stored for zero, in the types that have no sign.
float quantBias(uint type) { return type == Q4_0 ? 8 : type == Q6_K ? 32 : 0; }

// The whole numbers from k to k+3. Word holds them, and side is what nameSide gave.
vec4 quantQuad(uint type, uint word, uvec4 side, uint k) {
	if (type == Q8_0) return signedBytes(word);
	return unsignedBytes(type == Q6_K ? sixBitQuad(word, side, k) : word >> (k & 4u) & 0x0f0f0f0fu) - quantBias(type);
}

float halfOf(uint word, uint index) { return unpackHalf2x16(word >> (index & 1u) * 16u).x; }

// The value at k is x times its whole number, plus y.
vec2 scaleAndOffset(uint type, uvec4 side, uint k) {
	if (type == Q6_K) return vec2(halfOf(side.w, k >> 8) * float(bitfieldExtract(int(side.z), int(k >> 1 & 24u), 8)), 0);
	if (type != Q4_K) return vec2(halfOf(side.x, k >> 5), 0);
	// The last four blocks of 32 have their low bits in a word of their own.
	uint byte = k >> 2 & 24u, isLate = k >> 7 & 1u;
	uvec2 sixBits = mix(side.yz, side.ww, bvec2(isLate)) >> byte + uvec2(0, 4 * isLate) & 15u | side.yz >> byte + 2 * isLate & 48u;
	return unpackHalf2x16(side.x) * vec2(sixBits) * vec2(1, -1);
}

// After INPUT(b, 1, B_TYPE), WEIGHTS(b, B_TYPE) gives bEight(row, columns, k): the values from k to k+7 as two vec4.
// Row is the index of the row's first pack, columns is its whole length, and k is a multiple of 8.
// bSide is all but the quants that the 32 values around k need.
#define WEIGHTS(name, type) \
	uvec4 name##Side(uint row, uint columns, uint k) { \
		if (type == Q4_K) return name##Packs[row + columns / 32 + k / 256]; \
		if (type != Q6_K) return uvec4(name##Words[row * 4 + columns / (type == Q8_0 ? 4 : 8) + k / 64]); \
		return uvec4(name##Pairs[row * 2 + columns / 16 + k / 32], \
			name##Words[row * 4 + columns / 16 * 3 + k / 64], name##Words[row * 4 + columns / 64 * 13 + k / 512]); \
	} \
	mat2x4 name##Eight(uint row, uint columns, uint k) { \
		if (isNarrow(type)) { \
			uvec4 pack = name##Packs[row + k / 8]; \
			return mat2x4(narrowQuad(type, pack.xy), narrowQuad(type, pack.zw)); \
		} \
		if (!isQuantised(type)) return mat2x4(toFloat(type, name##Packs[row + k / 4]), toFloat(type, name##Packs[row + k / 4 + 1])); \
		uvec2 words = type == Q8_0 ? name##Pairs[row * 2 + k / 8] : uvec2(name##Words[row * 4 + k / 8]); \
		uvec4 side = name##Side(row, columns, k); \
		vec2 line = scaleAndOffset(type, side, k); \
		k &= ~7u; \
		return mat2x4(quantQuad(type, words.x, side, k), quantQuad(type, words.y, side, k | 4u)) * line.x + line.y; \
	}

#endif
