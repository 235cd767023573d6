// Package kmeans lists the kernels of a k-means pass, and chooses among them.
package kmeans

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Tile is the rows and centroids that a workgroup compares at a time, in slabs of Depth columns. The sizes are powers of two.
type Tile struct {
	Rows, Centroids, Depth int
	// A part is the scores that one invocation keeps. On the matrix units it has one row.
	PartRows, PartCentroids int
	// Unrolled is how many columns are straight-line code.
	Unrolled int
	// SlabsAhead is 1 if the next slab travels to registers while one is multiplied.
	SlabsAhead int
}

// Workgroup implements [catalog.Tile].
func (t Tile) Workgroup() int { return t.Rows / t.PartRows * t.Centroids / t.PartCentroids }

// Assign finds the nearest centroids. Of the rows with equally many, those that need more registers come first.
var Assign = catalog.NewFamily("kmeans_assign", []catalog.Variant[Tile]{
	matrix(catalog.GPU, Tile{Rows: 64, Centroids: 256, PartCentroids: 64, Unrolled: 32}),
	matrix(catalog.GPU, Tile{Rows: 64, Centroids: 256, PartCentroids: 64, Unrolled: 32, SlabsAhead: 1}),
	matrix(catalog.GPU, Tile{Rows: 128, Centroids: 128, PartCentroids: 64, Unrolled: 32}),
	matrix(catalog.GPU, Tile{Rows: 64, Centroids: 128, PartCentroids: 32, Unrolled: 16, SlabsAhead: 1}),
	matrix(catalog.GPU, Tile{Rows: 64, Centroids: 64, PartCentroids: 32, Unrolled: 16}),
	matrix(catalog.GPU, Tile{Rows: 64, Centroids: 32, PartCentroids: 16, Unrolled: 16, SlabsAhead: 1}),
	matrix(catalog.CPU, Tile{Rows: 128, Centroids: 64, PartCentroids: 64, Unrolled: 16}),

	scalar(catalog.GPU, Tile{Rows: 128, Centroids: 128, Depth: 16, PartRows: 4, PartCentroids: 16, Unrolled: 4, SlabsAhead: 1}),
	scalar(catalog.GPU, Tile{Rows: 128, Centroids: 128, Depth: 8, PartRows: 4, PartCentroids: 16, Unrolled: 1, SlabsAhead: 1}),
	scalar(catalog.GPU, Tile{Rows: 128, Centroids: 64, Depth: 16, PartRows: 4, PartCentroids: 8, Unrolled: 4, SlabsAhead: 1}),
	scalar(catalog.GPU, Tile{Rows: 64, Centroids: 64, Depth: 16, PartRows: 4, PartCentroids: 8, Unrolled: 1, SlabsAhead: 1}),
	scalar(catalog.GPU, Tile{Rows: 128, Centroids: 32, Depth: 16, PartRows: 4, PartCentroids: 8, Unrolled: 2, SlabsAhead: 1}),
	scalar(catalog.GPU, Tile{Rows: 128, Centroids: 16, Depth: 16, PartRows: 2, PartCentroids: 8, Unrolled: 4, SlabsAhead: 1}),
	scalar(catalog.CPU, Tile{Rows: 64, Centroids: 128, Depth: 16, PartRows: 8, PartCentroids: 16, Unrolled: 1}),
	scalar(catalog.CPU, Tile{Rows: 128, Centroids: 64, Depth: 16, PartRows: 8, PartCentroids: 16, Unrolled: 1}),
	scalar(catalog.CPU, Tile{Rows: 128, Centroids: 32, Depth: 16, PartRows: 8, PartCentroids: 8, Unrolled: 2}),
	scalar(catalog.CPU, Tile{Rows: 128, Centroids: 16, Depth: 16, PartRows: 4, PartCentroids: 8, Unrolled: 8}),
})

func matrix(only catalog.Kind, t Tile) catalog.Variant[Tile] {
	t.Depth, t.PartRows = 32, 1
	return catalog.Variant[Tile]{Shader: "kmeans_assign_f16", Needs: catalog.CooperativeMatrix, Only: only, Tile: t}
}

func scalar(only catalog.Kind, t Tile) catalog.Variant[Tile] {
	return catalog.Variant[Tile]{Shader: "kmeans_assign", Only: only, Tile: t}
}

// Layout is the size of the centroids' tables, which every kernel that includes kmeans.glsl takes.
type Layout struct{ Columns, PaddedColumns, PaddedK int }

// Constants puts a kernel's own specialization constants after those of the layout.
func (l Layout) Constants(own ...int) []int {
	return append([]int{l.Columns, l.PaddedColumns, l.PaddedK}, own...)
}

// Search is a kernel of [Assign], fitted to a problem.
type Search struct {
	Layout
	Tile   Tile
	InF16  bool
	Shader pipeline.Shader
}

// FindSearch takes the matrix units if f16 is allowed and the device has them.
func FindSearch(d catalog.Device, k, columns int, allowF16 bool) (Search, bool) {
	if allowF16 {
		if s, found := findSearch(d, k, columns, true); found {
			return s, true
		}
	}
	return findSearch(d, k, columns, false)
}

func findSearch(d catalog.Device, k, columns int, inF16 bool) (Search, bool) {
	device, precision := d.Info(), "f32"
	if inF16 {
		precision = "f16"
	}
	v, found := Assign.Find(d, catalog.Job[Tile]{
		Class: fmt.Sprintf("%s-k%d", precision, min(max(powerOfTwoFrom(k), 16), 256)),
		Cost: func(v catalog.Variant[Tile]) (int64, bool) {
			if v.Uses(catalog.CooperativeMatrix) != inF16 {
				return 0, false
			}
			if inF16 {
				_, fits := v.Tile.matrixShape(device)
				return v.Tile.cost(device, k, 128, v.Tile.matrixRegisters()), fits
			}
			return v.Tile.cost(device, k, 24, v.Tile.scalarRegisters()), v.Tile.scalarSharedBytes() <= device.Limits.SharedBytes
		},
		Shader: func(v catalog.Variant[Tile]) pipeline.Shader { return fit(v, device, k, columns).Shader },
	})
	if !found {
		return Search{}, false
	}
	return fit(v, device, k, columns), true
}

func fit(v catalog.Variant[Tile], device vk.Info, k, columns int) Search {
	t, inF16 := v.Tile, v.Uses(catalog.CooperativeMatrix)
	var subgroup int
	var ofMatrices []int
	if inF16 {
		shape, _ := t.matrixShape(device)
		subgroup = subgroupFor(device, shape)
		ofMatrices = []int{shape.M, shape.N, shape.K, subgroup}
	} else if width := units.RoundUp(columns, 4); width < 16 {
		t.Depth = min(t.Depth, width&-width) // a short row takes no padding
		t.Unrolled = min(t.Unrolled, t.Depth)
	}
	layout := Layout{columns, units.RoundUp(columns, t.Depth), units.RoundUp(k, t.Centroids)}
	constants := layout.Constants(t.Workgroup(), t.Rows, t.Centroids, t.Depth, t.PartRows, t.PartCentroids, t.SlabsAhead, t.Unrolled)
	shader := v.Specialized(append(constants, ofMatrices...)...)
	shader.SubgroupSize = subgroup
	return Search{layout, t, inF16, shader}
}

// Loops bounds the iterations that an invocation spends on one tile of centroids.
func (s Search) Loops() int {
	return s.PaddedColumns/s.Tile.Unrolled + s.PaddedColumns/s.Tile.Depth + 1
}

// cost counts a row's products. Bringing the row to a tile costs as much as rowCost centroids do.
func (t Tile) cost(device vk.Info, k, rowCost, registers int) int64 {
	const fewestRegisters, spilling = 128, 4
	cost := int64(units.DivideUp(k, t.Centroids)) * int64(t.Centroids+rowCost)
	if device.Type != vk.Software && registers > cmp.Or(device.Limits.Registers, fewestRegisters) {
		return spilling * cost
	}
	return cost
}

// scalarRegisters allows for a compiler that starts all the loads of straight-line code at once.
func (t Tile) scalarRegisters() int {
	const addresses = 20
	ahead := t.SlabsAhead * (t.Rows + t.Centroids) * t.Depth / t.Workgroup()
	return t.PartRows*(t.PartCentroids+3) + t.Unrolled*(t.PartRows+t.PartCentroids) + ahead + addresses
}

// matrixRegisters allows as much again for the factors as for the sums.
func (t Tile) matrixRegisters() int {
	const addresses = 32
	return 2*t.PartCentroids + (t.Rows+t.Centroids/2)*t.Depth/t.Workgroup() + addresses
}

func (t Tile) scalarSharedBytes() int {
	return max(4*t.Depth*(t.Rows+2+t.Centroids), 16*t.PartRows*t.Workgroup()) + t.Rows*t.Depth
}

// matrixShape returns the device's best that the tile can be made of.
func (t Tile) matrixShape(device vk.Info) (vk.MatrixShape, bool) {
	for _, shape := range device.Features.MatrixShapes {
		subgroup := subgroupFor(device, shape)
		shared := max(2*(t.Depth+8)*(t.Rows+t.Centroids), 4*(shape.N+4)*t.Workgroup()) + t.Rows*t.Depth/2
		if subgroup <= min(device.Limits.MaxSubgroupSize, t.Rows) && t.PartCentroids%shape.N == 0 && t.Unrolled%shape.K == 0 && shared <= device.Limits.SharedBytes {
			return shape, true
		}
	}
	return vk.MatrixShape{}, false
}

// subgroupFor is the narrowest that has an invocation for each row of a fragment. It leaves the most registers to each.
func subgroupFor(device vk.Info, shape vk.MatrixShape) int {
	return max(device.Limits.MinSubgroupSize, shape.M)
}

func powerOfTwoFrom(n int) int { return 1 << bits.Len(uint(n-1)) }
