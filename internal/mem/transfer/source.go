package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// One thread copies at a fifth of a fast link's rate, so large copies are shared out.
const (
	maxFillers     = 8
	bytesToAFiller = units.MiB
)

// Fill reads len(dst) bytes from src, with the monitor unlocked.
func (e *Engine) Fill(dst []byte, src io.ReaderAt, offset int64) error {
	observers := e.observation.observers
	return e.mu.Outside(func() error {
		if len(observers) > 0 {
			defer func(start time.Time) { report(observers, Reading, start, clock.Now()) }(clock.Now())
		}
		return readShared(dst, src, offset)
	})
}

func readShared(dst []byte, src io.ReaderAt, offset int64) error {
	if len(dst) < 2*bytesToAFiller {
		return ReadFull(dst, src, offset)
	}
	fillers := min(len(dst)/bytesToAFiller, runtime.GOMAXPROCS(0), maxFillers)
	share := units.RoundUp(units.DivideUp(len(dst), fillers), 4*units.KiB)
	errs := make([]error, fillers)
	var all sync.WaitGroup
	for i := range fillers {
		start := i * share
		all.Go(func() { errs[i] = ReadFull(dst[start:min(start+share, len(dst))], src, offset+int64(start)) })
	}
	all.Wait()
	return cmp.Or(errs...)
}

// ReadFull fills dst. It reports a source's panic as an error, since it often runs on a goroutine of ours, where no caller could recover.
func ReadFull(dst []byte, src io.ReaderAt, offset int64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the source panicked at byte %d: %v", offset, cause)
		}
	}()
	n, err := src.ReadAt(dst, offset)
	switch {
	case n == len(dst) && (err == nil || errors.Is(err, io.EOF)):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("the source is too short: it has no byte %d: %w", offset+int64(n), io.ErrUnexpectedEOF)
	default:
		return err
	}
}

// PackedSource reads a tile of a source as if it were packed.
type PackedSource struct {
	Source io.ReaderAt
	Tile   tile.Tile
}

// A read costs about as much as copying a page, so runs that start less than that apart are read together.
const nearRuns, runsAtOnce = 4 * units.KiB, 256 * units.KiB

// ReadAt implements io.ReaderAt.
func (p PackedSource) ReadAt(dst []byte, first int64) (int, error) {
	var stretch []byte // of the source, from start
	var start, previous int64
	rest, end := dst, p.Tile.End()
	for offset, size := range p.Tile.Runs(first, int64(len(dst))) {
		var err error
		if offset+size > start+int64(len(stretch)) && len(rest) < len(dst) && offset-previous < nearRuns && size < nearRuns {
			if stretch == nil {
				stretch = make([]byte, runsAtOnce)
			}
			start, stretch = offset, stretch[:min(runsAtOnce, end-offset)]
			err = ReadFull(stretch, p.Source, start)
		}
		if offset+size <= start+int64(len(stretch)) {
			copy(rest[:size], stretch[offset-start:])
		} else {
			err = ReadFull(rest[:size], p.Source, offset)
		}
		if err != nil {
			return 0, err
		}
		rest, previous = rest[size:], offset
	}
	return len(dst), nil
}

// PackedBytes reads and writes a tile of memory as if it were packed.
type PackedBytes struct {
	Bytes []byte
	Tile  tile.Tile
}

// ReadAt implements io.ReaderAt.
func (p PackedBytes) ReadAt(dst []byte, first int64) (n int, err error) {
	for offset, size := range p.Tile.Runs(first, int64(len(dst))) {
		n += copy(dst[n:], p.Bytes[offset:offset+size])
	}
	return n, nil
}

// Put writes packed bytes from a first.
func (p PackedBytes) Put(src []byte, first int64) {
	for offset, size := range p.Tile.Runs(first, int64(len(src))) {
		src = src[copy(p.Bytes[offset:offset+size], src):]
	}
}
