package matrixfile

import (
	"context"
	"math"
	"slices"
)

const (
	// The sample has as many rows, within these bounds, as fit its values.
	minOriginRows      = 7
	maxOriginRows      = 1023
	originSampleValues = 1 << 19

	// farFromZero is the ratio of median to spread at which a plain cast
	// would spend 10 of float32's 24 bits on what all rows have in common.
	farFromZero = 1 << 10
)

// findOrigin chooses what to subtract from each column before narrowing. The
// sample is fixed, so that a file always converts to the same bits.
func (m *Matrix) findOrigin(ctx context.Context) ([]float64, error) {
	columns := m.Columns()
	origin := make([]float64, columns)
	if !slices.ContainsFunc(m.shards, func(s shard) bool { return !s.element.fitsFloat32() }) {
		return origin, nil
	}
	rows := min(m.rows, maxOriginRows, int64(max(minOriginRows, originSampleValues/columns)))
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	sample := make([]float64, 0, int(rows)*columns)
	for i := range rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// This is i*m.rows/rows without its overflow.
		index := m.rows/rows*i + m.rows%rows*i/rows
		file := m.shardOf(index)
		row, err := file.float64Rows(s, index-file.first, 1)
		if err != nil {
			return nil, withPath(file.path, err)
		}
		sample = append(sample, row...)
	}
	column := make([]float64, 0, rows)
	for c := range origin {
		column = column[:0]
		for i := c; i < len(sample); i += columns {
			// Reading reports the other values, with their place.
			if math.Abs(sample[i]) < float32Overflow {
				column = append(column, sample[i])
			}
		}
		origin[c] = columnOrigin(column)
	}
	return origin, nil
}

// columnOrigin returns the median of a column that is far from zero, or else
// 0. It overwrites values.
func columnOrigin(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	median := values[len(values)/2]
	distances := values[:0]
	for _, v := range values {
		if v != median {
			distances = append(distances, math.Abs(v-median))
		}
	}
	spread := 1.0 // a constant column has no scale of its own
	if len(distances) > 0 {
		// A high quantile rather than the maximum, so that a few zeros that
		// stand for missing timestamps do not cost the rest their digits.
		slices.Sort(distances)
		spread = distances[(len(distances)-1)*9/10]
	}
	if math.Abs(median) > farFromZero*spread {
		return median
	}
	return 0
}
