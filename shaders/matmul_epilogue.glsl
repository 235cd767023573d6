// Turns sums into the result: activation(sums + bias) + other, or for a gate, (sums + bias) × other.
// With BARE there are no bindings for bias and other.
#include "activation.glsl"
#include "hook.glsl"

layout(constant_id = 1) const uint C_TYPE = 1;
// Says that the rows of c, bias and other are whole, aligned quads.
layout(constant_id = 2) const bool IN_QUADS = false;
layout(constant_id = 3) const bool ACCUMULATES = false;
layout(constant_id = 4) const uint ACTIVATION = 0;
// A type of zero means that there is no such operand.
layout(constant_id = 5) const uint BIAS_TYPE = 0;
layout(constant_id = 6) const uint OTHER_TYPE = 0;
layout(constant_id = 7) const bool OTHER_MULTIPLIES = false;
layout(constant_id = 8) const uint PENDING = 1;

// Past an edge, these read the last row or column.
#define CLAMPED_LOAD(name, step) \
	vec4 name##Clamped(uvec2 at) { \
		uint first = lineStart(p.name, min(at.x, p.m - 1)); \
		if (IN_QUADS) return name##Quad(first + min(at.y, p.n - 4)); \
		return name##Each(first + min(at.y + uvec4(0, 1, 2, 3), p.n - 1) * step); \
	}

OUTPUT(c, 2, C_TYPE)
CLAMPED_LOAD(c, 1)
#ifndef BARE
INPUT(bias, 3, BIAS_TYPE)
CLAMPED_LOAD(bias, p.biasStep)
INPUT(other, 4, OTHER_TYPE)
CLAMPED_LOAD(other, p.otherStep)
#endif

// Four sums from a row and a column on, which may lie outside the result.
struct Quad {
	uvec2 at;
	vec4 sums;
};

// Quads are finished several at a time, since no load can overtake a store.
Quad pending[PENDING];

vec4 finished(Quad quad) {
	vec4 x = quad.sums;
	if (ACCUMULATES) x += cClamped(quad.at);
	vec4 bias = uintBitsToFloat(p.bias), other = vec4(0);
#ifndef BARE
	if (BIAS_TYPE != 0) bias = biasClamped(quad.at);
	if (OTHER_TYPE != 0) other = otherClamped(quad.at);
#endif
	if (HOOKED) return hook(x, bias, other);
	x = activate(ACTIVATION, BIAS_TYPE != 0 ? x + bias : x);
	return OTHER_TYPE == 0 ? x : OTHER_MULTIPLIES ? x * other : x + other;
}

void storeQuad(uint split, uvec2 at, vec4 x) {
	if (at.x >= p.m || at.y >= p.n) return;
	uint first = lineStart(p.c, at.x) + at.y + split * p.splitStride;
	uvec4 raw = toRaw(C_TYPE, x);
	if (IN_QUADS) {
		cSetRawQuad(first, raw);
		return;
	}
	[[unroll]] for (uint i = 0; i < 4; i++) {
		if (at.y + i < p.n) cSetRaw(first + i, raw[i]);
	}
}

void storePending(uint split) {
	[[unroll]] for (uint i = 0; i < PENDING; i++) pending[i].sums = finished(pending[i]);
	[[unroll]] for (uint i = 0; i < PENDING; i++) storeQuad(split, pending[i].at, pending[i].sums);
}
