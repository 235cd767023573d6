// Division by a number that the host knows, without the slow instruction. See ops.divisor.
#ifndef DIVISOR_GLSL
#define DIVISOR_GLSL

struct Divisor { uint value, multiplier; };

// Leaves the quotient in n, which is below 2^31, and returns the remainder.
uint divide(inout uint n, Divisor by) {
	uint high, low, whole = n;
	umulExtended(n, by.multiplier, high, low);
	n = (high + n) >> (findMSB(by.value - 1) + 1);
	return whole - n * by.value;
}

#endif
