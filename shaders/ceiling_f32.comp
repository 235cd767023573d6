#version 450
// Independent chains of multiply-adds. The factor comes at run time and decides a store, so none can be left out.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHAINS = 1;
layout(constant_id = 2) const uint UNROLLED = 1;

layout(push_constant) uniform Params { uint rounds; float one; };
layout(binding = 0) writeonly buffer Verdict { uint wrong; };

void main() {
	float chains[CHAINS], start = float(gl_LocalInvocationID.x);
	[[unroll]] for (uint c = 0; c < CHAINS; c++) chains[c] = start + float(c);
	[[dont_unroll]] for (uint i = 0; i < rounds; i++) {
		[[unroll]] for (uint u = 0; u < UNROLLED; u++) {
			[[unroll]] for (uint c = 0; c < CHAINS; c++) chains[c] = fma(chains[c], one, one);
		}
	}
	bool right = true;
	[[unroll]] for (uint c = 0; c < CHAINS; c++) right = right && chains[c] == start + float(c + rounds * UNROLLED);
	if (!right) wrong = 1;
}
