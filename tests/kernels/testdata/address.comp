#version 450
// Each adds to y a multiple of x.
// variant pushed: -DPUSHED
// variant words: -DWORDS
// variant table: -DTABLE
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 64) in;
#define i gl_GlobalInvocationID.x
layout(buffer_reference) buffer Words { uint at[]; };

#if defined(PUSHED)
layout(push_constant) uniform Params { Words x, y; uint factor; };
void main() { y.at[i] += factor * x.at[i]; }
#elif defined(WORDS)
layout(push_constant) uniform Params { uvec2 x, y; uint factor; };
void main() { Words(y).at[i] += factor * Words(x).at[i]; }
#else
layout(buffer_reference) buffer Table { Words rows[]; };
layout(binding = 0) uniform Job { Table table; uint factor; };
void main() { table.rows[1].at[i] += factor * table.rows[0].at[i]; }
#endif
