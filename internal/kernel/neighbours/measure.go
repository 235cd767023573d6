// Package neighbours lists the kernels of distances and nearest neighbours, and chooses among them.
package neighbours

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Tile is the pairs that a workgroup measures. The sizes are powers of two.
type Tile struct {
	Rows, Queries int
	// A part is the pairs of one invocation.
	PartRows, PartQueries int
	// Depth is how many columns pass through shared memory at a time. With none, invocations read the buffers.
	Depth int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Rows / t.PartRows * t.Queries / t.PartQueries }

// MostTileRows is a multiple of every tile's rows.
const MostTileRows = 128

// Measure scores pairs. A software driver's shared memory is no faster than its buffers, and its barriers are slow.
var Measure = catalog.NewFamily("neighbours_measure", []catalog.Variant[Tile]{
	measure(catalog.GPU, Tile{Rows: 128, Queries: 64, PartRows: 4, PartQueries: 8, Depth: 16}),
	measure(catalog.GPU, Tile{Rows: 64, Queries: 64, PartRows: 4, PartQueries: 8, Depth: 16}),
	measure(catalog.GPU, Tile{Rows: 32, Queries: 64, PartRows: 4, PartQueries: 4, Depth: 16}),
	measure(catalog.GPU, Tile{Rows: 128, Queries: 16, PartRows: 4, PartQueries: 4, Depth: 16}),
	measure(catalog.GPU, Tile{Rows: 128, Queries: 4, PartRows: 1, PartQueries: 4, Depth: 16}),
	measure(catalog.GPU, Tile{Rows: 128, Queries: 1, PartRows: 1, PartQueries: 1, Depth: 16}),
	measure(catalog.CPU, Tile{Rows: 128, Queries: 64, PartRows: 8, PartQueries: 8}),
	measure(catalog.CPU, Tile{Rows: 64, Queries: 128, PartRows: 8, PartQueries: 8}),
	measure(catalog.CPU, Tile{Rows: 128, Queries: 16, PartRows: 4, PartQueries: 4}),
	measure(catalog.CPU, Tile{Rows: 128, Queries: 4, PartRows: 1, PartQueries: 4}),
	measure(catalog.CPU, Tile{Rows: 128, Queries: 1, PartRows: 1, PartQueries: 1}),
})

func measure(only catalog.Kind, t Tile) catalog.Variant[Tile] {
	return catalog.Variant[Tile]{Shader: "neighbours_measure", Only: only, Tile: t}
}

// Pairs is what one dispatch measures.
type Pairs struct {
	Rows, Queries, Columns int
	// Formula is one of neighbours_formula.glsl, and TakesPowers says that it calls pow for each column.
	Formula     int
	TakesPowers bool
}

// Measuring is a kernel of [Measure], fitted to a problem.
type Measuring struct {
	Tile   Tile
	Shader pipeline.Shader
}

// FindMeasuring returns the kernel for some pairs.
func FindMeasuring(d catalog.Device, p Pairs) (Measuring, bool) {
	device := d.Info()
	v, found := Measure.Find(d, catalog.Job[Tile]{Class: p.class(), Shader: p.shader, Cost: func(v catalog.Variant[Tile]) (int64, bool) {
		return p.cost(device, v.Tile), units.DivideUp(p.Rows, v.Tile.Rows) <= device.Limits.WorkgroupCount[0]
	}})
	if !found {
		return Measuring{}, false
	}
	return Measuring{v.Tile, p.shader(v)}, true
}

func (p Pairs) shader(v catalog.Variant[Tile]) pipeline.Shader {
	t, wholeQuads := v.Tile, 0
	if p.Columns%4 == 0 {
		wholeQuads = 1
	}
	return v.Specialized(t.Workgroup(), p.Formula, wholeQuads, t.Rows, t.Queries, t.PartRows, t.PartQueries, t.Depth/4)
}

func (p Pairs) class() string {
	class := "many"
	for _, most := range []int{48, 8, 1} {
		if p.Queries <= most {
			class = fmt.Sprint("to", most)
		}
	}
	if p.Rows <= MostTileRows/2 {
		class += "-few-rows"
	}
	if p.TakesPowers {
		class += "-powers"
	}
	return class
}

// cost counts the instructions for one column: arithmetic for each pair, and loads for each part and each tile.
func (p Pairs) cost(device vk.Info, t Tile) int64 {
	arithmetic, partLoad, tileLoad := 2, 2, 16
	if device.Type == vk.Software {
		partLoad, tileLoad = 4, 8
	}
	if p.TakesPowers {
		// Beside a power a load costs little, so a larger part would only be more code and more registers.
		arithmetic = max(t.PartRows*t.PartQueries, 16)
	}
	tile := arithmetic*t.Rows*t.Queries + partLoad*t.Workgroup()*(t.PartRows+t.PartQueries) + tileLoad*(t.Rows+t.Queries)
	return int64(units.DivideUp(p.Rows, t.Rows)) * int64(units.DivideUp(p.Queries, t.Queries)) * int64(tile)
}
