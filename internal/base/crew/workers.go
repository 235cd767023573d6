package crew

import (
	"context"
	"errors"
	"sync"
)

var errCutShort = errors.New("a callback ended the goroutine of a device")

// workers are goroutines that fail together. They run users' callbacks, whose panics belong to the caller.
type workers struct {
	ctx    context.Context //nolint:containedctx // it lasts for one call
	cancel context.CancelFunc
	all    sync.WaitGroup

	mu       sync.Mutex
	err      error
	panicked any
}

func newWorkers(ctx context.Context) *workers {
	w := new(workers)
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w
}

func (w *workers) start(work func() error) {
	w.all.Go(func() {
		err := errCutShort
		defer func() { w.fail(err, recover()) }()
		err = work()
	})
}

// fail keeps the first error, since the later ones follow from the cancellation.
func (w *workers) fail(err error, panicked any) {
	if err == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
	if w.panicked == nil {
		w.panicked = panicked
	}
	w.cancel()
}

func (w *workers) wait() error {
	w.all.Wait()
	w.cancel()
	if w.panicked != nil {
		panic(w.panicked)
	}
	return w.err
}
