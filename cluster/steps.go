package cluster

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

type searchParams struct {
	Rows, FirstCentroid, EndCentroid uint32
	ScoreError, Harmless             float32
}

// recordSearch returns the labels of a chunk's rows, and the count of those that were searched again.
func (s *Shard) recordSearch(r *pipeline.Recorder, c pipeline.Chunk) (labels, unsure memory.View) {
	t := s.tiling
	work := words(1+3*c.Rows, memory.Scratch, "search")
	labels, unsure = words(c.Rows, memory.Activations, "labels"), work.Range().Section(0, 4)
	r.Zero(unsure)
	scoreError, harmless := t.doubts()
	dispatch := func(k *pipeline.Kernel, tileRows int, productWork int64) {
		for first := 0; first < t.search.PaddedK; first += t.dispatchCentroids {
			params := searchParams{uint32(c.Rows), uint32(first), uint32(first + t.dispatchCentroids), scoreError, harmless}
			products := int64(c.Rows) * int64(min(t.dispatchCentroids, t.search.PaddedK-first)) * int64(t.search.PaddedColumns)
			r.Dispatch(k, pipeline.Groups(units.DivideUp(c.Rows, tileRows), 1, 1).WithWork(productWork*products), params, c.Input, s.onDevice, labels, work)
		}
	}
	dispatch(r.Load(t.search.Shader), t.search.Tile.Rows, 2)
	dispatch(load(r, "kmeans_refine", t.search.Constants()...), smallTileRows, 0) // it usually has next to no rows
	return labels, unsure
}

// recordSums adds a chunk to the totals of a Lloyd pass.
func (s *Shard) recordSums(r *pipeline.Recorder, c pipeline.Chunk) {
	t := s.tiling
	labels, _ := s.recordSearch(r, c)
	slabRows, size := t.slabRows(c.Rows), t.totalsSize()
	slabs, stride := units.DivideUp(c.Rows, slabRows), units.RoundUp(size, 4)
	partials := words(slabs*stride+1, memory.Scratch, "partial sums")
	r.Zero(partials.Range().Section(4*int64(slabs*stride), 4)) // the checksum
	r.Dispatch(r.Load(t.summing.Shader), pipeline.Groups(units.DivideUp(slabs*t.k, t.summing.Teams)*t.summing.Strips, 1, 1),
		struct{ Rows, SlabRows, Slabs, Stride, K uint32 }{uint32(c.Rows), uint32(slabRows), uint32(slabs), uint32(stride), uint32(t.k)},
		c.Input, s.onDevice, labels, partials, c.FirstRow)
	r.Dispatch(load(r, "kmeans_fold"), pipeline.Items(size),
		struct{ Size, Slabs, Stride, Zero uint32 }{uint32(size), uint32(slabs), uint32(stride), 0}, partials, s.totals)
}

// reportBytes is a row's output from recordReport: its label, and its squared distance as a float32.
const reportBytes = 8

func (s *Shard) recordReport(r *pipeline.Recorder, c pipeline.Chunk) {
	labels, _ := s.recordSearch(r, c)
	r.Dispatch(load(r, "kmeans_report", s.tiling.search.Constants()...), pipeline.Groups(units.DivideUp(c.Rows, smallTileRows), 1, 1),
		struct{ Rows uint32 }{uint32(c.Rows)}, c.Input, s.onDevice, labels, c.Output)
}
