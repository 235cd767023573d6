package ops

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// kernelCase needs one pipeline, whatever the sizes, or two if it accumulates.
type kernelCase struct {
	dtype                    DType
	aTransposed, bTransposed bool
	aligned, accumulate      bool
}

// kernelCases cover each transposition with each alignment, and each type with each way to load.
var kernelCases = []kernelCase{
	{dtype: F32, aligned: true},
	{dtype: F16, aligned: true, bTransposed: true},
	{dtype: F32, aligned: true, aTransposed: true, bTransposed: true},
	{dtype: F16, aligned: true, aTransposed: true, accumulate: true},
	{dtype: F32, aTransposed: true},
	{dtype: F16, aTransposed: true, bTransposed: true},
	{dtype: F32, bTransposed: true},
	{dtype: F16},
}

func (c kernelCase) run(t *testing.T, d *scoria.Device, kernel matMulKernel) {
	// The last size has more than one band of tiles.
	sizes := [][3]int{{1, 1, 1}, {7, 31, 33}, {33, 7, 31}, {200, 257, 33}, {257, 33, 200}, {9*kernel.rows - 1, kernel.columns + 1, 7}}
	p := placement{offset: 131, gap: 3}
	if c.aligned {
		sizes = [][3]int{{8, 8, 8}, {40, 24, 200}, {200, 264, 40}}
		p = placement{offset: 136, gap: 8}
	}
	for _, size := range sizes {
		m, n, k := size[0], size[1], size[2]
		a := newMatrix(t, d, c.dtype, m, k, placement{c.aTransposed, p.offset, p.gap}, withSpecialValues(randomValues(1), k))
		b := newMatrix(t, d, c.dtype, k, n, placement{c.bTransposed, p.offset, p.gap}, randomValues(2))
		out := newOutput(t, d, m, n, p)
		first := k
		if c.accumulate && k > 8 {
			first = 8
		}
		require.NoError(t, d.Do(t.Context(), func(r *pipeline.Recorder) {
			r.Fail(product{out.Tensor, a.Slice(1, 0, first), b.Slice(0, 0, first), false}.record(r, kernel))
			if first < k {
				r.Fail(product{out.Tensor, a.Slice(1, first, k), b.Slice(0, first, k), true}.record(r, kernel))
			}
		}))
		out.requireProduct(t, a, b)
	}
}

// withSpecialValues puts them at the ends of three rows, where a careless load would carry them into the next.
func withSpecialValues(value func(row, column int) float32, columns int) func(row, column int) float32 {
	special := map[[2]int]float64{{1, columns - 1}: math.Inf(1), {3, 0}: math.NaN(), {5, columns - 1}: math.Inf(-1)}
	return func(row, column int) float32 {
		if v, ok := special[[2]int{row, column}]; ok {
			return float32(v)
		}
		return value(row, column)
	}
}

func TestEveryTile(t *testing.T) {
	d := scoriatest.Open(t)
	for i, tile := range matMulTiles {
		cases := kernelCases
		if d.Info().Type == vk.Software && !*exhaustive {
			tile, cases = quickToCompile(d.Info(), i)
		}
		for _, c := range cases {
			if kernel, fits := newMatMulKernel(d.Info(), c.dtype, tile); fits {
				t.Run(fmt.Sprintf("%v%v", tile, c), func(t *testing.T) { c.run(t, d, kernel) })
			}
		}
	}
}

// quickToCompile is for software drivers, which take seconds for each pipeline. The smallest tile
// of each kernel runs every case; the others run one each, and most are not unrolled.
func quickToCompile(device vk.Info, index int) (matMulTile, []kernelCase) {
	tile := matMulTiles[index]
	cases := kernelCases[index%2:][:1]
	switch shapes := device.Features.MatrixShapes; {
	case tile.cooperative && len(shapes) > 0:
		tile.unrolled, cases = shapes[0].K, kernelCases[1:2]
		// Halved, the largest parts have as many fragments of 8×8 as a GPU gives them of 16×16.
		if tile.partRows > 32 {
			tile.rows, tile.columns, tile.partRows, tile.partColumns = tile.rows/2, tile.columns/2, tile.partRows/2, tile.partColumns/2
		}
	case tile.rows*tile.columns != 64*64:
		tile.unrolled = 1
	}
	if matMulTiles[index] == smallestTile(tile.cooperative) {
		cases = kernelCases
	}
	return tile, cases
}

func smallestTile(cooperative bool) (smallest matMulTile) {
	for _, tile := range matMulTiles {
		if tile.cooperative == cooperative && (smallest.rows == 0 || tile.rows*tile.columns <= smallest.rows*smallest.columns) {
			smallest = tile
		}
	}
	return smallest
}

func TestTilesPastTheWorkgroupCountFoldIntoY(t *testing.T) {
	d := scoriatest.Open(t)
	kernel, fits := newMatMulKernel(d.Info(), F32, smallestTile(false))
	require.True(t, fits)
	kernel.limits.WorkgroupCount[0] = 5
	require.Equal(t, pipeline.Groups(4, 3, 1), kernel.grid(11*kernel.rows, 1))
	kernelCases[0].run(t, d, kernel)
}
