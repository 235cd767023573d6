// Reductions and scans over a team of TEAM adjacent invocations. The whole workgroup must call them together.
// With SUBGROUPS defined, a team that is the whole workgroup uses subgroup arithmetic.
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#include "order.glsl"

// Ways to combine pairs of words. GREATEST takes them as entries; the others keep the two apart.
const uint ADD_FLOATS = 0, ADD_INTEGERS = 1, MAX_FLOATS = 2, GREATEST = 3;

shared uvec2 teamSlots[gl_WorkGroupSize.x];

uvec2 combine(uint how, uvec2 a, uvec2 b) {
	if (how == ADD_FLOATS) return floatBitsToUint(uintBitsToFloat(a) + uintBitsToFloat(b));
	if (how == MAX_FLOATS) return floatBitsToUint(max(uintBitsToFloat(a), uintBitsToFloat(b)));
	if (how == ADD_INTEGERS) return a + b;
	return isAbove(a, b) ? a : b;
}

uint add(uint how, uint a, uint b) { return combine(how, uvec2(a), uvec2(b)).x; }

#ifdef SUBGROUPS
uvec2 subgroupFold(uint how, uvec2 v) {
	if (how == ADD_FLOATS) return floatBitsToUint(subgroupAdd(uintBitsToFloat(v)));
	if (how == MAX_FLOATS) return floatBitsToUint(subgroupMax(uintBitsToFloat(v)));
	if (how == ADD_INTEGERS) return subgroupAdd(v);
	uint greatest = subgroupMax(v.x);
	return uvec2(greatest, subgroupMax(v.x == greatest ? v.y : 0));
}
#endif

// Gives every member the combination of all their values.
uvec2 teamFold(uint how, uvec2 v) {
	if (TEAM == 1) return v;
#ifdef SUBGROUPS
	if (TEAM == gl_WorkGroupSize.x) {
		v = subgroupFold(how, v);
		if (gl_NumSubgroups == 1) return v;
		if (subgroupElect()) teamSlots[gl_SubgroupID] = v;
		barrier();
		v = teamSlots[0];
		for (uint s = 1; s < gl_NumSubgroups; s++) v = combine(how, v, teamSlots[s]);
		barrier();
		return v;
	}
#endif
	uint id = gl_LocalInvocationID.x;
	teamSlots[id] = v;
	barrier();
	for (uint reach = TEAM / 2; reach > 0; reach /= 2) {
		if (id % TEAM < reach) teamSlots[id] = v = combine(how, v, teamSlots[id + reach]);
		barrier();
	}
	v = teamSlots[id - id % TEAM];
	barrier();
	return v;
}

vec2 teamSum(vec2 v) { return uintBitsToFloat(teamFold(ADD_FLOATS, floatBitsToUint(v))); }
float teamMax(float v) { return uintBitsToFloat(teamFold(MAX_FLOATS, uvec2(floatBitsToUint(v), 0)).x); }

// Gives the sum of the values of the members before this one, in the order of teamRank, and the sum of all.
uint teamScan(uint how, uint v, out uint total) {
	total = v;
	if (TEAM == 1) return 0;
#ifdef SUBGROUPS
	if (TEAM == gl_WorkGroupSize.x) {
		uint before = how == ADD_FLOATS ? floatBitsToUint(subgroupExclusiveAdd(uintBitsToFloat(v))) : subgroupExclusiveAdd(v);
		total = subgroupFold(how, uvec2(v, 0)).x;
		if (gl_NumSubgroups == 1) return before;
		if (subgroupElect()) teamSlots[gl_SubgroupID].x = total;
		barrier();
		total = 0;
		for (uint s = 0; s < gl_NumSubgroups; s++) {
			if (s == gl_SubgroupID) before = add(how, total, before);
			total = add(how, total, teamSlots[s].x);
		}
		barrier();
		return before;
	}
#endif
	uint id = gl_LocalInvocationID.x, rank = id % TEAM;
	teamSlots[id].x = v;
	barrier();
	for (uint reach = 1; reach < TEAM; reach *= 2) {
		if (rank >= reach) v = add(how, teamSlots[id - reach].x, v);
		barrier();
		teamSlots[id].x = v;
		barrier();
	}
	total = teamSlots[id - rank + TEAM - 1].x;
	v = rank == 0 ? 0 : teamSlots[id - 1].x;
	barrier();
	return v;
}

// Subgroups need not follow the local ids, so the order of a scan is found by scanning.
uint teamRank() {
#ifdef SUBGROUPS
	uint total;
	if (TEAM == gl_WorkGroupSize.x) return teamScan(ADD_INTEGERS, 1, total);
#endif
	return gl_LocalInvocationID.x % TEAM;
}
