package memory

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
)

// Access says what the host does inside View.
type Access uint8

// The kinds of access.
const (
	ReadOnly Access = iota
	ReadWrite
)

// View lends the buffer's bytes to use, after waiting for the device. Meanwhile runs and copies cannot write
// the buffer. Under ReadWrite they cannot read it either, and Write and other such views are refused too.
//
// Where the host can read the buffer in place, as under Unified, nothing is copied, and a slice that is kept
// past the call has the dangers of one from [Pinned]. Otherwise such a slice is only a stale copy.
func (b *Buffer) View(ctx context.Context, access Access, use func([]byte) error) (err error) {
	switch {
	case use == nil:
		return fmt.Errorf("memory: the view of %v has no function to call", b)
	case access > ReadWrite:
		return fmt.Errorf("memory: the view of %v has the access %d, which is neither ReadOnly nor ReadWrite", b, access)
	}
	contents, publish, err := b.beginView(ctx, access)
	if err != nil {
		return err
	}
	defer b.endView(access)
	if contents == nil {
		if contents, err = b.copyToHost(ctx); err != nil {
			return err
		}
		publish = func() error { return b.writeBytes(ctx, 0, contents, (*Buffer).checkWritable) }
	}
	if access == ReadWrite && publish != nil { // what use wrote before it failed stays written
		defer func() { err = errors.Join(err, publish()) }()
	}
	return use(contents)
}

func (b *Buffer) copyToHost(ctx context.Context) ([]byte, error) {
	contents, err := hostmem.Make[byte](b.size)
	if err != nil {
		return nil, &OutOfMemoryError{What: "a view of " + b.String(), Requested: b.size, Cause: err}
	}
	return contents, b.Read(ctx, 0, contents)
}

// beginView returns the bytes if the host can have them in place, and what must follow its writes to them.
func (b *Buffer) beginView(ctx context.Context, access Access) (inPlace []byte, publish func() error, err error) {
	if err := b.lockIdle(ctx); err != nil {
		return nil, nil, err
	}
	defer b.unlock()
	m := b.manager
	if access == ReadWrite {
		if err := b.checkHostWritable(); err != nil {
			return nil, nil, err
		}
	}
	if b.hostsTurn {
		inPlace = b.hostsBytes()
	} else if b.resident != nil && b.resident.Block.Readable() {
		if err := m.zeroRest(b); err != nil {
			return nil, nil, err
		}
		if err := m.waitLocked(ctx, b.stamp); err != nil {
			return nil, nil, err
		}
		whole := b.region().Slice(0, b.size)
		if err := whole.Invalidate(); err != nil {
			return nil, nil, err
		}
		inPlace, publish, b.dirty = whole.Bytes(), whole.Flush, b.dirty || access == ReadWrite
	}
	b.views, m.views, b.edited = b.views+1, m.views+1, b.edited || access == ReadWrite
	return inPlace, publish, nil
}

func (b *Buffer) endView(access Access) {
	m := b.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	b.views, m.views, b.edited = b.views-1, m.views-1, b.edited && access != ReadWrite
}
