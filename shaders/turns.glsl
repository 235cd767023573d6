// Sine and cosine to the precision of f32. Vulkan's own are good to 2^-11, and only near zero.
#ifndef TURNS_GLSL
#define TURNS_GLSL

// A phase is an angle in units of 2^-32 turns, so that whole turns drop out exactly.
const uint QUARTER_TURN = 1u << 30;

// The two Taylor series are for at most an eighth of a turn.
vec4 smallSine(vec4 x) {
	vec4 s = x * x;
	return x * (1 + s * (-1. / 6 + s * (1. / 120 + s * (-1. / 5040 + s * (1. / 362880)))));
}

vec4 smallCosine(vec4 x) {
	vec4 s = x * x;
	return 1 + s * (-0.5 + s * (1. / 24 + s * (-1. / 720 + s * (1. / 40320))));
}

void sineAndCosine(uvec4 phase, out vec4 sine, out vec4 cosine) {
	uvec4 quarters = (phase + QUARTER_TURN / 2) >> 30;
	vec4 rest = vec4(ivec4(phase - (quarters << 30))) * (6.283185307179586 / 4294967296.);
	vec4 s = smallSine(rest), c = smallCosine(rest);
	bvec4 odd = bvec4(quarters & 1u);
	sine = uintBitsToFloat(floatBitsToUint(mix(s, c, odd)) ^ quarters >> 1 << 31);
	cosine = uintBitsToFloat(floatBitsToUint(mix(c, s, odd)) ^ (quarters + 1) >> 1 << 31);
}

// The phase of n times an angle that has 64 bits after the point.
uvec4 multiplePhase(uvec4 n, uvec4 high, uvec4 low) {
	uvec4 carried, dropped;
	umulExtended(n, low, carried, dropped);
	return n * high + carried;
}

// Word i of 1/2π, in which the point comes after word 1.
uvec4 inverseTurnWord(uvec4 i) {
	const uint WORDS[] = {0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u};
	uvec4 word = uvec4(0);
	[[unroll]] for (uint k = 0; k < WORDS.length(); k++) word = mix(word, uvec4(WORDS[k]), equal(i, uvec4(k + 2)));
	return word;
}

// The phase of |x| radians. That is an integer times a power of two, which selects the bits of 1/2π that matter.
uvec4 phaseOf(vec4 x) {
	uvec4 bits = floatBitsToUint(x), first = max(bits >> 23 & 0xffu, 86u) - 86u, shift = first & 31u;
	uvec4 a = inverseTurnWord(first >> 5), b = inverseTurnWord((first >> 5) + 1), c = inverseTurnWord((first >> 5) + 2);
	return multiplePhase(bits & 0x7fffffu | 0x800000u, a << shift | b >> 1 >> 31u - shift, b << shift | c >> 1 >> 31u - shift);
}

#endif
