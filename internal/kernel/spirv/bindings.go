package spirv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

const (
	opTypeImage, opTypeSampler, opTypeSampledImage = 25, 26, 27
	dimensionsOfBuffer, usedWithoutSampler         = 5, 2
)

// Binding is a place in a descriptor set.
type Binding struct {
	hal.Slot
	IsArray bool
	// Names are those of its variable, its block, and a member that is alone in that. Any may be empty.
	Names [3]string
	// Aliases are the names of its other declarations.
	Aliases [][3]string
	Written bool
	// IsContested says that one declaration of it is read-only, and the code writes another.
	IsContested bool
	// LeastBytes is how far its members of a fixed size reach.
	LeastBytes int64
	// Layouts has one for each declaration of a buffer.
	Layouts []Layout
	// Of texels, the format is nil if the module leaves it open.
	Format *hal.Format
	Number hal.Number

	isUsed, isReadOnly bool
}

func (b *Binding) String() string {
	text := fmt.Sprint("binding ", described(b.Binding, cmp.Or(b.Names[0], b.Names[1])))
	if b.Set != 0 {
		text += fmt.Sprint(" of set ", b.Set)
	}
	return text
}

func (p *parser) addBinding(m *Module, variable, class uint32, isUsed bool) error {
	b := Binding{Slot: hal.Slot{Count: 1}, Written: p.written[variable], isUsed: isUsed}
	b.Set, _ = p.decoration(variable, descriptorSet)
	b.Binding, _ = p.decoration(variable, binding)
	b.Names[0] = p.names[member{variable, whole}]
	if err := p.describe(&b, variable, class); err != nil {
		if !isUsed { // Vulkan asks for no descriptor then
			return nil
		}
		return fmt.Errorf("%v %w", &b, err)
	}
	if i := slices.IndexFunc(m.Bindings, func(other Binding) bool { return other.Set == b.Set && other.Binding == b.Binding }); i >= 0 {
		return m.Bindings[i].join(b)
	}
	if m.Bindings = append(m.Bindings, b); len(m.Bindings) > maxBindings {
		return fmt.Errorf("the module has more than the limit of %d bindings", maxBindings)
	}
	return nil
}

// describe words its errors to follow the binding's name.
func (p *parser) describe(b *Binding, variable, class uint32) (err error) {
	t := p.definition(p.pointee(variable))
	if t.op == opTypeArray {
		if b.Count, err = p.integer(t.operands[2]); err != nil || b.Count == 0 {
			return fmt.Errorf("is an array of no known length: %w", cmp.Or(err, errComputed))
		}
		b.IsArray, t = true, p.definition(t.operands[1])
	}
	switch {
	case t.op == opTypeRuntimeArray:
		return errors.New("is an array without a length: give it one, or a specialization constant")
	case t.op == opTypeStruct && class != uniformConstant:
		return p.describeBuffer(b, variable, t, class)
	case t.op == opTypeSampler:
		b.Kind = hal.SamplerSlot
		return nil
	case t.op == opTypeImage:
		return p.describeTexels(b, t, false)
	case t.op == opTypeSampledImage && p.definition(t.operands[1]).op == opTypeImage:
		return p.describeTexels(b, p.definition(t.operands[1]), true)
	}
	return fmt.Errorf("has the type %s, and kernels take buffers, images and samplers, and one level of arrays of them", cmp.Or(forms[t.op].name, "none"))
}

func (p *parser) describeBuffer(b *Binding, variable uint32, block instruction, class uint32) error {
	if _, oldStyleStorage := p.decoration(block.result, bufferBlock); class == uniform && !oldStyleStorage {
		b.Kind = hal.UniformBuffer
	} else {
		b.Kind = hal.StorageBuffer
	}
	if b.Names[1] = p.names[member{block.result, whole}]; len(block.operands) == 2 {
		b.Names[2] = p.names[member{block.result, 0}]
	}
	_, isVariableReadOnly := p.decoration(variable, nonWritable)
	_, isMemberReadOnly := p.decorations[decoration{member{block.result, 0}, nonWritable}]
	b.isReadOnly, b.LeastBytes = (isVariableReadOnly || isMemberReadOnly) && b.isUsed, p.leastBytes(block.result, member{}, 0)
	if layout, err := p.layoutOf(variable, block.result); err == nil { // without one, nothing is checked against it
		b.Layouts = []Layout{layout}
	}
	return nil
}

func (p *parser) describeTexels(b *Binding, image instruction, hasSampler bool) error {
	o := image.operands
	number, dimensions, isLayered, isMultisampled, isStorage, format := p.definition(o[1]), o[2], o[4] != 0, o[5] != 0, o[6] == usedWithoutSampler, o[7]
	if b.Number = hal.Floats; number.op == opTypeInt {
		b.Number = []hal.Number{hal.Unsigned, hal.Signed}[number.operands[2]&1]
	}
	if isStorage && format > 0 && format <= hal.FormatsInSPIRV {
		b.Format = hal.Formats[format-1]
	}
	switch {
	case isMultisampled:
		return errors.New("is a multisampled image, which kernels cannot take")
	case format > hal.FormatsInSPIRV:
		return errors.New("has texels of 64-bit integers, which kernels cannot take")
	case dimensions == dimensionsOfBuffer && isStorage:
		b.Kind = hal.StorageTexels
	case dimensions == dimensionsOfBuffer:
		b.Kind = hal.UniformTexels
	case dimensions > uint32(hal.Cube) || isLayered && hal.Shape(dimensions) == hal.Volume:
		return errors.New("is an image of a shape that compute shaders do not have")
	case isStorage:
		b.Kind = hal.StorageImage
	case hasSampler:
		b.Kind = hal.ImageWithSampler
	default:
		b.Kind = hal.SampledImage
	}
	if b.Kind.HasImage() {
		if b.Shape = hal.Shape(dimensions); isLayered {
			b.Shape = map[hal.Shape]hal.Shape{hal.Line: hal.Lines, hal.Plane: hal.Planes, hal.Cube: hal.Cubes}[b.Shape]
		}
	}
	return nil
}

// RegistersAdvice is for declarations that have come to share a binding by mistake.
const RegistersAdvice = "HLSL's b0, s0, t0 and u0 all become binding 0, so give each its own with [[vk::binding(N)]]"

// join takes another declaration of the binding, which may view a buffer as another type, or be the sampler of an image.
func (b *Binding) join(other Binding) error {
	if b.Kind == hal.SamplerSlot && other.Kind.HasImage() {
		*b, other = other, *b
	}
	isAlike := b.Slot == other.Slot && b.Format == other.Format && b.Number == other.Number
	switch {
	case (b.Kind == hal.SampledImage || b.Kind == hal.ImageWithSampler) && other.Kind == hal.SamplerSlot && b.Count == other.Count:
		b.Kind = hal.ImageWithSampler
	case !isAlike && b.isUsed && other.isUsed:
		return fmt.Errorf("%v, of the kind %q, is also declared as %v, of the kind %q or in another form: %s", b, b.Kind, &other, other.Kind, RegistersAdvice)
	case !isAlike && other.isUsed:
		*b = other
		return nil
	case !isAlike:
		return nil
	default:
		b.IsContested = b.IsContested || b.isReadOnly && other.Written || b.Written && other.isReadOnly
		b.Written, b.isReadOnly = b.Written || other.Written, b.isReadOnly || other.isReadOnly
		b.LeastBytes, b.Layouts = min(b.LeastBytes, other.LeastBytes), append(b.Layouts, other.Layouts...)
	}
	b.isUsed, b.Aliases = b.isUsed || other.isUsed, append(append(b.Aliases, other.Names), other.Aliases...)
	return nil
}

// comparesDepths finds the instructions that need a sampler which compares.
func comparesDepths(in instruction) bool {
	return slices.Contains([]uint32{89, 90, 93, 94, 97}, in.op)
}
