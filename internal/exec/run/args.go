package run

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

// Arg is what a pipeline.Arg holds.
type Arg struct {
	Placeholder *mem.Buffer
	View        memory.View
	Port        *Port
	Extent      Extent
	Point       hal.Point // of an app's semaphore
	Signals     bool
	DeviceTime  *time.Duration
	// A Binding's value is inline if it fits, so that a run allocates nothing.
	Inline [64]byte
	Large  []byte // also the values of a port
	Err    error
}

// HasSemaphore reports whether the argument waits for or signals one.
func (a *Arg) HasSemaphore() bool { return a.Point.Semaphore != 0 }

// IsReadOnly reports whether programs may only read a buffer.
func IsReadOnly(b *mem.Buffer) bool {
	return b.Usage() == residency.Weights || b.Usage() == residency.Binding
}

// argument is what an input was given.
type argument struct {
	given  bool
	buffer *mem.Buffer
	offset int64
}

// Give adds an argument to a run that has not started.
func (r *Run) Give(a *Arg) { r.args = append(r.args, *a) }

// applyArgs gives every placeholder of the program the first argument for it. Values and views that
// the program does not use are ignored, so that one list can serve several programs.
func (r *Run) applyArgs() error {
	p := r.program
	for i := range r.args {
		if err := r.args[i].Err; err != nil {
			return err
		}
	}
	for i := range r.args {
		if err := r.applyArg(&r.args[i]); err != nil {
			return err
		}
	}
	for i, in := range p.inputs {
		if !r.arguments[i].given && !in.isMail {
			return fmt.Errorf("pipeline: the run has no argument for %v", in.buffer)
		}
	}
	return r.checkCounts()
}

func (r *Run) applyArg(arg *Arg) error {
	p := r.program
	_, declared := p.mailboxes.numbers[arg.Port]
	switch out := arg.Port; {
	case out != nil && out.IsOutput && len(arg.Large) > 0 && !declared:
		return fmt.Errorf("pipeline: the run has a slice for %v, which the program does not declare", out)
	case arg.HasSemaphore():
		return r.semaphores.add(p.engine.driver, arg)
	case arg.DeviceTime != nil && !p.engine.info.Features.Timestamps:
		return fmt.Errorf("pipeline: %s has no timestamps to time a run with: %w", p.engine.info.Name, errors.ErrUnsupported)
	case arg.DeviceTime != nil && r.timing == nil:
		r.timing = &timing{report: arg.DeviceTime}
	}
	number, used := p.whole.numbers[arg.Placeholder]
	if !used {
		return nil
	}
	res := &p.whole.resources[number]
	if res.role == fixed || res.role == temporary {
		return fmt.Errorf("pipeline: %v takes no argument: it has memory, or the program plans it", res.buffer)
	}
	switch offset := p.inputs[res.input].offset; {
	case r.arguments[res.input].given:
	case res.role == parameter:
		if err := r.bind(res, arg.View); err != nil {
			return fmt.Errorf("pipeline: the argument for %v: %w", res.buffer, err)
		}
	case arg.View != nil:
		return fmt.Errorf("pipeline: %v takes a value, from With", res.buffer)
	case arg.Large != nil:
		copy(r.values[offset:][:res.buffer.Size()], arg.Large)
	default:
		copy(r.values[offset:][:res.buffer.Size()], arg.Inline[:])
	}
	r.arguments[res.input].given = true
	return nil
}

func (r *Run) bind(res *resource, v memory.View) error {
	view, err := memory.RangeOf(v)
	if err != nil {
		return err
	}
	b := (*mem.Buffer)(view.Buffer)
	_, named := r.program.whole.numbers[b]
	switch {
	case b.IsPlaceholder():
		return errors.New("it is a placeholder too")
	case b.Image() != nil:
		return fmt.Errorf("%v cannot stand for a buffer: name it in the recording", b)
	case named || r.bound[b]: // barriers were derived on the premise that different resources share no bytes
		return fmt.Errorf("the program already uses %v", b)
	case view.Size != res.buffer.Size():
		return fmt.Errorf("it has %d bytes, not %d", view.Size, res.buffer.Size())
	case view.Offset%mem.Granule != 0:
		return fmt.Errorf("it starts at byte %d, which is no multiple of %d", view.Offset, mem.Granule)
	case res.written && IsReadOnly(b):
		return fmt.Errorf("the program writes %v, which programs may only read", b)
	}
	r.arguments[res.input], r.rooms[res.input], r.bound[b] = argument{buffer: b, offset: view.Offset}, b.DeviceBytes(), true
	return nil
}

// checkCounts keeps indirect steps within the device's limits, past which a driver may do anything.
func (r *Run) checkCounts() error {
	p := r.program
	for _, s := range p.countedByHost {
		counts := s.Accesses[len(s.Accesses)-1]
		res := p.whole.resources[counts.Buffer]
		words := r.values[p.inputs[res.input].offset+counts.Offset:]
		for axis, limit := range p.engine.info.Limits.WorkgroupCount {
			if n := binary.NativeEndian.Uint32(words[4*axis:]); int64(n) > int64(limit) {
				return p.whole.recorded[s.Origin].Kernel.Wrap(fmt.Errorf("%v asks for %d workgroups in %c, and the device allows %d", res.buffer, n, "xyz"[axis], limit))
			}
		}
	}
	return nil
}

// setTouches says what the run is to claim.
func (r *Run) setTouches(reach *reach) {
	touches := append(r.claim.Touches[:0], reach.touches...)
	for i, input := range reach.inputs {
		if t := &touches[i]; input >= 0 {
			a := r.arguments[input]
			t.Buffer, t.Read, t.Written = a.buffer, t.Read.Shifted(a.offset), t.Written.Shifted(a.offset)
		}
	}
	if token, all := r.program.engine.appOrder, (mem.Interval{End: 1}); token != nil && r.semaphores.any() {
		touches = append(touches, mem.Touch{Buffer: token, Written: all})
	} else if token != nil {
		touches = append(touches, mem.Touch{Buffer: token, Read: all})
	}
	r.claim.Touches, r.reach = touches, reach
}

// semaphores are a run's, and are submitted apart from its commands.
type semaphores struct {
	waits, signals points
}

type points struct {
	driver    hal.Device
	all       []hal.Point
	areSignal bool
}

func (s *semaphores) add(driver hal.Device, a *Arg) error {
	if err := driver.CheckAdopted(); err != nil {
		return fmt.Errorf("pipeline: the run has a semaphore: %w", err)
	}
	to := &s.waits
	if a.Signals {
		to = &s.signals
	}
	*to = points{driver, append(to.all, a.Point), a.Signals}
	return nil
}

func (s *semaphores) any() bool { return len(s.waits.all)+len(s.signals.all) > 0 }

// Submit implements transfer.Submitter.
func (p *points) Submit(hal.Stamp) (hal.Stamp, error) {
	if p.areSignal {
		return p.driver.Synchronize(nil, p.all)
	}
	return p.driver.Synchronize(p.all, nil)
}
