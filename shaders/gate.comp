#version 450
// Writes the numbers of workgroups for the steps of a region: their own if its condition holds, and otherwise zeroes.
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Condition { uint condition[]; };
layout(binding = 1) readonly buffer Factors { uint factors[]; };
layout(binding = 2) writeonly buffer Counts { uint counts[]; };
layout(push_constant) uniform Params {
	uint firstByte, endByte, negated; // of the condition
	int firstFactor;                  // of three that multiply each grid, or negative for none
	uint words;
	uint grids[27];
};

void main() {
	uint bits = 0;
	for (uint i = firstByte; i < endByte; i++) bits |= bitfieldExtract(condition[i / 4], int(i % 4 * 8), 8);
	bool holds = (bits != 0) != (negated != 0);
	for (uint i = 0; i < words; i++) {
		uint count = holds ? grids[i] : 0;
		if (firstFactor >= 0) count *= factors[firstFactor + i % 3];
		counts[i] = count;
	}
}
