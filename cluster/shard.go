package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Shard is data on one device, ready for passes with k centroids. [KMeans] is a
// loop over one shard. For several devices or machines, run [Shard.Pass] on each
// and merge the results. A shard serves one call at a time, and refuses another meanwhile.
type Shard struct {
	guard *soleCall

	device *scoria.Device
	data   Data
	tiling tiling
	frame  frame
	model  model

	onDevice, totals *scoria.Buffer[float32]
	stream           *pipeline.Stream
	sums, report     *pipeline.Pass
	progress         func(rows int64)
}

// ShardOptions set up a shard. The zero value gives the defaults.
type ShardOptions struct {
	Precision Precision
}

// NewShard prepares data for passes. What fits the device's budget stays there between them.
func NewShard(device *scoria.Device, data Data, k int, o ShardOptions) (*Shard, error) {
	if err := cmp.Or(device.Err(), data.check(), o.Precision.check()); err != nil {
		return nil, err
	}
	if k < 1 {
		return nil, fmt.Errorf("cluster: k is %d, and must be at least 1", k)
	}
	t, err := newTiling(catalog.On(device), k, data.Columns, o.Precision)
	if err != nil {
		return nil, err
	}
	return newShard(device, data, t)
}

func newShard(device *scoria.Device, data Data, t tiling) (_ *Shard, err error) {
	s := &Shard{device: device, data: data, tiling: t, progress: func(int64) {}}
	if s.frame, err = data.findFrame(); err != nil {
		return nil, err
	}
	s.model, s.guard = newModel(t), newSoleCall("shard", s.free)
	if s.stream, err = data.stream(device, t.chunkRows, func(rows int64) { s.progress(rows) }); err != nil {
		return nil, err
	}
	s.sums, s.report = s.stream.NewPass(0, s.recordSums), s.stream.NewPass(reportBytes, s.recordReport)
	if s.onDevice, err = scoria.New[float32](device, len(s.model.words), scoria.WithLabel("centroids")); err != nil {
		return nil, errors.Join(err, s.stream.Close())
	}
	if s.totals, err = scoria.New[float32](device, 2*t.totalsSize()+1, scoria.WithUsage(memory.Persistent), scoria.WithLabel("sums")); err != nil {
		return nil, errors.Join(err, s.stream.Close(), s.onDevice.Close())
	}
	return s, nil
}

func (s *Shard) guarded() *soleCall {
	if s == nil {
		return nil
	}
	return s.guard
}

// Close frees the shard's memory on the device. A call in progress ends with an error, and frees
// it then. Closing twice is harmless.
func (s *Shard) Close() error { return s.guarded().close() }

func (s *Shard) free() error {
	return errors.Join(s.stream.Close(), s.onDevice.Close(), s.totals.Close())
}

func (s *Shard) checkCentroids(centroids []float64) error {
	t := s.tiling
	if len(centroids) != t.k*t.columns {
		return fmt.Errorf("cluster: %d centroids of %d columns are %d values, and %d were given", t.k, t.columns, t.k*t.columns, len(centroids))
	}
	if i := slices.IndexFunc(centroids, overflowsFloat32); i >= 0 {
		return fmt.Errorf("cluster: centroid %d, column %d (from 0) is %v, which is no finite float32", i/t.columns, i%t.columns, centroids[i])
	}
	return nil
}

func (s *Shard) upload(ctx context.Context, centroids []float64) error {
	s.model.set(s.tiling, s.frame, centroids)
	return s.onDevice.Write(ctx, s.model.words)
}

// Pass gives each row to the nearest of k centroids, which lie row after row, and sums up the clusters.
func (s *Shard) Pass(ctx context.Context, centroids []float64) (*Partial, error) {
	return resultOf(ctx, s.guarded(), func(ctx context.Context) (*Partial, error) { return s.pass(ctx, centroids) })
}

func (s *Shard) pass(ctx context.Context, centroids []float64) (*Partial, error) {
	if err := s.checkCentroids(centroids); err != nil {
		return nil, err
	}
	pairs := make([]float32, s.totals.Len())
	if err := cmp.Or(s.upload(ctx, centroids), s.totals.Write(ctx, pairs)); err != nil {
		return nil, err
	}
	if err := runTested(ctx, s.device, s.sums, nil); err != nil {
		return nil, err
	}
	if err := s.totals.Read(ctx, pairs); err != nil {
		return nil, err
	}
	p := s.decode(pairs, centroids)
	if !isFinite(p.Inertia) {
		return nil, s.data.explainNonFinite(ctx)
	}
	if err := checkCounts(p.Counts, s.data.Rows); err != nil {
		return nil, err
	}
	if err := s.checkFaint(ctx, p); err != nil {
		return nil, err
	}
	return p, nil
}

// decode reads the totals in the order that kmeans_sum writes them.
func (s *Shard) decode(pairs []float32, centroids []float64) *Partial {
	t, scale := s.tiling, s.frame.scale
	next := func() float64 {
		total := float64(pairs[0]) + float64(pairs[1])
		pairs = pairs[2:]
		return total
	}
	p := &Partial{Version: partialVersion, Centroids: slices.Clone(centroids), Offsets: make([]float64, len(centroids)), Counts: make([]int64, t.k)}
	for i := range p.Offsets {
		p.Offsets[i] = next() / scale
	}
	for i := range p.Counts {
		p.Counts[i] = int64(next())
	}
	for range t.k * t.summing.Strips {
		p.Inertia += next() / (scale * scale)
	}
	p.checksum = units.Cast[uint32](pairs)[0]
	return p
}

// Assign calls receive with the labels of consecutive runs of rows, from the first to the last.
// The slice is valid only during the call.
func (s *Shard) Assign(ctx context.Context, centroids []float64, receive func(labels []uint32) error) error {
	if receive == nil {
		return errNoReceiver
	}
	return s.guarded().do(ctx, func(ctx context.Context) error { return s.assign(ctx, centroids, receive) })
}

func (s *Shard) assign(ctx context.Context, centroids []float64, receive func(labels []uint32) error) error {
	if err := s.checkCentroids(centroids); err != nil {
		return err
	}
	return s.nearest(ctx, centroids, func(_ int64, labels []uint32, _ []float64) error { return receive(labels) })
}

// nearest reports each row's nearest among up to k centroids, and its squared distance.
func (s *Shard) nearest(ctx context.Context, centroids []float64, receive func(first int64, labels []uint32, distances []float64) error) error {
	if err := s.upload(ctx, centroids); err != nil {
		return err
	}
	var first int64
	var labels []uint32
	var distances []float64
	return runTested(ctx, s.device, s.report, writerFunc(func(chunk []byte) error {
		labels, distances = labels[:0], distances[:0]
		for pair := range slices.Chunk(units.Cast[uint32](chunk), 2) {
			distance := float64(math.Float32frombits(pair[1])) / (s.frame.scale * s.frame.scale)
			if !isFinite(distance) {
				return s.data.explainNonFinite(ctx)
			}
			if count := len(centroids) / s.data.Columns; int64(pair[0]) >= int64(count) || distance < 0 {
				return impossible("a row has the label %d of %d, at a squared distance of %g", pair[0], count, distance)
			}
			labels, distances = append(labels, pair[0]), append(distances, distance)
		}
		first += int64(len(labels))
		return receive(first-int64(len(labels)), labels, distances)
	}))
}
