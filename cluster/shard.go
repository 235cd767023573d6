package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Shard is data on a device or a group, ready for passes with k centroids. [KMeans] is a
// loop over one shard. For several machines, run [Shard.Pass] on each
// and merge the results. A shard serves one call at a time, and refuses another meanwhile.
type Shard struct {
	calls *calls
	crew  *crew.Crew

	data     Data
	k        int
	frame    frame
	stations []*station // by device, and nil for one that was lost before

	stream       *pipeline.Stream
	sums, report *pipeline.Pass
	progress     func(rows int64)
}

// ShardOptions set up a shard. The zero value gives the defaults.
type ShardOptions struct {
	Precision Precision
	// Group, if set, shares the rows and the work among its devices. The device that is given beside it is not used, and may be nil.
	Group *scoria.Group
}

// NewShard prepares data for passes. What fits the device's budget stays there between them.
func NewShard(device *scoria.Device, data Data, k int, o ShardOptions) (*Shard, error) {
	group, err := groupOf(device, o.Group)
	if err := cmp.Or(err, data.check(), o.Precision.check()); err != nil {
		return nil, err
	}
	if k < 1 {
		return nil, fmt.Errorf("cluster: k is %d, and must be at least 1", k)
	}
	s := &Shard{crew: crew.Of(group), data: data, k: k, stations: make([]*station, len(group.Devices())), progress: func(int64) {}}
	s.calls = newCalls("shard", s.free)
	s.calls.oneAtATime = true
	if err := s.prepare(group, o.Precision); err != nil {
		return nil, errors.Join(err, s.free())
	}
	return s, nil
}

func (s *Shard) prepare(group *scoria.Group, precision Precision) (err error) {
	if s.frame, err = s.data.findFrame(); err != nil {
		return err
	}
	if err := s.crew.Each(context.Background(), func(_ context.Context, device int) (err error) {
		s.stations[device], err = newStation(group.Devices()[device], s.k, s.data.Columns, precision)
		return err
	}); err != nil {
		return err
	}
	options := pipeline.StreamOptions{MaxChunkRows: maxChunkRows, Progress: func(rows int64) { s.progress(rows) }}
	for _, device := range s.crew.Working() {
		options.MaxChunkRows = min(options.MaxChunkRows, s.stations[device].tiling.chunkRows)
	}
	if s.stream, err = group.NewStream(pipeline.Rows{Source: source{s.data}, Count: s.data.Rows, Bytes: s.data.rowBytes()}, options); err != nil {
		return err
	}
	s.sums = s.stream.NewPass(0, func(r *pipeline.Recorder, c pipeline.Chunk) { s.stations[c.Device].recordSums(r, c) })
	s.report = s.stream.NewPass(reportBytes, func(r *pipeline.Recorder, c pipeline.Chunk) { s.stations[c.Device].recordReport(r, c) })
	return nil
}

// precision is the lowest that a device uses.
func (s *Shard) precision() Precision {
	if slices.ContainsFunc(s.stations, func(at *station) bool { return at != nil && at.tiling.search.InF16 }) {
		return F16
	}
	return F32
}

func (s *Shard) admitted() *calls {
	if s == nil {
		return nil
	}
	return s.calls
}

// Close frees the shard's memory on the device. A call in progress ends with an error, and frees
// it then. Closing twice is harmless.
func (s *Shard) Close() error { return s.admitted().close() }

func (s *Shard) free() error {
	err := s.stream.Close()
	for _, at := range s.stations {
		if at != nil {
			err = errors.Join(err, at.close())
		}
	}
	return err
}

func (s *Shard) checkCentroids(centroids []float64) error {
	columns := s.data.Columns
	if len(centroids) != s.k*columns {
		return fmt.Errorf("cluster: %d centroids of %d columns are %d values, and %d were given", s.k, columns, s.k*columns, len(centroids))
	}
	if i := slices.IndexFunc(centroids, overflowsFloat32); i >= 0 {
		return fmt.Errorf("cluster: centroid %d, column %d (from 0) is %v, which is no finite float32", i/columns, i%columns, centroids[i])
	}
	return nil
}

func (s *Shard) upload(ctx context.Context, centroids []float64) error {
	s.frame = s.frame.among(centroids)
	return s.crew.Each(ctx, func(ctx context.Context, device int) error { return s.stations[device].upload(ctx, s.frame, centroids) })
}

// run refuses the results if a device fails its self-test, since memory that no kernel has written may hold anything.
// The test comes first, while there is room for it, and its verdict last, so that a driver which only compiles still gets the pass.
func (s *Shard) run(ctx context.Context, pass *pipeline.Pass, output io.Writer) error {
	verdict := s.crew.Each(ctx, func(ctx context.Context, device int) error { return s.stations[device].device.Runtime().SelfTest(ctx) })
	if verdict == nil {
		return pass.Run(ctx, output)
	}
	if output != nil {
		output = io.Discard
	}
	if errors.Is(verdict, vk.ErrWrongResults) {
		return cmp.Or(pass.Run(ctx, output), verdict)
	}
	return verdict
}

// Pass gives each row to the nearest of k centroids, which lie row after row, and sums up the clusters.
func (s *Shard) Pass(ctx context.Context, centroids []float64) (*Partial, error) {
	return resultOf(ctx, s.admitted(), func(ctx context.Context) (*Partial, error) { return s.pass(ctx, centroids) })
}

func (s *Shard) pass(ctx context.Context, centroids []float64) (*Partial, error) {
	if err := s.checkCentroids(centroids); err != nil {
		return nil, err
	}
	var p *Partial
	if err := s.crew.Again(func() (err error) { p, err = s.sum(ctx, centroids); return err }); err != nil {
		return nil, err
	}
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

// sum fails if a device is lost, and its totals with it.
func (s *Shard) sum(ctx context.Context, centroids []float64) (*Partial, error) {
	if err := s.upload(ctx, centroids); err != nil {
		return nil, err
	}
	working := s.crew.Working()
	for _, device := range working {
		if err := s.stations[device].clearTotals(ctx); err != nil {
			return nil, s.crew.Blame(device, err)
		}
	}
	if err := s.run(ctx, s.sums, nil); err != nil {
		return nil, err
	}
	p := &Partial{Version: partialVersion, Centroids: slices.Clone(centroids), Offsets: make([]float64, len(centroids)), Counts: make([]int64, s.k)}
	for _, device := range working {
		if err := s.stations[device].addTotals(ctx, p, s.frame.scale); err != nil {
			return nil, s.crew.Blame(device, err)
		}
	}
	return p, nil
}

// Assign calls receive with the labels of consecutive runs of rows, from the first to the last.
// The slice is valid only during the call.
func (s *Shard) Assign(ctx context.Context, centroids []float64, receive func(labels []uint32) error) error {
	if receive == nil {
		return errNoReceiver
	}
	return s.admitted().do(ctx, func(ctx context.Context) error { return s.assign(ctx, centroids, receive) })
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
	return s.run(ctx, s.report, writerFunc(func(chunk []byte) error {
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
