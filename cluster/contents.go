package cluster

import (
	"context"
	"fmt"
	"io"
	"math"
	"sort"
)

// contents are the rows of an index at one moment, and how they are measured. They never change.
type contents struct {
	metric Metric
	origin []float64

	data Data // under Cosine, its directions
	// given counts the rows that the index was made with.
	given int64
	parts parts

	scoring    scoring
	directions *directions
}

// checkFits lets there be no rows, and an index that has no columns yet take any.
func (c *contents) checkFits(rows Data, name string) error {
	if rows.err == nil && rows.Columns != c.data.Columns && c.data.Columns > 0 && (rows.Columns != 0 || rows.Rows != 0) {
		return fmt.Errorf("cluster: the data has %d columns, and the %s have %d", c.data.Columns, name, rows.Columns)
	}
	if err := rows.checkOrEmpty(); err != nil {
		return fmt.Errorf("%w (in the %s)", err, name)
	}
	return nil
}

// with returns the contents after some more rows. Only the newest contents may be added to, because they share their parts.
func (c *contents) with(rows Data) (*contents, error) {
	if err := c.checkFits(rows, "new rows"); err != nil || rows.Rows == 0 {
		return c, err
	}
	next := *c
	if c.metric == Cosine {
		// The first rows decide the centre, since those on the device depend on it.
		if c.directions == nil {
			f, err := rows.findFrame()
			if err != nil {
				return nil, err
			}
			next.directions, next.scoring = new(newDirections(c.origin, f)), Cosine.scoring(f)
		}
		rows = next.directions.of(rows, zeroMark)
	}
	next.parts = append(next.parts, part{rows, c.data.Rows})
	next.data = Data{Source: &next.parts, Rows: c.data.Rows + rows.Rows, Columns: rows.Columns}
	if err := next.data.check(); err != nil {
		return nil, err
	}
	if c.metric != Cosine && c.data.Rows < sampleRows {
		f, err := next.data.findFrame()
		if err != nil {
			return nil, err
		}
		next.scoring = c.metric.scoring(f)
	}
	return &next, nil
}

type part struct {
	Data
	first int64
}

// parts read as one matrix.
type parts []part

func (p *parts) ReadAt(dst []byte, offset int64) (n int, err error) {
	all := *p
	rowBytes := all[0].rowBytes()
	from := sort.Search(len(all), func(i int) bool { return (all[i].first+all[i].Rows)*rowBytes > offset })
	for _, each := range all[from:] {
		within := offset + int64(n) - each.first*rowBytes
		read, err := source{each.Data}.ReadAt(dst[n:][:min(int64(len(dst)-n), each.Rows*rowBytes-within)], within)
		if n += read; err != nil || n == len(dst) {
			return n, err
		}
	}
	return n, io.EOF
}

// distance turns a score of the device into the metric's distance from a query of a batch.
func (c *contents) distance(ctx context.Context, b *batch, query int, score float32) (float64, error) {
	if c.metric == InnerProduct && score > -math.MaxFloat32 && score < math.MaxFloat32 {
		return b.products[query].of(score), nil
	} else if c.metric != InnerProduct && score >= 0 {
		if d := c.scoring.distance(float64(score)); d <= math.MaxFloat64 {
			return d, nil
		}
	}
	return 0, c.data.explainNonFinite(ctx)
}
