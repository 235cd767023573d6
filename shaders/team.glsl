// Reductions over a team of TEAM adjacent invocations. The whole workgroup must call them together.
// With SUBGROUPS defined, a team that is the whole workgroup uses subgroup arithmetic.
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

// Ways to combine pairs of floats, each of the two apart.
const uint ADD = 0, MAX = 1;

shared vec2 teamSlots[gl_WorkGroupSize.x];

vec2 combine(uint how, vec2 a, vec2 b) { return how == ADD ? a + b : max(a, b); }

// Gives every member the combination of all their values.
vec2 teamFold(uint how, vec2 v) {
	if (TEAM == 1) return v;
#ifdef SUBGROUPS
	if (TEAM == gl_WorkGroupSize.x) {
		if (how == ADD) v = subgroupAdd(v);
		else v = subgroupMax(v);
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

vec2 teamSum(vec2 v) { return teamFold(ADD, v); }
float teamMax(float v) { return teamFold(MAX, vec2(v, 0)).x; }
