// Package guard keeps something from being freed under a call that uses it.
package guard

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/monitor"
)

// Guard counts calls, and frees once it is closed and none is left.
type Guard struct {
	errClosed error
	closed    atomic.Bool

	mu    monitor.Monitor
	calls int
	free  func() error // nil once it has run
	// lastFrees says that no Close is waiting to.
	lastFrees bool
}

// New returns a guard whose calls get an error once it is closed.
func New(errClosed error, free func() error) *Guard { return &Guard{errClosed: errClosed, free: free} }

// Err is nil until the guard is closed. A long call asks now and then, so that Close need not wait for all of it.
func (g *Guard) Err() error {
	if g.closed.Load() {
		return g.errClosed
	}
	return nil
}

// Enter must be followed by Leave, unless it fails.
func (g *Guard) Enter() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Err() == nil {
		g.calls++
	}
	return g.Err()
}

// Leave ends a call. If the freeing was left to it, the error says so, beside any of that.
func (g *Guard) Leave() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.mu.Broadcast()
	if g.calls--; g.calls == 0 && g.lastFrees {
		return errors.Join(g.errClosed, g.freeOnce())
	}
	return nil
}

// CallBack runs the user's code, which may close the guard, in the midst of a call. After an error all may have been freed.
func (g *Guard) CallBack(code func()) (err error) {
	_ = g.Leave()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.calls++
		err = g.Err()
	}()
	code()
	return nil
}

// Close waits for the calls, and frees.
func (g *Guard) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	_ = g.mu.Await(context.Background(), func() bool { return g.calls == 0 })
	return g.freeOnce()
}

// CloseWithoutWaiting leaves the freeing to the last call in progress, if there is one.
func (g *Guard) CloseWithoutWaiting() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	if g.lastFrees = g.calls > 0; g.lastFrees {
		return nil
	}
	return g.freeOnce()
}

func (g *Guard) freeOnce() error {
	free := g.free
	if g.free = nil; free == nil {
		return nil
	}
	return free()
}
