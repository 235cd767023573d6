package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/hostmem"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
)

// IndexOptions set up an index. The zero value measures Euclidean distances.
type IndexOptions struct {
	Metric Metric
	// Origin, if set, is a point that was subtracted from both the data and the queries,
	// to keep their digits in float32. Only Cosine depends on it.
	Origin []float64
	// Progress, if set, is called after each chunk, with the fraction of the call's work that is done.
	Progress func(done float64)
}

// Index is data on one device, ready to be compared with queries, every row with every query.
// What fits the budget stays on the device while calls have the same k and number of queries.
// An index serves one call at a time, and refuses another meanwhile.
type Index struct {
	guard *soleCall

	device     *scoria.Device
	data       Data // under Cosine, its directions
	scoring    scoring
	directions *directions
	progress   func(done float64)

	sweep *sweep
}

// NewIndex reads only a small sample of the data. The rest is read by each call that needs it.
func NewIndex(device *scoria.Device, data Data, o IndexOptions) (*Index, error) {
	if err := cmp.Or(device.Err(), data.check(), o.Metric.check()); err != nil {
		return nil, err
	}
	if o.Origin != nil && (len(o.Origin) != data.Columns || slices.ContainsFunc(o.Origin, overflowsFloat32)) {
		return nil, fmt.Errorf("cluster: the origin must be %d finite float32 values, one for each column", data.Columns)
	}
	f, err := data.findFrame()
	if err != nil {
		return nil, err
	}
	x := &Index{device: device, data: data, scoring: o.Metric.scoring(f), progress: o.Progress}
	x.guard = newSoleCall("index", x.dropSweep)
	if o.Metric == Cosine {
		x.directions = new(newDirections(o.Origin, f))
		x.data = x.directions.of(data, zeroMark)
	}
	return x, nil
}

func (x *Index) guarded() *soleCall {
	if x == nil {
		return nil
	}
	return x.guard
}

// Close frees the index's memory on the device. A call in progress ends with an error, and frees
// it then. Closing twice is harmless.
func (x *Index) Close() error { return x.guarded().close() }

// ChunkRows returns the rows that went to the device at a time in the last call, or zero.
func (x *Index) ChunkRows() int64 {
	if x == nil || x.sweep == nil {
		return 0
	}
	return x.sweep.stream.ChunkRows()
}

func (x *Index) dropSweep() (err error) {
	if x.sweep != nil {
		err, x.sweep = x.sweep.close(), nil
	}
	return err
}

// eachBatch puts the queries on the device a batch at a time, and calls run for each.
// K is zero if run wants all the scores.
func (x *Index) eachBatch(ctx context.Context, queries Data, k int, run func(s *sweep, first int64, values []float32) error) error {
	if err := x.checkQueries(queries); err != nil || queries.Rows == 0 {
		return err
	}
	if x.directions != nil {
		queries = x.directions.of(queries, -zeroMark)
	}
	if err := x.prepare(queries.Rows, k); err != nil {
		return err
	}
	s := x.sweep
	for first := int64(0); first < queries.Rows; first += int64(s.batch) {
		count := min(int64(s.batch), queries.Rows-first)
		values, err := queries.read(first, count)
		if err != nil {
			return inQueries(err)
		}
		s.started = func(rows int64) {
			if x.progress != nil {
				x.progress((float64(first) + float64(count)*float64(rows)/float64(x.data.Rows)) / float64(queries.Rows))
			}
		}
		if err := s.upload(ctx, values); err != nil {
			return err
		}
		if err := run(s, first, values); err != nil {
			return err
		}
	}
	return nil
}

// checkQueries lets there be none.
func (x *Index) checkQueries(queries Data) error {
	switch {
	case queries.err == nil && queries.Columns != x.data.Columns:
		return fmt.Errorf("cluster: the data has %d columns, and the queries have %d", x.data.Columns, queries.Columns)
	case queries.err == nil && queries.Rows == 0:
		return nil
	}
	if err := queries.check(); err != nil {
		return inQueries(err)
	}
	return nil
}

// mostHeld is the most distances that a call returns at once.
const mostHeld = min(1<<31, math.MaxInt/16)

// checkHeld keeps a result that is returned whole from exhausting memory by mistake, as for queries that are not there.
func (x *Index) checkHeld(queries Data, each int64, instead string) error {
	if err := x.checkQueries(queries); err != nil || queries.Rows == 0 {
		return err
	}
	if float64(queries.Rows)*float64(each) > mostHeld {
		return fmt.Errorf("cluster: %d × %d distances are too many to return at once; Index.%s gives them in parts", queries.Rows, each, instead)
	}
	if _, err := queries.read(queries.Rows-1, 1); err != nil {
		return inQueries(err)
	}
	return nil
}

// newResults reports a lack of RAM, where make would end the process.
func newResults[T int64 | float64](count int64, instead string) ([]T, error) {
	results, err := hostmem.Make[T](count)
	if err != nil {
		what := fmt.Sprintf("%d results in RAM, which Index.%s would give in parts,", count, instead)
		return nil, &memory.OutOfMemoryError{What: what, Requested: count * units.SizeOf[T](), Cause: err}
	}
	return results, nil
}

func inQueries(err error) error { return fmt.Errorf("%w (in the queries)", err) }

// prepare keeps the last sweep, and with it the data on the device, if it was made for the same call.
func (x *Index) prepare(queries int64, k int) (err error) {
	want := demand{rows: x.data.Rows, queries: queries, columns: x.data.Columns, k: k, budget: x.device.Memory().Stats().Budget}
	if x.sweep != nil && x.sweep.suits(want) {
		return nil
	}
	if err := x.dropSweep(); err != nil {
		return err
	}
	x.sweep, err = newSweep(x.device, x.data, x.scoring, planSweep(x.device.Info(), want, room(x.device.Memory(), x.data)))
	return err
}

// distance turns a score of the device into the metric's distance.
func (x *Index) distance(ctx context.Context, score float32) (float64, error) {
	if d := x.scoring.distance(float64(score)); score >= 0 && d <= math.MaxFloat64 {
		return d, nil
	}
	return 0, x.data.explainNonFinite(ctx)
}
