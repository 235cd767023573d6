#version 450
// y = function(a, b, c), element by element. An item is four or eight elements that follow
// each other in the order of the axes, even across the end of a row.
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

uvec4 evaluate(uvec4 a, uvec4 b, uvec4 c) {
	if (FUNCTION == FILL) return convert(isInteger(Y_TYPE) ? Y_TYPE : F32, uvec4(p.scalars[0]));
	if (FUNCTION == COPY) return convert(A_TYPE, a);
	if (FUNCTION == SELECT) return mix(convert(C_TYPE, c), convert(B_TYPE, b), bvec4(a));
	if (isInteger(A_TYPE)) {
		if (FUNCTION >= EQUAL) return uvec4(comparison(FUNCTION, isLess(A_TYPE == I32, a, b), equal(a, b)));
		return integerFunction(FUNCTION, A_TYPE == I32, a, b);
	}
	vec4 x = toFloat(A_TYPE, a), z = toFloat(B_TYPE, b);
	if (FUNCTION >= EQUAL) return uvec4(comparison(FUNCTION, lessThan(x, z), equal(x, z)));
	if (FUNCTION == ACTIVATE) return toRaw(Y_TYPE, activate(ACTIVATION, x));
	if (FUNCTION == AFFINE) return toRaw(Y_TYPE, x * uintBitsToFloat(p.scalars[0]) + uintBitsToFloat(p.scalars[1]));
	return toRaw(Y_TYPE, floatFunction(FUNCTION, x, z));
}

// An operand that the function lacks has no type.
#define LOAD(name, operand, type, access) \
	uvec4 name[2] = {uvec4(0), uvec4(0)}; \
	if (type == 0) { \
	} else if (access == REPEATED) { \
		name[0] = name[1] = uvec4(name##Raw(at[0][operand])); \
	} else if (access == SCATTERED || !whole) { \
		name[0] = uvec4(name##Raw(at[0][operand]), name##Raw(at[1][operand]), name##Raw(at[2][operand]), name##Raw(at[3][operand])); \
	} else if (QUADS == 2 && isNarrow(type)) { \
		uvec4 pack = name##Packs[at[0][operand] >> 3]; \
		name[0] = spreadHalves(pack.xy), name[1] = spreadHalves(pack.zw); \
	} else { \
		name[0] = name##RawQuad(at[0][operand]); \
		if (QUADS == 2) name[1] = name##RawQuad(at[0][operand] + 4); \
	}

void computeItem(uint first) {
	bool whole = !RAGGED || first + 4 <= p.count;
	uvec4 at[4];
	[[unroll]] for (uint i = 0; i < 4; i++) at[i] = locate(RAGGED ? min(first + i, p.count - 1) : first + i, 0);
	LOAD(a, A, A_TYPE, A_ACCESS)
	LOAD(b, B, B_TYPE, B_ACCESS)
	LOAD(c, C, C_TYPE, C_ACCESS)

	uvec4 y = evaluate(a[0], b[0], c[0]);
	if (QUADS == 2) {
		uvec4 next = evaluate(a[1], b[1], c[1]);
		if (isNarrow(Y_TYPE)) {
			yPacks[at[0][Y] >> 3] = uvec4(joinHalves(y), joinHalves(next));
		} else {
			ySetRawQuad(at[0][Y], y);
			ySetRawQuad(at[0][Y] + 4, next);
		}
	} else if (Y_ACCESS == PACKED && whole) {
		ySetRawQuad(at[0][Y], y);
	} else {
		[[unroll]] for (uint i = 0; i < 4; i++) {
			if (!RAGGED || first + i < p.count) ySetRaw(at[i][Y], y[i]);
		}
	}
}

void main() {
	uint first = (scoriaGroup() * ITEMS * gl_WorkGroupSize.x + gl_LocalInvocationID.x) * QUADS * 4;
	for (uint i = 0; i < ITEMS && first < p.count; i++, first += gl_WorkGroupSize.x * QUADS * 4) computeItem(first);
}
