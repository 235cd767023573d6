#version 450
// Adds one to each item, so that one that runs twice or never shows.
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
layout(binding = 0) readonly buffer Count { uint count; };
layout(binding = 1) buffer Items { uint items[]; };

void main() {
	uint i;
	if (scoriaItem(count, i)) atomicAdd(items[i], 1);
}
