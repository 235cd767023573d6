#version 450
// Copies packs. Each is changed on the way, so that memory holds nothing that a device could compress.
#extension GL_GOOGLE_include_directive : require

layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
layout(constant_id = 1) const uint PACKS = 1; // for each invocation

layout(push_constant) uniform Params { uint count; };
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Target { uvec4 target[]; };

void main() {
	uint i = scoriaGroup() * gl_WorkGroupSize.x * PACKS + gl_LocalInvocationID.x;
	for (uint n = 0; n < PACKS && i < count; n++, i += gl_WorkGroupSize.x) {
		target[i] = source[i] + i * uvec4(0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f);
	}
}
