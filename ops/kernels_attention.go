package ops

const (
	attention      family = "attention"
	attentionMerge family = "attention_merge"
)

// Of the rows that suit a problem, the first is the default.
var attentionVariants = []variant{
	// In the device's fragments: a workgroup takes `rows` against `columns` of keys in a step, and a subgroup has partRows of them.
	{family: attention, shader: "attention_cooperative", needs: cooperativeMatrix | subgroupArithmetic | subgroupShuffle, only: gpu, tile: tile{rows: 8, columns: 2, partRows: 2}},
	{family: attention, shader: "attention_cooperative", needs: cooperativeMatrix | subgroupArithmetic | subgroupShuffle, only: gpu, tile: tile{rows: 4, columns: 4, partRows: 1}},
	{family: attention, shader: "attention_cooperative", needs: cooperativeMatrix | subgroupArithmetic | subgroupShuffle, only: gpu, tile: tile{rows: 4, columns: 2, partRows: 1}},

	// An invocation holds up to partRows×partColumns of the queries, and takes `unrolled` keys in a step.
	{family: attention, shader: "attention_scalar_subgroup", needs: subgroupShuffle, only: gpu, tile: tile{invocations: 128, partRows: 4, partColumns: 16, unrolled: 2}},
	{family: attention, shader: "attention_scalar_subgroup", needs: subgroupShuffle, only: gpu, tile: tile{invocations: 256, partRows: 4, partColumns: 8, unrolled: 4}},
	{family: attention, shader: "attention_scalar_plain", only: cpu, tile: tile{invocations: 8, partRows: 4, partColumns: 256, unrolled: 1}},
	{family: attention, shader: "attention_scalar_minimal", tile: tile{invocations: 128, partRows: 4, partColumns: 16, unrolled: 2}},

	// `depth` invocations share the slots of four elements.
	{family: attentionMerge, shader: "attention_merge", only: gpu, tile: tile{invocations: 128, depth: 8}},
	{family: attentionMerge, shader: "attention_merge", tile: tile{invocations: 64, depth: 1}},
}
