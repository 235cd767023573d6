#version 450
// variant plane: -DPLANE
// variant lanes: -DLANES
// variant numbered: -DNUMBERED
// variant place: -DPLACE
// variant stencil: -DSTENCIL
layout(binding = 0) buffer Result { uint result[]; };

#if defined(PLANE)
layout(local_size_x = 8, local_size_y = 4, local_size_z = 2) in;
layout(push_constant) uniform Params { uvec3 size; };
void main() {
	uvec3 at = gl_GlobalInvocationID;
	if (at.x < size.x && at.y < size.y && at.z < size.z) result[(at.z * size.y + at.y) * size.x + at.x]++;
}
#elif defined(LANES)
// Two lanes work on each item.
layout(local_size_x = 8, local_size_y = 2) in;
void main() { atomicAdd(result[gl_GlobalInvocationID.x], 1 + gl_LocalInvocationID.y); }
#elif defined(NUMBERED)
// It numbers the invocations of a grid of any shape.
layout(local_size_x = 8, local_size_y = 2) in;
void main() {
	uint i = gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x + gl_GlobalInvocationID.x;
	if (i < result.length()) result[i] += i;
}
#elif defined(PLACE)
layout(local_size_x = 2) in;
void main() {
	uvec3 count = gl_NumWorkGroups;
	uint group = (gl_WorkGroupID.z * count.y + gl_WorkGroupID.y) * count.x + gl_WorkGroupID.x;
	result[2 * group + gl_LocalInvocationID.x] += gl_GlobalInvocationID[gl_LocalInvocationID.x] + count.x;
}
#else
// Each row is the sum of those a radius above and below it, or of the first and the last that it is given.
layout(local_size_x = 64) in;
layout(push_constant) uniform Params { int width, before, rows, after, radius; };
layout(binding = 1) buffer Cells { uint cells[]; };
void main() {
	int i = int(gl_GlobalInvocationID.x), x = i % width, y = before + i / width;
	if (i < rows * width) result[i] = cells[max(y - radius, 0) * width + x] + cells[min(y + radius, before + rows + after - 1) * width + x];
}
#endif
