// Package sorting lists the kernels that put elements in order, pick them out or count them.
package sorting

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the elements that a workgroup takes at a time.
type Tile struct {
	Invocations int
	// Items go to each invocation.
	Items int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Invocations }

// Size is the tile's elements.
func (t Tile) Size() int { return t.Invocations * t.Items }

// Short sorts lines that fit a tile. Shorter ones get a smaller workgroup.
var Short = catalog.NewFamily("sort_short", []catalog.Variant[Tile]{
	{Shader: "sort_short", Tile: Tile{Invocations: 512, Items: 8}},
	{Shader: "sort_short", Tile: Tile{Invocations: 128, Items: 8}},
})

// DigitBits are what a pass of [Radix] sorts by.
const DigitBits = 8

// Radix sorts longer lines. A workgroup has no more invocations than there are digits.
var Radix = catalog.NewFamily("sort_radix", []catalog.Variant[Tile]{
	{Shader: "sort_move_unrolled", Only: catalog.GPU, Tile: Tile{Invocations: 256, Items: 12}},
	{Shader: "sort_move_unrolled", Only: catalog.GPU, Tile: Tile{Invocations: 128, Items: 8}},
	{Shader: "sort_move_rolled", Only: catalog.CPU, Tile: Tile{Invocations: 64, Items: 16}},
})

// RadixSharedBytes bounds what a kernel of [Radix] needs: a word for each digit and 16 invocations, or for each entry, and a few for each digit.
func (t Tile) RadixSharedBytes() int {
	return 4 * (max(t.Invocations/16<<DigitBits, t.Size()) + 3<<DigitBits)
}

// DigitCounter is the kernel that goes before one of [Radix] in each pass.
func DigitCounter(v catalog.Variant[Tile]) catalog.Variant[Tile] {
	v.Shader = "sort_count"
	return v
}

// Compact copies the rows that a mask keeps.
var Compact = catalog.NewFamily("compact", []catalog.Variant[Tile]{
	{Shader: "compact_move", Tile: Tile{Invocations: 128, Items: 8}},
})

// MaskCounter is the kernel that goes before one of [Compact].
func MaskCounter(v catalog.Variant[Tile]) catalog.Variant[Tile] {
	v.Shader = "compact_count"
	return v
}

// BlockJoiner goes after one of [Compact] if the rows came in blocks.
func BlockJoiner(v catalog.Variant[Tile]) catalog.Variant[Tile] {
	v.Shader = "compact_join"
	return v
}

// Histogram counts elements in bins. Its items are the fewest for which a workgroup keeps counts of its own.
var Histogram = catalog.NewFamily("histogram", []catalog.Variant[Tile]{
	{Shader: "histogram", Only: catalog.GPU, Tile: Tile{Invocations: 256, Items: 4}},
	{Shader: "histogram", Tile: Tile{Invocations: 64, Items: 16}},
})
