package run

import (
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Report is what a kernel leaves of a fault. Its first word is zero if there was none.
type Report [4]uint32

// ReportBytes is its size.
const ReportBytes = 16

// reportPort is the number of the output that has one, or -1.
func (all *mailboxes) reportPort() int {
	return slices.IndexFunc(all.ports, func(d Declaration) bool { return d.Explain != nil })
}

// fault reads the report of a finished run. It needs the mailbox's lock.
func (m *mailbox) fault(ctx context.Context) error {
	i := m.owner.reportPort()
	if err := m.buffers[i].Read(ctx, 0, units.Cast[byte](m.report[:])); err != nil || m.report[0] == 0 {
		return err
	}
	return m.owner.ports[i].Explain(m.report)
}

// watch is the outcome of a run that may never be waited for.
type watch struct {
	over chan struct{}
	err  error
}

// watchFor gives the mailbox back once the run has finished, and tells the logger of a fault.
func (p Pending) watchFor(m *mailbox) *watch {
	w, ctx := &watch{over: make(chan struct{})}, context.Background()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watched = true
	go func() {
		defer close(w.over)
		if p.rest != nil {
			<-p.rest.over
			p.done = p.rest.done
		}
		e := p.program.engine
		w.err = Insist(ctx, func() error { return e.memory.Wait(ctx, p.done) })
		m.mu.Lock()
		if w.err == nil && (p.rest == nil || p.rest.failure.Err == nil) {
			w.err = Insist(ctx, func() error { return m.fault(ctx) })
		}
		hasFailed := m.report[0] != 0
		m.watched = false
		m.releaseIfIdle()
		if m.mu.Unlock(); hasFailed {
			e.config.Logger.Error("kernel failed", "error", w.err)
		}
	}()
	return w
}

func (w *watch) wait(ctx context.Context) error {
	select {
	case <-w.over:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
