package kmeans

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
)

// SumTile is a workgroup that sums clusters.
type SumTile struct {
	Invocations int
	// RowsAtOnce is how many an invocation loads before it adds the first.
	RowsAtOnce int
}

// Workgroup implements [catalog.Tile].
func (t SumTile) Workgroup() int { return t.Invocations }

// Sum adds up the rows of each cluster.
var Sum = catalog.NewFamily("kmeans_sum", []catalog.Variant[SumTile]{
	{Shader: "kmeans_sum", Only: catalog.GPU, Tile: SumTile{Invocations: 256, RowsAtOnce: 4}},
	{Shader: "kmeans_sum", Only: catalog.GPU, Tile: SumTile{Invocations: 128, RowsAtOnce: 2}},
	{Shader: "kmeans_sum", Only: catalog.CPU, Tile: SumTile{Invocations: 128, RowsAtOnce: 1}},
})

// Summing is a kernel of [Sum], fitted to a problem.
type Summing struct {
	// A workgroup has Teams, each of which sums one cluster in one of the Strips of the columns.
	Teams, Strips int
	Shader        pipeline.Shader
}

// FindSumming returns the kernel for the sums that follow a search.
func FindSumming(d catalog.Device, l Layout) (Summing, bool) {
	const widestTeam = 32
	quads := units.DivideUp(l.Columns, 4)
	strips := units.DivideUp(quads, widestTeam)
	team := units.DivideUp(quads, strips)
	fit := func(v catalog.Variant[SumTile]) Summing {
		// With more teams than clusters, a few workgroups would have all the rows.
		teams := min(v.Tile.Invocations/team, l.PaddedK)
		return Summing{teams, strips, v.Specialized(l.Constants(v.Tile.Invocations, v.Tile.Invocations, teams, team, v.Tile.RowsAtOnce)...)}
	}
	v, found := Sum.Find(d, catalog.Job[SumTile]{Class: "any", Shader: func(v catalog.Variant[SumTile]) pipeline.Shader { return fit(v).Shader }})
	if !found {
		return Summing{}, false
	}
	return fit(v), true
}
