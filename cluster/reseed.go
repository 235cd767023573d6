package cluster

import (
	"cmp"
	"context"
	"slices"
)

type farRow struct {
	row      int64
	label    uint32
	distance float64
}

// reseedEmpty moves the rows that are furthest from their centroids into the empty
// clusters of a pass, one each, and reports whether it moved any.
func (s *Shard) reseedEmpty(ctx context.Context, p *Partial) (bool, error) {
	var empty []int
	for c, n := range p.Counts {
		if n == 0 {
			empty = append(empty, c)
		}
	}
	if len(empty) == 0 || p.Inertia == 0 {
		return false, nil
	}
	furthest, err := s.furthestRows(ctx, p.Centroids, len(empty))
	if err != nil {
		return false, err
	}
	for i, far := range furthest {
		row, err := s.data.read(far.row, 1)
		if err != nil {
			return false, err
		}
		p.add(int(far.label), row, -1)
		p.add(empty[i], row, 1)
	}
	return len(furthest) > 0, nil
}

// add puts a row into a cluster's sums or, with a weight of -1, takes it out.
func (p *Partial) add(cluster int, row []float32, weight int64) {
	p.Counts[cluster] += weight
	for j, v := range row {
		at := cluster*len(row) + j
		p.Offsets[at] += float64(weight) * (float64(v) - p.Centroids[at])
	}
}

// furthestRows returns up to n rows that do not lie on their centroids, the furthest first.
func (s *Shard) furthestRows(ctx context.Context, centroids []float64, n int) ([]farRow, error) {
	var furthest []farRow
	var threshold float64
	prune := func() {
		slices.SortStableFunc(furthest, func(a, b farRow) int { return cmp.Compare(b.distance, a.distance) })
		if len(furthest) >= n {
			furthest, threshold = furthest[:n], furthest[n-1].distance
		}
	}
	err := s.nearest(ctx, centroids, func(first int64, labels []uint32, distances []float64) error {
		for i, distance := range distances {
			if distance <= threshold {
				continue
			}
			if furthest = append(furthest, farRow{first + int64(i), labels[i], distance}); len(furthest) == 2*n {
				prune()
			}
		}
		return nil
	})
	prune()
	return furthest, err
}
