package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// step is a dispatch or, with no kernel, a copy of two operands or a zeroing of one.
type step struct {
	kernel   *Kernel
	push     []byte
	groups   [3]uint32
	indirect bool  // the last operand holds the groups
	work     int64 // as declared
	label    string
	operands []operand
}

func (s step) name() string {
	switch {
	case s.kernel != nil:
		return s.kernel.name
	case len(s.operands) == 2:
		return "copy"
	}
	return "zero"
}

type operand struct {
	memory.Range
	writes, once bool
	alignment    int64 // of its offset
}

// ReadOnce marks a view of which the kernel reads each byte at most once. If the bytes are in
// pinned memory and would not stay on the device, the kernel then reads them in place.
func ReadOnce(v memory.View) memory.View {
	view, _ := memory.RangeOf(v) // the recorder checks it
	return readOnce{view}
}

type readOnce struct{ memory.View }

// Recorder collects the steps of a program. Steps take effect in the order they
// are recorded; the barriers for that are derived. The first error sticks, makes
// later calls do nothing, and is returned by whatever gave out the recorder.
// It is for one goroutine, and records nothing once its body has returned.
type Recorder struct {
	runtime *Runtime
	steps   []step
	err     error
	label   string

	ports       []declaration
	portNumbers map[*port]int
	// chunkOutput is returned to the host as an Output is, if this is the body of a pass.
	chunkOutput memory.Range

	limit      Limit
	divisibles []divisible
	splitting  bool
}

var (
	errNoRecording    = errors.New("pipeline: the recorder did not come from Record")
	errRecordingEnded = errors.New("pipeline: the recorder is used after its body has returned")
	errTooManySteps   = fmt.Errorf("pipeline: the program has more than %d steps, once cut to the budget and the device's limits", maxSteps)
)

// maxSteps is far above any real program, and refuses an absurd size before it takes all RAM.
const maxSteps = 1 << 22

// Info describes the device, so that an operation can choose its kernel. Its slices must not be changed.
func (r *Recorder) Info() vk.Info {
	if r == nil || r.runtime == nil {
		return vk.Info{}
	}
	return r.runtime.info
}

// Err returns the first error.
func (r *Recorder) Err() error {
	if r == nil || r.runtime == nil {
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

// Load is [Runtime.Load], with the error kept in the recorder.
func (r *Recorder) Load(s Shader) *Kernel {
	if r.Err() != nil {
		return nil
	}
	k, err := r.runtime.Load(s)
	r.Fail(err)
	return k
}

func (r *Recorder) add(s step) {
	if s.label = r.label; len(r.steps) < maxSteps {
		r.steps = append(r.steps, s)
	} else {
		r.Fail(errTooManySteps)
	}
}

// Dispatch records a kernel. Params are its push constants (see
// [Kernel.CheckParams]), and buffers[i] goes to binding i. A buffer whose binding
// the module lacks, perhaps because the compiler found it unused, is ignored.
func (r *Recorder) Dispatch(k *Kernel, grid Grid, params any, buffers ...memory.View) {
	if r.Err() != nil {
		return
	}
	if k == nil || k.runtime != r.runtime {
		r.Fail(errors.New("pipeline: the kernel is nil or belongs to another device"))
		return
	}
	if r.Fail(k.CheckParams(params)) {
		return
	}
	s := step{kernel: k, push: k.pushConstants(params), indirect: grid.isIndirect, work: grid.work}
	var err error
	if !s.indirect {
		if s.groups, err = k.Workgroups(grid); r.Fail(err) {
			return
		}
		if slices.Contains(s.groups[:], 0) {
			r.checkBounds(k, buffers)
			return
		}
	}
	if s.operands, err = r.bind(k, buffers); err == nil && s.indirect {
		var counts operand
		counts, err = r.indirectOperand(grid.indirect)
		s.operands = append(s.operands, counts)
	}
	if err != nil {
		r.Fail(k.wrap(err))
		return
	}
	r.add(s)
}

// checkBounds is for a dispatch of nothing, whose empty grid may itself come from a view that is out of bounds.
func (r *Recorder) checkBounds(k *Kernel, buffers []memory.View) {
	for _, v := range buffers {
		if view, err := memory.RangeOf(v); err != nil && view.Buffer != nil {
			r.Fail(k.wrap(err))
		}
	}
}

// Label names the steps that follow, in plans, profiles and graphics debuggers.
func (r *Recorder) Label(label string) {
	if r.Err() == nil {
		r.label = label
	}
}

func (r *Recorder) bind(k *Kernel, buffers []memory.View) ([]operand, error) {
	operands := make([]operand, len(k.module.Bindings))
	for i, b := range k.module.Bindings {
		if int64(b.Number) >= int64(len(buffers)) {
			return nil, fmt.Errorf("it was given %d buffers, and so none for %v", len(buffers), b)
		}
		var err error
		if operands[i], err = r.bindOne(b, buffers[b.Number]); err != nil {
			return nil, fmt.Errorf("%v: %w", b, err)
		}
	}
	return operands, nil
}

func (r *Recorder) bindOne(b spirv.Binding, v memory.View) (operand, error) {
	o, err := r.operand(v, b.Written)
	limits := &r.runtime.info.Limits
	largest := limits.StorageBindingBytes
	if o.alignment = limits.StorageAlignment; b.Uniform {
		largest, o.alignment = limits.UniformBindingBytes, limits.UniformAlignment
	}
	switch {
	case err != nil:
	case o.Size == 0:
		err = fmt.Errorf("the view of %v is empty", o.Buffer)
	case o.Size < b.LeastBytes:
		err = fmt.Errorf("the view of %v has %d bytes, and the shader reads up to %d", o.Buffer, o.Size, b.LeastBytes)
	case o.Size > largest:
		err = fmt.Errorf("the view of %v has %d bytes (%s), and the device binds at most %d; record the kernel with Split or SplitRows", o.Buffer, o.Size, units.Format(o.Size), largest)
	case o.Offset%o.alignment != 0:
		err = fmt.Errorf("the view of %v starts at byte %d, and the device needs a multiple of %d", o.Buffer, o.Offset, o.alignment)
	}
	return o, err
}

func isReadOnly(b *memory.Buffer) bool {
	return b.Usage() == memory.Weights || b.Usage() == memory.Binding
}

func (r *Recorder) operand(v memory.View, writes bool) (operand, error) {
	view, err := memory.RangeOf(v)
	_, once := v.(readOnce)
	o := operand{Range: view, writes: writes, once: once, alignment: 1}
	switch {
	case err != nil || r.Err() != nil:
		return o, cmp.Or(err, r.Err())
	case o.Buffer.Size() > paging.MaxBufferBytes || o.Buffer.Usage() == memory.Binding && o.Buffer.Size() > paging.MaxBindingBytes:
		return o, fmt.Errorf("%v has %s, more than any such buffer may", o.Buffer, units.Format(o.Buffer.Size()))
	case writes && isReadOnly(o.Buffer):
		return o, fmt.Errorf("it writes %v, which programs may only read", o.Buffer)
	case o.Buffer.IsPlaceholder():
		return o, nil
	}
	return o, r.runtime.pager.Check(o.Buffer)
}

// Copy records a copy between two views of one size that do not overlap. A copy
// of a whole temporary usually costs nothing: its producer writes to dst instead.
func (r *Recorder) Copy(dst, src memory.View) {
	to, toErr := r.operand(dst, true)
	from, fromErr := r.operand(src, false)
	err := errors.Join(toErr, fromErr)
	if err == nil && (to.Size != from.Size || to.Overlaps(from.Range)) {
		err = fmt.Errorf("%d bytes of %v and %d bytes of %v differ in size or overlap", from.Size, from.Buffer, to.Size, to.Buffer)
	}
	r.transfer("copy", err, to, from)
}

// Zero records the zeroing of a view whose offset and size are multiples of 4.
func (r *Recorder) Zero(v memory.View) {
	o, err := r.operand(v, true)
	if o.alignment = 4; err == nil && (o.Offset%4 != 0 || o.Size%4 != 0) {
		err = fmt.Errorf("%d bytes from byte %d of %v are not whole words", o.Size, o.Offset, o.Buffer)
	}
	r.transfer("zero", err, o)
}

func (r *Recorder) transfer(name string, err error, operands ...operand) {
	if err != nil {
		r.Fail(fmt.Errorf("pipeline: %s: %w", name, err))
	} else if r.err == nil && operands[0].Size > 0 {
		r.add(step{operands: operands})
	}
}
