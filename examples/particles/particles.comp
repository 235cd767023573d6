#version 450
// variant pull: -DPULL
// variant move: -DMOVE
// variant shade: -DSHADE
layout(local_size_x = 128) in;
#include "scoria_index.glsl"

layout(push_constant) uniform Params { uint bodies, width, height; float step; };
layout(binding = 0) buffer Places { vec4 places[]; }; // and masses
layout(binding = 1) buffer Speeds { vec4 speeds[]; }; // and galaxies, 0 or 1
layout(binding = 2) buffer Light { uint light[]; };   // of each galaxy, for each pixel
layout(binding = 3, rgba8) uniform writeonly image2D picture;

#ifdef PULL
shared vec4 others[gl_WorkGroupSize.x];

// Every body pulls every other. They pass through shared memory, a workgroup's worth at a time.
void main() {
	uint i, lane = gl_LocalInvocationID.x;
	bool isBody = scoriaItem(bodies, i);
	vec3 here = places[isBody ? i : 0].xyz, pull = vec3(0);
	for (uint first = 0; first < bodies; first += gl_WorkGroupSize.x) {
		others[lane] = first + lane < bodies ? places[first + lane] : vec4(0);
		barrier();
		for (uint j = 0; j < gl_WorkGroupSize.x; j++) {
			vec3 toward = others[j].xyz - here;
			float nearness = inversesqrt(dot(toward, toward) + 0.004); // softened, so that close passes stay finite
			pull += toward * (others[j].w * nearness * nearness * nearness);
		}
		barrier();
	}
	if (isBody) speeds[i].xyz += step * pull;
}
#endif

#ifdef MOVE
void main() {
	uint i;
	if (!scoriaItem(bodies, i)) return;
	places[i].xyz += step * speeds[i].xyz;
	vec2 centre = vec2(width, height) / 2 + places[i].xy * height / 3;
	for (int k = 0; k < 9; k++) {
		ivec2 at = ivec2(floor(centre)) + ivec2(k % 3 - 1, k / 3 - 1);
		vec2 off = vec2(at) + 0.5 - centre;
		if (all(lessThan(uvec2(at), uvec2(width, height)))) {
			atomicAdd(light[2 * (at.y * width + at.x) + uint(speeds[i].w)], uint(1024 * exp(-dot(off, off))));
		}
	}
}
#endif

#ifdef SHADE
// Light fades and is not cleared, which leaves trails.
void main() {
	uint i;
	if (!scoriaItem(width * height, i)) return;
	uint warm = light[2 * i], cold = light[2 * i + 1];
	vec3 glow = (warm * vec3(1, 0.45, 0.15) + cold * vec3(0.2, 0.5, 1)) / (16 * sqrt(float(bodies)));
	imageStore(picture, ivec2(i % width, i / width), vec4(1 - exp(-glow - vec3(0.02, 0.02, 0.04)), 1));
	light[2 * i] = warm * 3 / 4;
	light[2 * i + 1] = cold * 3 / 4;
}
#endif
