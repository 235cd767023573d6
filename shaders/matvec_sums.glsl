// How the invocations of matvec.comp add up their sums.

// At least so many add theirs before any are shared, which bounds the room for each quad of sums.
const uint LEAST_MERGED = LANES < 4 ? LANES : 4, PARTS = INVOCATIONS / LEAST_MERGED;

// Sets id, and tells whether it follows the subgroups, as it can if each is full.
bool findPlace() {
	id = gl_LocalInvocationID.x;
#ifdef SUBGROUPS
	if (gl_NumSubgroups * gl_SubgroupSize == INVOCATIONS && gl_SubgroupSize >= LEAST_MERGED) {
		id = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
		return true;
	}
#endif
	return false;
}

uvec4 quadOfSums(uint i) { return floatBitsToUint(vec4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3])); }

// Each of these leaves the sums of some adjacent invocations of a team with the first, and returns how many they are.
uint mergeInSharedMemory() {
	[[unroll]] for (uint i = 0; i < (LANES > 1 ? SUMS : 0); i += 4) {
		staged[id] = quadOfSums(i);
		barrier();
		vec4 total = vec4(0);
		[[unroll]] for (uint j = 0; j < LEAST_MERGED; j++) total += uintBitsToFloat(staged[id - id % LEAST_MERGED + j]);
		[[unroll]] for (uint j = 0; j < 4; j++) sums[i + j] = total[j];
		barrier();
	}
	return LEAST_MERGED;
}

#ifdef SUBGROUPS
uint mergeInSubgroups() {
	if (gl_SubgroupSize <= LANES) {
		[[unroll]] for (uint i = 0; i < SUMS; i++) sums[i] = subgroupAdd(sums[i]);
		return gl_SubgroupSize;
	}
	[[unroll]] for (uint reach = 1; reach < LANES; reach *= 2) {
		[[unroll]] for (uint i = 0; i < SUMS; i++) sums[i] += subgroupShuffleXor(sums[i], reach);
	}
	return LANES;
}
#else
#define mergeInSubgroups() LANES
#endif

// Leaves the sums in shared memory in parts, and returns how many invocations each part is from.
uint shareSums(bool inSubgroups) {
	uint merged = inSubgroups ? mergeInSubgroups() : mergeInSharedMemory();
	if (id % merged == 0) {
		[[unroll]] for (uint i = 0; i < SUMS; i += 4) staged[i / 4 * PARTS + id / merged] = quadOfSums(i);
	}
	barrier();
	return merged;
}

float sharedSum(uint i, uint firstPart, uint parts) {
	float sum = 0;
	for (uint part = 0; part < parts; part++) sum += uintBitsToFloat(staged[i / 4 * PARTS + firstPart + part][i % 4]);
	return sum;
}
