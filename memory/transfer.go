package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// One thread copies at a fifth of a fast link's rate, so large copies are shared out.
const (
	maxFillers     = 8
	bytesToAFiller = units.MiB
)

// fill reads len(dst) bytes from src.
func (m *Manager) fill(dst []byte, src io.ReaderAt, offset int64) error {
	if observers := m.observation.observers; len(observers) > 0 {
		defer func(start time.Time) { report(observers, paging.Reading, start, clock.Now()) }(clock.Now())
	}
	fillers := min(len(dst)/bytesToAFiller, runtime.GOMAXPROCS(0), maxFillers)
	if fillers <= 1 {
		return readFull(dst, src, offset)
	}
	share := units.RoundUp(units.DivideUp(len(dst), fillers), 4*units.KiB)
	errs := make([]error, fillers)
	var all sync.WaitGroup
	for i := range fillers {
		start := i * share
		all.Go(func() { errs[i] = readFull(dst[start:min(start+share, len(dst))], src, offset+int64(start)) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// readFull reports a source's panic as an error. It runs under the mutex, and often on
// a goroutine of ours, where the caller could not recover.
func readFull(dst []byte, src io.ReaderAt, offset int64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("memory: the source panicked at byte %d: %v", offset, cause)
		}
	}()
	n, err := src.ReadAt(dst, offset)
	switch {
	case n == len(dst) && (err == nil || errors.Is(err, io.EOF)):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("memory: the source is too short: it has no byte %d: %w", offset+int64(n), io.ErrUnexpectedEOF)
	default:
		return err
	}
}

// copyIn fills mapped memory that the device is not using.
func (m *Manager) copyIn(dst hal.Region, src io.ReaderAt, offset int64) error {
	// A flush writes whole atoms, so their other bytes must be current.
	if err := dst.Invalidate(); err != nil {
		return err
	}
	// Also after a failure, or bytes left in the cache could later land on the device's.
	return cmp.Or(m.fill(dst.Bytes(), src, offset), dst.Flush())
}

// copyOut reads the start of mapped memory that the device has finished writing.
func copyOut(dst []byte, src hal.Region) error {
	src.Size = int64(len(dst))
	err := src.Invalidate()
	copy(dst, src.Bytes())
	return err
}

// count notes bytes that entered or left a buffer on the device.
func (m *Manager) count(b *Buffer, direction *int64, bytes int64, staged bool) {
	if b.usage.onHost() {
		return
	}
	if *direction += bytes; staged {
		m.counters.StagedBytes += bytes
	}
}

// upload starts a copy of size bytes of src, from srcOffset, to a resident buffer.
// If the buffer is mapped, the device must be done with it.
func (m *Manager) upload(ctx context.Context, b *Buffer, offset, size int64, src io.ReaderAt, srcOffset int64) error {
	m.count(b, &m.counters.UploadedBytes, size, !b.mapped())
	if b.mapped() {
		return m.copyIn(b.region().Slice(offset, size), src, srcOffset)
	}
	for done := int64(0); done < size; done += m.piece {
		if err := ctx.Err(); err != nil {
			return err
		}
		n := min(m.piece, size-done)
		staging, err := m.allocate(ctx, m.uploads, n, Transfer, false)
		if err != nil {
			return err
		}
		from := regionOf(staging).Slice(0, n)
		if err = m.copyIn(from, src, srcOffset+done); err == nil {
			err = m.enqueue(operation{dst: b.region().Slice(offset+done, n), src: from}, b)
		}
		m.retire(retiree{span: staging, usage: Transfer, after: b.stamp})
		if err != nil {
			return err
		}
	}
	return nil
}

// download copies from a resident buffer through staging. Each piece is copied
// out while the next ones move.
func (m *Manager) download(ctx context.Context, b *Buffer, offset int64, dst []byte, wait func(context.Context, hal.Stamp) error) error {
	deliveries := make([]delivery, units.DivideUp(int64(len(dst)), m.piece))
	defer clear(deliveries) // after a failure, dst is the caller's again
	for i := range deliveries {
		start := int64(i) * m.piece
		n := min(m.piece, int64(len(dst))-start)
		staging, err := m.allocate(ctx, m.downloads, n, Transfer, false)
		if err != nil {
			return err
		}
		op := operation{dst: regionOf(staging).Slice(0, n), src: b.region().Slice(offset+start, n)}
		op.overtakes = b.stamp[hal.Compute] < m.submitted[hal.Compute]
		if err = m.enqueue(op, b); err != nil {
			m.retire(retiree{span: staging, usage: Transfer})
			return err
		}
		deliveries[i].to = dst[start:][:n]
		m.retire(retiree{staging, Transfer, b.stamp, &deliveries[i]})
		m.count(b, &m.counters.DownloadedBytes, n, true)
	}
	if err := wait(ctx, b.stamp); err != nil {
		return err
	}
	m.reap(&m.staging)
	for _, d := range deliveries {
		if d.err != nil {
			return d.err
		}
	}
	return nil
}

// zeroRest makes the bytes that count as zero really so.
func (m *Manager) zeroRest(b *Buffer) error {
	if b.zeroFrom >= b.size {
		return nil
	}
	rest := b.region().Slice(b.zeroFrom, units.RoundUp(b.size, 4)-b.zeroFrom)
	if err := m.enqueue(operation{dst: rest}, b); err != nil {
		return err
	}
	b.zeroFrom = b.size
	return nil
}
