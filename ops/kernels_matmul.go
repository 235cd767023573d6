package ops

const matMulFamily family = "matmul"

// The sizes are powers of two. A part belongs to a subgroup in the cooperative kernel, and to an invocation in the tiled one.
// Drivers that run on the CPU only imitate matrix units, and more slowly than they run the tiled kernel.
var matMulVariants = []variant{
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 128, columns: 256, depth: 32, partRows: 64, partColumns: 64, unrolled: 32}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 128, columns: 128, depth: 32, partRows: 64, partColumns: 64, unrolled: 32}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 128, columns: 128, depth: 64, partRows: 64, partColumns: 32, unrolled: 64}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 128, columns: 128, depth: 32, partRows: 32, partColumns: 32, unrolled: 32}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 64, columns: 128, depth: 64, partRows: 32, partColumns: 32, unrolled: 64}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 64, columns: 64, depth: 64, partRows: 32, partColumns: 32, unrolled: 64}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 64, columns: 64, depth: 32, partRows: 32, partColumns: 32, unrolled: 32}},
	{matMulFamily, "matmul_cooperative", cooperativeMatrix, gpu, tile{rows: 32, columns: 32, depth: 64, partRows: 16, partColumns: 16, unrolled: 64}},

	{matMulFamily, "matmul_tiled_fused", 0, gpu, tile{rows: 128, columns: 128, depth: 16, partRows: 8, partColumns: 8, unrolled: 16}},
	{matMulFamily, "matmul_tiled_fused", 0, gpu, tile{rows: 128, columns: 128, depth: 16, partRows: 16, partColumns: 8, unrolled: 8}},
	{matMulFamily, "matmul_tiled_fused", 0, gpu, tile{rows: 128, columns: 256, depth: 8, partRows: 16, partColumns: 8, unrolled: 8}},
	{matMulFamily, "matmul_tiled_fused", 0, gpu, tile{rows: 64, columns: 128, depth: 16, partRows: 8, partColumns: 8, unrolled: 16}},
	{matMulFamily, "matmul_tiled_fused", 0, gpu, tile{rows: 64, columns: 64, depth: 16, partRows: 8, partColumns: 4, unrolled: 16}},
	{matMulFamily, "matmul_tiled_fused", 0, gpu, tile{rows: 32, columns: 32, depth: 32, partRows: 4, partColumns: 4, unrolled: 32}},
	{matMulFamily, "matmul_tiled_fused", 0, cpu, tile{rows: 128, columns: 128, depth: 8, partRows: 16, partColumns: 16, unrolled: 1}},
	{matMulFamily, "matmul_tiled_fused", 0, cpu, tile{rows: 32, columns: 32, depth: 8, partRows: 8, partColumns: 8, unrolled: 1}},
}
