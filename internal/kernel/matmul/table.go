// Package matmul lists the kernels of matrix products, fits them to a device, and estimates which is fastest.
package matmul

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the part of the result that a workgroup computes, in slabs of Depth along K. The sizes are powers of two.
type Tile struct {
	Rows, Columns, Depth int
	// A part belongs to a subgroup on matrix units, and otherwise to an invocation.
	PartRows, PartColumns int
	// Unrolled is how much of a slab is straight-line code.
	Unrolled int
}

// Workgroup implements [catalog.Tile].
func (Tile) Workgroup() int { return 0 }

// Variant is a row of the table.
type Variant = catalog.Variant[Tile]

// The shaders. The tiled one has two more modules, which [Fit] takes where they are needed.
const (
	tiledShader  = "matmul_tiled_fused"
	packedShader = "matmul_tiled_packed"
)

func cooperative(t Tile) Variant {
	return Variant{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: t}
}

func int8Dot(t Tile) Variant {
	return Variant{Shader: "matmul_int8", Needs: catalog.IntegerDot, Only: catalog.GPU, Tile: t}
}

func packed(t Tile) Variant {
	return Variant{Shader: packedShader, Needs: catalog.Float16, Only: catalog.GPU, Tile: t}
}

func tiled(only catalog.Kind, t Tile) Variant {
	return Variant{Shader: tiledShader, Only: only, Tile: t}
}

// Family has no matrix kernel for drivers on the CPU, which only imitate matrix units, and more slowly than they run the tiled kernel.
var Family = catalog.NewFamily("matmul", []Variant{
	cooperative(Tile{256, 256, 32, 64, 64, 32}),
	cooperative(Tile{128, 256, 32, 64, 64, 32}),
	cooperative(Tile{128, 128, 32, 64, 64, 32}),
	cooperative(Tile{128, 128, 64, 64, 32, 64}),
	cooperative(Tile{128, 128, 32, 32, 32, 32}),
	cooperative(Tile{128, 128, 32, 32, 16, 16}),
	cooperative(Tile{64, 128, 64, 32, 32, 64}),
	cooperative(Tile{64, 128, 32, 32, 16, 16}),
	cooperative(Tile{64, 64, 64, 32, 32, 64}),
	cooperative(Tile{64, 64, 32, 32, 32, 32}),
	cooperative(Tile{32, 128, 32, 32, 16, 16}),
	cooperative(Tile{32, 32, 64, 16, 16, 64}),

	tiled(catalog.GPU, Tile{128, 128, 16, 8, 8, 16}),
	{Shader: tiledShader, Only: catalog.GPU, Tile: Tile{128, 128, 16, 16, 8, 8}, Formerly: "matmul_tiled_fused/128x256x8x16x8x8"},
	tiled(catalog.GPU, Tile{128, 128, 16, 16, 4, 4}),
	tiled(catalog.GPU, Tile{128, 128, 16, 8, 4, 16}),
	tiled(catalog.GPU, Tile{64, 256, 16, 8, 8, 16}),
	tiled(catalog.GPU, Tile{64, 256, 16, 16, 4, 4}),
	tiled(catalog.GPU, Tile{64, 128, 16, 8, 8, 16}),
	tiled(catalog.GPU, Tile{64, 128, 16, 8, 4, 16}),
	tiled(catalog.GPU, Tile{64, 64, 16, 8, 4, 16}),
	tiled(catalog.GPU, Tile{32, 32, 32, 4, 4, 32}),
	tiled(catalog.CPU, Tile{128, 128, 8, 16, 16, 1}),
	tiled(catalog.CPU, Tile{32, 32, 8, 8, 8, 1}),

	packed(Tile{128, 128, 32, 8, 8, 8}),
	packed(Tile{128, 128, 32, 16, 4, 8}),
	packed(Tile{64, 256, 32, 8, 8, 8}),
	packed(Tile{64, 128, 32, 8, 4, 8}),

	int8Dot(Tile{128, 128, 64, 16, 4, 32}),
	int8Dot(Tile{128, 128, 64, 8, 4, 32}),
	int8Dot(Tile{64, 128, 64, 8, 4, 32}),
})
