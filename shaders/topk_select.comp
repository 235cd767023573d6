#version 450
// Sorts the p.count greatest entries of each piece of a line, padded with lowest ones, without sorting the piece.
// The p.count-th greatest of the members' own greatest entries is a bar that at least p.count entries
// reach, and usually few more. Each of those finds its place by counting the ones above it.
#include "topk.glsl"

// At most p.count members have entries that reach the bar, so this is at least 4 × DEPTH × p.count.
layout(constant_id = 6) const uint ROOM = 1;

shared uvec2 leaders[gl_WorkGroupSize.x], bar;
shared uvec2 candidates[ROOM];
shared uint candidateCount;

void main() {
	findPiece();
	if (!hasPiece) return; // the team is the whole workgroup
	uvec2 entries[4 * DEPTH], leader = uvec2(0);
	[[unroll]] for (uint q = 0; q < DEPTH; q++) {
		uint i = begin + 4 * (member + q * TEAM);
		uvec4 keys = X_TYPE == NONE ? uvec4(0) : keysOf(X_TYPE, xFour(i), false);
		[[unroll]] for (uint lane = 0; lane < 4; lane++) {
			// Sorted runs are dealt out one entry at a time, which spreads their heads over the members.
			uint at = X_TYPE == NONE ? begin + member + (4 * q + lane) * TEAM : i + lane;
			uvec2 entry = X_TYPE == NONE ? xPairs[INDEX(0, min(at, end - 1)) / 2] : uvec2(keys[lane], ~(p.first + at));
			entries[4 * q + lane] = entry = at < end ? entry : uvec2(0);
			if (isAbove(entry, leader)) leader = entry;
		}
	}
	leaders[member] = leader;
	if (member == 0) {
		bar = uvec2(0, 1);
		candidateCount = 0;
	}
	barrier();

	uint above = 0;
	for (uint other = 0; other < TEAM; other++) above += uint(isAbove(leaders[other], leader));
	if (above == p.count - 1 && leader.y != 0) bar = leader;
	barrier();

	uvec2 least = bar;
	[[unroll]] for (uint e = 0; e < 4 * DEPTH; e++) {
		if (!isAbove(least, entries[e])) candidates[atomicAdd(candidateCount, 1)] = entries[e];
	}
	barrier();

	uint count = candidateCount;
	for (uint i = member; i < max(count, p.count); i += TEAM) {
		uvec2 entry = i < count ? candidates[i] : uvec2(0);
		above = i < count ? 0 : i;
		for (uint other = 0; other < count && i < count; other++) above += uint(isAbove(candidates[other], entry));
		if (above < p.count) storeEntry(piece * p.count + above, entry);
	}
}
