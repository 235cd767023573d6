#version 450
layout(local_size_x = 128) in;
#include "scoria_index.glsl"

layout(binding = 0) buffer Points { vec4 points[]; };
layout(binding = 1) buffer Lengths { float lengths[]; };

void main() {
	uint i;
	if (scoriaItem(lengths.length(), i)) lengths[i] = length(points[i]);
}
