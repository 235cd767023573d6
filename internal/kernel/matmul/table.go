// Package matmul lists the kernels of matrix products.
package matmul

import "github.com/scoria-gpu/scoria/internal/kernel/catalog"

// Tile is the part of the result that a workgroup computes, in slabs of Depth along K. The sizes are powers of two.
type Tile struct {
	Rows, Columns, Depth int
	// A part belongs to a subgroup in the cooperative kernel, and to an invocation in the tiled one.
	PartRows, PartColumns int
	// Unrolled is how much of a slab is straight-line code.
	Unrolled int
}

// Workgroup implements [catalog.Tile].
func (Tile) Workgroup() int { return 0 }

// Family has no matrix kernel for drivers on the CPU, which only imitate matrix units.
var Family = catalog.NewFamily("matmul", []catalog.Variant[Tile]{
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 256, Depth: 32, PartRows: 64, PartColumns: 64, Unrolled: 32}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 128, Depth: 32, PartRows: 64, PartColumns: 64, Unrolled: 32}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 128, Depth: 64, PartRows: 64, PartColumns: 32, Unrolled: 64}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 128, Depth: 32, PartRows: 32, PartColumns: 32, Unrolled: 32}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 64, Columns: 128, Depth: 64, PartRows: 32, PartColumns: 32, Unrolled: 64}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 64, Columns: 64, Depth: 64, PartRows: 32, PartColumns: 32, Unrolled: 64}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 64, Columns: 64, Depth: 32, PartRows: 32, PartColumns: 32, Unrolled: 32}},
	{Shader: "matmul_cooperative", Needs: catalog.CooperativeMatrix, Only: catalog.GPU, Tile: Tile{Rows: 32, Columns: 32, Depth: 64, PartRows: 16, PartColumns: 16, Unrolled: 64}},
	{Shader: "matmul_tiled_fused", Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 128, Depth: 16, PartRows: 8, PartColumns: 8, Unrolled: 16}},
	{Shader: "matmul_tiled_fused", Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 128, Depth: 16, PartRows: 16, PartColumns: 8, Unrolled: 8}},
	{Shader: "matmul_tiled_fused", Only: catalog.GPU, Tile: Tile{Rows: 128, Columns: 256, Depth: 8, PartRows: 16, PartColumns: 8, Unrolled: 8}},
	{Shader: "matmul_tiled_fused", Only: catalog.GPU, Tile: Tile{Rows: 64, Columns: 128, Depth: 16, PartRows: 8, PartColumns: 8, Unrolled: 16}},
	{Shader: "matmul_tiled_fused", Only: catalog.GPU, Tile: Tile{Rows: 64, Columns: 64, Depth: 16, PartRows: 8, PartColumns: 4, Unrolled: 16}},
	{Shader: "matmul_tiled_fused", Only: catalog.GPU, Tile: Tile{Rows: 32, Columns: 32, Depth: 32, PartRows: 4, PartColumns: 4, Unrolled: 32}},
	{Shader: "matmul_tiled_fused", Only: catalog.CPU, Tile: Tile{Rows: 128, Columns: 128, Depth: 8, PartRows: 16, PartColumns: 16, Unrolled: 1}},
	{Shader: "matmul_tiled_fused", Only: catalog.CPU, Tile: Tile{Rows: 32, Columns: 32, Depth: 8, PartRows: 8, PartColumns: 8, Unrolled: 1}},
})
