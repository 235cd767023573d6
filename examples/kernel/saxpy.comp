#version 450
layout(local_size_x = 128) in;
#include "scoria_index.glsl"

layout(push_constant) uniform Params { float a; };
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };

void main() {
	uint i;
	if (scoriaItem(y.length(), i)) y[i] += a * x[i];
}
