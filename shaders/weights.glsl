// Rows of weights of any type. A row starts at a pack of 16 bytes, and a quantised one has these areas in turn:
//
//	Q8_0  a signed byte for each value; an f16 scale for each 32
//	Q4_0  nibbles; an f16 scale for each 32
//	Q4_1  nibbles; an f16 scale and offset for each 32
//	Q5_0  nibbles; the top bit of each value; an f16 scale for each 32
//	Q5_1  nibbles; for each 32, an f16 scale and offset and then the top bits
//	Q4_K  nibbles; for each 256, the 16 bytes that start GGUF's block
//	Q5_K  nibbles; the top bit of each value; for each 256, the two f16 and the high four bits of the minima;
//	      a byte for each 32, with its scale and above that the rest of its minimum
//	Q6_K  nibbles; the two top bits of each value; a signed byte of scale for each 16; an f16 scale for each 256
//
// A word of nibbles has 8 consecutive values: four in the low halves of its bytes, then four in the high.
// A word of top bits has 16 or 32 in the same way. So one mask gives four neighbours, as an integer dot product wants them.
#ifndef WEIGHTS_GLSL
#define WEIGHTS_GLSL
#include "elements.glsl"

bool isQuantised(uint type) { return type >= Q8_0; }
bool hasFiveBits(uint type) { return type == Q5_0 || type == Q5_1 || type == Q5_K; }
bool hasOffset(uint type) { return type == Q4_1 || type == Q5_1 || type == Q4_K || type == Q5_K; }

// Most GPUs convert any byte of a word in one instruction, and their compilers know these forms.
vec4 unsignedBytes(uint word) { return vec4(uvec4(word) >> uvec4(0, 8, 16, 24) & 0xffu); }
vec4 signedBytes(uint word) { return vec4(ivec4(word) << ivec4(24, 16, 8, 0) >> 24); }

// The quants from k to k+3 of a type that has nibbles, as bytes. Word holds their nibbles, and side is what nameSide gave.
uint storedQuad(uint type, uint word, uvec4 side, uint k) {
	bool isEarly = (k & 16u) == 0;
	uint ofSix = ((isEarly ? side.x : side.y) >> (k >> 1 & 6u) & 0x03030303u) << 4;
	uint ofFive = (isEarly ? side.w << 4 : side.w) >> (k >> 2 & 3u) & 0x10101010u;
	return word >> (k & 4u) & 0x0f0f0f0fu | (type == Q6_K ? ofSix : hasFiveBits(type) ? ofFive : 0);
}

// What is stored for zero, in the types that have no sign.
float quantBias(uint type) { return type == Q4_0 ? 8 : type == Q5_0 ? 16 : type == Q6_K ? 32 : 0; }

// The whole numbers from k to k+3.
vec4 quantQuad(uint type, uint word, uvec4 side, uint k) {
	if (type == Q8_0) return signedBytes(word);
	return unsignedBytes(storedQuad(type, word, side, k)) - quantBias(type);
}

float halfOf(uint word, uint index) { return unpackHalf2x16(word >> (index & 1u) * 16u).x; }

// The value at k is x times its whole number, plus y.
vec2 scaleAndOffset(uint type, uvec4 side, uint k) {
	if (type == Q6_K) return vec2(halfOf(side.w, k >> 8) * float(bitfieldExtract(int(side.z), int(k >> 1 & 24u), 8)), 0);
	if (!hasOffset(type)) return vec2(halfOf(side.x, k >> 5), 0);
	uint byte = k >> 2 & 24u, isLate = k >> 7 & 1u;
	// Q4_K's last four blocks of 32 have their low bits in a word of their own.
	uvec2 ofQ4 = mix(side.yz, side.ww, bvec2(isLate)) >> byte + uvec2(0, 4 * isLate) & 15u | side.yz >> byte + 2 * isLate & 48u;
	uvec2 ofQ5 = uvec2(side.z >> byte & 63u, side.z >> byte + 6 & 3u | (side.y >> byte + 4 * isLate & 15u) << 2);
	vec2 halves = unpackHalf2x16(side.x);
	return type == Q4_1 || type == Q5_1 ? halves : halves * vec2(type == Q4_K ? ofQ4 : ofQ5) * vec2(1, -1);
}

// The pair and the two words that make a side, in the types with top bits. What a type lacks is the row's start, and is not used.
uvec3 placesOfSide(uint type, uint row, uint columns, uint k) {
	uvec3 start = row * uvec3(2, 4, 4);
	if (type == Q6_K) return start + columns / uvec3(16, 16, 64) * uvec3(1, 3, 13) + k / uvec3(32, 64, 512);
	if (type == Q5_K) return start + columns / uvec3(64, 128, 8) * uvec3(5, 21, 1) + k / uvec3(256, 128, 32);
	if (type == Q5_0) return start + uvec3(0, columns / 32 * 5, columns / 8) + uvec3(0, k / 64, k / 32);
	return uvec3(start.x + columns / 16 + k / 32, start.yz);
}

// After INPUT(b, 1, B_TYPE), WEIGHTS(b, B_TYPE) gives bEight(row, columns, k): the values from k to k+7 as two vec4.
// Row is the index of the row's first pack, columns is its whole length, and k is a multiple of 8.
// bSide is all but the quants that the 32 values around k need. But for Q6_K, it has the f16 in x and the top bits in w.
#define WEIGHTS(name, type) \
	uvec4 name##Side(uint row, uint columns, uint k) { \
		if (type == Q4_K) return name##Packs[row + columns / 32 + k / 256]; \
		if (type != Q6_K && !hasFiveBits(type)) return uvec4(name##Words[row * 4 + columns / (type == Q8_0 ? 4 : 8) + k / (type == Q4_1 ? 32 : 64)]); \
		uvec3 at = placesOfSide(type, row, columns, k); \
		uvec4 side = uvec4(name##Pairs[at.x], name##Words[at.y], name##Words[at.z]); \
		return type == Q5_0 ? side.zzzw : type == Q5_1 ? side.xxxy : side; \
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
