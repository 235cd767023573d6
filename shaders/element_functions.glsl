// The functions of the element-wise kernel. Those that Vulkan leaves undefined somewhere are completed as in C.
#include "activation.glsl"
#include "turns.glsl"

// The values of ops.elementFunction.
const uint FILL = 0, COPY = 1, SELECT = 2, ACTIVATE = 3, AFFINE = 4, NEG = 5, ABS = 6, SQRT = 7, RSQRT = 8, EXP = 9, LOG = 10,
	SIN = 11, COS = 12, TANH = 13, SIGMOID = 14, FLOOR = 15, CEIL = 16, ROUND = 17,
	ADD = 18, SUB = 19, MUL = 20, DIV = 21, POW = 22, MINIMUM = 23, MAXIMUM = 24, EQUAL = 25, NOT_EQUAL = 26, LESS = 27, LESS_EQUAL = 28;

const uint SIGN = 0x80000000u, INFINITE = 0x7f800000u, NOT_A_NUMBER = 0x7fc00000u;

vec4 replaced(vec4 x, uint bits, bvec4 where) { return uintBitsToFloat(mix(floatBitsToUint(x), uvec4(bits), where)); }
vec4 withSignOf(vec4 size, vec4 x) { return uintBitsToFloat(floatBitsToUint(size) | floatBitsToUint(x) & SIGN); }
bvec4 isInfinite(vec4 x) { return equal(floatBitsToUint(x) & ~SIGN, uvec4(INFINITE)); }
bvec4 both(bvec4 a, bvec4 b) { return mix(bvec4(false), a, b); }
bvec4 either(bvec4 a, bvec4 b) { return mix(a, bvec4(true), b); }

// Completes a function of positive numbers.
vec4 withEnds(vec4 y, vec4 x, uint atZero, uint atInfinity) {
	y = replaced(replaced(y, atZero, equal(x, vec4(0))), atInfinity, isInfinite(x));
	return replaced(y, NOT_A_NUMBER, either(lessThan(x, vec4(0)), isNaN(x)));
}

vec4 powerOfTwo(vec4 x) {
	return replaced(replaced(exp2(x), INFINITE, greaterThanEqual(x, vec4(128))), 0, lessThan(x, vec4(-150)));
}

vec4 power(vec4 x, vec4 y) {
	vec4 size = powerOfTwo(y * withEnds(log2(abs(x)), abs(x), SIGN | INFINITE, INFINITE));
	size = mix(size, vec4(1), equal(abs(x), vec4(1)));
	bvec4 whole = equal(floor(y), y), odd = both(whole, notEqual(floor(0.5 * y), 0.5 * y));
	bvec4 imaginary = both(both(lessThan(x, vec4(0)), not(isInfinite(x))), not(whole));
	vec4 result = replaced(mix(size, withSignOf(size, x), odd), NOT_A_NUMBER, either(imaginary, either(isNaN(x), isNaN(y))));
	return mix(result, vec4(1), either(equal(y, vec4(0)), equal(x, vec4(1))));
}

vec4 circular(bool wantsSine, vec4 x) {
	vec4 sine, cosine;
	sineAndCosine(phaseOf(x), sine, cosine);
	sine = mix(mix(sine, -sine, lessThan(x, vec4(0))), smallSine(x), lessThan(abs(x), vec4(0.75)));
	return replaced(wantsSine ? sine : cosine, NOT_A_NUMBER, isInfinite(x));
}

// Near zero the quotient cancels, and the Taylor series takes over.
vec4 hyperbolicTangent(vec4 x) {
	vec4 e = powerOfTwo(-2.885390082 * abs(x)), s = x * x;
	vec4 series = x * (1 + s * (-1. / 3 + s * (2. / 15 + s * (-17. / 315 + s * (62. / 2835 + s * (-1382. / 155925))))));
	return mix(withSignOf((1 - e) / (1 + e), x), series, lessThan(abs(x), vec4(0.35)));
}

vec4 transcendental(uint function, vec4 x) {
	if (function == SQRT) return withSignOf(withEnds(sqrt(x), x, 0, INFINITE), x);
	if (function == RSQRT) return withSignOf(withEnds(inversesqrt(x), x, INFINITE, 0), x);
	if (function == EXP) return powerOfTwo(1.442695041 * x);
	if (function == LOG) return withEnds(log(x), x, SIGN | INFINITE, INFINITE);
	if (function == TANH) return hyperbolicTangent(x);
	if (function == SIGMOID) return sigmoid(x);
	return circular(function == SIN, x);
}

// Drivers lose NaN in some of these.
vec4 curve(uint function, vec4 a, vec4 b) {
	return function == POW ? power(a, b) : replaced(transcendental(function, a), NOT_A_NUMBER, isNaN(a));
}

// By the exponent, so that no compiler can cancel it. What is tiny or not finite stays as it is.
vec4 quarterOf(vec4 x) {
	uvec4 bits = floatBitsToUint(x);
	return uintBitsToFloat(mix(bits, bits - (2u << 23), lessThan((bits & ~SIGN) - (3u << 23), uvec4(INFINITE - (3u << 23)))));
}

// A GPU multiplies by the reciprocal, which for the largest floats is subnormal and becomes zero.
vec4 ratio(vec4 a, vec4 b) {
	bvec4 huge = greaterThan(abs(b), vec4(8e37));
	return mix(a, quarterOf(a), huge) / mix(b, quarterOf(b), huge);
}

vec4 arithmetic(uint function, vec4 a, vec4 b) {
	if (function == NEG) return uintBitsToFloat(floatBitsToUint(a) ^ SIGN);
	if (function == ABS) return abs(a);
	if (function == FLOOR) return floor(a);
	if (function == CEIL) return ceil(a);
	if (function == ROUND) return roundEven(a);
	if (function == ADD) return a + b;
	if (function == SUB) return a - b;
	if (function == MUL) return a * b;
	if (function == DIV) return ratio(a, b);
	if (function == MINIMUM) return mix(a, b, either(lessThan(b, a), isNaN(b)));
	return mix(a, b, either(lessThan(a, b), isNaN(b)));
}

uvec4 magnitude(bool isSigned, uvec4 n) { return isSigned ? uvec4(abs(ivec4(n))) : n; }
bvec4 isLess(bool isSigned, uvec4 a, uvec4 b) { return isSigned ? lessThan(ivec4(a), ivec4(b)) : lessThan(a, b); }

uvec4 quotient(bool isSigned, uvec4 a, uvec4 b) {
	uvec4 size = magnitude(isSigned, a) / max(magnitude(isSigned, b), 1u);
	return mix(mix(size, -size, isLess(isSigned, a ^ b, uvec4(0))), uvec4(0), equal(b, uvec4(0)));
}

uvec4 integerFunction(uint function, bool isSigned, uvec4 a, uvec4 b) {
	if (function == NEG) return -a;
	if (function == ABS) return magnitude(isSigned, a);
	if (function == ADD) return a + b;
	if (function == SUB) return a - b;
	if (function == MUL) return a * b;
	if (function == DIV) return quotient(isSigned, a, b);
	return function == MINIMUM ? mix(a, b, isLess(isSigned, b, a)) : mix(a, b, isLess(isSigned, a, b));
}

bvec4 comparison(uint function, bvec4 less, bvec4 same) {
	if (function == EQUAL) return same;
	if (function == NOT_EQUAL) return not(same);
	return function == LESS ? less : either(less, same);
}
