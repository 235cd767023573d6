// Package cluster is k-means, pairwise distances and exact nearest neighbours on the device, over
// data that may be far larger than its budget and than RAM.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria"
)

const defaultIterations = 300

// KMeansOptions set up a run of k-means. The zero value gives the defaults.
type KMeansOptions struct {
	// Init gives the starting centroids, row after row. Without it, k-means++ chooses them from Seed.
	Init []float64
	Seed uint64
	// Starts is how many runs are made, each from other starting centroids. The one with the lowest
	// inertia is returned. Zero means one, and the first is the same however many follow.
	Starts int
	// Spherical clusters the rows by direction, as suits embeddings: they and the centroids are
	// scaled to length 1. The inertia is then twice the sum of the cosine distances.
	Spherical bool
	// MaxIterations bounds the updates of the centroids. Zero means 300, and a negative number means none.
	MaxIterations int
	// Tolerance ends the run when the centroids' squared moves add up to at most
	// this part of the data's mean variance, as in scikit-learn. The run also ends when no label changes.
	Tolerance float64
	Precision Precision
	// Labels, if set, receives the final labels in runs of rows, from the first to the last.
	// The slice is valid only during the call.
	Labels func(labels []uint32) error
	// Progress, if set, is called after each chunk.
	Progress func(Progress)
	// Group, if set, shares the rows and the work among its devices. The device that is given beside it is not used, and may be nil.
	Group *scoria.Group
}

// Stage is a part of a run.
type Stage uint8

// The stages, in their order.
const (
	Seeding Stage = iota
	Iterating
	Finishing
)

// Progress is how far a run is.
type Progress struct {
	Stage Stage
	// Step counts the centroids chosen while seeding, and then the iterations.
	Step int
	// Rows counts within the current pass.
	Rows int64
	// Start counts the runs of [KMeansOptions.Starts], from 0.
	Start int
}

// Clustering is the result of [KMeans].
type Clustering struct {
	// Centroids lie row after row.
	Centroids []float64
	// Counts and Inertia, the sum of the squared distances, belong to these centroids.
	Counts     []int64
	Inertia    float64
	Iterations int
	Converged  bool
	// Precision is the one that was used, and ChunkRows the rows that went to the device at a time.
	Precision Precision
	ChunkRows int64
}

// KMeans finds k clusters with Lloyd's algorithm. One that loses all its rows restarts at the row furthest from its centroid.
func KMeans(ctx context.Context, device *scoria.Device, data Data, k int, o KMeansOptions) (result *Clustering, err error) {
	if err := data.check(); err != nil {
		return nil, err
	}
	if err := o.check(data, k); err != nil {
		return nil, err
	}
	err = withRun(ctx, device, data, k, o, func(ctx context.Context, r *run) (err error) {
		result, err = r.cluster(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func withRun(ctx context.Context, device *scoria.Device, data Data, k int, o KMeansOptions, use func(context.Context, *run) error) (err error) {
	if o.Spherical {
		data = unitRows(data)
	}
	shard, err := NewShard(device, data, k, ShardOptions{Precision: o.Precision, Group: o.Group})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shard.Close()) }()
	return use(ctx, &run{Shard: shard, options: o})
}

func (o KMeansOptions) check(data Data, k int) error {
	switch onlyAssigns := o.Init != nil && o.MaxIterations < 0; {
	case int64(k) > data.Rows && !onlyAssigns:
		return fmt.Errorf("cluster: k is %d, but the data has only %d rows", k, data.Rows)
	case !isFinite(o.Tolerance) || o.Tolerance < 0:
		return fmt.Errorf("cluster: the tolerance is %v, and must be zero or more", o.Tolerance)
	case o.Starts < 0:
		return fmt.Errorf("cluster: cannot make %d starts", o.Starts)
	case o.Starts > 1 && o.Init != nil:
		return fmt.Errorf("cluster: %d starts from the given centroids would all be the same", o.Starts)
	}
	return nil
}

type run struct {
	*Shard
	options KMeansOptions
	start   int
}

func (r *run) enter(stage Stage, step int) {
	if report := r.options.Progress; report != nil {
		r.progress = func(rows int64) { report(Progress{stage, step, rows, r.start}) }
	}
}

func (r *run) cluster(ctx context.Context) (best *Clustering, err error) {
	for r.start = range max(r.options.Starts, 1) {
		result, err := r.fromOneStart(ctx)
		if err != nil {
			return nil, err
		}
		if best == nil || result.Inertia < best.Inertia {
			best = result
		}
	}
	if r.options.Labels != nil {
		if err := r.assign(ctx, best.Centroids, r.options.Labels); err != nil {
			return nil, err
		}
	}
	best.Precision, best.ChunkRows = r.precision(), r.stream.ChunkRows()
	return best, nil
}

func (r *run) fromOneStart(ctx context.Context) (result *Clustering, err error) {
	result = &Clustering{}
	if result.Centroids, err = r.startingCentroids(ctx); err != nil {
		return nil, err
	}
	final, err := r.iterate(ctx, result)
	r.enter(Finishing, 0)
	if err == nil && final == nil {
		final, err = r.pass(ctx, result.Centroids)
	}
	if err != nil {
		return nil, err
	}
	result.Counts, result.Inertia = final.Counts, final.Inertia
	return result, nil
}

func (r *run) startingCentroids(ctx context.Context) ([]float64, error) {
	if r.options.Init == nil {
		return r.seed(ctx)
	}
	centroids := slices.Clone(r.options.Init)
	if err := r.checkCentroids(centroids); err != nil || !r.options.Spherical {
		return centroids, err
	}
	return centroids, normalizeCentroids(centroids, r.data.Columns)
}

// iterate updates the result's centroids. It returns the last pass if that was made with the final ones.
func (r *run) iterate(ctx context.Context, result *Clustering) (*Partial, error) {
	var previous *Partial
	for limit := cmp.Or(r.options.MaxIterations, defaultIterations); result.Iterations < limit && !result.Converged; {
		result.Iterations++
		r.enter(Iterating, result.Iterations)
		pass, err := r.pass(ctx, result.Centroids)
		if err != nil {
			return nil, err
		}
		variance := pass.variance()
		reseeded, err := r.reseedEmpty(ctx, pass)
		if err != nil {
			return nil, err
		}
		if previous != nil && !reseeded && pass.checksum == previous.checksum && slices.Equal(pass.Counts, previous.Counts) {
			result.Converged = true // no label changed, so the centroids are their clusters' means already
			return pass, nil
		}
		if result.Centroids, err = pass.Means(); err != nil {
			return nil, err
		}
		if r.options.Spherical {
			normalizeMeans(result.Centroids, pass)
		}
		result.Converged = squaredDistance(pass.Centroids, result.Centroids) <= r.options.Tolerance*variance
		previous = pass
	}
	return nil, nil
}

func squaredDistance[T float32 | float64](a, b []T) float64 {
	var sum float64
	for i, v := range a {
		difference := float64(v) - float64(b[i])
		sum += difference * difference
	}
	return sum
}
