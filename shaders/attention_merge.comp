#version 450
// Merges the sums that workgroups made of separate keys, into the result or into one more slot.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "elements.glsl"
#include "attention_sums.glsl"

// This many invocations share the slots of one quad, so that none waits for many loads in turn.
layout(constant_id = 2) const uint SHARES = 1;
const uint ITEMS = gl_WorkGroupSize.x / SHARES;

layout(push_constant) uniform Params {
	uvec4 result; // in elements: the offset, and the strides of batch, head and query
	uint rows, queries, heads;
	uint slots, first, count; // of each row: how many it has, and which to merge
	uint target;              // the slot to write, or `slots` for the result
} p;

OUTPUT(partial, 0, F32)
OUTPUT(result, 1, F32)

shared Sums shares[gl_WorkGroupSize.x];

void main() {
	uint id = gl_LocalInvocationID.x, item = scoriaGroup() * ITEMS + id % ITEMS;
	uint row = item / QUADS, quad = item % QUADS;
	Sums sums = Sums(vec4(0), LOWEST, 0);
	for (uint i = id / ITEMS; i < p.count && row < p.rows; i += SHARES) {
		uint slot = (row * p.slots + p.first + i) * SLOT;
		vec4 totals = partialQuad(slot + 4 * QUADS);
		sums = merged(sums, Sums(partialQuad(slot + 4 * quad), totals.x, totals.y));
	}
	if (SHARES > 1) {
		shares[id] = sums;
		barrier();
	}
	if (id >= ITEMS || row >= p.rows) return;
	[[unroll]] for (uint i = 1; i < SHARES; i++) sums = merged(sums, shares[id + i * ITEMS]);

	if (p.target < p.slots) {
		STORE_SUMS(partial, (row * p.slots + p.target) * SLOT, quad, sums)
	} else {
		uint line = p.result.x + row / p.heads / p.queries * p.result.y + row % p.heads * p.result.z + row / p.heads % p.queries * p.result.w;
		STORE_FINISHED(result, line, quad, sums)
	}
}
