package scoriabeam

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/scoria-gpu/scoria/cluster"
)

func init() {
	beam.RegisterDoFn(&passFn{})
	beam.RegisterDoFn(&assignFn{})
}

// labelRun is the most labels in one element.
const labelRun = 1 << 16

// Centroids are points of some number of columns, row after row.
type Centroids struct {
	Columns int
	Values  []float64
}

// Labels give the nearest centroid for consecutive rows of a shard. All three count from 0.
type Labels struct {
	Shard    int
	FirstRow int64
	Labels   []uint32
}

// PassOptions set up [Pass] and [Assign]. The zero value gives the defaults.
type PassOptions struct {
	Worker    Worker
	Precision cluster.Precision
}

func (o PassOptions) check() error {
	_, badPrecision := o.Precision.MarshalText()
	return cmp.Or(o.Worker.check(), badPrecision)
}

// Pass is one iteration of k-means, for a collection with one [Centroids]. It returns
// a collection with one cluster.Partial, that of all the shards. [KMeans] is a loop over it.
func Pass(s beam.Scope, shards *Shards, centroids beam.PCollection, o PassOptions) (beam.PCollection, error) {
	return transform(s, "Pass", func(s beam.Scope) (beam.PCollection, error) {
		parts, err := o.onEachShard(s, &passFn{o}, shards, centroids)
		if err != nil {
			return parts, err
		}
		return mergeParts(s, parts, len(shards.files)), nil
	})
}

// Assign labels every row with its nearest centroid, for a collection with one [Centroids]. It returns a collection of [Labels].
func Assign(s beam.Scope, shards *Shards, centroids beam.PCollection, o PassOptions) (beam.PCollection, error) {
	return transform(s, "Assign", func(s beam.Scope) (beam.PCollection, error) {
		return o.onEachShard(s, &assignFn{o}, shards, centroids)
	})
}

func (o PassOptions) onEachShard(s beam.Scope, fn any, shards *Shards, centroids beam.PCollection) (beam.PCollection, error) {
	if err := cmp.Or(shards.check(), checkElements[Centroids](centroids, "centroids"), o.check()); err != nil {
		return beam.PCollection{}, err
	}
	return beam.ParDo(s, fn, shards.spread(s), beam.SideInput{Input: centroids}), nil
}

// withRows gives work a shard on the device, and the centroids as seen from that shard's origin.
func (o PassOptions) withRows(ctx context.Context, file shardFile, c Centroids, work func(*cluster.Shard, []float64) error) error {
	return o.Worker.withShard(ctx, file, func(s *shard) error {
		if columns := s.data.Columns; c.Columns != columns || len(c.Values)%columns != 0 {
			return fmt.Errorf("the shard has %d columns, and the centroids are %d values in rows of %d", columns, len(c.Values), c.Columns)
		}
		k := len(c.Values) / c.Columns
		rows, err := prepare(s, [2]any{k, o.Precision}, func() (*cluster.Shard, error) {
			return cluster.NewShard(s.device, s.data, k, cluster.ShardOptions{Precision: o.Precision})
		})
		if err != nil {
			return err
		}
		return work(rows, appendRelative[float64](nil, c.Values, s.origin))
	})
}

type passFn struct{ Options PassOptions }

func (f *passFn) ProcessElement(ctx context.Context, file shardFile, centroids Centroids) (result part, err error) {
	err = f.Options.withRows(ctx, file, centroids, func(rows *cluster.Shard, relative []float64) error {
		partial, err := rows.Pass(ctx, relative)
		if err == nil {
			// The sums are of differences from the centroids, and so the same from any origin.
			partial.Centroids = centroids.Values
			result = part{file.Number, *partial}
		}
		return err
	})
	return result, err
}

type assignFn struct{ Options PassOptions }

func (f *assignFn) ProcessElement(ctx context.Context, file shardFile, centroids Centroids, emit func(Labels)) error {
	var all []uint32
	err := f.Options.withRows(ctx, file, centroids, func(rows *cluster.Shard, relative []float64) error {
		return rows.Assign(ctx, relative, func(labels []uint32) error {
			all = append(all, labels...)
			return nil
		})
	})
	if err != nil {
		return err
	}
	var first int64
	for labels := range slices.Chunk(all, labelRun) {
		emit(Labels{file.Number, first, labels})
		first += labelRun
	}
	return nil
}
