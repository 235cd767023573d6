package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria"
)

// Neighbours are the K nearest rows of consecutive queries.
type Neighbours struct {
	FirstQuery int64
	K          int
	// Indices and Distances have K values for each query, nearest first. Of equally near rows, the lower comes first.
	Indices   []int64
	Distances []float64
}

// Nearest finds the k nearest rows of the data for each query, exactly.
// For repeated searches, or results too large to hold, use an [Index].
func Nearest(ctx context.Context, device *scoria.Device, data, queries Data, k int, metric Metric) (_ *Neighbours, err error) {
	x, err := NewIndex(device, data, IndexOptions{Metric: metric})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, x.Close()) }()
	c := x.contents.Load()
	if err := cmp.Or(data.check(), c.checkK(k), c.checkHeld(queries, int64(k), "Search")); err != nil {
		return nil, err
	}
	all := &Neighbours{K: k}
	if all.Indices, err = newResults[int64](queries.Rows*int64(k), "Index.Search"); err != nil {
		return nil, err
	}
	if all.Distances, err = newResults[float64](queries.Rows*int64(k), "Index.Search"); err != nil {
		return nil, err
	}
	err = x.Search(ctx, queries, k, func(n Neighbours) error {
		copy(all.Indices[n.FirstQuery*int64(k):], n.Indices)
		copy(all.Distances[n.FirstQuery*int64(k):], n.Distances)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Search calls receive with the k nearest rows of consecutive runs of queries, from
// the first to the last. The slices are valid only during the call.
func (x *Index) Search(ctx context.Context, queries Data, k int, receive func(Neighbours) error) error {
	if receive == nil {
		return errNoReceiver
	}
	return x.admitted().do(ctx, func(ctx context.Context) error { return x.search(ctx, queries, k, receive) })
}

func (c *contents) checkK(k int) error {
	if k < 1 || int64(k) > min(c.data.Rows, mostHeld) {
		return fmt.Errorf("cluster: k is %d, and must be from 1 to the data's %d rows, and at most %d", k, c.data.Rows, mostHeld)
	}
	return nil
}

func (x *Index) search(ctx context.Context, queries Data, k int, receive func(Neighbours) error) error {
	c := x.contents.Load()
	if err := c.checkK(k); err != nil {
		return err
	}
	n := Neighbours{K: k}
	return x.eachScan(ctx, c, queries, k, func(s *scan) error {
		best, err := s.best(ctx)
		if err != nil {
			return err
		}
		n.FirstQuery, n.Indices, n.Distances = s.batch.first, n.Indices[:0], n.Distances[:0]
		for q := range best {
			if err := cmp.Or(ctx.Err(), c.appendNearest(ctx, &n, s.batch, q, &best[q])); err != nil {
				return err
			}
		}
		return receive(n)
	})
}

func (c *contents) appendNearest(ctx context.Context, n *Neighbours, b *batch, query int, list *shortlist) error {
	if len(list.kept) < n.K || slices.ContainsFunc(list.kept, func(near candidate) bool { return near.row >= c.data.Rows }) {
		return impossible("a query's %d nearest are not among the %d rows", n.K, c.data.Rows)
	}
	best := list.take()
	faint, err := c.rankFaint(ctx, b.query(query), best)
	if err != nil {
		return err
	}
	for _, near := range faint {
		n.Indices, n.Distances = append(n.Indices, near.row), append(n.Distances, c.scoring.ofNorm(near.score))
	}
	for _, near := range best[len(faint):] {
		distance, err := c.distance(ctx, b, query, near.score)
		if err != nil {
			return err
		}
		n.Indices, n.Distances = append(n.Indices, near.row), append(n.Distances, distance)
	}
	return nil
}
