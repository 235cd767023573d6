package ops

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// matMulKernel is a row of the table fitted to a device.
type matMulKernel struct {
	row catalog.Variant[matmul.Tile]
	matmul.Tile
	device   vk.Info
	fragment vk.MatrixShape // of a cooperative kernel
}

// fitMatMulKernel reports false if the device cannot run the variant.
func fitMatMulKernel(device vk.Info, v catalog.Variant[matmul.Tile]) (matMulKernel, bool) {
	k, limits := matMulKernel{row: v, Tile: v.Tile, device: device}, device.Limits
	fuses := limits.StorageBindings >= fusedBindings
	if k.isCooperative() {
		k.fragment = device.Features.MatrixShapes[0]
	}
	if device.Type == vk.Software && v.Only == catalog.GPU {
		k.shorten()
	}
	if k.isCooperative() {
		if !fuses || k.PartRows%k.fragment.M != 0 || k.PartColumns%k.fragment.N != 0 || k.Unrolled%k.fragment.K != 0 || k.pending() == 0 {
			return k, false
		}
	} else if !fuses {
		k.row.Shader = "matmul_tiled_bare"
	}
	return k, k.workgroup() <= min(limits.Invocations, limits.WorkgroupSize[0]) && k.stages() > 0 && k.sharedPacks()*packBytes <= limits.SharedBytes
}

// shorten is for a GPU's tile that is forced on a software driver, which takes seconds to compile long code.
// Nothing is unrolled along K, and a tile has no more fragments than it would have of 16×16.
func (k *matMulKernel) shorten() {
	if k.Unrolled = max(k.fragment.K, 1); k.isCooperative() && max(k.fragment.M, k.fragment.N) < 16 {
		k.Rows, k.Columns, k.Depth = k.Rows/2, k.Columns/2, k.Depth/2
		k.PartRows, k.PartColumns = k.PartRows/2, k.PartColumns/2
	}
}

func (k matMulKernel) isCooperative() bool { return k.row.Uses(catalog.CooperativeMatrix) }

func (k matMulKernel) parts() int { return k.Rows / k.PartRows * (k.Columns / k.PartColumns) }

func (k matMulKernel) workgroup() int {
	if k.isCooperative() {
		return k.parts() * k.device.Limits.SubgroupSize
	}
	return k.parts()
}

// stagePacks is the shared memory for one slab of both factors, in any layout.
func (k matMulKernel) stagePacks() int {
	values := (k.Rows + k.Columns) * k.Depth
	if k.isCooperative() {
		return values/8 + max(k.Rows, k.Depth) + max(k.Columns, k.Depth) // a pack of padding for each line
	}
	const skew = 8
	return values/4 + 2*skew
}

// stages is how many slabs shared memory holds. A second one saves a barrier in each step.
func (k matMulKernel) stages() int {
	return min(2, k.device.Limits.SharedBytes/(k.stagePacks()*packBytes))
}

// sharedPacks also has room for a row of fragments from each subgroup.
func (k matMulKernel) sharedPacks() int {
	return max(k.stages()*k.stagePacks(), k.parts()*k.fragment.M*k.PartColumns/4)
}

// pending is how many quads of the result an invocation finishes at a time. A CPU has no latency to hide.
func (k matMulKernel) pending() int {
	const most = 8
	software := k.device.Type == vk.Software
	switch inRowOfFragments := k.fragment.M * k.PartColumns / 4 / max(k.device.Limits.SubgroupSize, 1); {
	case k.isCooperative() && software:
		return min(inRowOfFragments, 1)
	case k.isCooperative():
		return min(inRowOfFragments, most)
	case software:
		return k.PartColumns / 4 // a row
	}
	return min(k.PartColumns, most) // up to four rows
}

func (k matMulKernel) dispatch(s *matMulStep, grid pipeline.Grid) {
	s.dispatch(k.row.Load, grid, k.workgroup(), k.pending(),
		k.Rows, k.Columns, k.Depth, k.PartRows, k.PartColumns, k.Unrolled, k.stages(), k.stagePacks(), k.sharedPacks(), k.fragment.M, k.fragment.N, k.fragment.K)
}

// tiles is how many cover a result.
func (k matMulKernel) tiles(x extent) int64 {
	return x.matrices() * int64(units.DivideUp(x[rowAxis], k.Rows)) * int64(units.DivideUp(x[columnAxis], k.Columns))
}

// spills guesses that a part's sums overflow its registers. GPUs with narrow subgroups have fewer for each invocation.
func (k matMulKernel) spills() bool {
	sums, width := k.PartRows*k.PartColumns, k.device.Limits.SubgroupSize
	if k.isCooperative() {
		return sums/width > 4*width
	}
	return k.row.Only == catalog.GPU && sums > 64
}

// clocks estimates the time of a product whose K is split some ways. Large tiles load less for
// each sum; small ones waste less at the edges and leave fewer cores idle.
func (k matMulKernel) clocks(x extent, splits int) float64 {
	// Round figures for one core of a GPU.
	const invocationsToFill, bytesInClock, clocksInStep = 256, 16, 4000
	sumsInClock, sumsPerLoad := 128.0, 16
	if k.isCooperative() {
		sumsInClock, sumsPerLoad = 1024, 64
	}
	if k.spills() {
		sumsInClock /= 4
	}
	cores := catalog.WorkgroupsToFill(k.device)
	turns := float64(units.DivideUp(k.tiles(x)*int64(splits), cores))
	if k.row.Only == catalog.GPU {
		turns = max(turns, invocationsToFill/float64(k.workgroup()))
	}
	depth := (units.DivideUp(x[depthAxis], splits*k.Depth) + 1) * k.Depth
	clocks := turns * float64(depth) * float64(k.Rows*k.Columns+sumsPerLoad*(k.Rows+k.Columns)) / sumsInClock
	if splits > 1 {
		sums := x.matrices() * int64(x[rowAxis]) * int64(x[columnAxis]) * int64(splits)
		clocks += clocksInStep + float64(2*wordBytes*sums)/float64(cores*bytesInClock)
	}
	return clocks
}

// splits is how many workgroups should share the K of each tile.
func (k matMulKernel) splits(x extent) int {
	const mostSplits, leastDepth = 64, 128
	best := 1
	for splits := 2; splits <= min(mostSplits, x[depthAxis]/leastDepth) && k.device.Type != vk.Software; splits++ {
		if k.clocks(x, splits) < k.clocks(x, best) {
			best = splits
		}
	}
	return best
}

// matMulCost is false for a variant that cannot do a product.
func matMulCost(device vk.Info, v catalog.Variant[matmul.Tile], x extent, inF16 bool) (int64, bool) {
	k, fits := fitMatMulKernel(device, v)
	if !fits || k.isCooperative() && !inF16 {
		return 0, false
	}
	return int64(math.Ceil(k.clocks(x, k.splits(x)))), true
}

// matMulClass names the products that share a measured winner.
func matMulClass(x extent, inF16 bool, b DType) string {
	kind, size := "f32", "large"
	if inF16 {
		kind = "f16"
	}
	if b.isQuantised() {
		kind += "-quantised"
	}
	switch side, results := min(x[rowAxis], x[columnAxis]), x.matrices()*int64(x[rowAxis])*int64(x[columnAxis]); {
	case side <= 32:
		size = "narrow"
	case results < 1<<16:
		size = "small"
	case side <= 64:
		size = "thin"
	case results < 1<<22:
		size = "medium"
	}
	return kind + "/" + size
}

// chooseMatMulKernel returns the kernel for parts of a product.
func chooseMatMulKernel(r *pipeline.Recorder, p product, part extent) (matMulKernel, bool) {
	inF16 := p.mayRoundToF16 || p.a.format == F16 && p.b.format == F16
	v, ok := matmul.Family.Choose(r, catalog.Job[matmul.Tile]{Class: matMulClass(part, inF16, p.b.format), Cost: func(v catalog.Variant[matmul.Tile]) (int64, bool) {
		return matMulCost(r.Info(), v, part, inF16)
	}})
	if !ok {
		return matMulKernel{}, false
	}
	kernel, _ := fitMatMulKernel(r.Info(), v)
	if kernel.row.Shader == "matmul_tiled_fused" && p.b.format.isQuantised() {
		kernel.row.Shader = "matmul_tiled_quantised"
	}
	return kernel, true
}
