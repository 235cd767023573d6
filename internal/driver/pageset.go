package driver

import (
	"slices"
	"sync"
	"unsafe"
)

type span struct{ start, end uintptr }

func spanOf(memory []byte) span {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return span{start, start + uintptr(len(memory))}
}

// pageSet is the host memory that a device has imported. Drivers need not notice a page imported twice.
type pageSet struct {
	mu    sync.Mutex
	spans []span
}

// claim adds memory to the set, unless some of it is there already.
func (p *pageSet) claim(memory []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted := spanOf(memory)
	if slices.ContainsFunc(p.spans, func(s span) bool { return s.start < wanted.end && wanted.start < s.end }) {
		return false
	}
	p.spans = append(p.spans, wanted)
	return true
}

func (p *pageSet) release(memory []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spans = slices.DeleteFunc(p.spans, func(s span) bool { return s == spanOf(memory) })
}
