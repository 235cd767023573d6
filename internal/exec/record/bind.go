package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// binder gives one dispatch its operands.
type binder struct {
	*Recorder
	checked *compile.Kernel
	step    run.Step
	wiring  run.Wiring
	// reaches and writesByAddress say what the step has declared.
	reaches, writesByAddress bool
}

// bindAll takes what each binding is given.
func (b *binder) bindAll(given []memory.View, push compile.Value) (err error) {
	bindings, checked := b.step.Kernel.Module().Bindings, b.checked.Module().Bindings
	b.step.Operands, b.wiring.Descriptors = make([]run.Operand, 0, len(bindings)), make([]run.Descriptor, 0, len(bindings))
	for i := range bindings {
		binding := &bindings[i]
		if i < len(checked) {
			binding = &checked[i]
		}
		if err := b.bindEach(binding, given[i]); err != nil {
			return err
		}
	}
	if b.wiring.Pushed, err = b.reachAll(push.Addresses, b.checked.Module().Push); err != nil {
		return err
	}
	if b.reaches && b.checked.Module().StoresByAddress && !b.writesByAddress {
		return errors.New("it stores through an address, and none of those that it is given came from pipeline.Writes")
	}
	if !b.checked.IsBuiltIn() || slices.ContainsFunc(bindings, func(b spirv.Binding) bool { return b.Kind < hal.UniformBuffer }) {
		b.step.Wiring = new(b.wiring)
	}
	return nil
}

func (b *binder) bindEach(binding *spirv.Binding, v memory.View) error {
	array, isArray := v.(Array)
	if !isArray && binding.Count == 1 {
		return b.bind(binding, v)
	} else if !isArray {
		array.Views = []memory.View{v}
	}
	if len(array.Views) != binding.Count {
		return fmt.Errorf("%v takes %d of the kind %q, in a pipeline.Array, and was given %d", binding, binding.Count, binding.Kind, len(array.Views))
	}
	for i, element := range array.Views {
		if err := b.bind(binding, element); err != nil {
			return fmt.Errorf("element %d of %w", i, err)
		}
	}
	return nil
}

func (b *binder) bind(binding *spirv.Binding, v memory.View) (err error) {
	d, contents := run.Descriptor{Operand: -1}, compile.Contents{}
	if binding.Kind.HasSampler() {
		v, d.Sampler, err = withoutSampler(binding, v)
	}
	switch kind := binding.Kind; {
	case err != nil || kind == hal.SamplerSlot:
	case kind.HasImage():
		d.Operand, err = b.bindImage(binding, v, d.Sampler)
	case kind.HasTexels():
		d.Operand, d.Format, err = b.bindTexels(binding, v)
	default:
		d.Operand, contents, err = b.bindBuffer(binding, v)
	}
	if b.wiring.Descriptors = append(b.wiring.Descriptors, d); err != nil {
		return fmt.Errorf("%v: %w", binding, err)
	}
	if contents.Type == nil || b.checked.IsBuiltIn() {
		return nil
	}
	return b.checked.CheckBlock(binding, contents)
}

func (b *binder) addOperand(o run.Operand) int {
	b.step.Operands = append(b.step.Operands, o)
	return len(b.step.Operands) - 1
}

// bytesOperand is for a view or a value that a kernel takes as bytes.
func (b *binder) bytesOperand(v memory.View, writes bool) (o run.Operand, contents compile.Contents, err error) {
	switch a := v.(type) {
	case Value:
		return b.valueOperand(a, writes)
	case Named, At, Array, Texels, Sampled, sampler:
		return o, contents, errors.New("it takes a buffer or a view of one as it is, and not a sampler, texels or a list")
	}
	if o, err = b.bufferOperand(v, writes); err != nil {
		return o, contents, err
	} else if o.Size == 0 {
		return o, contents, fmt.Errorf("the view of %v is empty", o.Of)
	}
	if t, isOne := o.Of.Elements(); t != nil && o.Offset%int64(t.Size()) == 0 {
		contents = compile.Contents{Type: t, Repeats: !isOne, IsBinding: isOne}
	}
	return o, contents, nil
}

// valueOperand is a temporary that the step itself fills, so that the addresses in it are those of the moment.
func (b *binder) valueOperand(v Value, writes bool) (o run.Operand, contents compile.Contents, err error) {
	switch {
	case v.Err != nil:
		return o, contents, fmt.Errorf("the value: %w", v.Err)
	case writes:
		return o, contents, errors.New("it is written, and a value may only be read")
	case len(v.Bytes) == 0:
		return o, contents, errors.New("the value is empty")
	}
	addresses, err := b.reachAll(v.Addresses, nil)
	if err != nil {
		return o, contents, err
	}
	words := append(slices.Clip(v.Bytes), make([]byte, -len(v.Bytes)&3)...)
	o, err = b.operand(Promise{View: memory.Placeholder(int64(len(words)), memory.Scratch, "a value"), Overwrites: true}, true)
	// Its operand is the next, once the caller has added it.
	b.wiring.Values = append(b.wiring.Values, run.Value{Operand: len(b.step.Operands), Bytes: words, Addresses: addresses})
	return o, compile.Contents{Type: v.Type, Repeats: v.IsSlice}, err
}

func (b *binder) bindBuffer(binding *spirv.Binding, v memory.View) (operand int, _ compile.Contents, _ error) {
	o, contents, err := b.bytesOperand(v, binding.Written)
	limits := &b.engine.Info().Limits
	largest := limits.StorageBindingBytes
	if o.Alignment = int32(limits.StorageAlignment); binding.Kind == hal.UniformBuffer {
		largest, o.Alignment = limits.UniformBindingBytes, int32(limits.UniformAlignment)
	}
	switch {
	case err != nil:
	case o.Size < binding.LeastBytes:
		err = fmt.Errorf("the view of %v has %d bytes, and the shader reads up to %d", o.Of, o.Size, binding.LeastBytes)
	case o.Size > largest:
		err = fmt.Errorf("the view of %v has %d bytes (%s), and the device binds at most %d; record the kernel with Split or SplitRows", o.Of, o.Size, units.Format(o.Size), largest)
	}
	return b.addOperand(o), contents, err
}

// reachAll makes operands of what addresses lead to. The members are those that they stand for, if that is known.
func (b *binder) reachAll(addresses []compile.PlacedAddress, members []spirv.Scalar) (placed []run.Address, _ error) {
	for _, a := range addresses {
		o, _, err := b.bytesOperand(a.View, a.Writes)
		switch {
		case err != nil:
		case !b.engine.Info().Features.DeviceAddresses:
			err = fmt.Errorf("%s lacks the feature DeviceAddresses: %w", b.engine.Info().Name, errors.ErrUnsupported)
		case !a.Writes && slices.ContainsFunc(members, func(m spirv.Scalar) bool { return m.Offset == a.Offset && m.IsStoredThrough }):
			err = fmt.Errorf("the kernel stores through it, so %v takes pipeline.Writes and not Reads", o.Of)
		}
		if err != nil {
			return nil, fmt.Errorf("the address at byte %d: %w", a.Offset, err)
		}
		o.Alignment = int32(max(b.checked.Module().AddressAlignment, 4))
		b.reaches, b.writesByAddress = true, b.writesByAddress || a.Writes
		placed = append(placed, run.Address{Operand: b.addOperand(o), Offset: a.Offset})
	}
	return placed, nil
}

// bufferOperand is operand for all that takes no image.
func (r *Recorder) bufferOperand(v memory.View, writes bool) (run.Operand, error) {
	o, err := r.operand(v, writes)
	if owner, _ := o.Of.PackedFrom(); err == nil && (o.Of.Image() != nil || owner.Image() != nil) {
		err = fmt.Errorf("%v is not a buffer: copy it to one, with Recorder.Copy", (*mem.Buffer)(v.Range().Buffer))
	}
	return o, err
}
