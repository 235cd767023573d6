package ops

const (
	normalizeFamily family = "normalize"
	reduceFamily    family = "reduce"
	scanFamily      family = "scan"
	selectFamily    family = "topk_select"
	mergeFamily     family = "topk_merge"
)

// In the first three families, invocations bounds a team, which grows when a member would have more than
// partColumns quads. Depth is how many quads an invocation has in registers; with none, it reads a row again.
var rowVariants = []variant{
	{family: normalizeFamily, shader: "normalize_subgroup", needs: subgroupArithmetic, only: cpu, tile: tile{invocations: 8, partColumns: 32}},
	{family: normalizeFamily, shader: "normalize_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 512, depth: 8, partColumns: 4}},
	{family: normalizeFamily, shader: "normalize_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 128, depth: 8, partColumns: 4}},
	{family: normalizeFamily, shader: "normalize_plain", tile: tile{invocations: 128, depth: 8, partColumns: 4}},

	{family: reduceFamily, shader: "reduce_subgroup", needs: subgroupArithmetic, only: cpu, tile: tile{invocations: 8, depth: 1, partColumns: 32}},
	{family: reduceFamily, shader: "reduce_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 256, depth: 4, partColumns: 4}},
	{family: reduceFamily, shader: "reduce_plain", tile: tile{invocations: 128, depth: 4, partColumns: 4}},

	{family: scanFamily, shader: "scan_subgroup", needs: subgroupArithmetic, only: cpu, tile: tile{invocations: 8, depth: 1, partColumns: 32}},
	{family: scanFamily, shader: "scan_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 256, depth: 4, partColumns: 4}},
	{family: scanFamily, shader: "scan_plain", tile: tile{invocations: 128, depth: 4, partColumns: 4}},

	{family: selectFamily, shader: "topk_select", only: gpu, tile: tile{invocations: 256, depth: 4}},
	{family: selectFamily, shader: "topk_select", tile: tile{invocations: 128, depth: 6}},
	{family: mergeFamily, shader: "topk_merge", tile: tile{invocations: 128}},
}
