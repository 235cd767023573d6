// Package attention lists the kernels of attention.
package attention

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the work of a workgroup.
type Tile struct {
	Invocations int
	// On matrix units, these count fragments: a workgroup takes Rows against Keys in a step.
	Rows, Keys int
	// A subgroup, or without matrix units an invocation, has PartRows.
	PartRows int
	// An invocation holds up to PartColumns of each, and takes TeamKeys in a step.
	PartColumns, TeamKeys int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// Family attends a tile of queries to a stretch of keys.
var Family = catalog.NewFamily("attention", []catalog.Variant[Tile]{
	{Shader: "attention_cooperative", Needs: catalog.CooperativeMatrix | catalog.SubgroupArithmetic | catalog.SubgroupShuffle, Only: catalog.GPU, Tile: Tile{Rows: 8, Keys: 2, PartRows: 2}},
	{Shader: "attention_cooperative", Needs: catalog.CooperativeMatrix | catalog.SubgroupArithmetic | catalog.SubgroupShuffle, Only: catalog.GPU, Tile: Tile{Rows: 4, Keys: 4, PartRows: 1}},
	{Shader: "attention_cooperative", Needs: catalog.CooperativeMatrix | catalog.SubgroupArithmetic | catalog.SubgroupShuffle, Only: catalog.GPU, Tile: Tile{Rows: 4, Keys: 2, PartRows: 1}},
	{Shader: "attention_scalar_subgroup", Needs: catalog.SubgroupShuffle, Only: catalog.GPU, Tile: Tile{Invocations: 128, PartRows: 4, PartColumns: 16, TeamKeys: 2}},
	{Shader: "attention_scalar_subgroup", Needs: catalog.SubgroupShuffle, Only: catalog.GPU, Tile: Tile{Invocations: 256, PartRows: 4, PartColumns: 8, TeamKeys: 4}},
	{Shader: "attention_scalar_plain", Only: catalog.CPU, Tile: Tile{Invocations: 8, PartRows: 4, PartColumns: 256, TeamKeys: 1}},
	{Shader: "attention_scalar_minimal", Tile: Tile{Invocations: 128, PartRows: 4, PartColumns: 16, TeamKeys: 2}},
})

// MergeTile is that of [Merge].
type MergeTile struct {
	Invocations int
	// Shares is how many invocations share the slots of four elements.
	Shares int
}

// Workgroup implements [catalog.Tile].
func (t MergeTile) Workgroup() int { return t.Invocations }

// Merge joins the sums over separate stretches.
var Merge = catalog.NewFamily("attention_merge", []catalog.Variant[MergeTile]{
	{Shader: "attention_merge", Only: catalog.GPU, Tile: MergeTile{Invocations: 128, Shares: 8}},
	{Shader: "attention_merge", Tile: MergeTile{Invocations: 64, Shares: 1}},
})
