package alloc

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// retiree is a span that is free once the device has passed a point.
type retiree struct {
	span  *Span
	usage residency.Usage
	after hal.Stamp
}

// Retire frees a span as soon as the device has passed a point.
func (al *Allocator) Retire(s *Span, usage residency.Usage, after hal.Stamp) {
	a, size := s.Block.Pool.Account, s.Size*Granule
	a.Live -= size
	al.ByHeap[s.Block.heap].Live -= size
	al.ByUsage[usage].Live -= size
	if r := (retiree{s, usage, after}); after == (hal.Stamp{}) || al.driver.Passed(after) {
		al.free(r)
	} else {
		a.retiring = append(a.retiring, r)
	}
}

// Reap frees what the device has finished with, and reports whether there was any.
func (al *Allocator) Reap(a *Account) bool {
	before := len(a.retiring)
	a.retiring = slices.DeleteFunc(a.retiring, func(r retiree) bool {
		passed := al.driver.Passed(r.after)
		if passed {
			al.free(r)
		}
		return passed
	})
	return len(a.retiring) < before
}

// Occupy notes an image that lies in a span.
func (al *Allocator) Occupy(s *Span, image hal.ImageBlock) { al.images[s] = image }

func (al *Allocator) vacate(s *Span) {
	if image := al.images[s]; image != nil {
		image.Free()
		delete(al.images, s)
	}
}

func (al *Allocator) free(r retiree) {
	al.vacate(r.span)
	al.ByUsage[r.usage].Reserved -= r.span.Size * Granule
	b := r.span.Block
	if rest := b.Pool.spans.Free(r.span); rest.Whole() {
		if b.markEmpty(rest); b.Pool.Account.Frugal {
			al.DropEmpty(b.Pool.Account)
		}
	}
}

// Retiring returns the bytes that wait for the device, of one pool or with nil of all, and when the oldest are free.
func (a *Account) Retiring(of *Pool) (bytes int64, oldest hal.Stamp) {
	for _, r := range slices.Backward(a.retiring) {
		if of == nil || r.span.Block.Pool == of {
			bytes, oldest = bytes+r.span.Size*Granule, r.after
		}
	}
	return bytes, oldest
}

// AllRetired is the point at which all that waits for the device is free.
func (a *Account) AllRetired() (s hal.Stamp) {
	for _, r := range a.retiring {
		s = s.Join(r.after)
	}
	return s
}
