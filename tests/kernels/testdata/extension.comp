#version 450
// variant vendor: -DVENDOR
// variant older: -DOLDER
#extension GL_AMD_shader_trinary_minmax : enable
#extension GL_ARB_shader_ballot : enable
#extension GL_ARB_shader_group_vote : enable
layout(local_size_x = 1) in;
layout(binding = 0) buffer Word { uint word; };

#ifdef VENDOR
void main() { word = mid3(word, 1u, 9u); }
#else
void main() { word = readFirstInvocationARB(word) + uint(anyInvocationARB(word > 0)); }
#endif
