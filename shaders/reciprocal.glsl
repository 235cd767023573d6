// Division without the slow instruction, for kernels with no room for the push constants of divisor.glsl.

uint highProduct(uint a, uint b) {
	uint high, low;
	umulExtended(a, b, high, low);
	return high;
}

// Falls short of 2^32 / n by less than 3: a low guess, and one step of Newton's method.
uint reciprocalOf(uint n) {
	uint guess = uint(4294963200.0 / float(n));
	return guess + highProduct(guess, -n * guess);
}

// Leaves the quotient in n, which is at most 2^30, and returns the remainder.
uint divide(inout uint n, uint by, uint reciprocal) {
	uint quotient = highProduct(n, reciprocal), remainder = n - quotient * by;
	n = quotient + uint(remainder >= by);
	return min(remainder, remainder - by);
}

uint divide(inout uint n, uint by) { return divide(n, by, reciprocalOf(by)); }

uint ceilDiv(uint n, uint by) { return (n + by - 1) / by; }
