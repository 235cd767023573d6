// Package matvec chooses among the kernels that multiply a matrix of weights by a few vectors.
package matvec

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the work of a workgroup. Its sizes are powers of two.
type Tile struct {
	Invocations int
	// It takes up to Vectors against Rows of weights, and holds up to Staged values of the vectors at a time.
	Vectors, Rows, Staged int
	// It is made of teams that each have TeamRows, and there are at least as many teams as Vectors.
	TeamRows int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// lanes are the invocations of a team.
func (t Tile) lanes() int { return t.Invocations * t.TeamRows / t.Rows }

const (
	// Bare is the shader that binds only the factors and the result.
	Bare = "matvec_bare"
	// MostVectors is how many can share one pass over the weights.
	MostVectors = 8

	subgroups = catalog.SubgroupArithmetic | catalog.SubgroupShuffle
)

// Family is all of them. Wide teams finish a row in few rounds, and narrow ones leave shared memory for many vectors.
var Family = catalog.NewFamily("matvec", []catalog.Variant[Tile]{
	{
		Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Formerly: "matvec_subgroup/128x8x16x2048x4x2",
		Tile: Tile{Invocations: 128, Vectors: 2, Rows: 16, Staged: 2048, TeamRows: 4},
	},
	{
		Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Formerly: "matvec_subgroup/256x8x32x4096x4x1",
		Tile: Tile{Invocations: 256, Vectors: 4, Rows: 32, Staged: 4096, TeamRows: 4},
	},
	{
		Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Formerly: "matvec_subgroup/128x1x2x2048x1x3",
		Tile: Tile{Invocations: 128, Vectors: 1, Rows: 2, Staged: 2048, TeamRows: 2},
	},
	{
		Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Formerly: "matvec_subgroup/128x2x4x2048x2x1",
		Tile: Tile{Invocations: 128, Vectors: 2, Rows: 4, Staged: 4096, TeamRows: 2},
	},
	{Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 2, Rows: 8, Staged: 2048, TeamRows: 2}},
	{Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Tile: Tile{Invocations: 256, Vectors: 8, Rows: 32, Staged: 4096, TeamRows: 2}},
	{Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 8, Rows: 64, Staged: 2048, TeamRows: 4}},
	{Shader: "matvec_subgroup", Needs: subgroups, Only: catalog.GPU, Tile: Tile{Invocations: 64, Vectors: 1, Rows: 4, Staged: 2048, TeamRows: 2}},

	{
		Shader: "matvec_int8", Needs: subgroups | catalog.IntegerDot, Only: catalog.GPU, Formerly: "matvec_int8/128x8x16x8192x4x1",
		Tile: Tile{Invocations: 256, Vectors: 4, Rows: 32, Staged: 8192, TeamRows: 4},
	},
	{Shader: "matvec_int8", Needs: subgroups | catalog.IntegerDot, Only: catalog.GPU, Tile: Tile{Invocations: 128, Vectors: 2, Rows: 8, Staged: 4096, TeamRows: 2}},
	{Shader: "matvec_int8", Needs: subgroups | catalog.IntegerDot, Only: catalog.GPU, Tile: Tile{Invocations: 256, Vectors: 8, Rows: 32, Staged: 8192, TeamRows: 2}},

	{
		Shader: "matvec_plain", Only: catalog.GPU, Formerly: "matvec_plain/64x8x32x2048x4x1",
		Tile: Tile{Invocations: 64, Vectors: 8, Rows: 32, Staged: 2048, TeamRows: 4},
	},
	{
		Shader: "matvec_plain", Only: catalog.CPU, Formerly: "matvec_plain/16x8x64x2048x4x1",
		Tile: Tile{Invocations: 16, Vectors: 8, Rows: 64, Staged: 4096, TeamRows: 4},
	},
	{Shader: Bare, Formerly: "matvec_bare/64x8x32x2048x4x1", Tile: Tile{Invocations: 64, Vectors: 8, Rows: 32, Staged: 2048, TeamRows: 4}},
})
