// Package attention lists the kernels of attention, fits them to a problem and a device, and chooses among them.
package attention

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the work of a workgroup. A kernel sets the fields of its own kind.
type Tile struct {
	// Without matrix units, a workgroup has up to Invocations. Each holds up to LaneRows×LaneColumns
	// of the queries and as many sums, and takes up to LaneKeys in a step.
	Invocations, LaneRows, LaneColumns, LaneKeys int

	// With them, a workgroup takes RowFragments against KeyFragments in a step. A subgroup has SubgroupFragments of
	// those rows. Slices of them have the same rows, and each takes a part of the keys and of the sums.
	RowFragments, KeyFragments, SubgroupFragments, Slices int
	// SharedQueries is 1 if the queries stay in shared memory, which spares registers.
	SharedQueries int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// Variant is a row of [Family].
type Variant = catalog.Variant[Tile]

func cooperative(tile Tile, formerly string) Variant {
	const needs = catalog.CooperativeMatrix | catalog.SubgroupShuffle | catalog.SubgroupVote
	return Variant{Shader: "attention_cooperative", Needs: needs, Only: catalog.GPU, Tile: tile, Formerly: formerly}
}

func shuffling(tile Tile, formerly string) Variant {
	const needs = catalog.SubgroupShuffle | catalog.SubgroupVote | catalog.SubgroupQuad
	return Variant{Shader: "attention_scalar_subgroup", Needs: needs, Only: catalog.GPU, Tile: tile, Formerly: formerly}
}

const minimal = "attention_scalar_minimal"

// HasFourBindings is true of the kernel that finds the options in front of q.
func HasFourBindings(v Variant) bool { return v.Shader == minimal }

// Family attends a tile of queries to a stretch of keys.
var Family = catalog.NewFamily("attention", []Variant{
	// For decoding.
	cooperative(Tile{RowFragments: 1, KeyFragments: 4, SubgroupFragments: 1, Slices: 4}, ""),
	// For prompts.
	cooperative(Tile{RowFragments: 8, KeyFragments: 2, SubgroupFragments: 2, Slices: 2}, "attention_cooperative/8x2x2"),
	cooperative(Tile{RowFragments: 8, KeyFragments: 2, SubgroupFragments: 1, Slices: 1}, ""),
	cooperative(Tile{RowFragments: 4, KeyFragments: 2, SubgroupFragments: 1, Slices: 1}, "attention_cooperative/4x2x1"),
	cooperative(Tile{RowFragments: 4, KeyFragments: 2, SubgroupFragments: 1, Slices: 2}, "attention_cooperative/4x4x1"),
	// For few registers or wide heads.
	cooperative(Tile{RowFragments: 4, KeyFragments: 4, SubgroupFragments: 1, Slices: 4, SharedQueries: 1}, ""),
	cooperative(Tile{RowFragments: 2, KeyFragments: 2, SubgroupFragments: 1, Slices: 2, SharedQueries: 1}, ""),

	shuffling(Tile{Invocations: 256, LaneRows: 4, LaneColumns: 8, LaneKeys: 4}, ""),
	shuffling(Tile{Invocations: 128, LaneRows: 4, LaneColumns: 8, LaneKeys: 2}, "attention_scalar_subgroup/128x4x16x2"),
	shuffling(Tile{Invocations: 128, LaneRows: 4, LaneColumns: 8, LaneKeys: 1}, ""),

	{Shader: "attention_scalar_plain", Only: catalog.CPU, Tile: Tile{Invocations: 8, LaneRows: 4, LaneColumns: 256, LaneKeys: 1}},
	{Shader: minimal, Tile: Tile{Invocations: 128, LaneRows: 4, LaneColumns: 16, LaneKeys: 2}},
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
