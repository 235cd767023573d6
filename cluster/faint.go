package cluster

import (
	"context"
	"fmt"
	"math"
	"slices"
)

// Differences that are tiny beside the frame's spread, as when that comes from a fill value such as 1e37,
// have powers below float32's range. Their sum is faint: it cannot tell equal rows from different ones, so the host looks.
const (
	faintScore = 0x1p-90
	// faintVariance is an inertia for each value. Its terms vanish below 2^-126.
	faintVariance = 0x1p-110
)

func (s scoring) isFaint(score float32) bool {
	return s.ofNorm != nil && score >= 0 && score < faintScore
}

// provesEqual spares reading the row that a query is a copy of. A value that is not tiny differs from the next float32 by enough to show in a score.
func (s scoring) provesEqual(score float32, query []float32) bool {
	power := s.power
	if s.formula == sumSquares {
		power = 2
	}
	least := max(math.Exp2(25-min(120/power, 120))/s.scale, 0x1p-100)
	return score == 0 && !slices.ContainsFunc(query, func(v float32) bool { return math.Abs(float64(v)) < least })
}

// norm takes the powers in float64, which holds them all.
func (s scoring) norm(a, b []float32) float32 {
	if s.formula == sumSquares {
		return float32(math.Sqrt(squaredDistance(a, b)))
	}
	var sum float64
	for i, v := range a {
		if v != b[i] {
			sum += math.Pow(math.Abs(float64(v)-float64(b[i])), s.power)
		}
	}
	return float32(math.Pow(sum, 1/s.power))
}

// rankFaint returns what replaces the faint start of a query's best rows, with norms for scores.
func (c *contents) rankFaint(ctx context.Context, query []float32, best []candidate) (ranked []candidate, err error) {
	for _, near := range best {
		if !c.scoring.isFaint(near.score) {
			break
		}
		row := query
		if !c.scoring.provesEqual(near.score, query) {
			if row, err = c.data.read(near.row, 1); err != nil {
				return nil, err
			}
		}
		ranked = append(ranked, candidate{c.scoring.norm(query, row), near.row})
	}
	slices.SortFunc(ranked, compareCandidates)
	if len(ranked) < len(best) || ranked[len(ranked)-1].score == 0 {
		return ranked, nil
	}
	// A nearer row may have lost a false tie.
	all := shortlist{k: len(best)}
	err = c.data.eachRow(ctx, func(index int64, row []float32) { all.offer(candidate{c.scoring.norm(query, row), index}) })
	if err != nil {
		return nil, err
	}
	return all.take(), nil
}

// measureFaint corrects the distances of a block whose scores are faint.
func (c *contents) measureFaint(b Block, queries *batch, scores []float32) (err error) {
	if !slices.ContainsFunc(scores[:len(b.Distances)], c.scoring.isFaint) {
		return nil
	}
	for r := range b.Rows {
		var row []float32
		for q := range b.Queries {
			at := q*b.Rows + r
			if !c.scoring.isFaint(scores[at]) || c.scoring.provesEqual(scores[at], queries.query(q)) {
				continue
			}
			if row == nil {
				if row, err = c.data.read(b.FirstRow+int64(r), 1); err != nil {
					return err
				}
			}
			b.Distances[at] = c.scoring.ofNorm(c.scoring.norm(queries.query(q), row))
		}
	}
	return nil
}

// checkFaint accepts a faint inertia only if the rows of each cluster are all the same.
func (s *Shard) checkFaint(ctx context.Context, p *Partial) error {
	columns := s.data.Columns
	if p.Inertia*s.frame.scale*s.frame.scale >= faintVariance*float64(s.data.Rows)*float64(columns) {
		return nil
	}
	firstRows := make([][]float32, len(p.Counts))
	return s.nearest(ctx, p.Centroids, func(first int64, labels []uint32, _ []float64) error {
		rows, err := s.data.read(first, int64(len(labels)))
		for i := 0; err == nil && i < len(labels); i++ {
			row, kept := rows[i*columns:][:columns], &firstRows[labels[i]]
			if *kept == nil {
				*kept = slices.Clone(row)
			} else if !slices.Equal(row, *kept) {
				err = fmt.Errorf("cluster: a distance underflows float32: row %d (from 0) differs from its cluster by vastly less than "+
					"the data's spread, about %.0e; does a huge value stand for missing ones?", first+int64(i), 1/s.frame.scale)
			}
		}
		return err
	})
}
