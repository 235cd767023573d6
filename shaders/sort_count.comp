#version 450
// Counts the entries of each digit in each tile.
#define ONLY_READS
#include "sort_digits.glsl"

layout(binding = 1) writeonly buffer Table { uint table[]; };

shared uint counts[DIGITS];

void main() {
	if (!findTile()) return;
	uint id = gl_LocalInvocationID.x;
	for (uint digit = id; digit < DIGITS; digit += gl_WorkGroupSize.x) counts[digit] = 0;
	barrier();
	// All loads are under way before the first atomic waits for one.
	uint digits[ITEMS], first = tile * TILE + id;
	[[unroll]] for (uint k = 0; k < ITEMS; k++) digits[k] = digitOf(loadEntry(line, min(first + k * gl_WorkGroupSize.x, p.size - 1)));
	[[unroll]] for (uint k = 0; k < ITEMS; k++) atomicAdd(counts[digits[k]], uint(first + k * gl_WorkGroupSize.x < p.size));
	barrier();
	for (uint digit = id; digit < DIGITS; digit += gl_WorkGroupSize.x) table[inTable(digit)] = counts[digit];
}
