package neighbours

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
)

// ListTile is a workgroup that keeps sorted lists: one between all its invocations, or one for each.
type ListTile struct{ Invocations, Lists int }

// Workgroup implements [catalog.Tile].
func (t ListTile) Workgroup() int { return t.Invocations }

// Select merges scores into lists of the best rows.
var Select = catalog.NewFamily("neighbours_select", []catalog.Variant[ListTile]{
	{Shader: "neighbours_insert", Tile: ListTile{Invocations: 64, Lists: 64}},
	{Shader: "neighbours_select", Only: catalog.GPU, Tile: ListTile{Invocations: 64, Lists: 1}},
	{Shader: "neighbours_select", Only: catalog.CPU, Tile: ListTile{Invocations: 8, Lists: 1}},
	{Shader: "neighbours_select", Tile: ListTile{Invocations: 128, Lists: 1}},
})

const (
	// longestInRegisters is the longest list that one invocation keeps.
	longestInRegisters = 32
	// A list that meets fewRows at a time cannot occupy a workgroup of fullInvocations.
	// With more rows, a smaller one might loop for longer than some drivers allow.
	fewRows, fullInvocations = 512, 128
)

// Selecting is a kernel of [Select], fitted to a problem.
type Selecting struct {
	Shader pipeline.Shader
	tile   ListTile
}

// FindSelecting returns the kernel for lists of k entries, each of which meets so many rows in a dispatch.
// Negative scores come first, and are in order among themselves only if signed is set.
func FindSelecting(d catalog.Device, k, rows int, signed bool) (Selecting, bool) {
	class, sign := "many-rows", 0
	if signed {
		sign = 1
	}
	if rows <= fewRows {
		class = "few-rows"
	}
	shader := func(v catalog.Variant[ListTile]) pipeline.Shader {
		if v.Tile.Lists > 1 {
			return v.Specialized(v.Tile.Invocations, max(1<<bits.Len(uint(k-1)), 4), sign)
		}
		return v.Specialized(v.Tile.Invocations, v.Tile.Invocations, sign)
	}
	v, found := Select.Find(d, catalog.Job[ListTile]{Class: class, Shader: shader, Cost: func(v catalog.Variant[ListTile]) (int64, bool) {
		if v.Tile.Lists == 1 {
			return fewRows, v.Tile.Invocations == fullInvocations || max(rows, k) <= fewRows
		}
		return int64(rows), k <= longestInRegisters
	}})
	if !found {
		return Selecting{}, false
	}
	return Selecting{shader(v), v.Tile}, true
}

// Grid covers a list for each lane of each query.
func (s Selecting) Grid(lanes, queries int) pipeline.Grid {
	return pipeline.Groups(lanes, units.DivideUp(queries, s.tile.Lists), 1)
}
