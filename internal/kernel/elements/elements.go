// Package elements lists the kernels that move or map elements one by one.
package elements

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is that of a kernel that maps elements.
type Tile struct {
	Invocations int
	// Items of four or eight elements go to each invocation.
	Items int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// Plain does arithmetic, comparisons and copies.
var Plain = catalog.NewFamily("element", []catalog.Variant[Tile]{
	{Shader: "element_plain", Only: catalog.GPU, Tile: Tile{Invocations: 256, Items: 1}},
	{Shader: "element_plain", Only: catalog.GPU, Tile: Tile{Invocations: 128, Items: 1}},
	{Shader: "element_plain", Only: catalog.GPU, Tile: Tile{Invocations: 64, Items: 1}},
	{Shader: "element_plain", Only: catalog.CPU, Tile: Tile{Invocations: 64, Items: 16}},
})

// Curves does activations, powers and the transcendental functions.
var Curves = catalog.NewFamily("curve", []catalog.Variant[Tile]{
	{Shader: "element_curves", Only: catalog.GPU, Tile: Tile{Invocations: 256, Items: 1}},
	{Shader: "element_curves", Only: catalog.GPU, Tile: Tile{Invocations: 128, Items: 1}},
	{Shader: "element_curves", Only: catalog.CPU, Tile: Tile{Invocations: 64, Items: 16}},
})

// TransposeTile is the part of a matrix that a workgroup turns. An invocation turns a block of 4×4.
type TransposeTile struct {
	Invocations, Rows, Columns int
}

// Workgroup implements [catalog.Tile].
func (t TransposeTile) Workgroup() int { return t.Invocations }

// Transpose copies across the order of memory.
var Transpose = catalog.NewFamily("transpose", []catalog.Variant[TransposeTile]{
	{Shader: "transpose", Tile: TransposeTile{Invocations: 128, Rows: 64, Columns: 32}},
	{Shader: "transpose", Tile: TransposeTile{Invocations: 64, Rows: 32, Columns: 32}},
})

// Rotary rotates one tensor.
var Rotary = catalog.NewFamily("rotary", []catalog.Variant[catalog.Flat]{
	{Shader: "rotary_single", Tile: catalog.Flat{Invocations: 128}},
})

// FusedRotary rotates queries and keys, and updates a cache.
var FusedRotary = catalog.NewFamily("fused_rotary", []catalog.Variant[catalog.Flat]{
	{Shader: "rotary_fused", Tile: catalog.Flat{Invocations: 128}},
})
