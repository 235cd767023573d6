package run

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/watchdog"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

// Step is a dispatch or, with no kernel, a copy of two operands or a zeroing of one.
type Step struct {
	Kernel   *compile.Kernel
	Push     []byte
	Groups   [3]uint32
	Indirect bool  // the last operand holds the groups
	Work     int64 // as declared
	Label    string
	// IsOptional lets it go if nothing reads what it writes.
	IsOptional bool
	// Members are the operations that were fused into it, if they are several.
	Members  []string
	Operands []Operand
	Wiring   *Wiring
	Fence    *plan.Fence
}

// Operand is an access whose buffer has no number yet.
type Operand struct {
	Of *mem.Buffer
	plan.Access
}

// Name is that of the kernel, or says what else the step does.
func (s *Step) Name() string {
	switch {
	case s.Kernel != nil:
		return s.Kernel.Name()
	case s.IsFence():
		return "look"
	case len(s.Operands) == 2:
		return "copy"
	}
	return "zero"
}

// ListMembers counts those that follow each other, as in "Add, Exp ×3".
func ListMembers(members []string) string {
	var names []string
	for len(members) > 0 {
		name, times := members[0], 1
		for times < len(members) && members[times] == name {
			times++
		}
		if members = members[times:]; times > 1 {
			name = fmt.Sprintf("%s ×%d", name, times)
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// workInAnyInvocation is the estimate for a kernel that declares none.
const workInAnyInvocation = 256

func (s *Step) estimatedWork() float64 {
	if s.Work > 0 || s.Kernel == nil {
		return float64(s.Work)
	}
	work := float64(workInAnyInvocation)
	for axis, n := range s.Groups {
		work *= float64(n) * float64(s.Kernel.Module().LocalSize[axis])
	}
	return work
}

// IsTemporary reports whether a program plans the buffer itself.
func IsTemporary(b *mem.Buffer) bool { return b.IsPlaceholder() && b.Usage().IsTemporary() }

// IsOnlyCopied reports whether a copy to or from the buffer must stay one. Kernels would work across the bus on
// pinned memory, an app's may lack the usage that they need, and an image is no buffer.
func IsOnlyCopied(b *mem.Buffer) bool {
	return b.Usage() == residency.Transfer || b.IsWrapped() || b.Image() != nil
}

// Recording is what a program is made from.
type Recording struct {
	// Steps keep to the device's limit. Within returns them cut to a lower one, and is for one goroutine at a time.
	Steps  []Step
	Within func(context.Context, plan.Limit) ([]Step, error)
	Ports  []Declaration
}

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
	buffer  *mem.Buffer
	role    role
	written bool
	input   int // its place among the program's inputs, if it is a parameter or a value
}

// input is a placeholder that each run gives an argument.
type input struct {
	resource
	offset int64 // of a value, among the values
	isMail bool  // a parameter that the run's mailbox serves
}

// cut is a recording within one limit.
type cut struct {
	plan.Program
	recorded   []Step
	resources  []resource
	numbers    map[*mem.Buffer]int
	hasRegions bool
}

// Program is what pipeline.Program is made of.
type Program struct {
	engine     *Engine
	within     func(context.Context, plan.Limit) ([]Step, error)
	whole      *cut // to the device's limit
	inputs     []input
	valueBytes int64
	// countedByHost are the indirect steps whose counts are in a Binding.
	countedByHost []*plan.Step
	mailboxes     *mailboxes // apart, since the engine knows those that are open

	// The rest is guarded by the engine's monitor.
	reach    *reach
	layout   *layout
	planning bool
	slowness float64
	recent   recent
	idle     []*Run
	closed   bool
}

// NewProgram compiles nothing and takes no memory, so its result needs no Close until it has run.
func (e *Engine) NewProgram(r Recording) (*Program, error) {
	p := &Program{engine: e, within: r.Within, mailboxes: &mailboxes{engine: e, ports: r.Ports, numbers: map[*Port]int{}}}
	var err error
	if p.whole, err = p.newCut(r.Steps, e.DeviceLimit()); err != nil {
		return nil, err
	}
	for i, d := range r.Ports {
		p.mailboxes.numbers[d.Port] = i
		if number, used := p.whole.numbers[d.Pinned]; used {
			p.inputs[p.whole.resources[number].input].isMail = true
		}
	}
	for i := range p.whole.Steps {
		if s := &p.whole.Steps[i]; p.whole.recorded[s.Origin].Indirect && p.whole.resources[s.Accesses[len(s.Accesses)-1].Buffer].role == value {
			p.countedByHost = append(p.countedByHost, s)
		}
	}
	if err := p.gateRegions(p.whole); err != nil {
		return nil, err
	}
	p.reach = p.reachWith(&reach{}, p.whole)
	return p, nil
}

func (p *Program) newCut(recorded []Step, limit plan.Limit) (*cut, error) {
	e := p.engine
	c := &cut{recorded: recorded, numbers: map[*mem.Buffer]int{}, Program: plan.Program{
		Steps: make([]plan.Step, len(recorded)), SubmissionWork: float64(watchdog.SubmissionWork(e.info.Type)), LargestAllocation: e.largestAllocation(),
	}}
	for i := range recorded {
		s := &recorded[i]
		accesses := make([]plan.Access, len(s.Operands))
		for j, o := range s.Operands {
			number, err := p.number(c, o.Of)
			if err != nil {
				return nil, err
			}
			accesses[j], accesses[j].Buffer = o.Access, number
			c.resources[number].written = c.resources[number].written || o.Writes
		}
		c.Steps[i] = plan.Step{Accesses: accesses, Origin: i, IsTransfer: s.Kernel == nil && !s.IsFence(), Work: s.estimatedWork(), Fence: s.Fence}
	}
	if err := c.settleRegions(); err != nil {
		return nil, err
	}
	c.ForwardCopies()
	return c, c.CutTransfers(limit)
}

func (p *Program) number(c *cut, b *mem.Buffer) (int, error) {
	if i, known := c.numbers[b]; known {
		return i, nil
	}
	res := resource{buffer: b}
	switch {
	case !b.IsPlaceholder():
	case IsTemporary(b):
		res.role = temporary
	case p.whole != nil:
		i, known := p.whole.numbers[b]
		if !known {
			return 0, fmt.Errorf("pipeline: a body given to Split uses %v only under a lower limit", b)
		}
		res = p.whole.resources[i]
	default:
		if res.role, res.input = parameter, len(p.inputs); b.Usage() == residency.Binding {
			res.role = value
		}
		if p.inputs = append(p.inputs, input{resource: res, offset: p.valueBytes}); res.role == value {
			p.valueBytes += units.RoundUp(b.Size(), mem.Granule)
		}
	}
	c.numbers[b], c.resources = len(c.resources), append(c.resources, res)
	c.Buffers = append(c.Buffers, plan.Buffer{
		Size: b.Size(), Room: b.DeviceBytes(), Temporary: res.role == temporary, IsValue: res.role == value,
		OnlyCopied: IsOnlyCopied(b), StaysWhole: b.Image() != nil,
	})
	return len(c.resources) - 1, nil
}

// describe names a step by its label, its kernel, and the buffers that it reads and writes.
func (c *cut) describe(step int) string {
	s := &c.Steps[step]
	recorded, text := &c.recorded[s.Origin], make([]byte, 0, 128)
	if recorded.Label != "" {
		text = append(append(text, recorded.Label...), ": "...)
	}
	if text = append(text, recorded.Name()...); recorded.Members != nil {
		text = fmt.Appendf(text, " (%s)", ListMembers(recorded.Members))
	}
	for _, writes := range []bool{false, true} {
		lead := " reads "
		if writes {
			lead = " writes "
		}
		for _, a := range s.Accesses {
			if a.Writes == writes {
				text, lead = append(append(text, lead...), strings.TrimPrefix(c.resources[a.Buffer].buffer.String(), "the ")...), ", "
			}
		}
	}
	return string(text)
}

func (c *cut) kernels(yield func(*compile.Kernel) bool) {
	for i := range c.recorded {
		if k := c.recorded[i].Kernel; k != nil && !yield(k) {
			return
		}
	}
}

// Compile compiles the kernels of some programs.
func Compile(ctx context.Context, programs ...*Program) error {
	return compile.All(ctx, func(yield func(*compile.Kernel) bool) {
		for _, p := range programs {
			p.whole.kernels(yield)
		}
	})
}

// Resident is the program's steps within the device's limit. It must not be changed.
func (p *Program) Resident() *plan.Program { return &p.whole.Program }

// DeclaredWork yields that of each step.
func (p *Program) DeclaredWork() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for _, s := range p.whole.Steps {
			if !yield(p.whole.recorded[s.Origin].Work) {
				return
			}
		}
	}
}

// MakeSerial puts a barrier after every step of a program that has not run.
func (p *Program) MakeSerial() { p.whole.Serial = true }

// Written yields the buffers and parameters that the program writes, and where.
func (p *Program) Written() iter.Seq2[*mem.Buffer, mem.Interval] {
	return func(yield func(*mem.Buffer, mem.Interval) bool) {
		for _, t := range p.reach.touches {
			if !t.Written.IsEmpty() && !yield(t.Buffer, t.Written) {
				return
			}
		}
	}
}

// Values lists the placeholders of its Bindings.
func (p *Program) Values() (placeholders []*mem.Buffer) {
	for _, in := range p.inputs {
		if in.role == value {
			placeholders = append(placeholders, in.buffer)
		}
	}
	return placeholders
}

// ValueBytes is the room of a run's Bindings.
func (p *Program) ValueBytes() int64 { return p.valueBytes }

// Ports are its inputs and outputs.
func (p *Program) Ports() []Declaration { return p.mailboxes.ports }

// CheckMade refuses nil and the zero value.
func (p *Program) CheckMade() error {
	if p == nil || p.engine == nil {
		return errors.New("pipeline: the program did not come from Record")
	}
	return nil
}

var errProgramClosed = fmt.Errorf("pipeline: the program is %w", memory.ErrClosed)

// Close frees the program's memory once its runs have finished, and waits for none.
func (p *Program) Close() {
	e := p.engine
	p.mailboxes.close()
	e.mu.Lock()
	defer e.unlock()
	p.closed, p.idle = true, nil
	p.dropLayout()
}

// reach is all that a program's runs must claim. It is replaced and never changed.
type reach struct {
	touches []mem.Touch // the buffer of a parameter is its placeholder
	// inputs has, for each of those, its place among the inputs, or else -1.
	inputs []int
	// writesShared is false if a run writes only its own outputs and temporaries.
	writesShared bool
}

// reachWith returns a reach that also covers a cut, which is the same one if it does already.
func (p *Program) reachWith(old *reach, c *cut) *reach {
	r := &reach{slices.Clone(old.touches), slices.Clone(old.inputs), old.writesShared}
	places := make([]int, len(c.resources)) // in the touches, from 1
	for i, t := range r.touches {
		if number, used := c.numbers[t.Buffer]; used {
			places[number] = i + 1
		}
	}
	for _, s := range c.Steps {
		for _, a := range s.Accesses {
			res, at := &c.resources[a.Buffer], &places[a.Buffer]
			if res.role == temporary || res.role == value || res.role == parameter && p.inputs[res.input].isMail {
				continue
			}
			if *at == 0 {
				r.touches, r.inputs, *at = append(r.touches, mem.Touch{Buffer: res.buffer}), append(r.inputs, -1), len(r.touches)+1
				if res.role == parameter {
					r.inputs[*at-1] = res.input
				}
			}
			bytes := &r.touches[*at-1].Read
			if a.Writes {
				bytes, r.writesShared = &r.touches[*at-1].Written, true
			}
			*bytes = bytes.Join(mem.Interval{First: a.Offset, End: min(a.Offset+a.Size, res.buffer.Size())}) // a gated copy binds whole words
		}
	}
	if slices.Equal(r.touches, old.touches) {
		return old
	}
	return r
}
