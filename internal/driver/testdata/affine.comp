#version 450
// Uses each way to reach a kernel: storage and uniform buffers, push and specialization constants.

layout(local_size_x_id = 0) in;
layout(constant_id = 7) const uint scale = 1;
layout(binding = 0) buffer Values { uint values[]; };
layout(binding = 2) uniform Offset { uint offset; };
layout(push_constant) uniform Push { uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) values[i] = values[i] * scale + offset;
}
