// What the element-wise kernels share: where an element lies in each operand, and how it changes type.
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "divisor.glsl"
#include "elements.glsl"

layout(constant_id = 1) const uint Y_TYPE = F32;
layout(constant_id = 2) const uint A_TYPE = F32;

// How the four elements of a quad lie in an operand: the values of ops.quadAccess.
const uint SCATTERED = 0, PACKED = 1, REPEATED = 2;
layout(constant_id = 3) const uint Y_ACCESS = SCATTERED;
layout(constant_id = 4) const uint A_ACCESS = SCATTERED;
layout(constant_id = 5) const uint AXES = 1;
// Whether some quad reaches past the end.
layout(constant_id = 6) const bool RAGGED = true;

// The components of a uvec4 are the operands, and axes go from the innermost out.
const uint Y = 0, A = 1, B = 2, C = 3;
layout(push_constant) uniform Params {
	uvec4 offsets, strides[4];
	Divisor lengths[3];
	uint count;
	uint scalars[2];
} p;

OUTPUT(y, 0, Y_TYPE)
INPUT(a, 1, A_TYPE)

// Finds element i of the axes from first on.
uvec4 locate(uint i, uint first) {
	uvec4 at = p.offsets;
	[[unroll]] for (uint axis = 0; axis < 3; axis++) {
		if (axis >= first && axis + 1 < AXES) at += divide(i, p.lengths[axis]) * p.strides[axis];
	}
	return at + i * p.strides[AXES - 1];
}

uvec4 saturate(uint type, vec4 x) {
	x = mix(x, vec4(0), isNaN(x));
	if (type == U32) return mix(uvec4(clamp(x, 0, 4294967040.)), uvec4(~0u), greaterThanEqual(x, vec4(4294967296.)));
	return mix(uvec4(ivec4(clamp(x, -2147483648., 2147483520.))), uvec4(0x7fffffffu), greaterThanEqual(x, vec4(2147483648.)));
}

// Folds the bits of a's integers that f32 would round away into one that it keeps, so that rounding again to bf16 is right.
uvec4 withStickyBit(uvec4 raw) {
	if (!isInteger(A_TYPE) || Y_TYPE != BF16) return raw;
	uvec4 size = A_TYPE == I32 ? uvec4(abs(ivec4(raw))) : raw;
	return mix(raw, (raw | (raw & 0xffu) + 0xffu) & ~0xffu, greaterThan(size, uvec4(1u << 24)));
}

uvec4 fromFloat(vec4 x) { return isInteger(Y_TYPE) ? saturate(Y_TYPE, x) : toRaw(Y_TYPE, x); }

// Whether a becomes y with no conversion.
bool copiesBits() { return A_TYPE == Y_TYPE || isInteger(A_TYPE) && isInteger(Y_TYPE); }
