#version 450
// Integer arithmetic, so that a model in Go agrees exactly and the order of steps shows.
layout(local_size_x = 64) in;
layout(push_constant) uniform Params { uint keep; uint scale; uint add; };
layout(binding = 0) buffer Source { uint src[]; };
layout(binding = 1) buffer Target { uint dst[]; };

void main() {
	uint i = gl_GlobalInvocationID.x;
	if (i < dst.length()) dst[i] = keep * dst[i] + scale * src[i % src.length()] + add;
}
