package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline/internal/plan"
)

// maxReplans bounds the plans that one run tries.
const maxReplans = 8

// role is where a resource's memory comes from.
type role uint8

const (
	fixed     role = iota // a buffer that was named in the recording
	temporary             // planned by the program
	parameter             // a view given to each run
	value                 // a Binding
)

// resource is a buffer or placeholder of a recording.
type resource struct {
	buffer  *memory.Buffer
	role    role
	written bool
	offset  int64        // of a value, among the values
	bound   memory.Range // a parameter's argument, in the run being submitted
}

// actual is a parameter's argument, if it has one, and otherwise the buffer that was recorded.
func (r *resource) actual() *memory.Buffer { return cmp.Or(r.bound.Buffer, r.buffer) }

// Program is a recording that can be run any number of times. It follows its
// buffers when they move, and returns an error once one of them is closed.
type Program struct {
	runtime *Runtime

	// The rest is guarded by runtime.mu once the program has been handed out.
	recording *Recorder
	limit     Limit // that the steps were cut to
	steps     []step
	accesses  []plan.Step // the steps' operands, by resource number
	resources []resource
	numbers   map[*memory.Buffer]int
	inputs    []int // the parameters and values

	// serial puts a barrier after every step, and slowness is by how much its steps outlast their estimates.
	serial   bool
	slowness float64

	values []byte
	layout *layout
	closed bool
}

// Record runs body once and returns what it recorded, with its kernels compiled.
func (rt *Runtime) Record(body func(*Recorder)) (*Program, error) {
	p, err := rt.record(body)
	if err == nil {
		err = compileAll(p.steps)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Do records body, runs it once and waits for it.
func (rt *Runtime) Do(ctx context.Context, body func(*Recorder)) error {
	p, err := rt.Record(body)
	if err != nil {
		return err
	}
	return errors.Join(p.Run(ctx), p.Close())
}

// record compiles nothing and takes no memory, so its result needs no Close until it has run.
func (rt *Runtime) record(body func(*Recorder)) (*Program, error) {
	r := &Recorder{runtime: rt, limit: rt.deviceLimit()}
	if body != nil {
		body(r)
	}
	if r.Fail(checkTemporaries(r.steps)) {
		return nil, r.err
	}
	p := &Program{runtime: rt, recording: r}
	return p, p.cut(r.limit)
}

// cut sets the steps for a limit. Inputs keep their numbers and arguments. The program has no segments.
func (p *Program) cut(limit Limit) error {
	if limit == p.limit {
		return nil
	}
	steps, err := p.recording.stepsWithin(limit)
	if err != nil {
		return err
	}
	old, inputs := p.resources, p.inputs
	p.limit, p.steps, p.numbers = limit, steps, map[*memory.Buffer]int{}
	p.accesses, p.resources, p.inputs = nil, nil, nil
	for n, i := range inputs {
		p.resources, p.inputs, p.numbers[old[i].buffer] = append(p.resources, old[i]), append(p.inputs, n), n
	}
	for _, s := range p.steps {
		var accesses plan.Step
		for _, o := range s.operands {
			i := p.number(o.Buffer)
			p.resources[i].written = p.resources[i].written || o.writes
			accesses = append(accesses, plan.Access{Buffer: i, Offset: o.Offset, Size: o.Size, Writes: o.writes})
		}
		p.accesses = append(p.accesses, accesses)
	}
	if old != nil && len(p.inputs) > len(inputs) {
		return fmt.Errorf("pipeline: a body given to Split uses %v only under a lower limit", p.resources[p.inputs[len(inputs)]].buffer)
	}
	return nil
}

// checkTemporaries comes before copies are forwarded, which would hide the mistake.
func checkTemporaries(steps []step) error {
	written := map[*memory.Buffer]bool{}
	for _, s := range steps {
		for _, o := range s.operands {
			written[o.Buffer] = written[o.Buffer] || o.writes
		}
		for _, o := range s.operands {
			if isTemporary(o.Buffer) && !written[o.Buffer] {
				return fmt.Errorf("pipeline: %v is read before anything writes it", o.Buffer)
			}
		}
	}
	return nil
}

func (p *Program) number(b *memory.Buffer) int {
	if i, ok := p.numbers[b]; ok {
		return i
	}
	i, res := len(p.resources), resource{buffer: b}
	switch {
	case !b.IsPlaceholder():
	case isTemporary(b):
		res.role = temporary
	case b.Usage() == memory.Binding:
		res.role, res.offset = value, int64(len(p.values))
		p.values = append(p.values, make([]byte, units.RoundUp(b.Size(), paging.Granule))...)
		p.inputs = append(p.inputs, i)
	default:
		res.role = parameter
		p.inputs = append(p.inputs, i)
	}
	p.resources, p.numbers[b] = append(p.resources, res), i
	return i
}

// Run runs the program and waits for it. Args give each Binding its value and
// each placeholder its view. If ctx ends first, what was submitted still runs.
func (p *Program) Run(ctx context.Context, args ...Arg) error {
	done, err := p.start(ctx, args)
	if err != nil {
		return err
	}
	return p.runtime.pager.Wait(ctx, done)
}

// Start is Run without the wait. Runs, reads and writes that come later are ordered after it.
func (p *Program) Start(ctx context.Context, args ...Arg) error {
	_, err := p.start(ctx, args)
	return err
}

func (p *Program) start(ctx context.Context, args []Arg) (done hal.Stamp, err error) {
	rt := p.runtime
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if err := cmp.Or(p.checkOpen(), ctx.Err()); err != nil {
		return done, err
	}
	if err := p.applyArgs(args); err != nil {
		return done, err
	}
	for tries := 1; ; tries++ {
		room, started := rt.pager.Room(), false
		if err = p.prepare(room); err == nil {
			done, started, err = p.submit(ctx)
		}
		// The budget may have changed since: by another goroutine, or by what the driver has just refused.
		if err == nil || started || tries == maxReplans || rt.pager.Room().Budget == room.Budget {
			return done, err
		}
	}
}

func (p *Program) checkOpen() error {
	switch {
	case p.runtime.closed:
		return errDeviceClosed
	case p.closed:
		return fmt.Errorf("pipeline: the program is %w", memory.ErrClosed)
	}
	return nil
}

// submit also reports whether any of the program has gone to the device.
func (p *Program) submit(ctx context.Context) (done hal.Stamp, started bool, err error) {
	pager := p.runtime.pager
	if len(p.layout.segments) > 1 {
		// Found before anything runs, as it is when the program is one segment.
		if err := p.checkBuffers(); err != nil {
			return done, false, err
		}
	}
	for i, s := range p.layout.segments {
		s.resolve()
		if done, err = pager.Submit(ctx, s.uses, s); err != nil {
			return done, i > 0, err
		}
	}
	return done, true, pager.Finish(ctx)
}

func (p *Program) checkBuffers() error {
	for _, res := range p.resources {
		if b := res.actual(); !b.IsPlaceholder() {
			if err := p.runtime.pager.Check(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close frees the program's memory once its runs have finished. Closing twice is harmless.
func (p *Program) Close() error {
	rt := p.runtime
	rt.mu.Lock()
	defer rt.mu.Unlock()
	p.closed = true
	if p.layout != nil {
		p.dropLayout()
		rt.freeRetired()
	}
	return nil
}
