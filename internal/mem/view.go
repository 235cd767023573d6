package mem

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
)

// viewPatience is how long a call waits for a view in place, whose callback may itself be waiting for that call.
const viewPatience = time.Second

// View lends the buffer's bytes to use. A view in place keeps its claim meanwhile, and a view of a copy needs none.
func (b *Buffer) View(ctx context.Context, writes bool, use func([]byte) error) error {
	t := Touch{Read: b.all()}
	if writes {
		t = Touch{Written: b.all()}
	}
	return b.call(ctx, theHost, t, func(c *Claim) (err error) {
		m := b.manager
		contents, publish, err := b.lendInPlace(ctx, writes)
		if err == nil && contents == nil {
			contents, err = b.copyToHost(ctx)
			publish = func() error { return b.writeBytes(ctx, anObserver, 0, contents) }
		} else {
			c.viewing = err == nil
		}
		if err = cmp.Or(err, m.Err(), b.checkOpen(m)); err != nil {
			return err
		}
		b.views, m.buffers.views, b.edited = b.views+1, m.buffers.views+1, b.edited || writes
		defer func() { b.views, m.buffers.views, b.edited = b.views-1, m.buffers.views-1, b.edited && !writes }()
		if m.mu.Broadcast(); !c.viewing {
			c.quit()
		}
		return m.mu.Outside(func() (err error) {
			if writes && publish != nil { // what use wrote before it failed stays written
				defer func() { err = errors.Join(err, publish()) }()
			}
			return runView(use, contents)
		})
	})
}

//go:noinline
func runView(use func([]byte) error, contents []byte) error { return use(contents) }

// isInsideView reports whether this goroutine is in the callback of some View.
func isInsideView() bool {
	entry, callers := reflect.ValueOf(runView).Pointer(), make([]uintptr, 256)
	return slices.ContainsFunc(callers[:runtime.Callers(2, callers)], func(pc uintptr) bool { return runtime.FuncForPC(pc).Entry() == entry })
}

// wait is for a claim that is blocked. A callback that uses its own buffer must not wait for its view to end.
func (c *Claim) wait(ctx context.Context) error {
	mu := &c.manager.mu
	isViewed := func() bool {
		return slices.ContainsFunc(c.Touches[0].Buffer.claims, func(other claimed) bool { return other.by.viewing })
	}
	if c.caller == theDevice || c.besideViews || !isViewed() {
		return mu.Wait(ctx)
	}
	if c.besideViews = isInsideView(); c.besideViews {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	c.besideViews = mu.Await(patience, func() bool { return !isViewed() || !c.isBlocked() || c.refusal() != nil }) != nil
	return ctx.Err()
}

// lendInPlace returns the bytes if the host can have them in place, and what must follow its writes to them.
func (b *Buffer) lendInPlace(ctx context.Context, writes bool) (contents []byte, publish func() error, err error) {
	e := &b.whole
	if err := b.awaitStill(ctx); err != nil || e.span == nil || !e.span.Block.Readable() {
		return nil, nil, err
	}
	if b.hostsTurn {
		return b.hostsBytes(), nil, nil
	}
	defer e.pin().unpin()
	e.zeroRest()
	if err := b.manager.transfers.Wait(ctx, e.history.Before(writes)); err != nil {
		return nil, nil, err
	}
	whole := e.place().Region
	e.dirty = e.dirty || writes
	return whole.Bytes(), whole.Flush, whole.Invalidate()
}

func (b *Buffer) copyToHost(ctx context.Context) (contents []byte, err error) {
	if err := b.manager.mu.Outside(func() error { contents, err = hostmem.Make[byte](b.size); return err }); err != nil {
		return nil, &Shortage{What: "a view of " + b.String(), Requested: b.size, Cause: err}
	}
	return contents, b.read(ctx, 0, contents)
}
