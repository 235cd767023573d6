package pipeline

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Arg gives a placeholder, a [Binding], an [Input] or an [Output] its contents for one run.
// Of two for one thing the first counts, but two for an output are an error.
type Arg struct{ arg run.Arg }

// Bind makes a view stand for a placeholder of its size. The view starts at a
// multiple of 256 bytes, in a buffer that the program does not use otherwise.
func Bind(placeholder *memory.Buffer, view memory.View) Arg {
	return Arg{run.Arg{Placeholder: (*mem.Buffer)(placeholder), View: view}}
}

// DeviceTime makes a successful wait for the run store how long the device worked on its steps. That leaves out
// waiting, other runs and the copies of paging. Unlike a [Profiler], it changes nothing about how the run is executed.
// On a device without timestamps the run's error wraps [errors.ErrUnsupported].
func DeviceTime(into *time.Duration) Arg {
	if into == nil {
		return Arg{run.Arg{Err: errors.New("pipeline: DeviceTime has nowhere to store the time")}}
	}
	return Arg{run.Arg{DeviceTime: into}}
}

// Binding is a small value that changes from run to run, such as a position.
// Kernels read it as a buffer, whose block T is checked against. Each run in flight has its own copy.
type Binding[T any] struct {
	placeholder *memory.Buffer
	err         error
}

// NewBinding returns a binding for T, which is made of sized numbers, arrays and structs.
func NewBinding[T any](label string) Binding[T] {
	t := reflect.TypeFor[T]()
	b := Binding[T]{placeholder: memory.Placeholder(int64(t.Size()), memory.Binding, label)}
	if t.Size() > 0 {
		(*mem.Buffer)(b.placeholder).MarkElements(t, true)
	}
	if binary.Size(*new(T)) < 0 || t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		b.err = fmt.Errorf("pipeline: %v cannot hold %v, which is not made of sized numbers", b.placeholder, t)
	}
	return b
}

// Range makes a binding a View.
func (b Binding[T]) Range() memory.Range { return b.placeholder.Range() }

// With gives the binding its value for one run.
func (b Binding[T]) With(value T) Arg {
	arg := run.Arg{Placeholder: (*mem.Buffer)(b.placeholder), Err: b.err}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value))
	if copy(arg.Inline[:], bytes) < len(bytes) {
		arg.Large = make([]byte, len(bytes))
		copy(arg.Large, bytes)
	}
	return Arg{arg}
}
