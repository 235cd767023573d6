#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 128) in;
layout(push_constant) uniform P { int n; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer S { float sums[]; };
shared float partial[32];

void main() {
    float own = 0;
    for (int i = int(gl_GlobalInvocationID.x); i < n; i += int(gl_NumWorkGroups.x * gl_WorkGroupSize.x)) own += x[i];
    own = subgroupAdd(own);
    if (gl_SubgroupInvocationID == 0) partial[gl_SubgroupID] = own;
    barrier();
    if (gl_LocalInvocationID.x == 0) {
        float sum = 0;
        for (int i = 0; i < int(gl_NumSubgroups); i++) sum += partial[i];
        sums[gl_WorkGroupID.x] = sum;
    }
}
