#version 450
// One subgroup works out 2AB + C + 1, and stores it as it is and in f16. B passes through shared memory.
// Each matrix has a region of 2,048 bytes, in which its lines are 80 apart.
// variant uvec4: -DITEM=uvec4 -DITEM_BYTES=16 -DSUM=float
// variant vec4: -DITEM=vec4 -DITEM_BYTES=16 -DSUM=float
// variant uint: -DITEM=uint -DITEM_BYTES=4 -DSUM=float
// variant float: -DITEM=float -DITEM_BYTES=4 -DSUM=float
// variant f16: -DITEM=float16_t -DITEM_BYTES=2 -DSUM=float16_t
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint M = 16;
layout(constant_id = 2) const uint N = 16;
layout(constant_id = 3) const uint K = 16;
layout(constant_id = 4) const int LAYOUT = gl_CooperativeMatrixLayoutRowMajor;
layout(constant_id = 5) const uint MISTAKE = 0;
layout(binding = 0) readonly buffer Operands { ITEM operands[]; };
layout(binding = 1) buffer Results { ITEM results[]; };

const uint ASSUMES_ORDER = 1, MISALIGNED = 2, OUTSIDE = 3, UNEVEN = 4;
const uint REGION = 2048 / ITEM_BYTES, STRIDE = 80 / ITEM_BYTES;

#define Sums coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

shared ITEM staged[REGION];

void main() {
	uint lane = gl_SubgroupInvocationID;
	for (uint i = lane; i < REGION; i += gl_SubgroupSize) staged[i] = operands[REGION + i];
	subgroupBarrier();

	coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a;
	coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b;
	Sums c;
	coopMatLoad(a, operands, MISTAKE == MISALIGNED ? 1 : MISTAKE == UNEVEN ? lane * STRIDE % 40 : 0, STRIDE, LAYOUT);
	coopMatLoad(b, staged, MISTAKE == OUTSIDE ? REGION / 2 : 0, STRIDE, LAYOUT);
	coopMatLoad(c, operands, 2 * REGION, STRIDE, LAYOUT);
	Sums d = coopMatMulAdd(-a, b * float16_t(-2), c + c) - c * Sums(1);
	for (int i = 0; i < d.length(); i++) d[i] += SUM(1);

	coopMatStore(d, results, 0, STRIDE, LAYOUT);
	coopMatStore(coopmat<float16_t, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(d), results, REGION, STRIDE, LAYOUT);
#if ITEM_BYTES == 4
	// The order that lavapipe has, and AMD's cards: a lane for each column.
	subgroupBarrier();
	for (int i = 0; MISTAKE == ASSUMES_ORDER && i < d.length(); i++) {
		uint element = i * gl_SubgroupSize + lane;
		results[element / N * STRIDE + element % N] = ITEM(d[i]);
	}
#endif
}
