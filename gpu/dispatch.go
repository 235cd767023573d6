package gpu

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/golang/abi"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const wordBytes = 4

// dispatch is a kernel with its arguments. It is constant once they are taken, since a paged program records it again.
type dispatch struct {
	*Kernel
	grid   record.Grid
	words  []uint32
	slices []slice
	loaded *compile.Kernel
}

type slice struct {
	abi.Parameter
	view memory.Range
	// These are for one that is used by row.
	rowBytes int64
	halo     int
}

var errStale = errors.New("its arguments are not those that it was generated for: run go generate")

func (d *dispatch) take(arguments []any) error {
	if len(arguments) != len(d.abi.Parameters) {
		return errStale
	}
	for i, p := range d.abi.Parameters {
		var err error
		if p.Word < 0 || p.Word > len(d.words) {
			err = errStale
		} else if p.ElementBytes > 0 {
			err = d.takeSlice(p, arguments[i], arguments)
		} else {
			_, err = putValue(d.words[p.Word:], reflect.ValueOf(arguments[i]))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.Name, err)
		}
	}
	return nil
}

// putValue returns the words that are left.
func putValue(words []uint32, v reflect.Value) (rest []uint32, err error) {
	var bits uint64
	kind, count := v.Kind(), 1
	switch {
	case kind == reflect.Struct || kind == reflect.Array:
		part, parts := v.Index, 0
		if kind == reflect.Struct {
			part, parts = v.Field, v.NumField()
		} else {
			parts = v.Len()
		}
		for i := 0; i < parts && err == nil; i++ {
			words, err = putValue(words, part(i))
		}
		return words, err
	case kind == reflect.Complex64:
		return putValue(words, reflect.ValueOf([2]float32{float32(real(v.Complex())), float32(imag(v.Complex()))}))
	case kind == reflect.Complex128:
		return putValue(words, reflect.ValueOf([2]float64{real(v.Complex()), imag(v.Complex())}))
	case kind == reflect.Int && v.Int() != int64(int32(v.Int())), kind == reflect.Uint && v.Uint() > math.MaxUint32:
		return nil, fmt.Errorf("%v does not fit the 32 bits that an %v has on the device: use %[2]v64", v, kind)
	case kind == reflect.Bool:
		if v.Bool() {
			bits = 1
		}
	case kind == reflect.Float32:
		bits = uint64(math.Float32bits(float32(v.Float())))
	case kind == reflect.Float64:
		bits = math.Float64bits(v.Float())
	case v.CanInt():
		bits = uint64(v.Int())
	case v.CanUint():
		bits = v.Uint()
	default:
		return nil, errStale
	}
	if kind == reflect.Int64 || kind == reflect.Uint64 || kind == reflect.Float64 {
		count = 2
	}
	if copy(words, []uint32{uint32(bits), uint32(bits >> 32)}[:count]) < count {
		return nil, errStale
	}
	return words[count:], nil
}

func (d *dispatch) rowAxis() int { return len(d.abi.Workgroup) - 1 }

func (d *dispatch) takeSlice(p abi.Parameter, argument any, all []any) (err error) {
	view, _ := argument.(memory.View)
	s := slice{Parameter: p}
	if s.view, err = memory.RangeOf(view); err != nil {
		return err
	}
	length, rows := s.view.Size/p.ElementBytes, int64(d.grid.Counts[d.rowAxis()])
	switch {
	case s.view.Size%p.ElementBytes != 0:
		return fmt.Errorf("the %d bytes of %v are not whole elements of %d", s.view.Size, s.view.Buffer, p.ElementBytes)
	case length > math.MaxInt32:
		return fmt.Errorf("it has %d elements, and an int has 32 bits on the device: dispatch the kernel on parts of it", length)
	case p.Halo != nil && rows > 0 && length%rows != 0:
		return fmt.Errorf("it is used by row, and its %d elements are not the %d rows of the grid", length, rows)
	case p.Halo != nil && rows > 0:
		halo := reflect.ValueOf(p.Halo.Rows)
		if i := slices.IndexFunc(d.abi.Parameters, func(other abi.Parameter) bool { return other.Name == p.Halo.Parameter }); i >= 0 {
			halo = reflect.ValueOf(all[i])
		}
		n := halo.Convert(reflect.TypeFor[int64]()).Int()
		if n < 0 {
			return fmt.Errorf("its halo cannot be %d rows", n)
		}
		s.rowBytes, s.halo = s.view.Size/rows, int(min(n, rows))
		d.words[p.Word+abi.RowLengthWord], d.words[p.Word+abi.HaloWord] = uint32(length/rows), uint32(s.halo)
	}
	d.words[p.Word+abi.LengthWord], d.slices = uint32(length), append(d.slices, s)
	return nil
}

func (d *dispatch) load(r *pipeline.Recorder) (err error) {
	info, shader := r.Info(), compile.Shader{Name: d.abi.Name, SPIRV: d.spirv}
	// Unless it is asked, a driver may run other subgroups than it reports.
	if size := info.Limits.SubgroupSize; d.abi.Subgroups && info.Features.ExactSubgroups && d.size()[0]%size == 0 {
		shader.SubgroupSize = size
	}
	d.loaded, err = (*record.Recorder)(r).Engine().Compiler().LoadFromGo(shader)
	return err
}

func (d *dispatch) record(r *pipeline.Recorder) {
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		if d.abi.Rows == nil {
			d.recordPart(r, 0, 0)
			return
		}
		rows, step := d.grid.Counts[d.rowAxis()], d.rowsWithin(limit)
		if rows/plan.MaxSteps > step {
			r.Fail(plan.ErrTooManySteps)
		}
		for first := 0; first < rows && r.Err() == nil; first += min(step, rows-first) {
			d.recordPart(r, first, min(step, rows-first))
		}
	})
}

// rowsWithin is how many a part has.
func (d *dispatch) rowsWithin(limit pipeline.Limit) int {
	rows := int64(d.grid.Counts[d.rowAxis()])
	fitting, rowBytes, halos := rows, int64(1), int64(0)
	for _, s := range d.slices {
		if rowBytes, halos = rowBytes+s.rowBytes, halos+2*int64(s.halo)*s.rowBytes; s.rowBytes > 0 && s.view.Size > limit.View {
			fitting = min(fitting, (limit.View-wordBytes)/s.rowBytes-2*int64(s.halo))
		}
	}
	if rows*(rowBytes-1) > limit.Step {
		fitting = min(fitting, (limit.Step-halos)/rowBytes)
	}
	if d.grid.Work > limit.Work {
		fitting = min(fitting, int64(float64(rows)*float64(limit.Work)/float64(d.grid.Work)))
	}
	if size := int64(d.size()[d.rowAxis()]); fitting < rows && (d.abi.Rows.InGroups || fitting > size) {
		fitting = max(units.RoundDown(fitting, size), size)
	}
	return int(max(min(fitting, rows), 1))
}

// recordPart takes some rows, if the kernel has any.
func (d *dispatch) recordPart(r *pipeline.Recorder, first, count int) {
	engine, grid, words := (*record.Recorder)(r), d.grid, slices.Clone(d.words)
	rows := grid.Counts[d.rowAxis()]
	if d.abi.Rows != nil {
		items := count
		if first+count == rows { // the items past the last row run, as they do in one part
			items = units.RoundUp(rows, d.size()[d.rowAxis()]) - first
		}
		part := words[d.abi.Rows.Word:]
		part[abi.FirstItemWord], part[abi.EndItemWord], part[abi.RowsWord] = uint32(first), uint32(first+items), uint32(rows)
		grid.Counts[d.rowAxis()], grid.Work = items, int64(float64(grid.Work)*float64(count)/float64(rows))
	}
	var views []memory.View
	var copies []padding
	for binding, s := range d.slices {
		view := s.view
		if s.Halo != nil && s.rowBytes > 0 {
			start, end := int64(max(first-s.halo, 0)), min(int64(first)+int64(count)+int64(s.halo), int64(rows))
			view, words[s.Word+abi.WindowWord] = view.Section(start*s.rowBytes, (end-start)*s.rowBytes), uint32(start*s.rowBytes/s.ElementBytes)
		}
		views = append(views, d.inWords(r, binding, view, s.ElementBytes, &copies))
	}
	if views = append(views, nil); len(d.abi.Faults) > 0 {
		report, number := engine.Faults(reporter{d.Kernel})
		views[len(d.slices)], words[d.abi.ReporterWord] = report, number<<record.ReportShift
	}
	if d.abi.AreBound {
		views = append(views, pipeline.Value(words))
	}
	engine.DispatchWords(d.loaded, grid, words, views...)
	for _, p := range copies {
		if p.isWritten {
			r.Copy(p.view, p.padded.Section(0, p.view.Size))
		}
	}
}

// padding is a copy of a view that ends inside its buffer's last word.
type padding struct {
	view, padded memory.Range
	isWritten    bool
}

// inWords returns a view that a kernel can read in whole words. That of an empty slice has an element, to which a failed check turns.
// A view that is passed twice gets one copy, or the second to go back would undo what was written to the first.
func (d *dispatch) inWords(r *pipeline.Recorder, binding int, view memory.Range, elementBytes int64, copies *[]padding) memory.View {
	all := d.loaded.Module().Bindings
	i := slices.IndexFunc(all, func(b spirv.Binding) bool { return int(b.Binding) == binding })
	size := units.RoundUp(max(view.Size, elementBytes), wordBytes)
	switch {
	case i < 0:
		return nil
	case view.Size > 0 && view.Offset+size <= view.Buffer.Size(): // narrow stores leave the rest of a word alone
		return memory.Range{Buffer: view.Buffer, Offset: view.Offset, Size: size}
	}
	n := slices.IndexFunc(*copies, func(p padding) bool { return p.view == view && p.padded.Size == size })
	if n < 0 {
		padded := memory.Placeholder(size, memory.Scratch, "whole words").Range()
		r.Zero(padded)
		r.Copy(padded.Section(0, view.Size), view)
		n, *copies = len(*copies), append(*copies, padding{view: view, padded: padded})
	}
	p := &(*copies)[n]
	p.isWritten = p.isWritten || all[i].Written
	return p.padded
}
