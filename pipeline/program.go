package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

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
	given   bool         // an argument, in the run being submitted
	offset  int64        // of a value, among the values
	bound   memory.Range // a parameter's argument, in the run being submitted
}

// actual is a parameter's argument, if it has one, and otherwise the buffer that was recorded.
func (r *resource) actual() *memory.Buffer { return cmp.Or(r.bound.Buffer, r.buffer) }

// Program is a recording that can be run any number of times. It follows its
// buffers when they move, and returns an error once one of them is closed.
type Program struct {
	runtime   *Runtime
	mailboxes mailboxes
	uses      func(*memory.Buffer) bool // usesBuffer, bound once so that a run allocates nothing

	// The rest is guarded by runtime.mu once the program has been handed out.
	recording *Recorder
	limit     Limit // that the steps were cut to
	steps     []step
	accesses  []plan.Step // the steps' operands, by resource number
	resources []resource
	numbers   map[*memory.Buffer]int
	inputs    []int // the parameters and values
	// countedByHost are the indirect steps whose counts are in a Binding.
	countedByHost []*step

	// serial puts a barrier after every step, and slowness is by how much its steps outlast their estimates.
	serial   bool
	slowness float64

	values []byte
	bound  map[*memory.Buffer]bool // the buffers of the arguments
	args   []Arg                   // of the run being submitted, kept so that it allocates nothing
	layout *layout
	closed bool
}

// Record runs body once and returns what it recorded, with its kernels compiled.
func (rt *Runtime) Record(body func(*Recorder)) (*Program, error) {
	return rt.build(context.Background(), body)
}

func (rt *Runtime) build(ctx context.Context, body func(*Recorder)) (*Program, error) {
	p, err := rt.record(body)
	if err == nil {
		err = compileAll(ctx, p.steps)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Do records body, runs it once and waits for it.
func (rt *Runtime) Do(ctx context.Context, body func(*Recorder), args ...Arg) error {
	p, err := rt.build(ctx, body)
	if err != nil {
		return err
	}
	defer p.close()
	return p.Run(ctx, args...)
}

// record compiles nothing and takes no memory, so its result needs no Close until it has run.
func (rt *Runtime) record(body func(*Recorder)) (*Program, error) {
	if err := rt.Err(); err != nil {
		return nil, err
	}
	if body == nil {
		return nil, errors.New("pipeline: the recording has no body")
	}
	defer rt.trace("record", clock.Now())
	r := &Recorder{runtime: rt, limit: rt.deviceLimit()}
	body(r)
	if r.returnOutputs(); r.Fail(checkTemporaries(r.steps)) {
		return nil, r.err
	}
	p := &Program{runtime: rt, recording: r, mailboxes: mailboxes{runtime: rt, ports: r.ports, numbers: r.portNumbers}, bound: map[*memory.Buffer]bool{}}
	p.uses = p.usesBuffer
	return p, p.cut(r.limit)
}

func (p *Program) usesBuffer(b *memory.Buffer) bool {
	_, named := p.numbers[b]
	return named || p.bound[b]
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
	p.accesses, p.resources, p.inputs, p.countedByHost = nil, nil, nil, nil
	for n, i := range inputs {
		p.resources, p.inputs, p.numbers[old[i].buffer] = append(p.resources, old[i]), append(p.inputs, n), n
	}
	for n, s := range p.steps {
		var accesses plan.Step
		for _, o := range s.operands {
			i := p.number(o.Buffer)
			p.resources[i].written = p.resources[i].written || o.writes
			accesses = append(accesses, plan.Access{Buffer: i, Offset: o.Offset, Size: o.Size, Writes: o.writes})
		}
		p.accesses = append(p.accesses, accesses)
		if s.indirect && p.resources[accesses[len(accesses)-1].Buffer].role == value {
			p.countedByHost = append(p.countedByHost, &p.steps[n])
		}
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

func (p *Program) checkMade() error {
	if p == nil || p.runtime == nil {
		return errors.New("pipeline: the program did not come from Record")
	}
	return nil
}

func (p *Program) checkOpen() error {
	if p.closed {
		return fmt.Errorf("pipeline: the program is %w", memory.ErrClosed)
	}
	return p.runtime.Err()
}

// Close frees the program's memory once its runs have finished. It waits for none. Closing twice is harmless.
func (p *Program) Close() error {
	if p.checkMade() == nil {
		p.close()
	}
	return nil
}

func (p *Program) close() {
	p.runtime.mu.do(func() {
		p.closed = true
		p.mailboxes.close()
		if p.layout != nil {
			p.dropLayout()
			p.runtime.freeRetired()
		}
	})
}
