package workload

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const packBytes, mostCopies = 16, 100

// copyPacks records the copy kernel on the start of two views.
func copyPacks(r *pipeline.Recorder, target, source memory.View, bytes int64) {
	each, packs := 1, int(bytes/packBytes)
	if r.Info().Type == vk.Software {
		each = 64
	}
	r.Dispatch(r.Load(shader("ceiling_copy", invocations, each)), pipeline.Items(units.DivideUp(packs, each)),
		struct{ Count uint32 }{uint32(packs)}, source, target)
}

// temporary has nothing to upload or to spill, so that every strategy measures the same.
func temporary(bytes int64) memory.Range {
	return memory.Placeholder(bytes, memory.Scratch, "ceilings").Range()
}

// begin records an empty step, after which a temporary counts as written.
func begin(r *pipeline.Recorder, temporary memory.View) {
	r.Dispatch(r.Load(shader("ceiling_start")), pipeline.Groups(1, 1, 1), nil, temporary)
}

// copyChain records an empty step, then copies of which each waits for the last.
func copyChain(r *pipeline.Recorder, copies int, bytes int64) {
	target, source := temporary(bytes), temporary(bytes)
	begin(r, source)
	for range copies {
		copyPacks(r, target, source, bytes)
		target, source = source, target
	}
}

func (m meter) bandwidth(ctx context.Context, c *Ceilings) error {
	samples, err := m.watch.Program(ctx, m.device.Runtime(), mostCopies, func(r *pipeline.Recorder, n int) { copyChain(r, n, m.bytes) })
	if err == nil {
		c.Bandwidth = 2 * float64(m.bytes) / samples.Best()
	}
	return err
}

// latencies are medians: a program meets the usual one, not the best.
func (m meter) latencies(ctx context.Context, c *Ceilings) error {
	const copies = 256
	for _, chain := range []struct {
		copies  int
		seconds *float64
	}{{0, &c.Submit}, {copies, &c.Barrier}} {
		samples, err := m.watch.ForLatency().Program(ctx, m.device.Runtime(), 1, func(r *pipeline.Recorder, _ int) { copyChain(r, chain.copies, packBytes) })
		if err != nil {
			return err
		}
		*chain.seconds = samples.Median()
	}
	// On a busy host, one submission can seem to take longer than the whole chain.
	c.Barrier = max(c.Barrier-c.Submit, c.Barrier/2) / copies
	return nil
}

// newPinned settles for less than was asked if the limit on pinned memory is low.
func (m meter) newPinned() (*memory.Pinned, error) {
	for bytes := m.bytes / 2; ; bytes /= 2 {
		pinned, err := m.device.Memory().NewPinned(bytes)
		if _, full := errors.AsType[*memory.OutOfMemoryError](err); !full || bytes <= units.KiB {
			return pinned, err
		}
	}
}

func (m meter) link(ctx context.Context, c *Ceilings) (err error) {
	pinned, err := m.newPinned()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pinned.Close()) }()
	// A copy of a whole temporary could be planned away.
	onDevice := temporary(pinned.Size()+packBytes).Section(0, pinned.Size())
	for _, way := range []struct {
		target, source memory.View
		rate           *float64
	}{{onDevice, pinned, &c.Upload}, {pinned, onDevice, &c.Download}} {
		samples, err := m.watch.Program(ctx, m.device.Runtime(), mostCopies, func(r *pipeline.Recorder, n int) {
			begin(r, onDevice)
			for range n {
				r.Copy(way.target, way.source)
			}
		})
		if err != nil {
			return err
		}
		*way.rate = float64(pinned.Size()) / samples.Best()
	}
	return nil
}

// ordinaryUpload ends when a kernel has the bytes, wherever the strategy keeps them until then.
func (m meter) ordinaryUpload(ctx context.Context, c *Ceilings) (err error) {
	values := touched(m.bytes / 2)
	buffer, err := m.device.Memory().NewBuffer(int64(len(values)), memory.BufferOptions{Label: "ceilings", Uninitialized: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, buffer.Close()) }()
	use, err := m.device.Record(func(r *pipeline.Recorder) { copyPacks(r, temporary(packBytes), buffer, packBytes) })
	if err != nil {
		return err
	}
	samples, err := m.watch.Time(ctx, func() error {
		if err := buffer.Write(ctx, 0, values); err != nil {
			return err
		}
		return use.Run(ctx)
	})
	if err == nil {
		c.OrdinaryUpload = float64(len(values)) / samples.Best()
	}
	return errors.Join(err, use.Close())
}

// touched returns memory whose pages exist, where fresh ones would all read from one page of zeroes.
func touched(bytes int64) []byte {
	values := make([]byte, bytes)
	for i := 0; i < len(values); i += units.KiB {
		values[i] = 1
	}
	return values
}
