#version 450
// A grid of f16 products with f32 sums on matrix units, all in registers. The factors come
// at run time and are scaled in each round, so no product can be shared or left out.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint DOWN = 1;
layout(constant_id = 2) const uint ACROSS = 1;
layout(constant_id = 3) const uint M = 16;
layout(constant_id = 4) const uint N = 16;
layout(constant_id = 5) const uint K = 16;

layout(push_constant) uniform Params { uint rounds; float one; };
layout(binding = 0) writeonly buffer Verdict { uint wrong; };
layout(binding = 1) readonly buffer Ones { uvec4 ones[]; };

#define FragmentC coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

void main() {
	coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a[DOWN];
	coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b[ACROSS];
	FragmentC sums[DOWN][ACROSS];
	[[unroll]] for (uint i = 0; i < DOWN; i++) {
		coopMatLoad(a[i], ones, i * M * K / 8, K / 8, gl_CooperativeMatrixLayoutRowMajor);
		[[unroll]] for (uint j = 0; j < ACROSS; j++) sums[i][j] = FragmentC(0.0);
	}
	[[unroll]] for (uint j = 0; j < ACROSS; j++) coopMatLoad(b[j], ones, j * N * K / 8, K / 8, gl_CooperativeMatrixLayoutColumnMajor);

	[[dont_unroll]] for (uint n = 0; n < rounds; n++) {
		[[unroll]] for (uint i = 0; i < DOWN; i++) {
			a[i] = a[i] * float16_t(one);
			[[unroll]] for (uint j = 0; j < ACROSS; j++) sums[i][j] = coopMatMulAdd(a[i], b[j], sums[i][j]);
		}
	}

	FragmentC total = FragmentC(0.0);
	[[unroll]] for (uint i = 0; i < DOWN; i++) {
		[[unroll]] for (uint j = 0; j < ACROSS; j++) total = total + sums[i][j];
	}
	for (int e = 0; e < total.length(); e++) {
		if (total[e] != float(rounds * K * DOWN * ACROSS)) wrong = 1;
	}
}
