package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/memory"
)

var (
	errNotMade    = errors.New("cluster: a shard must come from NewShard, and an index from NewIndex")
	errNoReceiver = errors.New("cluster: the function that receives the results is nil")
)

// calls admits calls to a shard or an index, whose callbacks may make another, or Close.
// Nil is that of one which no constructor made.
type calls struct {
	name  string
	guard *guard.Guard
	// oneAtATime refuses a call while another is in progress.
	oneAtATime bool

	mu      sync.Mutex
	cancels map[*context.CancelFunc]bool // of the calls in progress
}

func newCalls(name string, free func() error) *calls {
	errClosed := fmt.Errorf("cluster: the %s is %w", name, memory.ErrClosed)
	return &calls{name: name, guard: guard.New(errClosed, free), cancels: map[*context.CancelFunc]bool{}}
}

func (c *calls) do(ctx context.Context, call func(context.Context) error) (err error) {
	if c == nil {
		return errNotMade
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := c.enter(&cancel); err != nil {
		return err
	}
	defer func() { err = cmp.Or(c.leave(&cancel), err) }()
	return call(ctx)
}

func (c *calls) enter(cancel *context.CancelFunc) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oneAtATime && len(c.cancels) > 0 {
		return cmp.Or(c.guard.Err(), fmt.Errorf("cluster: the %s is in use by another call", c.name))
	}
	err := c.guard.Enter()
	if err == nil {
		c.cancels[cancel] = true
	}
	return err
}

// leave gives an error if Close came during the call.
func (c *calls) leave(cancel *context.CancelFunc) error {
	c.mu.Lock()
	delete(c.cancels, cancel)
	c.mu.Unlock()
	return cmp.Or(c.guard.Leave(), c.guard.Err())
}

// resultOf is do for a call with a result, which is zero after any error.
func resultOf[T any](ctx context.Context, c *calls, call func(context.Context) (T, error)) (result T, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

// close leaves the freeing to the last call in progress, for which it cannot wait: it may be that call's own callback.
func (c *calls) close() error {
	if c == nil {
		return nil
	}
	err := c.guard.CloseWithoutWaiting()
	c.mu.Lock()
	defer c.mu.Unlock()
	for cancel := range c.cancels {
		(*cancel)()
	}
	return err
}
