package mem

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/vk"
)

// pieceAcross is what a copy between devices reads or writes at a time. It has two such pieces in ordinary memory.
const pieceAcross = 2 * units.MiB

// crossing is held while a copy between devices joins the queues of both. So any two such copies are in
// the same order on every device, and neither can hold what the other waits for.
var crossing sync.Mutex

// side is one device's part in a copy between two. No goroutine locks both monitors at once.
type side struct {
	Claim
	buffer *Buffer
	queued bool
}

func copyAcross(ctx context.Context, dst *Buffer, dstOffset int64, src *Buffer, srcOffset, size int64) (err error) {
	to, from := &side{buffer: dst}, &side{buffer: src}
	to.Touches, from.Touches = []Touch{writing(dstOffset, size)}, []Touch{{Read: Interval{srcOffset, srcOffset + size}}}
	for _, s := range []*side{to, from} {
		if err := s.buffer.enter(); err != nil {
			return s.blame(err)
		}
		s.Touches[0].Buffer = s.buffer
		s.buffer.manager.mu.Unlock()
		defer s.leave()
	}
	crossing.Lock()
	err = cmp.Or(to.enqueue(), from.enqueue())
	crossing.Unlock()
	for _, s := range []*side{to, from} {
		if err == nil {
			err = s.locked(func() error { return s.awaitTurn(ctx, true) })
		}
	}
	if err != nil {
		return err
	}
	return relay(ctx, size, func(ctx context.Context, at int64, piece []byte) error {
		return from.locked(func() error { return src.read(ctx, srcOffset+at, piece) })
	}, func(at int64, piece []byte) error {
		return to.locked(func() error {
			if err := dst.write(ctx, dstOffset+at, int64(len(piece)), bytes.NewReader(piece)); err != nil {
				return err
			}
			return dst.manager.transfers.Flush()
		})
	})
}

// enqueue calls nobody back, since crossing is held.
func (s *side) enqueue() error {
	m := s.buffer.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	_, err := s.Claim.enqueue(m, theDevice)
	s.queued = err == nil
	return err
}

func (s *side) locked(work func() error) (err error) {
	m := s.buffer.manager
	defer func() { err = s.blame(err) }()
	m.mu.Lock()
	defer m.unlock(&err)
	if err := m.Err(); err != nil {
		return err
	}
	return work()
}

// blame says which of the two devices is gone.
func (s *side) blame(err error) error {
	if errors.Is(err, vk.ErrDeviceLost) || errors.Is(err, errDeviceClosed) {
		return fmt.Errorf("on %s: %w", s.buffer.manager.name, err)
	}
	return err
}

func (s *side) leave() {
	m := s.buffer.manager
	m.mu.Lock()
	if s.queued {
		s.quit()
	}
	m.leave(new(error))
}

// relay moves some bytes in pieces, and reads each while the one before it is written.
func relay(ctx context.Context, size int64, read func(ctx context.Context, at int64, piece []byte) error, write func(at int64, piece []byte) error) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A piece is taken from here only once the one before it is written, whose memory is then free for the next.
	pieces := make(chan []byte)
	var readErr error
	reader.Go(func() {
		defer close(pieces)
		var pair [2][]byte
		for at := int64(0); at < size && readErr == nil; at += pieceAcross {
			piece, n := &pair[at/pieceAcross%2], min(pieceAcross, size-at)
			if *piece == nil {
				*piece = make([]byte, n)
			}
			if readErr = cmp.Or(read(ctx, at, (*piece)[:n]), ctx.Err()); readErr == nil {
				select {
				case pieces <- (*piece)[:n]:
				case <-ctx.Done():
					readErr = ctx.Err()
				}
			}
		}
	})
	var at int64
	for piece := range pieces {
		if err := write(at, piece); err != nil {
			return err
		}
		at += int64(len(piece))
	}
	return readErr
}
