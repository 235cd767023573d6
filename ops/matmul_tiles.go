package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/vk"
)

// matMulTile is a way to cut up a product. Its sizes are powers of two.
type matMulTile struct {
	// cooperative tiles run on matrix units and take only f16.
	cooperative bool
	// software tiles are for drivers that run on the CPU, and the others for GPUs.
	software bool
	// A workgroup computes rows×columns of the result, in steps of depth along k.
	rows, columns, depth int
	// One invocation, or in a cooperative tile one subgroup, sums partRows×partColumns of that.
	partRows, partColumns int
	// unrolled is how much of a step is straight-line code.
	unrolled int
}

// matMulTiles lists every tile. Of two that cost the same, the earlier is taken.
var matMulTiles = []matMulTile{
	{cooperative: true, rows: 128, columns: 256, depth: 32, partRows: 64, partColumns: 64, unrolled: 32},
	{cooperative: true, rows: 128, columns: 128, depth: 32, partRows: 64, partColumns: 64, unrolled: 32},
	{cooperative: true, rows: 128, columns: 128, depth: 32, partRows: 32, partColumns: 32, unrolled: 32},
	{cooperative: true, rows: 64, columns: 64, depth: 32, partRows: 32, partColumns: 32, unrolled: 32},
	{cooperative: true, rows: 32, columns: 32, depth: 64, partRows: 16, partColumns: 16, unrolled: 64},
	{cooperative: true, software: true, rows: 64, columns: 64, depth: 16, partRows: 32, partColumns: 32, unrolled: 8},
	{cooperative: true, software: true, rows: 32, columns: 32, depth: 16, partRows: 16, partColumns: 16, unrolled: 8},

	{rows: 128, columns: 128, depth: 16, partRows: 8, partColumns: 8, unrolled: 16},
	{rows: 128, columns: 64, depth: 16, partRows: 8, partColumns: 8, unrolled: 16},
	{rows: 64, columns: 64, depth: 16, partRows: 8, partColumns: 4, unrolled: 16},
	{rows: 32, columns: 32, depth: 32, partRows: 4, partColumns: 4, unrolled: 32},
	{software: true, rows: 128, columns: 128, depth: 8, partRows: 16, partColumns: 16, unrolled: 1},
	{software: true, rows: 32, columns: 32, depth: 8, partRows: 8, partColumns: 8, unrolled: 1},
}

// chooseMatMulKernel returns the kernel that should be fastest for an m×n result.
func chooseMatMulKernel(device vk.Info, dtype DType, m, n int) (matMulKernel, error) {
	var candidates []matMulKernel
	for _, tile := range matMulTiles {
		if k, ok := newMatMulKernel(device, dtype, tile); ok && tile.software == (device.Type == vk.Software) && !k.spills() {
			candidates = append(candidates, k)
		}
	}
	if len(candidates) == 0 {
		return matMulKernel{}, fmt.Errorf("no kernel fits the limits of %s", device.Name)
	}
	busy := workgroupsToFill(device)
	return slices.MinFunc(candidates, func(a, b matMulKernel) int {
		return cmp.Or(oneIf(b.cooperative)-oneIf(a.cooperative), cmp.Compare(a.cost(m, n, busy), b.cost(m, n, busy)))
	}), nil
}

// cost estimates the time for one value of k. Large tiles load less for each sum;
// small ones waste less at the edges and leave fewer cores idle.
func (t matMulTile) cost(m, n int, busy int64) int64 {
	const sumsPerLoad = 32
	return max(t.count(m, n), busy) * int64(t.rows*t.columns+sumsPerLoad*(t.rows+t.columns))
}

// count is the number of tiles that cover an m×n result.
func (t matMulTile) count(m, n int) int64 {
	return ceilDiv(int64(m), int64(t.rows)) * ceilDiv(int64(n), int64(t.columns))
}
