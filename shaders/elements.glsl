// Elements of any plain type, read and written as 32-bit words, which every device can do.
// A kernel takes each type as a specialization constant, so that the branches here fold away.
#ifndef ELEMENTS_GLSL
#define ELEMENTS_GLSL

#include "types.glsl"

bool isNarrow(uint type) { return type == F16 || type == BF16; }
bool isInteger(uint type) { return type == I32 || type == U32; }

// By the bits, because a compiler may assume that floats are numbers.
bvec4 isNaN(vec4 x) { return greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }

// The conversions round to the nearest, ties to even, which packHalf2x16 does not promise.
uvec4 halfBits(vec4 x) {
	uvec4 bits = floatBitsToUint(x), size = bits & 0x7fffffffu;
	uvec4 normal = (size - 0x38000000u + 0xfffu + (size >> 13 & 1u)) >> 13;
	uvec4 subnormal = floatBitsToUint(uintBitsToFloat(size) + 0.5) - 0x3f000000u;
	uvec4 finite = min(mix(normal, subnormal, lessThan(size, uvec4(0x38800000u))), 0x7c00u);
	return bits >> 16 & 0x8000u | mix(finite, uvec4(0x7e00u), isNaN(x));
}

uvec4 brainBits(vec4 x) {
	uvec4 bits = floatBitsToUint(x);
	return mix(bits + 0x7fffu + (bits >> 16 & 1u), bits | 0x400000u, isNaN(x)) >> 16;
}

// Raw elements are their bits, those of a narrow type in the low half of a word.
float toFloat(uint type, uint raw) {
	if (type == F16) return unpackHalf2x16(raw).x;
	return type == I32 ? float(int(raw)) : type == U32 ? float(raw) : uintBitsToFloat(type == BF16 ? raw << 16 : raw);
}

// One branch serves all four, because SwiftShader compiles and runs the branches that other drivers fold away.
vec4 toFloat(uint type, uvec4 raw) {
	if (type == F16) return vec4(unpackHalf2x16(raw.x).x, unpackHalf2x16(raw.y).x, unpackHalf2x16(raw.z).x, unpackHalf2x16(raw.w).x);
	return type == I32 ? vec4(ivec4(raw)) : type == U32 ? vec4(raw) : uintBitsToFloat(raw << (type == BF16 ? 16 : 0));
}

// Four elements of a narrow type, as they lie in memory.
vec4 narrowQuad(uint type, uvec2 pair) {
	if (type == F16) return vec4(unpackHalf2x16(pair.x), unpackHalf2x16(pair.y));
	return uintBitsToFloat(uvec4(pair << 16, pair & 0xffff0000u).xzyw);
}

// Eight floats as f16, with the rounding that the device does fastest.
uvec4 halfPack(vec4 low, vec4 high) { return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw)); }

// Only for the float types.
uvec4 toRaw(uint type, vec4 x) { return type == F16 ? halfBits(x) : type == BF16 ? brainBits(x) : floatBitsToUint(x); }
uint toRaw(uint type, float x) { return toRaw(type, vec4(x)).x; }

uvec4 spreadHalves(uvec2 pair) { return uvec4(pair.x & 0xffffu, pair.x >> 16, pair.y & 0xffffu, pair.y >> 16); }
uvec2 joinHalves(uvec4 raw) { return raw.xz | raw.yw << 16; }

#define BUFFER_VIEWS(name, slot, access) \
	layout(binding = slot) access buffer name##AsWords { uint name##Words[]; }; \
	layout(binding = slot) access buffer name##AsPairs { uvec2 name##Pairs[]; }; \
	layout(binding = slot) access buffer name##AsPacks { uvec4 name##Packs[]; };

// Indices count elements. That of a quad, which is four elements in one access, is a multiple of four.
#define LOADS(name, type) \
	uint name##Raw(uint i) { \
		uint narrow = uint(isNarrow(type)); \
		return name##Words[i >> narrow] >> (i & narrow) * 16u & ~0u >> narrow * 16u; \
	} \
	uvec4 name##RawQuad(uint i) { \
		if (isNarrow(type)) return spreadHalves(name##Pairs[i >> 2]); \
		return name##Packs[i >> 2]; \
	} \
	float name##At(uint i) { return toFloat(type, name##Raw(i)); } \
	vec4 name##Quad(uint i) { return toFloat(type, name##RawQuad(i)); } \
	uvec4 name##RawEach(uvec4 i) { return uvec4(name##Raw(i.x), name##Raw(i.y), name##Raw(i.z), name##Raw(i.w)); } \
	vec4 name##Each(uvec4 i) { return toFloat(type, name##RawEach(i)); }

// INPUT(x, 0, X_TYPE) gives xAt, xQuad and xEach, which takes four indices, and xRaw, xRawQuad and xRawEach.
#define INPUT(name, slot, type) BUFFER_VIEWS(name, slot, readonly) LOADS(name, type)

// OUTPUT(y, 1, Y_TYPE) also gives ySet, ySetQuad, ySetRaw and ySetRawQuad. A single
// narrow element takes atomics, because another invocation may write the rest of its word.
#define OUTPUT(name, slot, type) BUFFER_VIEWS(name, slot, ) LOADS(name, type) \
	void name##SetRaw(uint i, uint raw) { \
		if (isNarrow(type)) { \
			uint shift = (i & 1u) * 16u; \
			atomicAnd(name##Words[i >> 1], ~(0xffffu << shift)); \
			atomicOr(name##Words[i >> 1], raw << shift); \
		} else { \
			name##Words[i] = raw; \
		} \
	} \
	void name##SetRawQuad(uint i, uvec4 raw) { \
		if (isNarrow(type)) name##Pairs[i >> 2] = joinHalves(raw); \
		else name##Packs[i >> 2] = raw; \
	} \
	void name##Set(uint i, float x) { name##SetRaw(i, toRaw(type, x)); } \
	void name##SetQuad(uint i, vec4 x) { name##SetRawQuad(i, toRaw(type, x)); }

#endif
