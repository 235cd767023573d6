#version 450
// Each invocation reads what another of its subgroup wrote, at the far end of as much shared memory as it is given.
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = 64) in;
layout(constant_id = 0) const uint WORDS = 64;
layout(constant_id = 1) const bool FORGETS_BARRIER = false;
layout(constant_id = 2) const uint ROUNDS = 1;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Results { uint results[]; };

shared uint board[WORDS];

void main() {
	uint id = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
	board[WORDS - 1 - id] = 0;
	barrier();
	uint x = values[id];
	for (uint i = 0; i < ROUNDS; i++) {
		board[WORDS - 1 - id] = x + i;
		if (!FORGETS_BARRIER) subgroupBarrier();
		x = board[WORDS - 1 - (id ^ 8)];
		subgroupBarrier();
	}
	results[id] = x;
}
