package transfer

import (
	"cmp"
	"context"
	"io"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
)

// Staging lends the mapped memory that bytes pass through. It is called with the monitor locked.
type Staging interface {
	// Borrow waits for room if it may. Otherwise it returns nil when there is none.
	Borrow(ctx context.Context, forDownload bool, size int64, mayWait bool) (*alloc.Span, error)
	Return(s *alloc.Span, after hal.Stamp)
}

// downloadsInFlight keeps the link busy while a piece is copied out, and leaves staging for others.
const downloadsInFlight = 4

// Upload starts a copy of the bytes of src, from an offset, to a place. If that is mapped, the device must be done with it.
func (e *Engine) Upload(ctx context.Context, dst Place, src io.ReaderAt, offset int64) error {
	if dst.Block.Bytes() != nil {
		return e.FillMapped(dst.Region, src, offset)
	}
	for done := int64(0); done < dst.Size; done += e.Piece {
		if err := cmp.Or(ctx.Err(), e.Pace(ctx)); err != nil {
			return err
		}
		n := min(e.Piece, dst.Size-done)
		staging, err := e.staging.Borrow(ctx, false, n, true)
		if err != nil {
			return err
		}
		var copied hal.Stamp
		from := alloc.RegionOf(staging).Slice(0, n)
		if err = e.FillMapped(from, src, offset+done); err == nil {
			copied = e.Copy(dst.Slice(done, n), Place{Region: from})
		}
		if e.staging.Return(staging, copied); err != nil {
			return err
		}
	}
	return nil
}

// Download copies from a place through staging. Deliver gets each piece and its offset, while the next ones move.
func (e *Engine) Download(ctx context.Context, src Place, deliver func(piece []byte, offset int64)) error {
	type piece struct {
		staging      *alloc.Span
		offset, size int64
		copied       hal.Stamp
	}
	var moving []piece
	defer func() {
		for _, p := range moving {
			e.staging.Return(p.staging, p.copied)
		}
	}()
	for next := int64(0); next < src.Size || len(moving) > 0; {
		if n := min(e.Piece, src.Size-next); n > 0 && len(moving) < downloadsInFlight {
			// One who holds staging must not wait for more.
			staging, err := e.staging.Borrow(ctx, true, n, len(moving) == 0)
			if err != nil {
				return err
			}
			if staging != nil {
				copied := e.enqueue(e.queueToRead(src, n), Place{Region: alloc.RegionOf(staging).Slice(0, n)}, src.Slice(next, n), nil)
				moving, next = append(moving, piece{staging, next, n, copied}), next+n
				continue
			}
		}
		p := moving[0]
		if err := e.Wait(ctx, p.copied); err != nil {
			return err
		}
		if err := e.ReadMapped(alloc.RegionOf(p.staging).Slice(0, p.size), func(bytes []byte) { deliver(bytes, p.offset) }); err != nil {
			return err
		}
		e.staging.Return(p.staging, p.copied)
		moving = moving[1:]
	}
	return nil
}

// queueToRead keeps a copy that the host waits for from queuing behind kernels that it does not need.
func (e *Engine) queueToRead(src Place, bytes int64) hal.Queue {
	if src.History.Written[hal.Compute] < e.submitted[hal.Compute] {
		return hal.Transfer
	}
	return queueFor(bytes)
}

// FillMapped reads from src to mapped memory that the device is not using.
func (e *Engine) FillMapped(dst hal.Region, src io.ReaderAt, offset int64) error {
	// A flush writes whole atoms, so their other bytes must be current.
	if err := dst.Invalidate(); err != nil {
		return err
	}
	// Also after a failure, or bytes left in the cache could later land on the device's.
	return cmp.Or(e.Fill(dst.Bytes(), src, offset), dst.Flush())
}

// ReadMapped lends mapped memory that the device has finished writing, with the monitor unlocked.
func (e *Engine) ReadMapped(src hal.Region, read func([]byte)) error {
	return e.mu.Outside(func() error {
		err := src.Invalidate()
		read(src.Bytes())
		return err
	})
}
