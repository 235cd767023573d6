// A matrix of weights times a few vectors, with all of MatMul's options.
//
// A workgroup stages a stretch of the vectors in shared memory. It is made of teams, which each own some
// rows of weights; in a round, every lane of a team loads a pack from all those rows before it uses any.
//
// variant bare: -DBARE
// variant plain:
// variant subgroup: -DSUBGROUPS
// variant int8: -DSUBGROUPS -DINT8
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#ifdef INT8
#extension GL_EXT_integer_dot_product : require
#endif
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "activation.glsl"
#include "hook.glsl"
#include "weights.glsl"

layout(constant_id = 1) const uint LANES = 1; // in a team
layout(constant_id = 2) const uint ROWS = 2; // of a team; if GATED, the second half are the gate's
layout(constant_id = 3) const uint ROUNDS = 1; // that a staged stretch lasts
layout(constant_id = 4) const uint VECTORS = 1;
layout(constant_id = 5) const uint QUADS = 1; // of values in a pack of weights
layout(constant_id = 6) const uint SHARED_PACKS = 1;
layout(constant_id = 7) const uint A_TYPE = F32;
layout(constant_id = 8) const uint B_TYPE = F32;
layout(constant_id = 9) const uint C_TYPE = F32;
layout(constant_id = 10) const uint ACTIVATION = IDENTITY;
layout(constant_id = 11) const bool GATED = false;
// These are zero for an operand that is absent.
layout(constant_id = 12) const uint GAIN_TYPE = 0;
layout(constant_id = 13) const uint BIAS_TYPE = 0;
layout(constant_id = 14) const uint RESIDUAL_TYPE = 0;

layout(push_constant) uniform Params {
	uint m, n, k;
	uint aOffset, aStride;
	uint bFirst, bStride, gateFirst, gateStride; // in packs
	uint cOffset, cStride;
	uint gainOffset;
	uint biasOffset, biasStride, biasStep;
	uint residualOffset, residualStride, residualStep;
	float epsilon;
	uint hookParams[4];
};

INPUT(a, 0, A_TYPE)
INPUT(b, 1, B_TYPE)
WEIGHTS(b, B_TYPE)
OUTPUT(c, 2, C_TYPE)
#ifdef BARE
// For devices that have too few bindings for these operands.
#define gatePacks bPacks
#define gateSide bSide
#define gainQuad(i) vec4(1)
#define biasAt(i) 0.0
#define residualAt(i) 0.0
#else
INPUT(gate, 3, B_TYPE)
WEIGHTS(gate, B_TYPE)
INPUT(gain, 4, GAIN_TYPE)
INPUT(bias, 5, BIAS_TYPE)
INPUT(residual, 6, RESIDUAL_TYPE)
#endif

const uint INVOCATIONS = gl_WorkGroupSize.x, TEAM_OUTPUTS = GATED ? ROWS / 2 : ROWS, OUTPUTS = INVOCATIONS / LANES * TEAM_OUTPUTS;
const uint STRETCH_PACKS = ROUNDS * LANES;
// So many invocations, which are whole teams, stage each vector.
const uint STAGERS = INVOCATIONS / VECTORS;
// An invocation's sums: for each vector, one for each row, and then for the norm the squares of what it staged.
const uint SQUARES = VECTORS * ROWS, SUMS = SQUARES + (GAIN_TYPE != 0 ? 1 : 0);

// It holds the stretch, and at the end the sums.
shared uvec4 staged[SHARED_PACKS];
float sums[SQUARES + 4];
uvec4 packs[ROWS], sides[ROWS];
uint starts[ROWS]; // of the rows, in packs
uint id, firstVector;

// Four values of the vector that this invocation stages, times the gain. The norm's divisor is applied to the finished sums.
vec4 vectorQuad(uint quad, bool counts) {
	vec4 x = aQuad(aOffset + min(firstVector + id / STAGERS, m - 1) * aStride + quad * 4);
	if (GAIN_TYPE == 0) return x;
	sums[SQUARES] += counts ? dot(x, x) : 0;
	return x * gainQuad(gainOffset + quad * 4);
}

// Four quants as they are stored.
uint weightBytes(uvec4 pack, uvec4 side, uint quad) {
	if (B_TYPE == Q8_0) return pack[quad % 4];
	return storedQuad(B_TYPE, pack[quad / 2], side, quad * 4);
}

// So many quads share a scale.
const uint RUN = B_TYPE == Q6_K ? 4 : QUADS;

// The scale and offset of the run from a quad on. Q6_K's second has the next byte, and shares all else with the first.
vec2 lineOf(uvec4 side, uint pack, uint quad) {
	side.z >>= quad * 2;
	return isQuantised(B_TYPE) ? scaleAndOffset(B_TYPE, side, pack * QUADS * 4) : vec2(1, 0);
}

#ifdef INT8
#include "matvec_int8.glsl"
#else
#include "matvec_float.glsl"
#endif
#include "matvec_sums.glsl"

// Past the edge a team takes the last row again, which costs less than a branch.
void findRows(uint firstRow) {
	[[unroll]] for (uint r = 0; r < ROWS; r++) {
		uint row = min(firstRow + r % TEAM_OUTPUTS, n - 1);
		starts[r] = r < TEAM_OUTPUTS ? bFirst + row * bStride : gateFirst + row * gateStride;
	}
}

void loadRound(uint pack) {
	[[unroll]] for (uint r = 0; r < ROWS; r++) {
		if (r < TEAM_OUTPUTS) {
			packs[r] = bPacks[starts[r] + pack];
			if (isQuantised(B_TYPE)) sides[r] = bSide(starts[r], k, pack * QUADS * 4);
		} else {
			packs[r] = gatePacks[starts[r] + pack];
			if (isQuantised(B_TYPE)) sides[r] = gateSide(starts[r], k, pack * QUADS * 4);
		}
	}
}

// Compilers move loads into the branch that uses them. So while the sums are few, it takes them back instead.
void accumulateIf(bool counts, uint place, uint first) {
	const bool UNDOES = VECTORS <= 2;
	float before[SQUARES];
	[[unroll]] for (uint i = 0; i < SQUARES; i++) before[i] = sums[i];
	if (UNDOES || counts) accumulate(place, first + place);
	[[unroll]] for (uint i = 0; i < SQUARES; i++) sums[i] = UNDOES && !counts ? before[i] : sums[i];
}

// The first round takes the packs that would not fill one, so that the others need no test.
// Its weights are asked for before the stretch is staged, and the two waits overlap.
void addStretch(uint first, uint count) {
	uint lane = id % LANES, head = LANES == 1 ? 0 : (count - 1) % LANES + 1;
	if (LANES > 1) loadRound(first + min(lane, head - 1));
	stage(first * QUADS, count * QUADS);
	barrier();
	if (LANES > 1) accumulateIf(lane < head, min(lane, head - 1), first);
	[[dont_unroll]] for (uint done = head; done < count && (ROUNDS > 1 || LANES == 1); done += LANES) {
		loadRound(first + lane + done);
		// A wide team's lanes keep their places among the scales, which the compiler cannot tell.
		accumulate(lane + done, first + lane + (LANES % 16 == 0 ? head : done));
	}
	barrier();
}

void finish(uint v, uint local, uint row, uint merged) {
	uint parts = LANES / merged, first = local / TEAM_OUTPUTS * parts, i = v * ROWS + local % TEAM_OUTPUTS, vector = firstVector + v;
	float scale = GAIN_TYPE == 0 ? 1 : inversesqrt(sharedSum(SQUARES, v * STAGERS / merged, STAGERS / merged) / float(k) + epsilon);
	float y = sharedSum(i, first, parts) * scale;
	float bias = 0, residual = 0;
	if (BIAS_TYPE != 0) bias = biasAt(biasOffset + (HOOKED ? vector * biasStride : 0) + row * biasStep);
	if (RESIDUAL_TYPE != 0) residual = residualAt(residualOffset + vector * residualStride + row * residualStep);
	if (HOOKED) {
		vec4 params = uintBitsToFloat(uvec4(hookParams[0], hookParams[1], hookParams[2], hookParams[3]));
		y = hook(vec4(y), BIAS_TYPE != 0 ? vec4(bias) : params, vec4(residual)).x;
	} else {
		if (BIAS_TYPE != 0) y += bias;
		y = GATED ? y * activate(ACTIVATION, sharedSum(i + TEAM_OUTPUTS, first, parts) * scale) : activate(ACTIVATION, y);
		if (RESIDUAL_TYPE != 0) y += residual;
	}
	cSet(cOffset + vector * cStride + row, y);
}

void main() {
	// Workgroups that read the same weights for other vectors are neighbours, so that they meet in the cache.
	uint batches = (m + VECTORS - 1) / VECTORS, firstRow = scoriaGroup() / batches * OUTPUTS;
	if (firstRow >= n) return;
	firstVector = scoriaGroup() % batches * VECTORS;
	bool inSubgroups = findPlace();
	[[unroll]] for (uint i = 0; i < sums.length(); i++) sums[i] = 0;

	findRows(firstRow + id / LANES * TEAM_OUTPUTS);
	uint rowPacks = k / (QUADS * 4);
	for (uint first = 0; first < rowPacks; first += STRETCH_PACKS) addStretch(first, min(STRETCH_PACKS, rowPacks - first));

	uint merged = shareSums(inSubgroups);
	for (uint i = id; i < OUTPUTS * min(VECTORS, m - firstVector); i += INVOCATIONS) {
		if (firstRow + i % OUTPUTS < n) finish(i / OUTPUTS, i % OUTPUTS, firstRow + i % OUTPUTS, merged);
	}
}
