package benchmark

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
)

// These are timed from the host's arguments to the host's results. The data stays on the device.
var (
	kMeans = operation{"kmeans_pass", "rows columns k", []string{"kmeans_assign", "kmeans_sum"}, func(c Case, n []int) task {
		s := search{data: random(1, c.dtype, n[0], n[1]), points: random(2, c.dtype, n[2], n[1])}
		if c.rounding == toF16 {
			s.precision = cluster.F16
		}
		return s.task(s.kMeans)
	}}
	nearest = operation{"nearest", "rows columns queries k", []string{"neighbours_measure", "neighbours_select"}, func(c Case, n []int) task {
		s := search{data: random(1, c.dtype, n[0], n[1]), points: random(2, c.dtype, n[2], n[1]), neighbours: n[3]}
		return s.task(s.nearest)
	}}
)

// search compares every row of some data with some points: queries if it wants neighbours, and otherwise centroids.
type search struct {
	data, points array
	neighbours   int
	precision    cluster.Precision
}

func (s search) task(perform func(context.Context, *scoria.Device, stopwatch.Watch) (stopwatch.Samples, error)) task {
	return task{
		inputs: []array{s.data, s.points}, perform: perform, search: &s,
		flops: 2 * float64(s.data.shape[0]) * float64(s.points.count()), inF16: s.precision == cluster.F16,
	}
}

// figures times the search, and returns its whole result.
func (s search) figures(ctx context.Context, device *scoria.Device, watch stopwatch.Watch) (stopwatch.Samples, []float64, error) {
	if s.neighbours > 0 {
		samples, found, err := s.timeNearest(ctx, device, watch)
		return samples, appendWhole(found.Distances, found.Indices), err
	}
	samples, pass, err := s.timePass(ctx, device, watch, nil)
	if err != nil {
		return nil, nil, err
	}
	means, err := pass.Means()
	return samples, appendWhole(append(means, pass.Inertia/float64(s.data.count())), pass.Counts), err
}

func appendWhole(figures []float64, numbers []int64) []float64 {
	for _, n := range numbers {
		figures = append(figures, float64(n))
	}
	return figures
}

func (a array) rows() cluster.Data {
	return cluster.Data{Source: a, Rows: int64(a.shape[0]), Columns: a.shape[1]}
}

// distances returns how far each row is from a point.
func (a array) distances(point []float64) []float64 {
	all := make([]float64, a.shape[0])
	for i := range all {
		for j, x := range a.row(i) {
			all[i] += (x - point[j]) * (x - point[j])
		}
		all[i] = math.Sqrt(all[i])
	}
	return all
}

// timePass also gives the labels to a function that is not nil.
func (s search) timePass(
	ctx context.Context, device *scoria.Device, watch stopwatch.Watch, receive func([]uint32) error,
) (samples stopwatch.Samples, pass *cluster.Partial, err error) {
	centroids := s.points.values(0, s.points.count())
	shard, err := cluster.NewShard(device, s.data.rows(), s.points.shape[0], cluster.ShardOptions{Precision: s.precision})
	if err != nil {
		return nil, nil, err
	}
	samples, err = watch.Time(ctx, func() (err error) {
		pass, err = shard.Pass(ctx, centroids)
		return err
	})
	if err == nil && receive != nil {
		err = shard.Assign(ctx, centroids, receive)
	}
	return samples, pass, errors.Join(err, shard.Close())
}

func (s search) kMeans(ctx context.Context, device *scoria.Device, watch stopwatch.Watch) (stopwatch.Samples, error) {
	var labels []uint32
	samples, pass, err := s.timePass(ctx, device, watch, func(run []uint32) error {
		labels = append(labels, run...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return samples, s.checkPass(pass, labels)
}

// checkPass holds a sample of the labels to the host's distances, and one cluster's sums to the labels.
func (s search) checkPass(pass *cluster.Partial, labels []uint32) error {
	slack := sumError
	if s.precision == cluster.F16 {
		slack = 0.01 // it allows 2% of the square
	}
	for _, row := range sampled(len(labels), 32) {
		distances := s.points.distances(s.data.row(row))
		least := slices.Min(distances)
		if err := compare(fmt.Sprint("the distance to the centroid of row ", row), distances[labels[row]], least, slack*least); err != nil {
			return err
		}
	}
	label, columns := int(labels[0]), s.data.shape[1]
	var offsets []float64
	for row, own := range labels {
		if int(own) == label {
			offsets = append(offsets, s.data.at(row*columns)-s.points.at(label*columns))
		}
	}
	total, bound := sum(offsets)
	return errors.Join(compare("the size of a cluster", float64(pass.Counts[label]), float64(len(offsets)), 0),
		compare("the sum of a cluster", pass.Offsets[label*columns], total, bound))
}

func (s search) timeNearest(ctx context.Context, device *scoria.Device, watch stopwatch.Watch) (samples stopwatch.Samples, found cluster.Neighbours, err error) {
	index, err := cluster.NewIndex(device, s.data.rows(), cluster.IndexOptions{})
	if err != nil {
		return nil, found, err
	}
	samples, err = watch.Time(ctx, func() error {
		found.Indices, found.Distances = found.Indices[:0], found.Distances[:0]
		return index.Search(ctx, s.points.rows(), s.neighbours, func(n cluster.Neighbours) error {
			found.Indices, found.Distances = append(found.Indices, n.Indices...), append(found.Distances, n.Distances...)
			return nil
		})
	})
	return samples, found, errors.Join(err, index.Close())
}

func (s search) nearest(ctx context.Context, device *scoria.Device, watch stopwatch.Watch) (stopwatch.Samples, error) {
	samples, found, err := s.timeNearest(ctx, device, watch)
	if err != nil {
		return nil, err
	}
	k := s.neighbours
	for _, query := range sampled(s.points.shape[0], 2) {
		distances := s.data.distances(s.points.row(query))
		for rank, want := range slices.Sorted(slices.Values(distances))[:k] {
			what := fmt.Sprintf("the distance to neighbour %d of query %d", rank, query)
			if err := compare(what, distances[found.Indices[query*k+rank]], want, sumError*want); err != nil {
				return nil, err
			}
		}
	}
	return samples, nil
}
