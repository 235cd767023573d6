package cluster

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// station is what a shard has on one device, whose kernels may have a layout of their own.
type station struct {
	device            *scoria.Device
	tiling            tiling
	model             model
	centroids, totals *scoria.Buffer[float32]
}

func newStation(device *scoria.Device, k, columns int, precision Precision) (_ *station, err error) {
	s := &station{device: device}
	if s.tiling, err = newTiling(catalog.On(device), k, columns, precision); err != nil {
		return nil, err
	}
	s.model = newModel(s.tiling)
	if s.centroids, err = scoria.New[float32](device, len(s.model.words), scoria.WithLabel("centroids")); err != nil {
		return nil, err
	}
	if s.totals, err = scoria.New[float32](device, 2*s.tiling.totalsSize()+1, scoria.WithUsage(memory.Persistent), scoria.WithLabel("sums")); err != nil {
		return nil, errors.Join(err, s.centroids.Close())
	}
	return s, nil
}

func (s *station) close() error { return errors.Join(s.centroids.Close(), s.totals.Close()) }

func (s *station) upload(ctx context.Context, f frame, centroids []float64) error {
	s.model.set(s.tiling, f, centroids)
	return s.centroids.Write(ctx, s.model.words)
}

func (s *station) clearTotals(ctx context.Context) error {
	return s.totals.Write(ctx, make([]float32, s.totals.Len()))
}

// addTotals reads them in the order that kmeans_sum writes them.
func (s *station) addTotals(ctx context.Context, p *Partial, scale float64) error {
	pairs := make([]float32, s.totals.Len())
	if err := s.totals.Read(ctx, pairs); err != nil {
		return err
	}
	next := func() float64 {
		total := float64(pairs[0]) + float64(pairs[1])
		pairs = pairs[2:]
		return total
	}
	for i := range p.Offsets {
		p.Offsets[i] += next() / scale
	}
	for i := range p.Counts {
		p.Counts[i] += int64(next())
	}
	for range s.tiling.k * s.tiling.summing.Strips {
		p.Inertia += next() / (scale * scale)
	}
	p.checksum += units.Cast[uint32](pairs)[0]
	return nil
}

type searchParams struct {
	Rows, FirstCentroid, EndCentroid uint32
	ScoreError, Harmless             float32
}

// recordSearch returns the labels of a chunk's rows, and the count of those that were searched again.
func (s *station) recordSearch(r *pipeline.Recorder, c pipeline.Chunk) (labels, unsure memory.View) {
	t := s.tiling
	work := words(1+3*c.Rows, memory.Scratch, "search")
	labels, unsure = words(c.Rows, memory.Activations, "labels"), work.Range().Section(0, 4)
	r.Zero(unsure)
	scoreError, harmless := t.doubts()
	dispatch := func(k *pipeline.Kernel, tileRows int, productWork int64) {
		for first := 0; first < t.search.PaddedK; first += t.dispatchCentroids {
			params := searchParams{uint32(c.Rows), uint32(first), uint32(first + t.dispatchCentroids), scoreError, harmless}
			products := int64(c.Rows) * int64(min(t.dispatchCentroids, t.search.PaddedK-first)) * int64(t.search.PaddedColumns)
			r.Dispatch(k, pipeline.Groups(units.DivideUp(c.Rows, tileRows), 1, 1).WithWork(productWork*products), params, c.Input, s.centroids, labels, work)
		}
	}
	dispatch(r.Load(t.search.Shader), t.search.Tile.Rows, 2)
	dispatch(load(r, "kmeans_refine", t.search.Constants()...), smallTileRows, 0) // it usually has next to no rows
	return labels, unsure
}

// recordSums adds a chunk to the totals of a Lloyd pass.
func (s *station) recordSums(r *pipeline.Recorder, c pipeline.Chunk) {
	t := s.tiling
	labels, _ := s.recordSearch(r, c)
	slabRows, size := t.slabRows(c.Rows), t.totalsSize()
	slabs, stride := units.DivideUp(c.Rows, slabRows), units.RoundUp(size, 4)
	partials := words(slabs*stride+1, memory.Scratch, "partial sums")
	r.Zero(partials.Range().Section(4*int64(slabs*stride), 4)) // the checksum
	r.Dispatch(r.Load(t.summing.Shader), pipeline.Groups(units.DivideUp(slabs*t.k, t.summing.Teams)*t.summing.Strips, 1, 1),
		struct{ Rows, SlabRows, Slabs, Stride, K uint32 }{uint32(c.Rows), uint32(slabRows), uint32(slabs), uint32(stride), uint32(t.k)},
		c.Input, s.centroids, labels, partials, c.FirstRow)
	r.Dispatch(load(r, "kmeans_fold"), pipeline.Items(size),
		struct{ Size, Slabs, Stride, Zero uint32 }{uint32(size), uint32(slabs), uint32(stride), 0}, partials, s.totals)
}

// reportBytes is a row's output from recordReport: its label, and its squared distance as a float32.
const reportBytes = 8

func (s *station) recordReport(r *pipeline.Recorder, c pipeline.Chunk) {
	labels, _ := s.recordSearch(r, c)
	r.Dispatch(load(r, "kmeans_report", s.tiling.search.Constants()...), pipeline.Groups(units.DivideUp(c.Rows, smallTileRows), 1, 1),
		struct{ Rows uint32 }{uint32(c.Rows)}, c.Input, s.centroids, labels, c.Output)
}
