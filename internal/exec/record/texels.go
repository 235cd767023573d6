package record

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/memory"
)

// withoutSampler returns the image, if the binding has one, and the sampler.
func withoutSampler(binding *spirv.Binding, v memory.View) (memory.View, hal.Sampler, error) {
	if s, isAlone := v.(sampler); isAlone {
		v = s.Of(nil)
	}
	switch s, isSampled := v.(Sampled); {
	case binding.Kind == hal.SamplerSlot && (!isSampled || s.Image != nil):
		return nil, s.Sampler, errors.New("it takes a pipeline.Sampler")
	case !isSampled || binding.Kind != hal.SamplerSlot && s.Image == nil:
		return nil, s.Sampler, errors.New("it takes an image with a sampler: write pipeline.Sampler{...}.Of(image)")
	case s.Sampler.Edge >= hal.Edges:
		return nil, s.Sampler, fmt.Errorf("the sampler's edge %d is none of the four", s.Sampler.Edge)
	default:
		return s.Image, s.Sampler, nil
	}
}

func (b *binder) bindImage(binding *spirv.Binding, v memory.View, s hal.Sampler) (operand int, _ error) {
	switch v.(type) {
	case Sampled, sampler:
		return 0, errors.New("it takes an image without a sampler")
	case Named, At, Array, Texels, Value:
		return 0, errors.New("it takes an image as it is, and not a value, texels or a list")
	}
	o, err := b.operand(v, binding.Written)
	spec := o.Of.Image()
	switch {
	case err != nil:
	case spec == nil:
		err = fmt.Errorf("it takes an image, and %v is none", o.Of)
	case o.Size != o.Of.Size():
		err = fmt.Errorf("it takes all of %v, and not a part", o.Of)
	case !spec.Has(binding.Shape):
		err = fmt.Errorf("it takes %v, and %v is %v", binding.Shape, o.Of, spec)
	case s.Linear && !b.engine.Driver().Abilities(spec.Format).Filters:
		err = fmt.Errorf("%s cannot interpolate between texels of %s: %w", b.engine.Info().Name, spec.Format.Name, errors.ErrUnsupported)
	default:
		err = b.checkFormat(binding, spec.Format)
	}
	o.Once = false
	return b.addOperand(o), err
}

func (b *binder) checkFormat(binding *spirv.Binding, given *hal.Format) error {
	switch {
	case binding.Format != nil && binding.Format != given && b.checked.Module().Language == spirv.HLSL:
		return fmt.Errorf("the shader declares the format %s, and is given %s: HLSL's compilers guess one from the type, unless an attribute names it", binding.Format.Name, given.Name)
	case binding.Format != nil && binding.Format != given:
		return fmt.Errorf("the shader declares the format %s, and is given %s", binding.Format.Name, given.Name)
	case binding.Number != given.Number:
		return fmt.Errorf("the shader takes texels of %s, and those of %s are %s", binding.Number, given.Name, given.Number)
	case !b.engine.Driver().Abilities(given).Binds[binding.Kind]:
		return fmt.Errorf("%s has no %v of %s: %w", b.engine.Info().Name, binding.Kind, given.Name, errors.ErrUnsupported)
	}
	return nil
}

func (b *binder) bindTexels(binding *spirv.Binding, v memory.View) (operand int, format *hal.Format, err error) {
	if t, hasFormat := v.(Texels); hasFormat {
		format, err = hal.FormatNamed(t.Format)
		v = t.View
	} else if format = binding.Format; format == nil {
		err = errors.New("the shader declares no format for its texels: give one with pipeline.Texels")
	}
	if err != nil {
		return 0, nil, err
	}
	o, _, err := b.bytesOperand(v, binding.Written)
	limits := b.engine.Compiler().Shaders()
	switch o.Alignment = int32(max(limits.TexelAlignment, format.Bytes)); {
	case err != nil:
	case o.Size%format.Bytes != 0:
		err = fmt.Errorf("the %d bytes of %v are not whole texels of %s", o.Size, o.Of, format.Name)
	case o.Size/format.Bytes > limits.MostTexels:
		err = fmt.Errorf("the view of %v has %d texels, and the device binds at most %d", o.Of, o.Size/format.Bytes, limits.MostTexels)
	default:
		err = b.checkFormat(binding, format)
	}
	return b.addOperand(o), format, err
}
