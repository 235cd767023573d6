// Package rows lists the kernels in which a team of invocations shares each row.
package rows

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is how rows are shared out. A quad is four elements.
type Tile struct {
	// Invocations bounds a team.
	Invocations int
	// HeldQuads are in the registers of an invocation. With none, it reads a row again.
	HeldQuads int
	// MemberQuads is the most for one member before the team grows.
	MemberQuads int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// Normalize does the norms and softmax.
var Normalize = catalog.NewFamily("normalize", []catalog.Variant[Tile]{
	{Shader: "normalize_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.CPU, Tile: Tile{Invocations: 8, MemberQuads: 32}},
	{Shader: "normalize_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 512, HeldQuads: 8, MemberQuads: 4}},
	{Shader: "normalize_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 128, HeldQuads: 8, MemberQuads: 4}},
	{Shader: "normalize_plain", Tile: Tile{Invocations: 128, HeldQuads: 8, MemberQuads: 4}},
})

// Reduce folds each row into one value.
var Reduce = catalog.NewFamily("reduce", []catalog.Variant[Tile]{
	{Shader: "reduce_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.CPU, Tile: Tile{Invocations: 8, HeldQuads: 1, MemberQuads: 32}},
	{Shader: "reduce_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 256, HeldQuads: 4, MemberQuads: 4}},
	{Shader: "reduce_plain", Tile: Tile{Invocations: 128, HeldQuads: 4, MemberQuads: 4}},
})

// Scan does prefix sums.
var Scan = catalog.NewFamily("scan", []catalog.Variant[Tile]{
	{Shader: "scan_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.CPU, Tile: Tile{Invocations: 8, HeldQuads: 1, MemberQuads: 32}},
	{Shader: "scan_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 256, HeldQuads: 4, MemberQuads: 4}},
	{Shader: "scan_plain", Tile: Tile{Invocations: 128, HeldQuads: 4, MemberQuads: 4}},
})

// Select finds the greatest elements of a piece of a row.
var Select = catalog.NewFamily("topk_select", []catalog.Variant[Tile]{
	{Shader: "topk_select", Only: catalog.GPU, Tile: Tile{Invocations: 256, HeldQuads: 4}},
	{Shader: "topk_select", Tile: Tile{Invocations: 128, HeldQuads: 6}},
})

// Merge joins sorted runs.
var Merge = catalog.NewFamily("topk_merge", []catalog.Variant[Tile]{
	{Shader: "topk_merge", Tile: Tile{Invocations: 128}},
})
