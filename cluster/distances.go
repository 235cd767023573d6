package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria"
)

// Block is a rectangle of the matrix of distances, which has a row for each query.
type Block struct {
	FirstQuery, FirstRow int64
	Queries, Rows        int
	// Distances[q*Rows+r] is from query FirstQuery+q to row FirstRow+r of the data.
	Distances []float64
}

// Distances calls receive with blocks that together hold the distance from every query to every
// row, in order of FirstQuery and then of FirstRow. A block is valid only during the call.
func (x *Index) Distances(ctx context.Context, queries Data, receive func(Block) error) error {
	if receive == nil {
		return errNoReceiver
	}
	return x.admitted().do(ctx, func(ctx context.Context) error { return x.distances(ctx, queries, receive) })
}

func (x *Index) distances(ctx context.Context, queries Data, receive func(Block) error) error {
	c := x.contents.Load()
	var distances []float64
	return x.eachScan(ctx, c, queries, 0, func(s *scan) error {
		return s.allScores(ctx, func(chunk span, scores []float32) (err error) {
			count, rows := s.batch.count, int(chunk.rows)
			distances = slices.Grow(distances[:0], count*rows)[:count*rows]
			for q := range count {
				for i := q * rows; i < (q+1)*rows; i++ {
					if distances[i], err = c.distance(ctx, s.batch, q, scores[i]); err != nil {
						return err
					}
				}
			}
			block := Block{s.batch.first, chunk.first, count, rows, distances}
			if err := c.measureFaint(block, s.batch, scores); err != nil {
				return err
			}
			return receive(block)
		})
	})
}

// Pairwise returns the whole matrix that [Index.Distances] gives in blocks, query after query.
func Pairwise(ctx context.Context, device *scoria.Device, data, queries Data, metric Metric) (all []float64, err error) {
	x, err := NewIndex(device, data, IndexOptions{Metric: metric})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, x.Close()) }()
	if err := cmp.Or(data.check(), x.contents.Load().checkHeld(queries, data.Rows, "Distances")); err != nil {
		return nil, err
	}
	if all, err = newResults[float64](queries.Rows*data.Rows, "Index.Distances"); err != nil {
		return nil, err
	}
	err = x.Distances(ctx, queries, func(b Block) error {
		for q := range b.Queries {
			copy(all[(b.FirstQuery+int64(q))*data.Rows+b.FirstRow:], b.Distances[q*b.Rows:][:b.Rows])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}
