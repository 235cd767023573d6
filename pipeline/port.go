package pipeline

import (
	"reflect"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
)

// Input is an array that the host gives to each run. Each run in flight has its own
// copy, so concurrent callers cannot cross. One Input serves recordings of many shapes.
type Input[T any] struct{ port *run.Port }

// NewInput returns an input with a name for errors. T is made of sized numbers, arrays and structs.
func NewInput[T any](label string) Input[T] {
	return Input[T]{newPort[T](label, false)}
}

// Declare gives the input its shape in one recording, of up to four axes, and returns where kernels find it.
func (in Input[T]) Declare(r *Recorder, shape ...int) memory.Range {
	return r.engine().Declare(in.port, shape)
}

// With gives a run its values, which are free for other use once the run has started. They may be fewer
// than were declared, and zeroes make up the rest: after them, or if they have a shape, along each axis.
func (in Input[T]) With(values []T, shape ...int) Arg {
	return Arg{in.port.Arg(units.CastPlain[byte](values), shape)}
}

// Output is an array that each run returns to the host. It is the counterpart of [Input].
type Output[T any] struct{ port *run.Port }

// NewOutput returns an output with a name for errors.
func NewOutput[T any](label string) Output[T] {
	return Output[T]{newPort[T](label, true)}
}

// Declare gives the output its shape in one recording, and returns where kernels write it.
// What no step is given to write arrives as zeroes.
func (out Output[T]) Declare(r *Recorder, shape ...int) memory.Range {
	return r.engine().Declare(out.port, shape)
}

// Into names the slice that waiting for a run fills. It may take less than was declared: the
// first elements, or if it has a shape, the first along each axis. A run without it drops the output,
// and a program that does not declare the output refuses it.
func (out Output[T]) Into(values []T, shape ...int) Arg {
	return Arg{out.port.Arg(units.CastPlain[byte](values), shape)}
}

func newPort[T any](label string, isOutput bool) *run.Port {
	t := reflect.TypeFor[T]()
	return &run.Port{Label: label, ElementBytes: units.SizeOf[T](), Elements: t, Err: units.CheckPlain(t), IsOutput: isOutput}
}
