#version 450
// One of each thing that reflection must get right.
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(push_constant) uniform Params { int count; vec2 origin; uint steps[2]; layout(offset = 32) float late; };
layout(binding = 0) buffer Read { float read[]; };
layout(binding = 1) buffer Stored { float stored[]; };
layout(binding = 2) buffer Counted { uint counted; };
layout(binding = 3) uniform Constants { float constant; };
layout(binding = 5) buffer AsWords { uint asWords[]; };
layout(binding = 5) buffer AsFloats { float asFloats[]; };
layout(binding = 6) buffer Whole { float whole; };
layout(binding = 7) buffer Result { float result; };

void produce(out float value) { value = late; }

void main() {
	stored[count] = read[steps[1]] + origin.y + constant + modf(late, whole);
	asFloats[1] = float(asWords[0]);
	atomicMax(counted, 1);
	produce(result);
}
