package memory

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// retiree is a span that is free once the device has passed a point.
type retiree struct {
	span  *span
	usage Usage
	after hal.Stamp
	// delivery is set if the span is staging that a download will fill.
	delivery *delivery
}

// delivery is the host's half of a download. Whoever needs the staging back carries it out.
type delivery struct {
	to  []byte // nil once the reader has given up
	err error
}

// retire frees a span as soon as the device is done with it.
func (m *Manager) retire(r retiree) {
	a := r.span.Block.pool.account
	size := r.span.Size * paging.Granule
	a.live -= size
	m.byHeap[r.span.Block.heap].Live -= size
	m.byUsage[r.usage].Live -= size
	if m.driver.Passed(r.after) {
		m.free(r)
	} else {
		a.retiring = append(a.retiring, r)
	}
}

// reap frees what the device has finished with, and reports whether there was any.
func (m *Manager) reap(a *account) bool {
	before := len(a.retiring)
	a.retiring = slices.DeleteFunc(a.retiring, func(r retiree) bool {
		passed := m.driver.Passed(r.after)
		if passed {
			m.free(r)
		}
		return passed
	})
	return len(a.retiring) < before
}

func (m *Manager) free(r retiree) {
	if d := r.delivery; d != nil && d.to != nil {
		d.err = copyOut(d.to, regionOf(r.span))
	}
	m.byUsage[r.usage].Reserved -= r.span.Size * paging.Granule
	b := r.span.Block
	if rest := b.pool.spans.Free(r.span); rest.Whole() {
		b.markEmpty(rest)
		if m.policy.stepAtATime && b.pool.account == &m.device {
			m.dropEmpty(&m.device)
		}
	}
}
