package mem

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// A window is a tile of a buffer that is not resident as a whole. Its backing is that tile of its owner's.

// windowsBefore counts those that start before an offset.
func (b *Buffer) windowsBefore(offset int64) int {
	i, _ := slices.BinarySearchFunc(b.windows, offset, func(w *extent, offset int64) int { return cmp.Compare(w.tile.Offset, offset) })
	return i
}

func (b *Buffer) findWindow(t tile.Tile) *extent {
	for _, w := range b.windows[b.windowsBefore(t.Offset):b.windowsBefore(t.Offset+1)] {
		if w.tile == t {
			return w
		}
	}
	return nil
}

// window adds one that is not resident, if there is none on the tile.
func (b *Buffer) window(t tile.Tile) *extent {
	if w := b.findWindow(t); w != nil {
		return w
	}
	if len(b.windows) == 0 {
		b.widestWindow = 0
	}
	w := &extent{owner: b, tile: t}
	b.windows, b.widestWindow = slices.Insert(b.windows, b.windowsBefore(t.Offset), w), max(b.widestWindow, t.End()-t.Offset)
	return w
}

func (b *Buffer) removeWindow(w *extent) {
	first := b.windowsBefore(w.tile.Offset)
	if i := slices.Index(b.windows[first:b.windowsBefore(w.tile.Offset+1)], w); i >= 0 {
		b.windows = slices.Delete(b.windows, first+i, first+i+1)
	}
}

// firstWindow returns one that overlaps a tile and passes a test, or nil.
func (b *Buffer) firstWindow(t tile.Tile, passes func(*extent) bool) *extent {
	if len(b.windows) == 0 {
		return nil
	}
	for i := b.windowsBefore(t.End()) - 1; i >= 0 && b.windows[i].tile.Offset+b.widestWindow > t.Offset; i-- {
		if w := b.windows[i]; passes(w) && w.tile.Overlaps(t) {
			return w
		}
	}
	return nil
}

// hasHeldWindow reports whether a hold on a tile would clash with one that there is.
func (b *Buffer) hasHeldWindow(t tile.Tile, writes bool) bool {
	return b.holds > 0 && b.firstWindow(t, func(w *extent) bool { return w.writers > 0 || writes && w.holds > 0 }) != nil
}

// dropStaleWindows follows a write to a window. Those that overlap it are clean, and held by nobody else.
func (b *Buffer) dropStaleWindows(written *extent) {
	isStale := func(w *extent) bool { return w != written && w.span != nil && !w.stale }
	for w := b.firstWindow(written.tile, isStale); w != nil; w = b.firstWindow(written.tile, isStale) {
		if w.holds > 0 {
			w.stale = true
		} else {
			w.unplace()
		}
	}
}

// forget drops a buffer's contents, wherever they are. If it is resident, it keeps its place.
func (b *Buffer) forget() {
	for len(b.windows) > 0 {
		b.windows[len(b.windows)-1].unplace()
	}
	b.dropBacking()
	b.whole.dirty = false
}

func (b *Buffer) residentBytes() (bytes int64) {
	if b.whole.span != nil {
		return b.whole.footprint()
	}
	for _, w := range b.windows {
		if w.span != nil {
			bytes += w.footprint()
		}
	}
	return bytes
}
