package ops

const (
	gatherFamily  family = "gather"
	scatterFamily family = "scatter_add"
	matVecFamily  family = "matvec"
)

var weightVariants = []variant{
	{family: gatherFamily, shader: "gather", tile: tile{invocations: 128}},
	{family: scatterFamily, shader: "scatter_add", tile: tile{invocations: 128, rows: 4}},

	// A workgroup takes up to rows vectors and columns rows of weights, and stages depth values at a
	// time. An invocation loads unrolled packs at once from each of partColumns rows.
	{family: matVecFamily, shader: "matvec_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 128, rows: 8, columns: 16, depth: 2048, partColumns: 4, unrolled: 2}},
	{family: matVecFamily, shader: "matvec_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 256, rows: 8, columns: 32, depth: 4096, partColumns: 4, unrolled: 1}},
	{family: matVecFamily, shader: "matvec_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 128, rows: 1, columns: 2, depth: 2048, partColumns: 1, unrolled: 3}},
	{family: matVecFamily, shader: "matvec_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 128, rows: 2, columns: 4, depth: 2048, partColumns: 2, unrolled: 1}},
	{family: matVecFamily, shader: "matvec_int8", needs: subgroupArithmetic | integerDot, only: gpu, tile: tile{invocations: 128, rows: 8, columns: 16, depth: 8192, partColumns: 4, unrolled: 1}},
	{family: matVecFamily, shader: "matvec_plain", only: gpu, tile: tile{invocations: 64, rows: 8, columns: 32, depth: 2048, partColumns: 4, unrolled: 1}},
	{family: matVecFamily, shader: "matvec_plain", only: cpu, tile: tile{invocations: 16, rows: 8, columns: 64, depth: 2048, partColumns: 4, unrolled: 1}},
	{family: matVecFamily, shader: "matvec_bare", tile: tile{invocations: 64, rows: 8, columns: 32, depth: 2048, partColumns: 4, unrolled: 1}},
}
