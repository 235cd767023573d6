package cluster

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
)

// batch is the queries that meet the rows in one scan, as the device takes them.
type batch struct {
	// id tells a sweep whether it holds them already.
	id     uint64
	first  int64
	count  int
	values []float32
	// products has one for each query, under InnerProduct.
	products []product
}

var batchesMade atomic.Uint64

func (c *contents) readBatch(queries Data, first, count int64) (b *batch, err error) {
	if c.directions != nil {
		queries = c.directions.of(queries, -zeroMark)
	}
	b = &batch{id: batchesMade.Add(1), first: first, count: int(count)}
	if b.values, err = queries.read(first, count); err != nil {
		return nil, inQueries(err)
	}
	if c.metric == InnerProduct {
		for query := range slices.Chunk(b.values, queries.Columns) {
			b.products = append(b.products, newProduct(query, c.origin))
		}
	}
	return b, nil
}

func (b *batch) query(i int) []float32 {
	columns := len(b.values) / b.count
	return b.values[i*columns:][:columns]
}

func inQueries(err error) error { return fmt.Errorf("%w (in the queries)", err) }

// product gives a query's inner product with a row from the device's score, which is minus that of the scaled query.
type product struct{ scale, withOrigin float64 }

// newProduct restores a query's origin, and scales it in place by a power of two. Its products are then no larger
// than the rows' values, and so neither overflow nor vanish.
func newProduct(query []float32, origin []float64) (p product) {
	point := make([]float64, len(query))
	copy(point, origin)
	var largest float64
	for j, v := range query {
		p.withOrigin += point[j] * (point[j] + float64(v))
		point[j] += float64(v)
		largest = max(largest, math.Abs(point[j]))
	}
	p.scale = reciprocalPowerOfTwo(largest)
	for j, v := range point {
		query[j] = float32(v * p.scale)
	}
	return p
}

func (p product) of(score float32) float64 { return p.withOrigin - float64(score)/p.scale }
