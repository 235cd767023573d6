#version 450
// The same as affine.hlsl.
// variant glsl:
// variant newest: --target-env=vulkan1.3
layout(local_size_x = 32) in;
layout(push_constant) uniform Params { vec2 weights; uint count; };
layout(constant_id = 3) const float SCALE = 1;
layout(binding = 0) uniform Settings { float shift; };
layout(binding = 1) buffer Points { vec2 points[]; };
layout(binding = 2) buffer Results { float results[]; };
layout(binding = 3) buffer Visits { uint visits; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (i >= count) return;
	results[i] = SCALE * dot(points[i], weights) + shift;
	atomicAdd(visits, 1);
}
