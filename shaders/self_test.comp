#version 450
// Work whose answer pipeline/selftest.go knows: integers, exact floats, and an exchange through shared memory.
const uint invocations = 64;
layout(local_size_x = invocations) in;
layout(binding = 0) writeonly buffer Answers { uint answers[]; };
layout(push_constant) uniform Params { uint seed; };

shared float squares[invocations];

void main() {
    uint i = gl_LocalInvocationID.x;
    squares[i] = float(i) * float(i) + 1.0;
    barrier();
    answers[i] = seed * uint(squares[invocations - 1 - i]) + i;
}
