package memory

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

const (
	// A smaller copy waits for company, and goes on the compute queue: a semaphore
	// between the queues would cost more than the copy.
	largeCopy = 256 * units.KiB
	maxBatch  = 256
	// maxBatchesInFlight is how far a caller that never waits may run ahead of a queue.
	maxBatchesInFlight = 256
)

// operation is a copy or, with no source, a zeroing.
type operation struct {
	dst, src     hal.Region
	afterBarrier bool
	overtakes    bool // the host waits for it, so it must not queue behind kernels that it does not need
}

// batch is the transfers that are not yet submitted. They are kept as data, so
// that a failed submission loses none and is tried again.
type batch struct {
	queue      hal.Queue
	operations []operation
	after      hal.Stamp
	recordings [2][]recording // by queue, oldest first
}

type recording struct {
	commands hal.Commands
	done     hal.Stamp
}

// enqueue orders an operation behind the device's last use of its buffers, and
// makes it their last use. Once it has returned nil, the operation will happen.
func (m *Manager) enqueue(op operation, buffers ...*Buffer) error {
	b, queue := &m.batch, hal.Compute
	if op.src.Size >= largeCopy || op.overtakes {
		queue = hal.Transfer
	}
	if queue != b.queue || len(b.operations) == maxBatch {
		if err := m.flush(); err != nil {
			return err
		}
	}
	var done hal.Stamp
	b.queue, done[queue] = queue, m.submitted[queue]+1
	for _, buffer := range buffers {
		op.afterBarrier = op.afterBarrier || buffer.stamp[queue] == done[queue]
		b.after = b.after.Join(buffer.stamp)
	}
	for _, buffer := range buffers {
		buffer.stamp = buffer.stamp.Join(done)
	}
	b.operations = append(b.operations, op)
	if queue == hal.Transfer {
		_ = m.flush() // starts the copy early; if that fails, the next flush tries again and reports it
	}
	return nil
}

// flushFor submits the batch if a point lies in it.
func (m *Manager) flushFor(s hal.Stamp) error {
	if s.Join(m.submitted) == m.submitted {
		return nil
	}
	return m.flush()
}

func (m *Manager) flush() error {
	b := &m.batch
	if len(b.operations) == 0 {
		return nil
	}
	r, err := b.idleRecording(m.driver)
	if err != nil {
		return err
	}
	if err := b.record(r.commands); err != nil {
		return err
	}
	start := clock.Now()
	if r.done, err = m.driver.Submit(r.commands, b.after); err != nil {
		return err
	}
	m.submitted = m.submitted.Join(r.done)
	// The last operation stands for the batch, because a large one always ends it.
	activity := paging.Uploading
	if last := b.operations[len(b.operations)-1]; last.src.Block != nil && last.dst.Block.Readable() {
		activity = paging.Downloading
	}
	m.watch(b.queue, activity, start, b.after, r.done)
	b.operations, b.after = b.operations[:0], hal.Stamp{}
	return nil
}

// idleRecording moves the oldest recording to the end if it has run, and else adds one.
func (b *batch) idleRecording(driver hal.Device) (*recording, error) {
	all := b.recordings[b.queue]
	if len(all) == maxBatchesInFlight {
		if err := driver.Wait(context.Background(), all[0].done); err != nil {
			return nil, err
		}
	}
	if len(all) > 0 && driver.Passed(all[0].done) {
		oldest := all[0]
		all[copy(all, all[1:])] = oldest
	} else {
		commands, err := driver.NewCommands(b.queue)
		if err != nil {
			return nil, err
		}
		all = append(all, recording{commands: commands})
		b.recordings[b.queue] = all
	}
	return &all[len(all)-1], nil
}

func (b *batch) record(commands hal.Commands) error {
	if err := commands.Begin(0, 0); err != nil {
		return err
	}
	for _, op := range b.operations {
		if op.afterBarrier {
			commands.Barrier()
		}
		if op.src.Block == nil {
			commands.Zero(op.dst)
		} else {
			commands.Copy(op.dst, op.src)
		}
	}
	return commands.End()
}

func (b *batch) free() {
	for _, all := range b.recordings {
		for _, r := range all {
			r.commands.Free()
		}
	}
	*b = batch{}
}
