#version 450
// variant debugged: -DSAMPLED -gVS
// variant written: -DWRITTEN
// variant read: -DREAD
#extension GL_EXT_shader_image_load_formatted : enable
layout(local_size_x = 1) in;

#if defined(SAMPLED)
layout(binding = 0, r32f) uniform image2D to;
layout(binding = 1) uniform texture2D from;
layout(binding = 2) uniform sampler nearest;
void put(ivec2 at, vec4 texel) { imageStore(to, at, texel); }
void main() { put(ivec2(gl_GlobalInvocationID.xy), textureLod(sampler2D(from, nearest), vec2(0), 0)); }
#elif defined(WRITTEN)
layout(binding = 0) writeonly uniform image2D to;
void main() { imageStore(to, ivec2(0), vec4(3)); }
#else
layout(binding = 0) uniform image2D to;
void main() { imageStore(to, ivec2(0), 3 + imageLoad(to, ivec2(0))); }
#endif
