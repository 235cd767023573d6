package scoriabeam

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/scoria-gpu/scoria/cluster"
)

func init() {
	beam.RegisterDoFn(&searchFn{})
	beam.RegisterDoFn(&keepNearestFn{})
}

// queryBatchValues bounds the queries that a worker holds at a time.
const queryBatchValues = 1 << 22

// Neighbours are the rows nearest to the query with some ID, nearest first.
// Of equally near rows, the one in the lower shard comes first, and then the lower row.
type Neighbours struct {
	ID      string
	Nearest []Neighbour
}

// Neighbour is a row of a shard. Both count from 0.
type Neighbour struct {
	Shard    int
	Row      int64
	Distance float64
}

// NearestOptions set up [Nearest]. The zero value measures Euclidean distances.
type NearestOptions struct {
	Worker Worker
	Metric cluster.Metric
}

// Nearest finds the k nearest rows of all the shards for each query, exactly, or every row if there are fewer.
// It turns a bounded collection of [Vector], whose IDs differ, into one of [Neighbours].
// All the queries go to each shard, and the rows stay where they are.
func Nearest(s beam.Scope, shards *Shards, queries beam.PCollection, k int, o NearestOptions) (beam.PCollection, error) {
	return transform(s, "Nearest", func(s beam.Scope) (none beam.PCollection, err error) {
		_, badMetric := o.Metric.MarshalText()
		if err := cmp.Or(shards.check(), checkElements[Vector](queries, "queries"), checkK(k), o.Worker.check(), badMetric); err != nil {
			return none, err
		}
		found := beam.ParDo(s, &searchFn{o, k}, shards.spread(s), beam.SideInput{Input: queries})
		return beam.DropKey(s, beam.CombinePerKey(s, &keepNearestFn{k, o.Metric == cluster.InnerProduct}, found)), nil
	})
}

func checkK(k int) error {
	if k < 1 {
		return fmt.Errorf("k is %d, and must be at least 1", k)
	}
	return nil
}

type searchFn struct {
	Options NearestOptions
	K       int
}

// ProcessElement may emit during its turn, since only the combiner follows it.
func (f *searchFn) ProcessElement(ctx context.Context, file shardFile, next func(*Vector) bool, emit func(string, Neighbours)) error {
	return f.Options.Worker.withShard(ctx, file, func(s *shard) error {
		data, origin := s.data, s.origin
		if f.Options.Metric == cluster.Hamming { // equal values must be rounded alike, and a query is rounded already
			data, origin = s.matrix.Data(), make([]float64, len(origin))
		}
		index, err := prepare(s, f.Options.Metric, func() (*cluster.Index, error) {
			return cluster.NewIndex(s.device, data, cluster.IndexOptions{Metric: f.Options.Metric, Origin: origin})
		})
		if err != nil {
			return err
		}
		var ids []string
		var batch []float32
		seen := map[string]bool{}
		for query := range values(next) {
			if err := query.check(s.data.Columns, seen); err != nil {
				return err
			}
			if ids, batch = append(ids, query.ID), appendRelative(batch, query.Values, origin); len(batch) >= queryBatchValues {
				if err := f.search(ctx, s, index, ids, batch, emit); err != nil {
					return err
				}
				ids, batch = ids[:0], batch[:0]
			}
		}
		return f.search(ctx, s, index, ids, batch, emit)
	})
}

// check adds the query to those seen. Two with one ID would have their neighbours mixed.
func (v Vector) check(columns int, seen map[string]bool) error {
	switch {
	case seen[v.ID]:
		return fmt.Errorf("two queries have the ID %q", v.ID)
	case len(v.Values) != columns:
		return fmt.Errorf("the shard has %d columns, and the query %q has %d", columns, v.ID, len(v.Values))
	case slices.ContainsFunc(v.Values, func(x float32) bool { return !isFinite(float64(x)) }):
		return fmt.Errorf("the query %q has a value that is not finite", v.ID)
	}
	seen[v.ID] = true
	return nil
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func (f *searchFn) search(ctx context.Context, s *shard, index *cluster.Index, ids []string, queries []float32, emit func(string, Neighbours)) error {
	return index.Search(ctx, cluster.DataOf(queries, s.data.Columns), int(min(int64(f.K), s.data.Rows)), func(n cluster.Neighbours) error {
		for query, id := range ids[n.FirstQuery:][:len(n.Indices)/n.K] {
			nearest := make([]Neighbour, n.K)
			for i := range nearest {
				nearest[i] = Neighbour{s.file.Number, n.Indices[query*n.K+i], n.Distances[query*n.K+i]}
			}
			emit(id, Neighbours{id, nearest})
		}
		return nil
	})
}

// keepNearestFn sorts by an order without ties, so the order of merging does not matter.
type keepNearestFn struct {
	K            int
	LargestFirst bool
}

func (f *keepNearestFn) MergeAccumulators(a, b Neighbours) Neighbours {
	all := slices.Concat(a.Nearest, b.Nearest)
	slices.SortFunc(all, func(a, b Neighbour) int {
		order := cmp.Compare(a.Distance, b.Distance)
		if f.LargestFirst {
			order = -order
		}
		return cmp.Or(order, cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Row, b.Row))
	})
	return Neighbours{cmp.Or(a.ID, b.ID), all[:min(len(all), f.K)]}
}
