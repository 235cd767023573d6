package pipeline

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

// Arg gives a placeholder, a [Binding], an [Input] or an [Output] its contents for one run.
// Of two for one thing the first counts, but two for an output are an error.
type Arg struct {
	placeholder *memory.Buffer
	view        memory.View
	port        *port
	extent      extent
	point       hal.Point // of an app's semaphore
	signals     bool
	// A Binding's value is inline if it fits, so that a run allocates nothing.
	inline [64]byte
	large  []byte // also the values of a port
	err    error
}

// Bind makes a view stand for a placeholder of its size. The view starts at a
// multiple of 256 bytes, in a buffer that the program does not use otherwise.
func Bind(placeholder *memory.Buffer, view memory.View) Arg {
	return Arg{placeholder: placeholder, view: view}
}

// Binding is a small value that changes from run to run, such as a position.
// Kernels read it as a buffer. Each run in flight has its own copy.
type Binding[T any] struct {
	placeholder *memory.Buffer
	err         error
}

// NewBinding returns a binding for T, which is made of sized numbers, arrays and structs.
func NewBinding[T any](label string) Binding[T] {
	t := reflect.TypeFor[T]()
	b := Binding[T]{placeholder: memory.Placeholder(int64(t.Size()), memory.Binding, label)}
	if binary.Size(*new(T)) < 0 || t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		b.err = fmt.Errorf("pipeline: %v cannot hold %v, which is not made of sized numbers", b.placeholder, t)
	}
	return b
}

// Range makes a binding a View.
func (b Binding[T]) Range() memory.Range { return b.placeholder.Range() }

// With gives the binding its value for one run.
func (b Binding[T]) With(value T) Arg {
	arg := Arg{placeholder: b.placeholder, err: b.err}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value))
	if copy(arg.inline[:], bytes) < len(bytes) {
		arg.large = make([]byte, len(bytes))
		copy(arg.large, bytes)
	}
	return arg
}

// applyArgs gives every placeholder of the program the first argument for it. Values and views that
// the program does not use are ignored, so that one list can serve several programs.
func (p *Program) applyArgs(args []Arg) error {
	clear(p.bound)
	for _, i := range p.inputs {
		p.resources[i].bound, p.resources[i].given = memory.Range{}, false
	}
	for i := range args {
		if n, used := p.numbers[args[i].placeholder]; used && !p.resources[n].given {
			if err := p.applyArg(&p.resources[n], &args[i]); err != nil {
				return err
			}
		}
	}
	for _, i := range p.inputs {
		if res := &p.resources[i]; !res.given {
			return fmt.Errorf("pipeline: the run has no argument for %v", res.buffer)
		}
	}
	return p.checkCounts()
}

func (p *Program) applyArg(res *resource, arg *Arg) error {
	switch {
	case res.role == fixed || res.role == temporary:
		return fmt.Errorf("pipeline: %v takes no argument: it has memory, or the program plans it", res.buffer)
	case res.role == parameter:
		if err := p.bindParameter(res, arg.view); err != nil {
			return fmt.Errorf("pipeline: the argument for %v: %w", res.buffer, err)
		}
	case arg.view != nil:
		return fmt.Errorf("pipeline: %v takes a value, from With", res.buffer)
	case arg.large != nil:
		copy(p.values[res.offset:][:res.buffer.Size()], arg.large)
	default:
		copy(p.values[res.offset:][:res.buffer.Size()], arg.inline[:])
	}
	res.given = true
	return nil
}

func firstMistake(args []Arg) error {
	for i := range args {
		if args[i].err != nil {
			return args[i].err
		}
	}
	return nil
}

// checkCounts keeps indirect steps within the device's limits, past which a driver may do anything.
func (p *Program) checkCounts() error {
	for _, s := range p.countedByHost {
		counts := s.operands[len(s.operands)-1]
		words := p.values[p.resources[p.numbers[counts.Buffer]].offset+counts.Offset:]
		for axis, limit := range p.runtime.info.Limits.WorkgroupCount {
			if n := binary.NativeEndian.Uint32(words[4*axis:]); int64(n) > int64(limit) {
				return s.kernel.wrap(fmt.Errorf("%v asks for %d workgroups in %c, and the device allows %d", counts.Buffer, n, "xyz"[axis], limit))
			}
		}
	}
	return nil
}

func (p *Program) bindParameter(res *resource, v memory.View) error {
	view, err := memory.RangeOf(v)
	if err != nil {
		return err
	}
	switch {
	case view.Buffer.IsPlaceholder():
		return errors.New("it is a placeholder too")
	case p.usesBuffer(view.Buffer): // barriers were derived on the premise that different resources share no bytes
		return fmt.Errorf("the program already uses %v", view.Buffer)
	case view.Size != res.buffer.Size():
		return fmt.Errorf("it has %d bytes, not %d", view.Size, res.buffer.Size())
	case view.Offset%paging.Granule != 0:
		return fmt.Errorf("it starts at byte %d, which is no multiple of %d", view.Offset, paging.Granule)
	case res.written && isReadOnly(view.Buffer):
		return fmt.Errorf("the program writes %v, which programs may only read", view.Buffer)
	}
	res.bound, p.bound[view.Buffer] = view, true
	return nil
}
