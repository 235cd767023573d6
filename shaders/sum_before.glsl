// A prefix sum over a workgroup, whose size is a multiple of SQUAD.
const uint SQUAD = 16;

shared uint ownCounts[gl_WorkGroupSize.x], squadCounts[gl_WorkGroupSize.x / SQUAD];

// Returns the sum of the counts of the earlier invocations, and that of all. The whole workgroup calls it, once.
uvec2 sumBefore(uint count) {
	uint id = gl_LocalInvocationID.x, before = 0, all = 0;
	ownCounts[id] = count;
	barrier();
	for (uint other = id - id % SQUAD; other < id; other++) before += ownCounts[other];
	if (id % SQUAD == SQUAD - 1) squadCounts[id / SQUAD] = before + count;
	barrier();
	for (uint squad = 0; squad < gl_WorkGroupSize.x / SQUAD; squad++) {
		uint counted = squadCounts[squad];
		before += squad < id / SQUAD ? counted : 0;
		all += counted;
	}
	return uvec2(before, all);
}
