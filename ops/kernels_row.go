package ops

const (
	normalizeFamily family = "normalize"
)

var rowVariants = []variant{
	{family: normalizeFamily, shader: "normalize_subgroup", needs: subgroupArithmetic, only: cpu, tile: tile{invocations: 8, partColumns: 32}},
	{family: normalizeFamily, shader: "normalize_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 512, depth: 8, partColumns: 4}},
	{family: normalizeFamily, shader: "normalize_subgroup", needs: subgroupArithmetic, only: gpu, tile: tile{invocations: 128, depth: 8, partColumns: 4}},
	{family: normalizeFamily, shader: "normalize_plain", tile: tile{invocations: 128, depth: 8, partColumns: 4}},
}
