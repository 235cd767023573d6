#version 450
// variant sets: -DSETS
// variant array: -DARRAY
// variant texels: -DTEXELS
// variant aliases: -DALIASES
// variant unbounded: -DUNBOUNDED
#extension GL_EXT_nonuniform_qualifier : enable
#extension GL_EXT_samplerless_texture_functions : enable
layout(local_size_x = 64) in;
#define i gl_GlobalInvocationID.x

#if defined(SETS)
layout(set = 0, binding = 1) buffer First { uint first[]; };
layout(set = 2, binding = 0) buffer Second { uint words[]; } second;
layout(set = 2, binding = 3) buffer Sums { uint sums[]; };
layout(set = 3, binding = 0) uniform Factor { uint factor; };
void main() { sums[i] = first[i] + factor * second.words[i]; }
#elif defined(ARRAY)
layout(binding = 0) buffer Terms { uint words[]; } terms[3];
layout(binding = 1) buffer Sums { uint sums[]; };
void main() { sums[i] = terms[0].words[i] + 2 * terms[1].words[i] + 3 * terms[2].words[i]; }
#elif defined(TEXELS)
layout(binding = 0) uniform textureBuffer colours;
layout(binding = 1, r32f) uniform imageBuffer sums;
void main() { imageStore(sums, int(i), vec4(round(255 * dot(texelFetch(colours, int(i)), vec4(1))))); }
#elif defined(ALIASES)
layout(binding = 0) readonly buffer Floats { float floats[]; };
layout(binding = 0) writeonly buffer Words { uint words[]; };
void main() { words[i] = uint(floats[i]); }
#else
layout(binding = 0) buffer Terms { uint words[]; } terms[];
void main() { terms[nonuniformEXT(i)].words[0] = 1; }
#endif
