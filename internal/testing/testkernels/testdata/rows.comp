#version 450
// A pass of a stream: each row gives its sum plus its index, and adds its sum to a total.
layout(local_size_x = 64) in;
layout(push_constant) uniform Params { uint width; };
layout(binding = 0) buffer Input { uint words[]; };
layout(binding = 1) buffer Output { uint sums[]; };
layout(binding = 2) uniform FirstRow { uvec2 firstRow; };
layout(binding = 3) buffer Total { uint total; };

void main() {
	uint row = gl_GlobalInvocationID.x, sum = 0;
	if (row >= sums.length()) return;
	for (uint i = 0; i < width; i++) sum += words[row * width + i];
	sums[row] = sum + firstRow.x + row;
	atomicAdd(total, sum);
}
