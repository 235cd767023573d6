package pipeline

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/wiring"
	"github.com/scoria-gpu/scoria/memory"
)

// Input is an array that the host gives to each run. Each run in flight has its own
// copy, so concurrent callers cannot cross. One Input serves recordings of many shapes.
type Input[T memory.Element] struct{ port *port }

// NewInput returns an input with a name for errors.
func NewInput[T memory.Element](label string) Input[T] {
	return Input[T]{newPort[T](label, false)}
}

// Declare gives the input its shape in one recording, of up to four axes, and returns where kernels find it.
func (in Input[T]) Declare(r *Recorder, shape ...int) memory.Range { return r.declare(in.port, shape) }

// With gives a run its values, which are free for other use once the run has started. They may be fewer
// than were declared, and zeroes make up the rest: after them, or if they have a shape, along each axis.
func (in Input[T]) With(values []T, shape ...int) Arg {
	return in.port.arg(units.Cast[byte](values), shape)
}

// Output is an array that each run returns to the host. It is the counterpart of [Input].
type Output[T memory.Element] struct{ port *port }

// NewOutput returns an output with a name for errors.
func NewOutput[T memory.Element](label string) Output[T] {
	return Output[T]{newPort[T](label, true)}
}

// Declare gives the output its shape in one recording, and returns where kernels write it.
// What no step is given to write arrives as zeroes.
func (out Output[T]) Declare(r *Recorder, shape ...int) memory.Range {
	return r.declare(out.port, shape)
}

// Into names the slice that waiting for a run fills. It may take less than was declared: the
// first elements, or if it has a shape, the first along each axis. A run without it drops the output,
// and a program that does not declare the output refuses it.
func (out Output[T]) Into(values []T, shape ...int) Arg {
	return out.port.arg(units.Cast[byte](values), shape)
}

type port struct {
	label        string
	elementBytes int64
	elements     reflect.Kind
	isOutput     bool
}

func newPort[T memory.Element](label string, isOutput bool) *port {
	return &port{label, units.SizeOf[T](), reflect.TypeFor[T]().Kind(), isOutput}
}

func (p *port) String() string {
	if p.isOutput {
		return fmt.Sprintf("the output %q", p.label)
	}
	return fmt.Sprintf("the input %q", p.label)
}

// extent is a shape that needs no allocation.
type extent struct {
	rank    int
	lengths [4]int
}

func (e *extent) shape() []int { return e.lengths[:e.rank] }

func (e extent) String() string { return fmt.Sprint(e.shape()) }

// measure returns a shape and its bytes.
func (p *port) measure(shape []int) (e extent, bytes int64, err error) {
	if p == nil {
		return e, 0, errors.New("pipeline: an Input or Output is the zero value; use NewInput or NewOutput")
	}
	if e.rank = copy(e.lengths[:], shape); e.rank < len(shape) {
		return e, 0, fmt.Errorf("pipeline: %v has %d axes, and may have %d", p, len(shape), e.rank)
	}
	bytes = p.elementBytes
	for _, n := range shape {
		if n < 0 || n > 0 && bytes > paging.MaxBufferBytes/int64(n) {
			return e, 0, fmt.Errorf("pipeline: %v cannot have the shape %v", p, e)
		}
		bytes *= int64(n)
	}
	return e, bytes, nil
}

func (p *port) arg(values []byte, shape []int) Arg {
	e, bytes, err := p.measure(shape)
	if err == nil && e.rank > 0 && bytes != int64(len(values)) {
		err = fmt.Errorf("pipeline: the %d values for %v do not have the shape %v", int64(len(values))/p.elementBytes, p, e)
	}
	return Arg{port: p, large: values, extent: e, err: err}
}

// declaration is a port in one recording. Its bytes travel between a placeholder for pinned memory and a temporary.
type declaration struct {
	*port
	extent extent
	pinned *memory.Buffer
	device memory.Range
}

func (r *Recorder) declare(p *port, shape []int) memory.Range {
	e, bytes, err := p.measure(shape)
	switch {
	case err != nil || r.Err() != nil:
	case r.splitting:
		err = fmt.Errorf("pipeline: %v is declared inside Split, whose body may be called again", p)
	case r.declares(p):
		err = fmt.Errorf("pipeline: %v is declared twice", p)
	}
	if r.Fail(err) {
		return memory.Range{}
	}
	words := memory.Placeholder(units.RoundUp(bytes, 4), memory.Activations, p.label)
	wiring.MarkElements(words, p.elements)
	d := declaration{p, e, memory.Placeholder(bytes, memory.Transfer, p.label), words.Range().Section(0, bytes)}
	if r.portNumbers == nil {
		r.portNumbers = map[*port]int{}
	}
	r.portNumbers[p] = len(r.ports)
	if r.ports = append(r.ports, d); !p.isOutput {
		r.Copy(d.device, d.pinned)
	}
	return d.device
}

func (r *Recorder) declares(p *port) bool {
	_, declared := r.portNumbers[p]
	return declared
}

// admit checks that an argument lies within the declared shape.
func (d *declaration) admit(a *Arg) error {
	if a.extent.rank == 0 && int64(len(a.large)) > d.device.Size {
		return fmt.Errorf("pipeline: %d values are more than %v has in the shape %v", int64(len(a.large))/d.elementBytes, d.port, d.extent)
	}
	for axis, n := range a.extent.shape() {
		if a.extent.rank != d.extent.rank || n > d.extent.lengths[axis] {
			return fmt.Errorf("pipeline: the shape %v does not lie within %v, that of %v", a.extent, d.extent, d.port)
		}
	}
	return nil
}

// isPrefix is true if the argument's bytes are simply the first of the declared ones.
func (d *declaration) isPrefix(a *Arg) bool {
	return a.extent.rank <= 1 || slices.Equal(a.extent.shape()[1:], d.extent.shape()[1:])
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
