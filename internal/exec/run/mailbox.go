package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

// mailbox is the pinned memory for the inputs and outputs of one run.
type mailbox struct {
	owner   *mailboxes
	buffers []*mem.Buffer // one for each Declaration
	padded  []byte
	done    hal.Stamp

	mu sync.Mutex
	// It is idle again once its run has been submitted, and its outputs delivered or given up.
	running, awaited, watched bool
	// reports says that its waiter is to look for a fault.
	reports bool
	report  Report
	// turn counts the runs that are through with it, so that a second wait cannot take a later run's outputs.
	turn    uint64
	targets []Arg // where each output goes, if anywhere
}

// mailboxes are those of a program.
type mailboxes struct {
	engine  *Engine
	ports   []Declaration
	numbers map[*Port]int

	mu     sync.Mutex
	idle   []*mailbox // not awaited, but perhaps still in use by the device; the oldest first
	closed bool
}

// take falls back on the pinned memory that other programs keep for their next runs.
func (all *mailboxes) take() (*mailbox, error) {
	m, err := all.takeOwn()
	if _, full := errors.AsType[*memory.OutOfMemoryError](err); full {
		all.engine.mailboxes.Range(func(other, _ any) bool {
			if other.(*mailbox).owner.closeIdle() {
				m, err = all.open()
			}
			return err != nil
		})
	}
	return m, err
}

// takeOwn prefers a mailbox that the device is done with, then a new one. Writing to any other waits.
func (all *mailboxes) takeOwn() (*mailbox, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := slices.IndexFunc(all.idle, func(m *mailbox) bool { return all.engine.driver.Passed(m.done) })
	if i < 0 && len(all.idle) < maxInFlight {
		if m, err := all.open(); err == nil || len(all.idle) == 0 {
			return m, err
		}
	}
	i = max(i, 0)
	m := all.idle[i]
	all.idle = slices.Delete(all.idle, i, i+1)
	return m, nil
}

func (all *mailboxes) open() (*mailbox, error) {
	m := &mailbox{owner: all, targets: make([]Arg, len(all.ports))}
	for _, d := range all.ports {
		b, err := all.engine.memory.NewBuffer(d.Size, mem.Options{Usage: residency.Transfer, Label: d.Label, Uninitialized: true})
		if err != nil {
			m.close()
			return nil, err
		}
		m.buffers = append(m.buffers, b)
	}
	all.engine.mailboxes.Store(m, nil)
	return m, nil
}

// close leaves the awaited mailboxes to their waiters.
func (all *mailboxes) close() {
	all.mu.Lock()
	all.closed = true
	all.mu.Unlock()
	all.closeIdle()
}

// closeIdle reports whether there were any.
func (all *mailboxes) closeIdle() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	idle := all.idle
	all.idle = nil
	for _, m := range idle {
		m.close()
	}
	return len(idle) > 0
}

func (m *mailbox) close() {
	m.owner.engine.mailboxes.Delete(m)
	for _, b := range m.buffers {
		discard(b)
	}
}

// fill writes a run's inputs and notes where its outputs go.
func (m *mailbox) fill(ctx context.Context, args []Arg, waits bool) (err error) {
	m.mu.Lock()
	m.running, m.reports, m.report = true, waits && m.owner.reportPort() >= 0, Report{}
	m.awaited = m.reports
	m.mu.Unlock()
	for at := range args {
		a := &args[at]
		switch i, declared := m.owner.numbers[a.Port]; {
		case !declared:
		case m.targets[i].Port == nil:
			m.targets[i] = *a
		case a.Port.IsOutput:
			return fmt.Errorf("pipeline: the run has two slices for %v", a.Port)
		}
	}
	for i := range m.owner.ports {
		switch d, a := &m.owner.ports[i], &m.targets[i]; {
		case a.Port == nil && !d.IsOutput:
			err = fmt.Errorf("pipeline: the run has no argument for %v", d.Port)
		case a.Port == nil:
		case d.IsOutput:
			m.awaited, err = true, d.admit(a)
		default:
			err = m.write(ctx, d, m.buffers[i], a)
			*a = Arg{}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mailbox) write(ctx context.Context, d *Declaration, b *mem.Buffer, a *Arg) error {
	if err := d.admit(a); err != nil {
		return err
	}
	bytes := a.Large
	if int64(len(bytes)) < b.Size() {
		bytes = m.scratch(b.Size())
		clear(bytes)
		eachLine(a.Large, bytes, a.Extent.shape(), d.Extent.shape(), func(given, padded []byte) { copy(padded, given) })
	}
	return b.Write(ctx, 0, bytes)
}

func (m *mailbox) scratch(size int64) []byte {
	m.padded = slices.Grow(m.padded[:0], int(size))[:size]
	return m.padded
}

// deliver fills the targets of a finished run, unless that was done before.
func (m *mailbox) deliver(ctx context.Context, turn uint64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.turn != turn || !m.awaited {
		return nil
	}
	if m.reports {
		if err := m.fault(ctx); err != nil {
			return err
		}
	}
	for i := range m.targets {
		if a := &m.targets[i]; a.Port != nil {
			if err := m.read(ctx, &m.owner.ports[i], m.buffers[i], a); err != nil {
				return err
			}
		}
	}
	m.awaited = false
	m.releaseIfIdle()
	return nil
}

func (m *mailbox) read(ctx context.Context, d *Declaration, b *mem.Buffer, a *Arg) error {
	if d.isPrefix(a) {
		return b.Read(ctx, 0, a.Large)
	}
	bytes := m.scratch(b.Size())
	if err := b.Read(ctx, 0, bytes); err != nil {
		return err
	}
	eachLine(a.Large, bytes, a.Extent.shape(), d.Extent.shape(), func(wanted, padded []byte) { copy(wanted, padded) })
	return nil
}

// giveUp is for a run whose outputs nobody wants.
func (m *mailbox) giveUp(turn uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.turn == turn && m.awaited {
		m.awaited = false
		m.releaseIfIdle()
	}
}

func (m *mailbox) endRun(done hal.Stamp, succeeded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done, m.running, m.awaited = m.done.Join(done), false, m.awaited && succeeded
	m.releaseIfIdle()
}

func (m *mailbox) releaseIfIdle() {
	if m.running || m.awaited || m.watched {
		return
	}
	m.turn++
	clear(m.targets)
	all := m.owner
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.closed || len(all.idle) >= 2*maxInFlight {
		m.close()
	} else {
		all.idle = append(all.idle, m)
	}
}
