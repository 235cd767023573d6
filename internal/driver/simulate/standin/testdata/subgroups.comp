#version 450
// Each invocation writes the results of subgroup operations, in the order of subgroupCases in subgroups_test.go.
// variant old: --target-env=vulkan1.1
// variant new: --target-env=vulkan1.3
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) buffer Results { uint results[]; };

shared uint ofSubgroups[16];
uint count = 0;

void put(uint x) { results[count++ * gl_WorkGroupSize.x + gl_LocalInvocationIndex] = x; }

uint sum(uint x) { return subgroupAdd(x); }

void main() {
	uint x = values[gl_LocalInvocationIndex], lane = gl_SubgroupInvocationID;
	put(gl_SubgroupSize << 24 | gl_NumSubgroups << 16 | gl_SubgroupID << 8 | lane);
	put(uint(subgroupMax(vec2(x, -float(x))).x));
	put(subgroupInclusiveAdd(x));
	put(subgroupExclusiveXor(x));
	put(subgroupClusteredAdd(x, 4) + subgroupClusteredMin(x, 16));
	put(subgroupShuffleXor(x, 9));
	uint above = subgroupShuffleUp(x, 3);
	put(lane >= 3 ? above : subgroupBallotBitCount(gl_SubgroupLeMask));
	uvec4 odd = subgroupBallot(x % 2 == 1);
	put(subgroupBallotExclusiveBitCount(odd) << 16 | subgroupBallotFindMSB(odd) << 8 | subgroupBallotFindLSB(odd & gl_SubgroupGeMask) & 0xff);
	put(uint(subgroupAny(x == 5)) << 2 | uint(subgroupAllEqual(x / 200)) << 1 | uint(subgroupInverseBallot(odd)));

	// Some lanes of each octet, and none of the first.
	uint some = 0;
	if (lane >= 8 && lane % 3 == 0) some = sum(x) + subgroupBroadcastFirst(x) + uint(subgroupElect());
	put(some);

	// The lanes that skip the second sum must not start the next round alone.
	uint rounds = 0;
	for (uint i = 0; i < 2 + gl_SubgroupID; i++) {
		rounds += sum(x + i);
		if (lane / 8 == i % 2) rounds += subgroupMin(x);
	}
	put(rounds);

	// The subgroups have taken different numbers of turns by now.
	if (lane == 0) ofSubgroups[gl_SubgroupID] = rounds;
	barrier();
	put(ofSubgroups[gl_NumSubgroups - 1 - gl_SubgroupID]);

	put(0);
	if (lane < 11) return;
	count--;
	put(sum(x));
}
