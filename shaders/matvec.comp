// A matrix of weights times a few vectors, with all of MatMul's options.
//
// A workgroup stages a stretch of the vectors in shared memory. It is made of teams, which each own some
// rows of weights; in a round, every lane of a team loads packs from all those rows before it uses any.
//
// variant bare: -DBARE
// variant plain:
// variant subgroup: -DSUBGROUPS
// variant int8: -DSUBGROUPS -DINT8
#version 450
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#ifdef INT8
#extension GL_EXT_integer_dot_product : require
#endif
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "activation.glsl"
#include "weights.glsl"

layout(constant_id = 1) const uint LANES = 1; // in a team
layout(constant_id = 2) const uint ROWS = 2; // of a team; if GATED, the second half are the gate's
layout(constant_id = 3) const uint PACKS = 1; // of each row that a lane loads in a round
layout(constant_id = 4) const uint ROUNDS = 1; // that a staged stretch lasts
layout(constant_id = 5) const uint VECTORS = 1;
layout(constant_id = 6) const uint QUADS = 1; // of values in a pack of weights
layout(constant_id = 7) const uint SHARED_PACKS = 1;
layout(constant_id = 8) const uint A_TYPE = F32;
layout(constant_id = 9) const uint B_TYPE = F32;
layout(constant_id = 10) const uint C_TYPE = F32;
layout(constant_id = 11) const uint ACTIVATION = IDENTITY;
layout(constant_id = 12) const bool GATED = false;
// These are zero for an operand that is absent.
layout(constant_id = 13) const uint GAIN_TYPE = 0;
layout(constant_id = 14) const uint BIAS_TYPE = 0;
layout(constant_id = 15) const uint RESIDUAL_TYPE = 0;

layout(push_constant) uniform Params {
	uint m, n, k;
	uint aOffset, aStride;
	uint bFirst, bStride, gateFirst, gateStride; // in packs
	uint cOffset, cStride;
	uint gainOffset;
	uint biasOffset, biasStep;
	uint residualOffset, residualStride, residualStep;
	float epsilon;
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
const uint STRETCH_PACKS = ROUNDS * PACKS * LANES;
// An invocation's sums: for each vector, one for each row, and then the squares of each vector for the norm.
const uint SQUARES = VECTORS * ROWS, SUMS = SQUARES + (GAIN_TYPE != 0 ? VECTORS : 0);

// It holds the stretch, and at the end the sums.
shared uvec4 staged[SHARED_PACKS];
float sums[SQUARES + VECTORS + 3];
uvec4 packs[PACKS][ROWS], sides[PACKS][ROWS];
uint id, firstVector;

// Four values of a vector, times the gain. The norm's divisor is applied to the finished sums.
vec4 vectorQuad(uint v, uint quad, bool counts) {
	vec4 x = aQuad(aOffset + min(firstVector + v, m - 1) * aStride + quad * 4);
	if (GAIN_TYPE == 0) return x;
	sums[SQUARES + v] += counts ? dot(x, x) : 0;
	return x * gainQuad(gainOffset + quad * 4);
}

#ifdef INT8
#include "matvec_int8.glsl"
#else
#include "matvec_float.glsl"
#endif

// Past an edge it loads the last row or pack again, which costs less than a branch.
void loadRound(uint firstRow, uint firstPack, uint rowPacks) {
	[[unroll]] for (uint p = 0; p < PACKS; p++) {
		uint pack = min(firstPack + p * LANES, rowPacks - 1);
		[[unroll]] for (uint r = 0; r < ROWS; r++) {
			uint row = min(firstRow + r % TEAM_OUTPUTS, n - 1);
			if (r < TEAM_OUTPUTS) {
				packs[p][r] = bPacks[bFirst + row * bStride + pack];
				if (isQuantised(B_TYPE)) sides[p][r] = bSide(bFirst + row * bStride, k, pack * QUADS * 4);
			} else {
				packs[p][r] = gatePacks[gateFirst + row * gateStride + pack];
				if (isQuantised(B_TYPE)) sides[p][r] = gateSide(gateFirst + row * gateStride, k, pack * QUADS * 4);
			}
		}
	}
}

// How many invocations add their sums without shared memory: a subgroup, if each is full and can lie within a team.
uint mergedInvocations() {
#ifdef SUBGROUPS
	if (gl_NumSubgroups * gl_SubgroupSize == INVOCATIONS && LANES % gl_SubgroupSize == 0) return gl_SubgroupSize;
#endif
	return 1;
}

void shareSums(uint merged) {
#ifdef SUBGROUPS
	if (merged > 1) {
		[[unroll]] for (uint i = 0; i < SUMS; i++) sums[i] = subgroupAdd(sums[i]);
	}
#endif
	if (id % merged != 0) return;
	[[unroll]] for (uint i = 0; i < SUMS; i += 4) {
		staged[i / 4 * INVOCATIONS + id / merged] = floatBitsToUint(vec4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]));
	}
}

float sharedSum(uint i, uint first, uint count) {
	float sum = 0;
	for (uint part = 0; part < count; part++) sum += uintBitsToFloat(staged[i / 4 * INVOCATIONS + first + part][i % 4]);
	return sum;
}

void finish(uint v, uint local, uint row, uint merged) {
	uint parts = LANES / merged, first = local / TEAM_OUTPUTS * parts, i = v * ROWS + local % TEAM_OUTPUTS, vector = firstVector + v;
	float scale = GAIN_TYPE == 0 ? 1 : inversesqrt(sharedSum(SQUARES + v, 0, INVOCATIONS / merged) / float(k) + epsilon);
	float y = sharedSum(i, first, parts) * scale;
	if (BIAS_TYPE != 0) y += biasAt(biasOffset + row * biasStep);
	y = GATED ? y * activate(ACTIVATION, sharedSum(i + TEAM_OUTPUTS, first, parts) * scale) : activate(ACTIVATION, y);
	if (RESIDUAL_TYPE != 0) y += residualAt(residualOffset + vector * residualStride + row * residualStep);
	cSet(cOffset + vector * cStride + row, y);
}

void main() {
	// Workgroups that read the same weights for other vectors are neighbours, so that they meet in the cache.
	uint batches = (m + VECTORS - 1) / VECTORS, firstRow = scoriaGroup() / batches * OUTPUTS, merged = mergedInvocations();
	if (firstRow >= n) return;
	firstVector = scoriaGroup() % batches * VECTORS;
	id = gl_LocalInvocationID.x;
#ifdef SUBGROUPS
	if (merged > 1) id = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
#endif
	[[unroll]] for (uint i = 0; i < sums.length(); i++) sums[i] = 0;

	uint rowPacks = k / (QUADS * 4), lane = id % LANES;
	for (uint first = 0; first < rowPacks; first += PACKS * LANES) {
		loadRound(firstRow + id / LANES * TEAM_OUTPUTS, first + lane, rowPacks);
		if (first % STRETCH_PACKS == 0) {
			if (first > 0) barrier();
			stage(first * QUADS, min(STRETCH_PACKS, rowPacks - first) * QUADS);
			barrier();
		}
		[[unroll]] for (uint p = 0; p < PACKS; p++) {
			uint within = p * LANES + lane;
			if (first + within < rowPacks) accumulate(p, first % STRETCH_PACKS + within, (first + within) * QUADS * 4);
		}
	}

	barrier();
	shareSums(merged);
	barrier();
	for (uint i = id; i < OUTPUTS * min(VECTORS, m - firstVector); i += INVOCATIONS) {
		if (firstRow + i % OUTPUTS < n) finish(i / OUTPUTS, i % OUTPUTS, firstRow + i % OUTPUTS, merged);
	}
}
