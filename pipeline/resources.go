package pipeline

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/memory"
)

// The views that this file makes are only for [Recorder.Dispatch].

// Named gives a view to the binding with that name in the shader: of its variable, its block, or the block's only member.
func Named(name string, v memory.View) memory.View { return record.Named{Name: name, View: v} }

// At gives a view to a binding of a descriptor set.
func At(set, binding int, v memory.View) memory.View {
	return record.At{Set: set, Binding: binding, View: v}
}

// Array is for a binding that is an array of buffers, images or samplers. It has a view for each element.
func Array(views ...memory.View) memory.View { return record.Array{Views: slices.Clone(views)} }

// Texels is for a texel buffer, and says what the view holds. One whose format the shader declares needs no such word.
func Texels(v memory.View, format memory.Format) memory.View {
	return record.Texels{View: v, Format: string(format)}
}

// Value is a read-only buffer with a copy of a Go value or slice of up to 64 KiB, such as a uniform block or a table of addresses.
// It is checked against the shader's block, and is the same in every run. For one that changes, see [Binding].
func Value(value any) memory.View {
	v, err := compile.ValueOf(value, hal.MostFilledBytes)
	return record.Value{Value: v, Err: err}
}

// Sampler says how a kernel reads an image at coordinates from 0 to 1. Alone it is for a binding of a sampler.
type Sampler struct {
	// Linear interpolates between texels. Otherwise the nearest counts.
	Linear bool
	Edge   Edge
}

// Edge is what a sampler finds beyond an image.
type Edge uint8

// The edges.
const (
	ClampEdge  Edge = iota // the nearest texel
	RepeatEdge             // the image again
	MirrorEdge             // the image again, mirrored each time
	ZeroEdge               // zero in each channel that the format has
)

// Of is for a binding of an image with its sampler, such as GLSL's sampler2D.
func (s Sampler) Of(image memory.View) memory.View {
	return record.Sampled{Image: image, Sampler: hal.Sampler{Linear: s.Linear, Edge: hal.Edge(s.Edge)}}
}

// Range makes a sampler a View, of no bytes.
func (Sampler) Range() memory.Range { return memory.Range{} }

// Address is a field of parameters, or of a [Value], where the shader has a buffer's device address. The step then uses that
// view as it does a bound one, and gets the address that the view has when the step runs. The zero value is the null address.
type Address compile.Address

// Reads is the address of a view that the kernel only reads.
func Reads(v memory.View) Address { return Address(compile.AddressOf(compile.Reach{View: v})) }

// Writes is the address of a view that the kernel may write and read.
func Writes(v memory.View) Address {
	return Address(compile.AddressOf(compile.Reach{View: v, Writes: true}))
}
