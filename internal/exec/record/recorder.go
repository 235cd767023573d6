// Package record collects the steps of a program, and checks them against the device.
package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Recorder is what pipeline.Recorder is made of, which describes its methods. Its fields stay unexported for that reason.
type Recorder struct {
	engine *run.Engine
	steps  []run.Step
	err    error
	title  title

	ports       []declaration
	declared    map[*run.Port]bool
	chunkOutput memory.Range
	faults      faults
	hasGaps     map[*memory.Buffer]bool

	limit                       plan.Limit
	divisibles                  []divisible
	splitting, isRecordingAgain bool
	// deferred is the work that is recorded once it has been fused.
	deferred                            []deferred
	isUnfused, isOptional, keepsResults bool
	ctx                                 context.Context // of the planning that has called the bodies again
}

// title is what the steps that follow are shown with.
type title struct {
	label   string
	members []string
}

var (
	errNoRecording    = errors.New("pipeline: the recorder did not come from Record")
	errRecordingEnded = errors.New("pipeline: the recorder is used after its body has returned")
)

// Program runs body once. The result has compiled nothing and takes no memory.
func Program(e *run.Engine, body func(*Recorder)) (*run.Program, error) {
	defer e.Trace("record", clock.Now())
	r := &Recorder{engine: e, limit: e.DeviceLimit(), ctx: context.Background(), isUnfused: !e.Fuses()}
	body(r)
	outputs := r.returnOutputs()
	if r.Fuse(); r.err != nil {
		return nil, r.err
	}
	r.zeroUnwritten(outputs)
	r.err = errRecordingEnded
	recording := run.Recording{Steps: r.steps, Within: r.stepsWithin}
	for _, d := range r.ports {
		recording.Ports = append(recording.Ports, d.Declaration)
	}
	return e.NewProgram(recording)
}

// Engine is nil for a recorder that did not come from Program.
func (r *Recorder) Engine() *run.Engine {
	if r == nil {
		return nil
	}
	return r.engine
}

// Err returns the first error.
func (r *Recorder) Err() error {
	if r == nil || r.engine == nil {
		return errNoRecording
	}
	return r.err
}

// Fail ends the recording with an error, unless that is nil. It reports whether the recording has failed.
func (r *Recorder) Fail(err error) bool {
	if r.Err() == nil {
		r.err = err
	}
	return r.Err() != nil
}

// stepsBetweenLooks is how often a recording looks at its context.
const stepsBetweenLooks = 64

func (r *Recorder) add(s run.Step) {
	for i := range s.Operands {
		o := &s.Operands[i]
		if owner, t := o.Of.PackedFrom(); owner != nil {
			o.Of, o.Packed, o.Offset, o.Size = owner, &plan.Packed{Tile: t, Offset: o.Offset, Size: o.Size}, t.Offset, t.End()-t.Offset
		}
	}
	s.Label, s.Members, s.IsOptional = r.title.label, r.title.members, r.isOptional
	if r.steps = append(r.steps, s); len(r.steps) > plan.MaxSteps {
		r.Fail(plan.ErrTooManySteps)
	} else if len(r.steps)%stepsBetweenLooks == 0 {
		r.Fail(r.ctx.Err())
	}
}

// Label names the steps that follow, in plans, profiles and graphics debuggers.
func (r *Recorder) Label(label string) {
	if r.Err() == nil {
		r.title.label = label
	}
}

func (r *Recorder) operand(v memory.View, writes bool) (run.Operand, error) {
	view, err := memory.RangeOf(v)
	promise, _ := v.(Promise)
	b := (*mem.Buffer)(view.Buffer)
	o := run.Operand{Of: b, Access: plan.Access{
		Offset: view.Offset, Size: view.Size, Alignment: 1, Writes: writes, Once: promise.Once, Overwrites: promise.Overwrites, Sweep: promise.Sweep,
	}}
	if owner, _ := b.PackedFrom(); owner != nil {
		b = owner
	}
	switch {
	case err != nil || r.Err() != nil:
		return o, cmp.Or(err, r.Err())
	case b.Size() > mem.MaxBufferBytes || view.Buffer.Usage() == memory.Binding && b.Size() > mem.MaxBindingBytes:
		return o, fmt.Errorf("%v has %s, more than any such buffer may", b, units.Format(b.Size()))
	case writes && run.IsReadOnly(b):
		return o, fmt.Errorf("it writes %v, which programs may only read", b)
	case b.IsPlaceholder():
		return o, nil
	}
	return o, r.engine.Memory().Check(b)
}

// Copy records a copy between two views of one size that do not overlap.
func (r *Recorder) Copy(dst, src memory.View) {
	to, toErr := r.operand(dst, true)
	from, fromErr := r.operand(src, false)
	err := errors.Join(toErr, fromErr)
	if err == nil && (to.Size != from.Size || to.Of == from.Of && max(to.Offset, from.Offset) < min(to.Offset, from.Offset)+to.Size) {
		err = fmt.Errorf("%d bytes of %v and %d bytes of %v differ in size or overlap", from.Size, from.Of, to.Size, to.Of)
	} else if err == nil {
		err = mem.CheckTexels(to.Of, to.Offset, from.Of, from.Offset, to.Size)
		to.Alignment, from.Alignment = texelBytes(from), texelBytes(to)
	}
	r.transfer("copy", err, to, from)
}

// texelBytes is the alignment that the other side of a copy needs.
func texelBytes(o run.Operand) int32 {
	if spec := o.Of.Image(); spec != nil {
		return int32(spec.Format.Bytes)
	}
	return 1
}

// Zero records the zeroing of a view whose offset and size are multiples of 4.
func (r *Recorder) Zero(v memory.View) {
	o, err := r.operand(v, true)
	if o.Alignment = 4; err == nil && o.Of.Image() != nil {
		if o.Size != o.Of.Size() {
			err = fmt.Errorf("%v can only be zeroed whole", o.Of)
		}
	} else if err == nil && (o.Offset%4 != 0 || o.Size%4 != 0) {
		err = fmt.Errorf("%d bytes from byte %d of %v are not whole words", o.Size, o.Offset, o.Of)
	}
	r.transfer("zero", err, o)
}

func (r *Recorder) transfer(name string, err error, operands ...run.Operand) {
	if err != nil {
		r.Fail(fmt.Errorf("pipeline: %s: %w", name, err))
	} else if r.err == nil && operands[0].Size > 0 {
		operands[0].Overwrites = true
		r.add(run.Step{Operands: operands})
	}
}
