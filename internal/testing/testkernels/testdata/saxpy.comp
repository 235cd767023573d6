#version 450
// No qualifiers: reflection must see for itself that only y is written.
layout(local_size_x = 64) in;
layout(push_constant) uniform Params { float a; };
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (i < y.length()) y[i] += a * x[i];
}
