package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/memory"
)

// defaultOnDemandPrograms bounds a function that captures, if its options do not.
const defaultOnDemandPrograms = 64

var errNotPrepared = errors.New("pipeline: the function did not come from Prepare")

// FunctionOptions say which programs a [Function] keeps.
type FunctionOptions struct {
	// Preparation says when the programs are made. The default is Auto.
	Preparation Preparation
	// Shapes are those that get a program; [Combinations] makes them. A request outside
	// them runs eagerly. If there are none, OnDemand captures any shape that recurs.
	Shapes []Shape
	// Buckets lets a request run at the smallest of the shapes that covers it. The body
	// must see to it that padding changes no answer, with the real lengths in a Binding.
	Buckets bool
	// MaxPrograms and MaxBytes bound what is kept: see [Counters]. Zero means no bound,
	// except that OnDemand without Shapes keeps 64 programs.
	MaxPrograms int
	MaxBytes    int64

	// Sample gives the arguments with which Startup checks a shape. Bindings and inputs that it leaves out are zeroes.
	Sample func(Shape) []Arg
	// Tolerance is for kernels whose sums depend on timing. In Startup's check, words
	// that differ may then do so by this part of their size as float32, or of one.
	Tolerance float64
}

// Counters say how a function has served its requests.
type Counters struct {
	Replayed int64 `json:"replayed"`
	// A request runs eagerly if it is outside the function's Shapes, if its shape has not been
	// seen of late, or if the capture of its shape was rejected.
	EagerOutside  int64 `json:"eager_outside"`
	EagerUnseen   int64 `json:"eager_unseen"`
	EagerRejected int64 `json:"eager_rejected"`
	Captured      int64 `json:"captured"`
	Evicted       int64 `json:"evicted"`
	// Rejected counts captures that failed, or whose program alone was over the budget.
	Rejected int64 `json:"rejected"`
	// Programs are kept now. Their Bytes are the largest arena, which they share,
	// and for each its inputs, outputs and Bindings, and 1 KiB a step for commands.
	Programs int   `json:"programs"`
	Bytes    int64 `json:"bytes"`
}

// Report says what [Runtime.Prepare] did.
type Report struct {
	Preparation Preparation   `json:"preparation"` // resolved
	Shapes      []Shape       `json:"shapes"`      // that have a checked program, the smallest first
	Time        time.Duration `json:"nanoseconds"`
	Bytes       int64         `json:"bytes"`
}

// Function is a recording whose shape varies from request to request. It replays a program
// where it has one, and otherwise records, runs and drops one. Any goroutine may use it.
type Function struct {
	runtime *Runtime
	body    func(*Recorder, Shape)
	report  Report

	mu       sync.Mutex
	matrix   shapeMatrix
	kept     keptPrograms
	history  history
	counters Counters
	closed   bool
}

// Prepare returns a function that body records for each shape. Body must only record,
// and the same steps for the same shape; several goroutines may call it at once.
//
// Under Startup, nothing else may use the buffers that body writes until Prepare returns.
func (rt *Runtime) Prepare(ctx context.Context, body func(*Recorder, Shape), o FunctionOptions) (*Function, error) {
	start := clock.Now()
	mode, err := o.Preparation.Resolve(rt.SupportsOnDemand())
	matrix, matrixErr := newShapeMatrix(o.Shapes, o.Buckets)
	if err := cmp.Or(rt.Err(), err, matrixErr, o.check(body)); err != nil {
		return nil, err
	}
	most := cmp.Or(o.MaxPrograms, len(matrix.shapes), defaultOnDemandPrograms)
	f := &Function{
		runtime: rt, body: body, report: Report{Preparation: mode}, matrix: matrix, history: newHistory(most),
		kept: keptPrograms{byShape: map[shapeKey]*keptProgram{}, maxPrograms: most, maxBytes: cmp.Or(o.MaxBytes, math.MaxInt64)},
	}
	if mode == Startup {
		if err := f.prepareAll(ctx, o); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	f.report.Time, f.report.Bytes = clock.Since(start), f.kept.bytes(footprint{})
	return f, nil
}

func (o FunctionOptions) check(body func(*Recorder, Shape)) error {
	switch {
	case body == nil:
		return errors.New("pipeline: the function has no body")
	case o.MaxPrograms < 0 || o.MaxBytes < 0 || !(o.Tolerance >= 0):
		return fmt.Errorf("pipeline: MaxPrograms %d, MaxBytes %d and Tolerance %v must not be negative", o.MaxPrograms, o.MaxBytes, o.Tolerance)
	case len(o.Shapes) == 0 && (o.Preparation == Startup || o.Buckets):
		return errors.New("pipeline: Startup and Buckets need Shapes")
	}
	return nil
}

func (f *Function) isPrepared() bool { return f != nil && f.runtime != nil }

// Report says what preparing the function did.
func (f *Function) Report() Report {
	if !f.isPrepared() {
		return Report{}
	}
	return f.report
}

// Counters returns the figures so far.
func (f *Function) Counters() Counters {
	if !f.isPrepared() {
		return Counters{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.counters
	c.Programs, c.Bytes = len(f.kept.byShape), f.kept.bytes(footprint{})
	return c
}

// Bucket returns the shape that a request would run at: the smallest bucket that covers it, or else its own.
func (f *Function) Bucket(request Shape) (Shape, error) {
	if !f.isPrepared() {
		return nil, errNotPrepared
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key, err := f.matrix.keyOf(request)
	if err != nil {
		return nil, err
	}
	key, _ = f.matrix.place(key)
	return f.matrix.shapeOf(key), nil
}

// Run is [Program.Run] for a shape.
func (f *Function) Run(ctx context.Context, shape Shape, args ...Arg) error {
	pending, err := f.start(ctx, shape, args, true)
	if err != nil {
		return err
	}
	return pending.run.Finish(ctx)
}

// Start is [Program.Start] for a shape.
func (f *Function) Start(ctx context.Context, shape Shape, args ...Arg) (Pending, error) {
	return f.start(ctx, shape, args, false)
}

func (f *Function) start(ctx context.Context, shape Shape, args []Arg, waits bool) (Pending, error) {
	key, kept, err := f.find(ctx, shape)
	if err != nil {
		return Pending{}, err
	}
	if kept != nil {
		defer kept.letGo()
		return kept.start(ctx, args, waits)
	}
	eager, err := f.build(ctx, key)
	if err != nil {
		return Pending{}, err
	}
	defer eager.engine().Close()
	return eager.start(ctx, args, waits)
}

// find counts a request, and returns its shape and the program for it, if there is one, which the caller must let go.
func (f *Function) find(ctx context.Context, request Shape) (key shapeKey, p *keptProgram, err error) {
	if !f.isPrepared() {
		return key, nil, errNotPrepared
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return key, nil, fmt.Errorf("pipeline: the function is %w", memory.ErrClosed)
	}
	if key, err = f.matrix.keyOf(request); err != nil {
		return key, nil, err
	}
	key, inMatrix := f.matrix.place(key)
	p, counter := f.kept.use(key), &f.counters.EagerOutside
	if p == nil && inMatrix && f.report.Preparation == OnDemand {
		p, counter = f.consider(ctx, key)
	}
	if p != nil {
		counter = &f.counters.Replayed
	}
	*counter++
	return key, p, nil
}

func (f *Function) build(ctx context.Context, key shapeKey) (*Program, error) {
	return f.record(key, func(body func(*Recorder)) (*Program, error) { return f.runtime.build(ctx, body) })
}

// record needs no lock, because the axes never change once a shape has been seen.
func (f *Function) record(key shapeKey, with func(func(*Recorder)) (*Program, error)) (*Program, error) {
	p, err := with(func(r *Recorder) { f.body(r, f.matrix.shapeOf(key)) })
	if err != nil {
		return nil, fmt.Errorf("pipeline: at the shape %v: %w", f.matrix.shapeOf(key), err)
	}
	return p, nil
}

// Close frees the programs once their runs have finished. Closing twice is harmless.
func (f *Function) Close() error {
	if !f.isPrepared() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for key := range f.kept.byShape {
		f.kept.evict(key)
	}
	return nil
}
