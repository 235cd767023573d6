#version 450
// Adds to the counts of some bins. With SHARED_BINS, a workgroup counts one of a line's p.pieces in shared memory first.
// Without, it takes p.span elements of all the lines end to end, which suits short lines and many bins.
layout(local_size_x_id = 0) in;
#include "bits.glsl"
#include "elements.glsl"
#include "scoria_index.glsl"

layout(constant_id = 1) const uint SHARED_BINS = 0;
layout(constant_id = 2) const uint WORDS = 1;
layout(constant_id = 3) const uint FLOAT_TYPE = 0; // or zero for integers, which are their own bins

layout(push_constant) uniform Params {
	uint lines, inners, size;
	uint span, pieces;
	uint firstBin, bins; // of this step
	uint lastBin;        // that an element can be in
	float low, high, width, binsInUnit;
	Place source, counts;
} p;

BITS_INPUT(source, 0, WORDS)
layout(binding = 1) buffer Counts { uint counts[]; };

shared uint sharedCounts[SHARED_BINS + uint(SHARED_BINS == 0)];

const uint NO_BIN = ~0u;

// Orders floats by their bits, because a compiler may assume that they are finite. NaN lies beyond the infinities.
int orderOf(float x) {
	int bits = floatBitsToInt(x);
	return bits < 0 ? -(bits & 0x7fffffff) : bits;
}

uint binOf(uvec3 bits) {
	if (FLOAT_TYPE == 0) return bits.y == 0 && bits.x <= p.lastBin ? bits.x : NO_BIN;
	float x = toFloat(FLOAT_TYPE, bits.x);
	bool isInside = orderOf(x) >= orderOf(p.low) && orderOf(x) <= orderOf(p.high);
	// The quotient may be rounded across an edge, so the edges themselves decide.
	float distance = isInside ? x - p.low : 0, bin = floor(distance * p.binsInUnit);
	bin += float(distance >= (bin + 1) * p.width) - float(distance < bin * p.width);
	return isInside ? min(uint(bin), p.lastBin) : NO_BIN;
}

uint binAt(uvec2 line, uint i) { return binOf(sourceLoad(addressOf(p.source, line, i), p.source.packing)) - p.firstBin; }

void countInPlace() {
	uint all = p.lines * p.size;
	if (scoriaGroup() > (all - 1) / p.span) return;
	uint first = scoriaGroup() * p.span, size = min(all - first, p.span);
	for (uint i = gl_LocalInvocationID.x; i < size; i += gl_WorkGroupSize.x) {
		uint number = (first + i) / p.size;
		uvec2 line = lineAt(number, p.inners, p.lines);
		uint bin = binAt(line, first + i - number * p.size);
		if (bin < p.bins) atomicAdd(counts[addressOf(p.counts, line, bin)], 1);
	}
}

void countShared() {
	uint id = gl_LocalInvocationID.x, number = scoriaGroup() / p.pieces;
	if (number >= p.lines) return;
	uvec2 line = lineAt(number, p.inners, p.lines);
	uint first = (scoriaGroup() - number * p.pieces) * p.span, size = min(p.size - first, p.span);
	for (uint bin = id; bin < p.bins; bin += gl_WorkGroupSize.x) sharedCounts[bin] = 0;
	barrier();
	// Four loads are under way before an atomic waits for one.
	for (uint i = id; i < size; i += 4 * gl_WorkGroupSize.x) {
		uvec4 at = i + uvec4(0, 1, 2, 3) * gl_WorkGroupSize.x, loaded = first + min(at, size - 1);
		uvec4 bins = uvec4(binAt(line, loaded.x), binAt(line, loaded.y), binAt(line, loaded.z), binAt(line, loaded.w));
		if (bins.x < p.bins) atomicAdd(sharedCounts[bins.x], 1);
		if (bins.y < p.bins && at.y < size) atomicAdd(sharedCounts[bins.y], 1);
		if (bins.z < p.bins && at.z < size) atomicAdd(sharedCounts[bins.z], 1);
		if (bins.w < p.bins && at.w < size) atomicAdd(sharedCounts[bins.w], 1);
	}
	barrier();
	for (uint bin = id; bin < p.bins; bin += gl_WorkGroupSize.x) {
		uint count = sharedCounts[bin];
		if (count > 0) atomicAdd(counts[addressOf(p.counts, line, bin)], count);
	}
}

void main() {
	if (SHARED_BINS == 0) countInPlace();
	else countShared();
}
