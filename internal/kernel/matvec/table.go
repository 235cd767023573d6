// Package matvec lists the kernels that multiply a matrix of weights by a few vectors.
package matvec

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the work of a workgroup.
type Tile struct {
	Invocations int
	// It takes up to Vectors against Rows of weights, and holds Staged values of the vectors at a time.
	Vectors, Rows, Staged int
	// An invocation loads Packs at once from each of TeamRows.
	TeamRows, Packs int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// Family is all of them.
var Family = catalog.NewFamily("matvec", []catalog.Variant[Tile]{
	{Shader: "matvec_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 8, Rows: 16, Staged: 2048, TeamRows: 4, Packs: 2}},
	{Shader: "matvec_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 256, Vectors: 8, Rows: 32, Staged: 4096, TeamRows: 4, Packs: 1}},
	{Shader: "matvec_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 1, Rows: 2, Staged: 2048, TeamRows: 1, Packs: 3}},
	{Shader: "matvec_subgroup", Needs: catalog.SubgroupArithmetic, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 2, Rows: 4, Staged: 2048, TeamRows: 2, Packs: 1}},
	{Shader: "matvec_int8", Needs: catalog.SubgroupArithmetic | catalog.IntegerDot, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 8, Rows: 16, Staged: 8192, TeamRows: 4, Packs: 1}},
	{Shader: "matvec_plain", Only: catalog.GPU, Tile: Tile{Invocations: 64, Vectors: 8, Rows: 32, Staged: 2048, TeamRows: 4, Packs: 1}},
	{Shader: "matvec_plain", Only: catalog.CPU, Tile: Tile{Invocations: 16, Vectors: 8, Rows: 64, Staged: 2048, TeamRows: 4, Packs: 1}},
	{Shader: "matvec_bare", Tile: Tile{Invocations: 64, Vectors: 8, Rows: 32, Staged: 2048, TeamRows: 4, Packs: 1}},
})
