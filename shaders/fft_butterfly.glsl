// Fourier transforms of up to 16 points in an invocation's registers. Every radix and index is a constant
// once the loops are unrolled. No loop's bound depends on an outer loop, or Mesa would unroll neither.
#include "turns.glsl"

vec2 held[16];

vec2 times(vec2 a, vec2 b) { return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
vec2 timesMinusI(vec2 a) { return vec2(a.y, -a.x); }
vec2 conjugate(vec2 a) { return vec2(a.x, -a.y); }

// The point of the unit circle at a clockwise phase.
vec2 root(uint phase) {
	vec4 sine, cosine;
	sineAndCosine(uvec4(phase), sine, cosine);
	return vec2(cosine.x, -sine.x);
}

// The phase of k/n turns, for a constant n. Both are at most 2^15.
uint fractionPhase(uint k, uint n) {
	uint whole = ~0u / n, rest = ~0u - whole * n + 1;
	return rest == n ? k * (whole + 1) : k * whole + (k * ((rest << 16) / n) >> 16);
}

// Transforms an odd number of points. Opposite ones meet conjugate roots, which halves the products.
void oddTransform(uint n, uint first, uint stride) {
	vec2 sums[6], differences[6], start = held[first];
	[[unroll]] for (uint j = 0; j < n / 2; j++) {
		vec2 a = held[first + (j + 1) * stride], b = held[first + (n - 1 - j) * stride];
		sums[j] = a + b, differences[j] = timesMinusI(b - a);
		held[first] += sums[j];
	}
	[[unroll]] for (uint k = 0; k < n / 2; k++) {
		vec2 even = start, odd = vec2(0);
		[[unroll]] for (uint j = 0; j < n / 2; j++) {
			vec2 w = root(fractionPhase((j + 1) * (k + 1) % n, n));
			even += w.x * sums[j], odd += w.y * differences[j];
		}
		held[first + (k + 1) * stride] = even + odd, held[first + (n - 1 - k) * stride] = even - odd;
	}
}

void smallTransform(uint n, uint first, uint stride) {
	if (n == 2) {
		vec2 a = held[first], b = held[first + stride];
		held[first] = a + b, held[first + stride] = a - b;
	} else if (n == 4) {
		vec2 a = held[first], b = held[first + stride], c = held[first + 2 * stride], d = held[first + 3 * stride], turned = timesMinusI(b - d);
		held[first] = (a + c) + (b + d), held[first + 2 * stride] = (a + c) - (b + d);
		held[first + stride] = (a - c) + turned, held[first + 3 * stride] = (a - c) - turned;
	} else {
		oddTransform(n, first, stride);
	}
}

// A radix is a matrix with rows of this width. Each side is 1, 4 or a prime.
uint widthOf(uint radix) { return radix % 4 == 0 ? 4 : radix % 2 == 0 ? 2 : radix % 3 == 0 ? 3 : radix; }

// Where a butterfly leaves its result k.
uint slotOf(uint radix, uint k) {
	uint height = radix / widthOf(radix);
	return k % height * widthOf(radix) + k / height;
}

// Transforms the points from first on: down the matrix's columns, and then along its rows.
void butterfly(uint radix, uint first) {
	uint width = widthOf(radix), height = radix / width;
	[[unroll]] for (uint column = 0; column < width; column++) smallTransform(height, first + column, width);
	[[unroll]] for (uint i = width; i < radix; i++) {
		if (i % width != 0) held[first + i] = times(held[first + i], root(fractionPhase(i / width * (i % width), radix)));
	}
	[[unroll]] for (uint row = 0; row < height; row++) smallTransform(width, first + row * width, 1);
}

// Turns point i by i times a phase. Four powers come from the series, and the others from at most three products.
void turnPoints(uint radix, uint first, uint phase) {
	vec4 sine, cosine;
	sineAndCosine(uvec4(phase) << uvec4(0, 1, 2, 3), sine, cosine);
	vec2 w1 = vec2(cosine.x, -sine.x), w2 = vec2(cosine.y, -sine.y), w4 = vec2(cosine.z, -sine.z), w8 = vec2(cosine.w, -sine.w);
	vec2 w3 = times(w1, w2), w12 = times(w4, w8);
	[[unroll]] for (uint i = 1; i < radix; i++) {
		vec2 low = i % 4 == 1 ? w1 : i % 4 == 2 ? w2 : w3, high = i / 4 == 1 ? w4 : i / 4 == 2 ? w8 : w12;
		held[first + i] = times(held[first + i], i < 4 ? low : i % 4 == 0 ? high : times(low, high));
	}
}
