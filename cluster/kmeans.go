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
func KMeans(ctx context.Context, device *scoria.Device, data Data, k int, o KMeansOptions) (_ *Clustering, err error) {
	if err := data.check(); err != nil {
		return nil, err
	}
	if int64(k) > data.Rows {
		return nil, fmt.Errorf("cluster: k is %d, but the data has only %d rows", k, data.Rows)
	}
	if !isFinite(o.Tolerance) || o.Tolerance < 0 {
		return nil, fmt.Errorf("cluster: the tolerance is %v, and must be zero or more", o.Tolerance)
	}
	shard, err := NewShard(device, data, k, ShardOptions{Precision: o.Precision})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, shard.Close()) }()
	return resultOf(ctx, shard.guard, (&run{Shard: shard, options: o}).cluster)
}

type run struct {
	*Shard
	options KMeansOptions
}

func (r *run) enter(stage Stage, step int) {
	if report := r.options.Progress; report != nil {
		r.progress = func(rows int64) { report(Progress{stage, step, rows}) }
	}
}

func (r *run) cluster(ctx context.Context) (result *Clustering, err error) {
	result = &Clustering{Centroids: slices.Clone(r.options.Init), Precision: r.tiling.precision()}
	if result.Centroids == nil {
		if result.Centroids, err = r.seed(ctx); err != nil {
			return nil, err
		}
	}
	final, err := r.iterate(ctx, result)
	r.enter(Finishing, 0)
	if err == nil && final == nil {
		final, err = r.pass(ctx, result.Centroids)
	}
	if err == nil && r.options.Labels != nil {
		err = r.assign(ctx, result.Centroids, r.options.Labels)
	}
	if err != nil {
		return nil, err
	}
	result.Counts, result.Inertia, result.ChunkRows = final.Counts, final.Inertia, r.stream.ChunkRows()
	return result, nil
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
