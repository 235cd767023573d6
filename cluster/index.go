package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/crew"
)

// IndexOptions set up an index. The zero value measures Euclidean distances.
type IndexOptions struct {
	Metric Metric
	// Origin, if set, is a point that was subtracted from both the data and the queries,
	// to keep their digits in float32. Only Cosine and InnerProduct depend on it.
	Origin []float64
	// Progress, if set, is called after each chunk, with the fraction of the call's work that is done.
	// Each call reports on its own goroutine.
	Progress func(done float64)
	// Group, if set, shares the rows and the work among its devices. The device that is given beside it is not used, and may be nil.
	Group *scoria.Group
}

// Index is rows that are ready to be compared with queries, every row with every query. What fits
// the budget stays on the device. Any number of goroutines may search an index and add to it at once.
type Index struct {
	calls    *calls
	crew     *crew.Crew
	progress func(done float64)

	adding    sync.Mutex
	contents  atomic.Pointer[contents]
	shelves   *shelves
	sweeps    []*sweepPool // by device
	chunkRows atomic.Int64
}

// NewIndex reads only a small sample of the data. It makes no copy, and reads the rest when a search needs it,
// so the data must not change until the index is closed. There may be no rows yet, as in Data{}.
func NewIndex(device *scoria.Device, data Data, o IndexOptions) (*Index, error) {
	group, err := groupOf(device, o.Group)
	if err := cmp.Or(err, data.checkOrEmpty(), o.Metric.check()); err != nil {
		return nil, err
	}
	c := &contents{metric: o.Metric, origin: slices.Clone(o.Origin), data: Data{Columns: cmp.Or(data.Columns, len(o.Origin))}, given: data.Rows}
	if o.Origin != nil && (len(o.Origin) == 0 || len(o.Origin) != c.data.Columns || slices.ContainsFunc(o.Origin, overflowsFloat32)) {
		return nil, fmt.Errorf("cluster: the origin must be %d finite float32 values, one for each column", c.data.Columns)
	}
	if c, err = c.with(data); err != nil {
		return nil, err
	}
	x := &Index{crew: crew.Of(group), progress: o.Progress, shelves: newShelves(group.Devices())}
	for _, device := range group.Devices() {
		x.sweeps = append(x.sweeps, newSweepPool(device))
	}
	x.contents.Store(c)
	x.calls = newCalls("index", x.free)
	return x, nil
}

// Add appends a copy of some rows, which it keeps in RAM, and returns the number of the first. After an error
// none was added. A search sees the rows that there were when it began.
func (x *Index) Add(ctx context.Context, rows Data) (first int64, err error) {
	return resultOf(ctx, x.admitted(), func(ctx context.Context) (int64, error) {
		if err := x.contents.Load().checkFits(rows, "new rows"); err != nil {
			return 0, err
		}
		rows, err := rows.copied(ctx)
		if err != nil {
			return 0, err
		}
		x.adding.Lock()
		defer x.adding.Unlock()
		before := x.contents.Load()
		after, err := before.with(rows)
		if err == nil {
			x.contents.Store(after)
		}
		return before.data.Rows, err
	})
}

// Rows counts those that the index was made with, and those that were added.
func (x *Index) Rows() int64 {
	if x.admitted() == nil {
		return 0
	}
	return x.contents.Load().data.Rows
}

func (x *Index) admitted() *calls {
	if x == nil {
		return nil
	}
	return x.calls
}

// Close frees the index's memory on the device. Calls in progress end with an error, and the last frees
// it then. Closing twice is harmless.
func (x *Index) Close() error { return x.admitted().close() }

func (x *Index) free() (err error) {
	for _, pool := range x.sweeps {
		err = errors.Join(err, pool.close())
	}
	x.shelves.close()
	return err
}

// ChunkRows returns the rows that went to the device at a time in the last call, or zero.
func (x *Index) ChunkRows() int64 {
	if x == nil {
		return 0
	}
	return x.chunkRows.Load()
}
