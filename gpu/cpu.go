package gpu

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/pipeline"
)

// OnCPU calls a function for each invocation of a grid, on several goroutines, and returns its first panic as a [*Fault].
func (k *Kernel) OnCPU(ctx context.Context, grid pipeline.Grid, invoke func(Thread)) error {
	g, err := k.check(grid)
	if err == nil && g.IsIndirect {
		err = k.wrap(errors.New("an indirect grid is only for a device"))
	}
	if err != nil {
		return err
	}
	l := launch{kernel: k, invoke: invoke, size: k.size(), count: g.Counts}
	for axis := range l.count {
		if g.IsItems {
			l.count[axis] = units.DivideUp(l.count[axis], l.size[axis])
		}
	}
	ctx, l.stop = context.WithCancelCause(ctx)
	defer l.stop(nil)
	var workers sync.WaitGroup
	for worker := range l.workers() {
		if k.abi.Cooperates {
			workers.Go(func() { l.takeWorkgroups(ctx) })
		} else {
			workers.Go(func() { l.takeInvocations(ctx, worker) })
		}
	}
	workers.Wait()
	return context.Cause(ctx)
}

// launch is one run on the CPU.
type launch struct {
	kernel      *Kernel
	invoke      func(Thread)
	size, count [3]int
	stop        context.CancelCauseFunc
	next        atomic.Int64
}

// workers is odd, so that neighbours at any power of two are on different goroutines, where the race detector can see them.
func (*launch) workers() int { return max(runtime.GOMAXPROCS(0), 6) | 1 }

func (l *launch) groups() int      { return l.count[0] * l.count[1] * l.count[2] }
func (l *launch) invocations() int { return l.size[0] * l.size[1] * l.size[2] }

func (l *launch) takeInvocations(ctx context.Context, worker int) {
	workers, done := l.workers(), ctx.Done()
	for group, rank := 0, worker; group < l.groups(); group, rank = group+1, rank-l.invocations() {
		select {
		case <-done:
			return
		default:
		}
		for g := newWorkgroup(l.size, l.count, placeIn(l.count, group)); rank < l.invocations(); rank += workers {
			if !l.run(g.thread(rank)) {
				return
			}
		}
	}
}

func (l *launch) takeWorkgroups(ctx context.Context) {
	for group := int(l.next.Add(1)) - 1; group < l.groups() && ctx.Err() == nil; group = int(l.next.Add(1)) - 1 {
		g := newWorkgroup(l.size, l.count, placeIn(l.count, group))
		g.diverged, g.broken = make(chan struct{}), make(chan struct{})
		var threads sync.WaitGroup
		for rank := range l.invocations() {
			threads.Go(func() {
				hasReturned := false
				defer func() { g.leave(rank, hasReturned) }()
				hasReturned = l.run(g.thread(rank))
			})
		}
		threads.Wait()
	}
}

func (l *launch) run(t Thread) (hasReturned bool) {
	defer func() {
		if cause := recover(); cause != nil {
			file, line := panicked()
			l.stop(&Fault{l.kernel.abi.Name, file, line, strings.TrimPrefix(fmt.Sprint(cause), "runtime error: ")})
		}
	}()
	l.invoke(t)
	return true
}

// panicked finds the innermost line of the user's own on the stack of a panic.
func panicked() (file string, line int) {
	callers := make([]uintptr, 64)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)]); ; {
		f, more := frames.Next()
		if !more || !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, reflect.TypeFor[Thread]().PkgPath()+".") {
			return filepath.Base(f.File), f.Line
		}
	}
}
