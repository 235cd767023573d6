#version 450
// y = function(a, b, c), element by element. An item is four or eight elements that follow
// each other in the order of the axes, even across the end of a row.
// The functions that take much code have a module of their own.
// variant plain:
// variant curves: -DCURVES
#extension GL_GOOGLE_include_directive : require
#include "element_walk.glsl"
#include "element_functions.glsl"

layout(constant_id = 7) const uint B_TYPE = F32;
layout(constant_id = 8) const uint B_ACCESS = SCATTERED;
layout(constant_id = 9) const uint C_TYPE = F32;
layout(constant_id = 10) const uint C_ACCESS = SCATTERED;
layout(constant_id = 11) const uint FUNCTION = COPY;
layout(constant_id = 12) const uint ACTIVATION = IDENTITY;
// Two quads make 128 bits of a narrow type. No operand is scattered then, and the end is not ragged.
layout(constant_id = 13) const uint QUADS = 1;
layout(constant_id = 14) const uint ITEMS = 1; // for each invocation

INPUT(b, 2, B_TYPE)
INPUT(c, 3, C_TYPE)

// Each conversion and function is called from one place, because drivers take long over a large module.
uvec4 evaluate(uvec4 a, uvec4 b, uvec4 c) {
	vec4 x = toFloat(A_TYPE, FUNCTION == COPY ? withStickyBit(a) : a), z = toFloat(B_TYPE, b), y;
	uvec4 raw;
	if (FUNCTION == FILL) y = uintBitsToFloat(raw = uvec4(p.scalars[0]));
	else if (FUNCTION == COPY) y = x, raw = a;
	else if (FUNCTION == SELECT) y = mix(toFloat(C_TYPE, c), z, bvec4(a)), raw = mix(c, b, bvec4(a));
	else if (FUNCTION >= EQUAL && isInteger(A_TYPE)) raw = uvec4(comparison(FUNCTION, isLess(A_TYPE == I32, a, b), equal(a, b)));
	else if (FUNCTION >= EQUAL) raw = uvec4(comparison(FUNCTION, lessThan(x, z), equal(x, z)));
	else if (isInteger(A_TYPE)) raw = integerFunction(FUNCTION, A_TYPE == I32, a, b);
	else if (FUNCTION == AFFINE) y = x * uintBitsToFloat(p.scalars[0]) + uintBitsToFloat(p.scalars[1]);
#ifdef CURVES
	else if (FUNCTION == ACTIVATE) y = activate(ACTIVATION, x);
	else y = curve(FUNCTION, x, z);
#else
	else y = arithmetic(FUNCTION, x, z);
#endif
	bool isRaw = FUNCTION == COPY ? copiesBits() : FUNCTION == SELECT ? B_TYPE == C_TYPE : isInteger(Y_TYPE);
	return isRaw ? raw : fromFloat(y);
}

// An operand that the function lacks has no type.
#define LOAD(name, operand, type, access) \
	uvec4 name[2] = {uvec4(0), uvec4(0)}; \
	if (type == 0) { \
	} else if (access != PACKED || !whole) { \
		[[unroll]] for (uint i = 0; i < (access == REPEATED ? 1 : 4); i++) name[0][i] = name##Raw(at[i][operand]); \
		if (access == REPEATED) name[0] = name[1] = name[0].xxxx; \
	} else if (QUADS == 2 && isNarrow(type)) { \
		uvec4 pack = name##Packs[at[0][operand] >> 3]; \
		name[0] = spreadHalves(pack.xy), name[1] = spreadHalves(pack.zw); \
	} else { \
		[[unroll]] for (uint i = 0; i < QUADS; i++) name[i] = name##RawQuad(at[0][operand] + 4 * i); \
	}

void computeItem(uint first) {
	bool whole = !RAGGED || first + 4 <= p.count;
	bool onePlace = !RAGGED && Y_ACCESS != SCATTERED && A_ACCESS != SCATTERED && B_ACCESS != SCATTERED && C_ACCESS != SCATTERED;
	uvec4 at[4], y[2];
	[[unroll]] for (uint i = 0; i < (onePlace ? 1 : 4); i++) at[i] = locate(RAGGED ? min(first + i, p.count - 1) : first + i, 0);
	LOAD(a, A, A_TYPE, A_ACCESS)
	LOAD(b, B, B_TYPE, B_ACCESS)
	LOAD(c, C, C_TYPE, C_ACCESS)
	[[unroll]] for (uint i = 0; i < QUADS; i++) y[i] = evaluate(a[i], b[i], c[i]);

	if (Y_ACCESS == SCATTERED || !whole) {
		[[unroll]] for (uint i = 0; i < 4; i++) {
			if (!RAGGED || first + i < p.count) ySetRaw(at[i][Y], y[0][i]);
		}
	} else if (QUADS == 2 && isNarrow(Y_TYPE)) {
		yPacks[at[0][Y] >> 3] = uvec4(joinHalves(y[0]), joinHalves(y[1]));
	} else {
		[[unroll]] for (uint i = 0; i < QUADS; i++) ySetRawQuad(at[0][Y] + 4 * i, y[i]);
	}
}

void main() {
	uint first = (scoriaGroup() * ITEMS * gl_WorkGroupSize.x + gl_LocalInvocationID.x) * QUADS * 4;
	for (uint i = 0; i < ITEMS && first < p.count; i++, first += gl_WorkGroupSize.x * QUADS * 4) computeItem(first);
}
