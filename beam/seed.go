package scoriabeam

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/scoria-gpu/scoria/cluster"
)

func init() {
	beam.RegisterDoFn(&sampleFn{})
	beam.RegisterDoFn(&seedFn{})
}

// The sample that k-means++ chooses from has this many rows for each centroid, and at least leastSample.
const (
	samplePerCentroid = 32
	leastSample       = 4096
)

// sample is some rows of a shard, with their origin added.
type sample struct {
	Shard, Columns int
	Path           string
	Values         []float64
}

// seed returns a collection with one Centroids. Each shard's share of the sample follows its size.
func seed(s beam.Scope, shards *Shards, k int, o KMeansOptions) beam.PCollection {
	s = s.Scope("scoria.Seed")
	var bytes float64
	for _, file := range shards.files {
		bytes += float64(file.Stamp.Size)
	}
	rowsPerByte := max(samplePerCentroid*float64(k), leastSample) / max(bytes, 1)
	samples := beam.ParDo(s, &sampleFn{o.Worker, o.Seed, rowsPerByte}, shards.spread(s))
	return beam.ParDo(s, &seedFn{o.Worker, o.Seed, k}, beam.Impulse(s), beam.SideInput{Input: samples})
}

type sampleFn struct {
	Worker      Worker
	Seed        uint64
	RowsPerByte float64
}

// ProcessElement takes one row from each of several equal runs, so that sorted data is covered too.
func (f *sampleFn) ProcessElement(ctx context.Context, file shardFile) (sample, error) {
	drawn := sample{Shard: file.Number, Path: file.Path}
	err := f.Worker.withShard(ctx, file, func(s *shard) error {
		rows, origin := s.data.Rows, s.origin
		drawn.Columns = len(origin)
		row, rowBytes := make([]float32, len(origin)), 4*int64(len(origin))
		random := rand.New(rand.NewPCG(f.Seed, uint64(file.Number)))
		runs := min(int64(math.Ceil(f.RowsPerByte*float64(file.Stamp.Size))), rows)
		for run := range runs {
			first, end := run*rows/runs, (run+1)*rows/runs
			at := first + random.Int64N(end-first)
			if err := binary.Read(io.NewSectionReader(s.data.Source, at*rowBytes, rowBytes), binary.LittleEndian, row); err != nil {
				return err
			}
			for column, v := range row {
				if !isFinite(float64(v)) {
					return fmt.Errorf("row %d, column %d (from 0) is %v", at, column, v)
				}
				drawn.Values = append(drawn.Values, origin[column]+float64(v))
			}
		}
		return nil
	})
	return drawn, err
}

type seedFn struct {
	Worker Worker
	Seed   uint64
	K      int
}

func (f *seedFn) ProcessElement(ctx context.Context, _ []byte, next func(*sample) bool) (chosen Centroids, err error) {
	samples := slices.SortedFunc(values(next), func(a, b sample) int { return cmp.Compare(a.Shard, b.Shard) })
	first := samples[0]
	origin := first.Values[:first.Columns]
	var rows []float32
	for _, s := range samples {
		if s.Columns != first.Columns {
			return chosen, fmt.Errorf("scoriabeam: %s has %d columns, and %s has %d", s.Path, s.Columns, first.Path, first.Columns)
		}
		rows = appendRelative(rows, s.Values, origin)
	}
	err = f.Worker.do(ctx, func(h *holdings) error {
		start, err := cluster.KMeans(ctx, h.device, cluster.DataOf(rows, first.Columns), f.K, cluster.KMeansOptions{Seed: f.Seed, MaxIterations: -1})
		if err != nil {
			return fmt.Errorf("choosing centroids from a sample: %w", err)
		}
		chosen = Centroids{first.Columns, start.Centroids}
		for i := range chosen.Values {
			chosen.Values[i] += origin[i%len(origin)]
		}
		return nil
	})
	return chosen, err
}
