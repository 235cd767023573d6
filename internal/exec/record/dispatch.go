package record

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/memory"
)

// Grid mirrors pipeline.Grid.
type Grid struct {
	compile.Grid
	IsIndirect bool
	Indirect   memory.View
	Work       int64
}

// SealedGrid is what pipeline.Grid is made of. Its field stays unexported for that reason.
type SealedGrid struct{ grid Grid }

// Sealed hides a grid's fields from users.
func (g Grid) Sealed() SealedGrid { return SealedGrid{g} }

// Open is the inverse of Sealed.
func (s SealedGrid) Open() Grid { return s.grid }

// Dispatch records a kernel.
func (r *Recorder) Dispatch(kernel *compile.Kernel, grid Grid, params any, buffers ...memory.View) {
	if r.Err() != nil {
		return
	}
	if !kernel.IsOf(r.engine.Compiler()) {
		r.Fail(errors.New("pipeline: the kernel is nil or belongs to another device"))
		return
	}
	if push, err := kernel.PushConstants(params); !r.Fail(err) {
		r.Fail(r.dispatch(kernel, grid, push, buffers))
	}
}

func (r *Recorder) dispatch(k *compile.Kernel, grid Grid, push compile.Value, arguments []memory.View) error {
	var counts [3]int
	if !grid.IsIndirect {
		var err error
		if counts, err = k.Cover(grid.Grid); err != nil {
			return err
		} else if slices.Contains(counts[:], 0) {
			return checkBounds(k, arguments)
		}
	}
	given, err := assign(k, arguments)
	if err != nil {
		return k.Wrap(err)
	}
	if tooMany := k.CheckCounts(counts); tooMany != nil {
		return r.dispatchInParts(k, grid, counts, push, given, tooMany)
	}
	return r.dispatchOne(k, k, grid, counts, push, given)
}

// dispatchOne checks what is given against one kernel, and runs another, which is the same or its shifted form.
func (r *Recorder) dispatchOne(checked, k *compile.Kernel, grid Grid, counts [3]int, push compile.Value, given []memory.View) error {
	b := binder{Recorder: r, checked: checked, step: run.Step{
		Kernel: k, Push: push.Bytes, Groups: [3]uint32{uint32(counts[0]), uint32(counts[1]), uint32(counts[2])}, Indirect: grid.IsIndirect, Work: grid.Work,
	}}
	err := b.bindAll(given, push)
	if err == nil && grid.IsIndirect {
		var o run.Operand
		o, err = r.indirectOperand(grid.Indirect)
		b.step.Operands = append(b.step.Operands, o)
	}
	if err == nil {
		err = r.addAligned(b.step)
	}
	if err != nil {
		return k.Wrap(err)
	}
	return nil
}

// mostParts bounds the commands of one dispatch.
const mostParts = 1 << 16

// dispatchInParts is for more workgroups than one command takes. Vulkan's own base of a dispatch is no help: it is under the same limit.
func (r *Recorder) dispatchInParts(k *compile.Kernel, grid Grid, counts [3]int, push compile.Value, given []memory.View, tooMany error) error {
	if k.IsBuiltIn() {
		return tooMany
	}
	size, limits := k.Module().LocalSize, r.engine.Info().Limits.WorkgroupCount
	for axis, n := range counts {
		if int64(n) > (math.MaxUint32+1)/int64(size[axis]) || plan.CountParts(counts[:], limits[:]) > mostParts {
			return fmt.Errorf("%w; that is too many even in parts, so record the kernel with SplitRows", tooMany)
		}
	}
	shifted, err := k.Shifted()
	if err != nil {
		return fmt.Errorf("%w; it cannot run in parts, because %w, so use scoria_index.glsl or SplitRows", tooMany, err)
	}
	grid.Work = units.DivideUp(grid.Work, int64(plan.CountParts(counts[:], limits[:])))
	for start, end := range plan.Parts(counts[:], limits[:], []int{2, 1, 0}) {
		var part [3]int
		var shift spirv.Shift
		for axis := range part {
			part[axis] = end[axis] - start[axis]
			shift.Workgroup[axis], shift.Invocation[axis], shift.Count[axis] = uint32(start[axis]), uint32(start[axis])*uint32(size[axis]), uint32(counts[axis]-part[axis])
		}
		value, err := compile.ValueOf(shift, hal.MostFilledBytes)
		if err == nil {
			err = r.dispatchOne(k, shifted, grid, part, push, append(slices.Clip(given), Value{Value: value}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkBounds is for a dispatch of nothing, whose empty grid may itself come from a view that is out of bounds.
func checkBounds(k *compile.Kernel, buffers []memory.View) error {
	for _, v := range buffers {
		if view, err := memory.RangeOf(v); err != nil && view.Buffer != nil {
			return k.Wrap(err)
		}
	}
	return nil
}

// indirectBytes is the size of three counts of workgroups.
const indirectBytes = 12

// indirectOperand is read by the device itself, and goes after a step's other operands.
func (r *Recorder) indirectOperand(counts memory.View) (run.Operand, error) {
	o, err := r.bufferOperand(counts, false)
	if o.Alignment = 4; err == nil && (o.Size != indirectBytes || o.Offset%int64(o.Alignment) != 0) {
		err = fmt.Errorf("%d bytes from byte %d of %v are not three aligned words", o.Size, o.Offset, o.Of)
	}
	if err != nil {
		return o, fmt.Errorf("its indirect grid: %w", err)
	}
	return o, nil
}
