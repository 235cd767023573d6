package compile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// mostCompared bounds the scalars of either side, of which a large array only has more of the same.
const mostCompared = 1 << 12

// Contents is the Go type in a buffer that a kernel is given.
type Contents struct {
	Type reflect.Type
	// Repeats says that it holds many, and IsBinding that it is a pipeline.Binding.
	Repeats, IsBinding bool
}

type checkedBlock struct {
	binding *spirv.Binding
	Contents
}

// CheckBlock compares what a buffer holds with the block at a binding. It needs to suit only one of several declarations.
func (k *Kernel) CheckBlock(b *spirv.Binding, c Contents) error {
	key := checkedBlock{b, c}
	if _, passed := k.matching.Load(key); passed || len(b.Layouts) == 0 || k.checking == trusted {
		return nil
	}
	var err error
	isHarmful := true
	for _, layout := range b.Layouts {
		difference, harms := c.differenceFrom(layout)
		if err, isHarmful = difference, isHarmful && harms; err == nil {
			break
		}
	}
	// Buffers of numbers and Bindings were once not checked at all.
	if isOld := c.IsBinding && (!isHarmful || b.Kind != hal.UniformBuffer) || c.isNumbers(); err != nil && isOld {
		err = k.Doubt(fmt.Errorf("%v: %w", b, err))
	} else if err != nil {
		err = fmt.Errorf("%v: %w", b, err)
	}
	if err == nil {
		k.matching.Store(key, nil)
	}
	return err
}

func (c Contents) isNumbers() bool { return c.Repeats && c.Type.Kind() <= reflect.Float64 }

// isBits is true of a type that says nothing of what its bytes mean.
func isBits(scalar string) bool { return strings.HasPrefix(scalar, "uint") }

// differenceFrom also reports whether the shader would certainly read other numbers than were meant.
func (c Contents) differenceFrom(l spirv.Layout) (_ error, harms bool) {
	members, end := c.membersOf(l)
	if c.isNumbers() { // they may be only some of a block's, or be packed in its words
		kind := c.Type.Kind().String()
		if isBits(kind) || len(members) == 0 || slices.ContainsFunc(members, func(m spirv.Scalar) bool { return m.Type == kind || isBits(m.Type) }) {
			return nil, false
		}
		return fmt.Errorf("the buffer holds %v, and the shader takes it for %s", c.Type, members[0].Type), false
	}
	if len(l.Fixed) == 0 && l.Stride == 4 && len(l.Repeated) == 1 && isBits(l.Repeated[0].Type) { // as HLSL's ByteAddressBuffer is
		return nil, false
	}
	fields := c.fieldsBefore(end)
	if len(fields) == mostCompared {
		members = slices.DeleteFunc(members, func(m spirv.Scalar) bool { return m.Offset > fields[len(fields)-1].Offset })
	}
	err := firstDifference(fields, members)
	isWords := c.Type.Kind() == reflect.Array && isBits(c.Type.Elem().Kind().String())
	if size := int(c.Type.Size()); l.Repeated != nil && c.Repeats && size != l.Stride {
		apart := fmt.Errorf("the shader's elements are %d bytes apart, and a %v has %d", l.Stride, c.Type, size)
		if err != nil {
			err = fmt.Errorf("%w; %w", err, apart)
		} else if least := min(size, l.Stride); least > 0 && max(size, l.Stride)%least != 0 { // equal numbers, but in other groups
			err = apart
		}
	}
	return err, !isWords && slices.ContainsFunc(members, func(m spirv.Scalar) bool { return isMisread(m, fields) })
}

// membersOf lists enough of a block to compare, and up to which byte the list is complete.
func (c Contents) membersOf(l spirv.Layout) (members []spirv.Scalar, end int) {
	members, end = slices.Clone(l.Fixed), int(c.Type.Size())
	if len(l.Repeated) > 0 && l.Stride > 0 {
		if c.Repeats {
			end = l.Repeated[0].Offset + 2*max(end, l.Stride)
		}
		for shift := 0; l.Repeated[0].Offset+shift < end && len(members) < mostCompared; shift += l.Stride {
			for _, m := range l.Repeated {
				if m.Offset += shift; m.Offset < end {
					members = append(members, m)
				}
			}
		}
	}
	if members = members[:min(len(members), mostCompared)]; len(members) == 0 {
		return nil, 0
	}
	last := members[len(members)-1].Offset + 1
	if l.IsCut || len(members) >= mostCompared {
		return members, last
	}
	return members, max(end, last)
}

func (c Contents) fieldsBefore(end int) (fields []spirv.Scalar) {
	for start := 0; start < end; start += int(c.Type.Size()) {
		for field := range scalarsOf(c.Type) {
			if field.Offset += start; field.Offset >= end || len(fields) == mostCompared {
				return fields
			}
			fields = append(fields, field)
		}
		if !c.Repeats || len(fields) == 0 {
			break
		}
	}
	return fields
}

// firstDifference lets a member that the shader ignores lie on padding.
func firstDifference(fields, members []spirv.Scalar) error {
	for len(members) > 0 {
		switch m := members[0]; {
		case len(fields) > 0 && fields[0].Offset+fields[0].Bytes <= m.Offset:
			return fmt.Errorf("the shader has no member for %s; the next is %s", describe(fields[0]), describe(m))
		case len(fields) > 0 && fields[0].Offset < m.Offset+m.Bytes:
			n := matching(fields[0], members)
			if n == 0 {
				return mismatch(fields[0], "the shader's", m)
			}
			fields, members = fields[1:], members[n:]
		case m.IsUnused:
			members = members[1:]
		default:
			return fmt.Errorf("the Go type lacks the shader's %s", describe(m))
		}
	}
	if len(fields) > 0 {
		return fmt.Errorf("the shader has no member for %s", describe(fields[0]))
	}
	return nil
}

// isMisread is true of a member that lies on padding, or takes a float for another type or the reverse. Narrow unsigned fields may be any bits.
func isMisread(m spirv.Scalar, fields []spirv.Scalar) bool {
	i := slices.IndexFunc(fields, func(f spirv.Scalar) bool { return f.Offset+f.Bytes > m.Offset })
	if m.IsUnused || i < 0 || fields[i].Offset > m.Offset {
		return !m.IsUnused && !m.IsLater // the end of a vector is often only there to pad it
	}
	f := fields[i]
	return f.Type != m.Type && (strings.HasPrefix(f.Type, "float") || strings.HasPrefix(m.Type, "float")) && f.Type != "uint8" && f.Type != "uint16"
}
