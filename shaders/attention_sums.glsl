// The running sums of a softmax-weighted mean, and the slots in which they pass from kernel to kernel.
layout(constant_id = 1) const uint DIM = 64;

// A slot holds the weighted values of a row in quads, then a quad with the reference and the weight.
const uint QUADS = (DIM + 3) / 4, SLOT = 4 * QUADS + 4;

// The reference of sums over no keys. It is finite so that it can be subtracted from itself.
const float LOWEST = -3e38;

// Each key has the weight 2^(score - reference).
struct Sums {
	vec4 values;
	float reference, weight;
};

// The exponent of a masked key, which gives a weight of zero.
const float UNSEEN = -200;

// exp2 need not keep a NaN, so the kernels also add up the exponents, and look at that sum once.
vec4 keepingNaN(vec4 weight, vec4 exponents) { return mix(weight, exponents, isNaN(exponents)); }

Sums merged(Sums a, Sums b) {
	float reference = max(a.reference, b.reference);
	float ofA = exp2(a.reference - reference), ofB = exp2(b.reference - reference);
	return Sums(a.values * ofA + b.values * ofB, reference, a.weight * ofA + b.weight * ofB);
}

#define STORE_SUMS(name, slot, quad, sums) \
	name##SetQuad(slot + 4 * quad, sums.values); \
	if (quad == 0) name##SetQuad(slot + 4 * QUADS, vec4(sums.reference, sums.weight, 0, 0));

#define STORE_FINISHED(name, line, quad, sums) \
	vec4 mean = sums.weight == 0 ? vec4(0) : sums.values / sums.weight; \
	if (DIM % 4 == 0) name##SetQuad(line + 4 * quad, mean); \
	else [[unroll]] for (uint i = 0; i < 4; i++) if (4 * quad + i < DIM) name##Set(line + 4 * quad + i, mean[i]);
