// Package run is the engine behind package pipeline: it plans programs for the room that there is, and submits their runs.
//
// A program is constant once recorded, and a layout once planned. All that changes during a run is in the [Run].
// The engine's monitor guards only what runs lend each other, and is never held across slow work.
package run

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/mirror"
	"github.com/scoria-gpu/scoria/internal/base/monitor"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/watchdog"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

var errDeviceClosed = fmt.Errorf("pipeline: the device is %w", memory.ErrClosed)

// Config sets up an engine.
type Config struct {
	Cache      compile.Config
	NoOnDemand bool
	NoFusion   bool
	Logger     *slog.Logger
}

// Engine is what pipeline.Runtime is made of. Its fields stay unexported for that reason.
type Engine struct {
	driver   hal.Device
	info     vk.Info
	config   Config
	memory   *mem.Manager
	compiler *compile.Compiler
	// appOrder is claimed by every run on an adopted device, and written by those that have the app's semaphores.
	appOrder *mem.Buffer

	mailboxes sync.Map // the open ones, as keys
	tracing   atomic.Pointer[Tracing]
	verdict   atomic.Pointer[error]
	closing   sync.Mutex

	mu          monitor.Monitor
	closed      bool
	runs        int // between NewRun and their end, and those who are closing garbage
	scheduler   scheduler
	layouts     map[*layout]struct{}
	arenas      arenas
	encodings   encodingPool
	stopwatches stopwatches
	// garbage is closed once the monitor is unlocked.
	garbage []*mem.Buffer
}

// New returns an engine that owns the memory and the driver.
func New(driver hal.Device, info vk.Info, m *mem.Manager, config Config) *Engine {
	e := &Engine{driver: driver, info: info, config: config, memory: m, layouts: map[*layout]struct{}{}}
	e.scheduler.turn = make(chan struct{}, 1)
	e.compiler = compile.New(driver, info, config.Cache, config.Logger, e.Err, func(kernel string, start time.Time) {
		e.Trace("compile "+kernel, start)
		config.Logger.Info("compiled", "kernel", kernel, "time", clock.Since(start))
	})
	if driver.CheckAdopted() == nil {
		e.appOrder = m.NewToken()
	}
	return e
}

// CheckMade refuses nil and the zero value.
func (e *Engine) CheckMade() error {
	if e == nil || e.driver == nil {
		return errors.New("pipeline: the runtime did not come from an open device")
	}
	return nil
}

// Err is nil while the device works.
func (e *Engine) Err() error {
	if err := e.CheckMade(); err != nil {
		return err
	}
	err := e.memory.Err()
	switch {
	case err == nil:
	case errors.Is(err, memory.ErrClosed):
		return errDeviceClosed
	default:
		e.memory.NoteFailure()
	}
	return err
}

// Info must not be changed.
func (e *Engine) Info() *vk.Info { return &e.info }

// Config returns what the engine was made with.
func (e *Engine) Config() Config { return e.config }

// Driver returns the device below.
func (e *Engine) Driver() hal.Device { return e.driver }

// Memory returns the engine below.
func (e *Engine) Memory() *mem.Manager { return e.memory }

// Compiler returns the owner of the device's kernels.
func (e *Engine) Compiler() *compile.Compiler { return e.compiler }

// Verdict is where the outcome of the self-test is kept.
func (e *Engine) Verdict() *atomic.Pointer[error] { return &e.verdict }

func (e *Engine) largestAllocation() int64 {
	return units.RoundDown(e.info.Limits.AllocationBytes, mem.Granule)
}

// DeviceLimit is what applies whatever the budget.
func (e *Engine) DeviceLimit() plan.Limit {
	view := min(units.RoundDown(e.info.Limits.StorageBindingBytes, mem.Granule), e.largestAllocation())
	return plan.Limit{View: view, Step: math.MaxInt64, Work: watchdog.SubmissionWork(e.info.Type)}
}

func (e *Engine) unlock() {
	garbage := e.garbage
	if garbage == nil {
		e.mu.Unlock()
		return
	}
	e.garbage = nil
	e.runs++ // or a device that closes meanwhile would take them for leaks
	e.mu.Unlock()
	for _, b := range garbage {
		discard(b)
	}
	e.mu.Lock()
	e.runs--
	e.mu.Broadcast()
	e.unlock()
}

// discard closes a buffer of our own, or nil. That fails only inside a View, and we make none.
func discard(b *mem.Buffer) { _ = b.Close() }

// HeldObjects counts the planned programs, the mailboxes and the retired encodings, for tests of leaks.
func (e *Engine) HeldObjects() int {
	e.mu.Lock()
	defer e.unlock()
	count := len(e.layouts) + len(e.encodings.retired)
	for range e.mailboxes.Range {
		count++
	}
	return count
}

// Close waits for the runs, and closes the engine, the memory and the driver. If the memory refuses, nothing has changed.
func (e *Engine) Close() error {
	e.closing.Lock()
	defer e.closing.Unlock()
	if errors.Is(e.memory.Err(), memory.ErrClosed) {
		return nil
	}
	closed, err := e.memory.Close()
	if !closed {
		return err
	}
	e.freeAll()
	for m := range e.mailboxes.Range {
		m.(*mailbox).close()
	}
	if _, _, open, _ := e.memory.Snapshot(); len(open) > 0 {
		err = errors.Join(err, &memory.LeakError{Holders: mirror.To[[]memory.Holder](open)})
	}
	return errors.Join(err, e.compiler.Close(), e.driver.Close())
}

func (e *Engine) freeAll() {
	e.mu.Lock()
	defer e.unlock()
	_ = e.mu.Await(context.Background(), func() bool { return e.runs == 0 })
	e.closed = true
	for l := range e.layouts {
		l.free()
	}
	e.abandonTracing()
	e.freeRetired()
	e.freeStopwatches()
}

// Fuses tells recorders whether to.
func (e *Engine) Fuses() bool { return !e.config.NoFusion }
