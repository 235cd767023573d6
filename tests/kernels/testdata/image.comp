#version 450
// variant mirror: -DMIRROR
// variant sample: -DSAMPLE
// variant apart: -DAPART
// variant volume: -DVOLUME
// variant layers: -DLAYERS
// variant count: -DCOUNT
// variant shadow: -DSHADOW
layout(local_size_x = 8, local_size_y = 4) in;
#define at ivec2(gl_GlobalInvocationID.xy)

#if defined(MIRROR)
layout(binding = 0, rgba8) uniform image2D from;
layout(binding = 1, rgba8) uniform image2D to;
void main() {
	ivec2 size = imageSize(to);
	if (all(lessThan(at, size))) imageStore(to, at, imageLoad(from, ivec2(size.x - 1 - at.x, at.y)).gbra);
}
#elif defined(SAMPLE) || defined(SHADOW)
// Eight points along x, from half a width before the image to half a width behind it.
layout(binding = 1) buffer Result { float result[]; };
#define POINT vec2(at.x / 4.0 - 0.375, 0.5)
#ifdef SAMPLE
layout(binding = 0) uniform sampler2D picture;
void main() { if (at.y == 0) result[at.x] = textureLod(picture, POINT, 0).x; }
#else
layout(binding = 0) uniform sampler2DShadow picture;
void main() { result[at.x] = textureLod(picture, vec3(POINT, 0), 0); }
#endif
#elif defined(APART)
layout(binding = 0) uniform texture3D volumes[2];
layout(binding = 1) uniform sampler smoothly;
layout(binding = 2) uniform samplerCube sky;
layout(binding = 3) buffer Result { float result[]; };
void main() {
	if (at != ivec2(0)) return;
	result[0] = textureLod(sampler3D(volumes[0], smoothly), vec3(0.5), 0).x;
	result[1] = textureLod(sampler3D(volumes[1], smoothly), vec3(0.5), 0).x;
	result[2] = textureLod(sky, vec3(0, -1, 0), 0).x;
}
#elif defined(COUNT)
layout(binding = 0, r32ui) uniform uimage2D counts;
void main() { imageAtomicAdd(counts, at % imageSize(counts), 1); }
#else
#ifdef VOLUME
layout(binding = 0, r32ui) uniform uimage3D cells;
#else
layout(binding = 0, r32ui) uniform uimage2DArray cells;
#endif
void main() {
	ivec3 cell = ivec3(gl_GlobalInvocationID);
	if (all(lessThan(cell, imageSize(cells)))) imageStore(cells, cell, imageLoad(cells, cell) + cell.x + 100 * cell.y + 10000 * cell.z);
}
#endif
