package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/memory"
)

var (
	errNotMade    = errors.New("cluster: a shard must come from NewShard, and an index from NewIndex")
	errNoReceiver = errors.New("cluster: the function that receives the results is nil")
)

// soleCall admits one call at a time to a shard or an index, whose callbacks may try another, or Close.
// Nil is that of one which no constructor made.
type soleCall struct {
	name   string
	guard  *guard.Guard
	cancel atomic.Pointer[context.CancelFunc] // ends the call in progress, if there is one
}

func newSoleCall(name string, free func() error) *soleCall {
	return &soleCall{name: name, guard: guard.New(fmt.Errorf("cluster: the %s is %w", name, memory.ErrClosed), free)}
}

func (c *soleCall) do(ctx context.Context, call func(context.Context) error) (err error) {
	if c == nil {
		return errNotMade
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !c.cancel.CompareAndSwap(nil, &cancel) {
		return cmp.Or(c.guard.Err(), fmt.Errorf("cluster: the %s is in use by another call", c.name))
	}
	defer c.cancel.Store(nil)
	if err := c.guard.Enter(); err != nil {
		return err
	}
	defer func() { err = cmp.Or(c.guard.Leave(), err) }()
	return call(ctx)
}

// resultOf is do for a call with a result, which is zero after any error.
func resultOf[T any](ctx context.Context, c *soleCall, call func(context.Context) (T, error)) (result T, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

// close leaves the freeing to a call in progress, for which it cannot wait: it may be that call's own callback.
func (c *soleCall) close() error {
	if c == nil {
		return nil
	}
	err := c.guard.CloseWithoutWaiting()
	if cancel := c.cancel.Load(); cancel != nil {
		(*cancel)()
	}
	return err
}
