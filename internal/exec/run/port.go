package run

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/scoria-gpu/scoria/internal/mem"
)

// Port is an input or an output.
type Port struct {
	Label        string
	ElementBytes int64
	Elements     reflect.Type
	Err          error // of that type
	IsOutput     bool
	// Explain is set for the output in which kernels report a fault.
	Explain func(Report) error
}

func (p *Port) String() string {
	if p.IsOutput {
		return fmt.Sprintf("the output %q", p.Label)
	}
	return fmt.Sprintf("the input %q", p.Label)
}

// Extent is a shape that needs no allocation.
type Extent struct {
	rank    int
	lengths [4]int
}

func (e *Extent) shape() []int { return e.lengths[:e.rank] }

func (e Extent) String() string { return fmt.Sprint(e.shape()) }

// Measure returns a shape and its bytes.
func (p *Port) Measure(shape []int) (e Extent, bytes int64, err error) {
	if p == nil {
		return e, 0, errors.New("pipeline: an Input or Output is the zero value; use NewInput or NewOutput")
	}
	if p.Err != nil {
		return e, 0, fmt.Errorf("pipeline: %v: %w", p, p.Err)
	}
	if e.rank = copy(e.lengths[:], shape); e.rank < len(shape) {
		return e, 0, fmt.Errorf("pipeline: %v has %d axes, and may have %d", p, len(shape), e.rank)
	}
	bytes = p.ElementBytes
	for _, n := range shape {
		if n < 0 || n > 0 && bytes > mem.MaxBufferBytes/int64(n) {
			return e, 0, fmt.Errorf("pipeline: %v cannot have the shape %v", p, e)
		}
		bytes *= int64(n)
	}
	return e, bytes, nil
}

// Arg gives the port the values of one run.
func (p *Port) Arg(values []byte, shape []int) Arg {
	e, bytes, err := p.Measure(shape)
	if err == nil && e.rank > 0 && bytes != int64(len(values)) {
		err = fmt.Errorf("pipeline: the %d values for %v do not have the shape %v", int64(len(values))/p.ElementBytes, p, e)
	}
	return Arg{Port: p, Large: values, Extent: e, Err: err}
}

// Declaration is a port in one recording. Its bytes travel between a placeholder for pinned memory and a temporary.
type Declaration struct {
	*Port
	Extent Extent
	Size   int64
	Pinned *mem.Buffer
}

// admit checks that an argument lies within the declared shape.
func (d *Declaration) admit(a *Arg) error {
	if a.Extent.rank == 0 && int64(len(a.Large)) > d.Size {
		return fmt.Errorf("pipeline: %d values are more than %v has in the shape %v", int64(len(a.Large))/d.ElementBytes, d.Port, d.Extent)
	}
	for axis, n := range a.Extent.shape() {
		if a.Extent.rank != d.Extent.rank || n > d.Extent.lengths[axis] {
			return fmt.Errorf("pipeline: the shape %v does not lie within %v, that of %v", a.Extent, d.Extent, d.Port)
		}
	}
	return nil
}

// isPrefix is true if the argument's bytes are simply the first of the declared ones.
func (d *Declaration) isPrefix(a *Arg) bool {
	return a.Extent.rank <= 1 || slices.Equal(a.Extent.shape()[1:], d.Extent.shape()[1:])
}

// eachLine pairs the lines of a small array with their places in the corner of a large one.
func eachLine(small, large []byte, smallShape, largeShape []int, pair func(small, large []byte)) {
	if len(smallShape) <= 1 || len(small) == 0 {
		pair(small, large)
		return
	}
	smallStep, largeStep := len(small)/smallShape[0], len(large)/largeShape[0]
	for i := range smallShape[0] {
		eachLine(small[i*smallStep:][:smallStep], large[i*largeStep:][:largeStep], smallShape[1:], largeShape[1:], pair)
	}
}
