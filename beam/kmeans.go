package scoriabeam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/scoria-gpu/scoria/cluster"
)

const defaultIterations = 300

// KMeansOptions set up [KMeans]. Run and Folder are needed, and the rest have defaults.
type KMeansOptions struct {
	// Run runs a pipeline to its end, as beamx.Run does.
	Run func(context.Context, *beam.Pipeline) error
	// Folder is where the driver and the workers leave files for each other, in a file system that is registered with Beam.
	Folder string
	PassOptions
	// Init gives the starting centroids, row after row. Without it, k-means++ chooses them from a sample, by Seed.
	Init []float64
	Seed uint64
	// MaxIterations bounds the updates of the centroids. Zero means 300, and a negative number means none.
	MaxIterations int
	// Tolerance ends the run when the centroids' squared moves add up to at most this part of the
	// data's mean variance. The run also ends when no count changes and the moves are only rounding.
	Tolerance float64
	// Progress, if set, receives the centroids after each iteration, and the inertia of those before.
	// Given as Init, they resume the run. The slice is valid only during the call.
	Progress func(iteration int, centroids []float64, inertia float64)
}

func (o KMeansOptions) check(k int) error {
	switch {
	case o.Run == nil:
		return errors.New("the options have no Run, such as beamx.Run")
	case o.Folder == "":
		return errors.New("the options have no Folder")
	case !isFinite(o.Tolerance) || o.Tolerance < 0:
		return fmt.Errorf("the tolerance is %v, and must be zero or more", o.Tolerance)
	case k > 0 && o.Init != nil && (len(o.Init) == 0 || len(o.Init)%k != 0):
		return fmt.Errorf("the %d starting values are not %d whole centroids", len(o.Init), k)
	case !beam.Initialized():
		return errors.New("beam.Init has not been called")
	}
	return cmp.Or(checkK(k), o.PassOptions.check())
}

// KMeans finds k clusters with Lloyd's algorithm. Beam has no loops, so it runs one pipeline for each iteration.
// A cluster that loses all its rows keeps its centroid. The result's ChunkRows is zero, and its Precision the one asked for.
func KMeans(ctx context.Context, shards *Shards, k int, o KMeansOptions) (*cluster.Clustering, error) {
	if err := cmp.Or(shards.check(), o.check(k)); err != nil {
		return nil, named(err)
	}
	d := driver{exchange{o.Folder, o.Run}, shards, k, o}
	result, err := d.iterate(ctx)
	return result, named(err)
}

type driver struct {
	exchange exchange
	shards   *Shards
	k        int
	options  KMeansOptions
}

func (d driver) iterate(ctx context.Context) (*cluster.Clustering, error) {
	centroids, err := d.start(ctx)
	if err != nil {
		return nil, err
	}
	result := &cluster.Clustering{Precision: d.options.Precision}
	for limit := cmp.Or(d.options.MaxIterations, defaultIterations); ; {
		pass, err := d.pass(ctx, centroids)
		if err != nil {
			return nil, fmt.Errorf("pass %d: %w", result.Iterations+1, err)
		}
		sameCounts := slices.Equal(pass.Counts, result.Counts)
		result.Centroids, result.Counts, result.Inertia = pass.Centroids, pass.Counts, pass.Inertia
		if result.Converged || result.Iterations >= limit {
			return result, nil
		}
		if centroids, err = pass.Means(); err != nil {
			return nil, err
		}
		if result.Iterations++; d.options.Progress != nil {
			d.options.Progress(result.Iterations, centroids, pass.Inertia)
		}
		step := measure(&pass, centroids)
		if sameCounts && step.moves <= step.rounding {
			result.Converged = true // the centroids are their clusters' means already
			return result, nil
		}
		result.Converged = step.moves <= d.options.Tolerance*step.variance
	}
}

func (d driver) start(ctx context.Context) ([]float64, error) {
	if d.options.Init != nil {
		return d.options.Init, nil
	}
	chosen, err := evaluate[Centroids](ctx, d.exchange, func(s beam.Scope) (beam.PCollection, error) {
		return seed(s, d.shards, d.k, d.options), nil
	})
	return chosen.Values, err
}

func (d driver) pass(ctx context.Context, centroids []float64) (cluster.Partial, error) {
	path := d.exchange.newPath()
	defer discard(ctx, path)
	if err := writeValue(ctx, path, Centroids{len(centroids) / d.k, centroids}); err != nil {
		return cluster.Partial{}, err
	}
	return evaluate[cluster.Partial](ctx, d.exchange, func(s beam.Scope) (beam.PCollection, error) {
		return Pass(s, d.shards, beam.ParDo(s, &readCentroidsFn{path}, beam.Impulse(s)), d.options.PassOptions)
	})
}

// step tells how far an iteration went. All three are squares.
type step struct {
	// moves is summed over the centroids, and rounding is as much of that as sums in float32 can explain.
	moves, rounding float64
	// variance is the data's, as a mean over its columns.
	variance float64
}

// measure splits the data's scatter into that within the clusters and that between their means.
func measure(pass *cluster.Partial, means []float64) (s step) {
	k := len(pass.Counts)
	columns := len(means) / k
	var rows float64
	for _, count := range pass.Counts {
		rows += float64(count)
	}
	centre := make([]float64, columns)
	for i, mean := range means {
		centre[i%columns] += mean * float64(pass.Counts[i/columns]) / rows
	}
	scatter := pass.Inertia
	for i, mean := range means {
		move, fromCentre := mean-pass.Centroids[i], mean-centre[i%columns]
		s.moves += move * move
		scatter += float64(pass.Counts[i/columns]) * (fromCentre*fromCentre - move*move)
	}
	s.rounding = 0x1p-32 * float64(k) * pass.Inertia / rows
	s.variance = max(scatter, 0) / rows / float64(columns)
	return s
}
