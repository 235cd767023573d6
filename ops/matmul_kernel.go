package ops

import (
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/shaders"
	"github.com/scoria-gpu/scoria/vk"
)

// matMulKernel is a tile fitted to a device and an element type.
type matMulKernel struct {
	matMulTile
	dtype    DType
	limits   vk.Limits
	fragment vk.MatrixShape // of a cooperative tile
}

// matMulVariant is what a kernel is told about a product when it is compiled.
type matMulVariant struct {
	aLinesAlongK, bLinesAlongK   bool
	aAligned, bAligned, cAligned bool
	accumulate                   bool
}

// newMatMulKernel reports false if the device cannot run the tile.
func newMatMulKernel(device vk.Info, dtype DType, tile matMulTile) (matMulKernel, bool) {
	k := matMulKernel{matMulTile: tile, dtype: dtype, limits: device.Limits}
	if tile.cooperative {
		if dtype != F16 || len(device.Features.MatrixShapes) == 0 {
			return k, false
		}
		k.fragment = device.Features.MatrixShapes[0]
		if k.partRows%k.fragment.M != 0 || k.partColumns%k.fragment.N != 0 || k.unrolled%k.fragment.K != 0 {
			return k, false
		}
	}
	return k, k.invocations() <= min(k.limits.Invocations, k.limits.WorkgroupSize[0]) && k.stages() > 0
}

func (k matMulKernel) parts() int { return k.rows / k.partRows * (k.columns / k.partColumns) }

func (k matMulKernel) invocations() int {
	if k.cooperative {
		return k.parts() * k.limits.SubgroupSize
	}
	return k.parts()
}

// spills guesses that a subgroup's sums overflow its registers: GPUs with narrow subgroups have fewer for each invocation.
func (k matMulKernel) spills() bool {
	width := k.limits.SubgroupSize
	return k.cooperative && !k.software && k.partRows*k.partColumns/width > 4*width
}

// stagePacks is the shared memory for one slab of both operands, in any layout.
func (k matMulKernel) stagePacks() int {
	values := (k.rows + k.columns) * k.depth
	if !k.cooperative {
		const skew = 8
		return values/4 + 2*skew
	}
	padding := max(k.rows, k.depth) + max(k.columns, k.depth)
	clippedFragments := k.parts() * k.fragment.M * k.fragment.N / 4
	return max(values/8+padding, clippedFragments)
}

// stages is how many slabs shared memory holds. A second one saves a barrier in each step.
func (k matMulKernel) stages() int { return min(2, k.limits.SharedBytes/(k.stagePacks()*packBytes)) }

// longestSum bounds k in one dispatch, or is zero if nothing does.
func (k matMulKernel) longestSum() int {
	if k.limits.LoopIterations == 0 {
		return 0
	}
	// A kernel loops about once for each k. The rest is room for its stores, and for loops that a driver does not unroll.
	const iterationsPerK = 16
	return max(k.limits.LoopIterations/iterationsPerK/k.depth, 1) * k.depth
}

// grid numbers the tiles along x, and folds them into y when they are too many.
func (k matMulKernel) grid(m, n int) pipeline.Grid {
	tiles := k.count(m, n)
	y := ceilDiv(tiles, int64(k.limits.WorkgroupCount[0]))
	return pipeline.Groups(int(ceilDiv(tiles, y)), int(y), 1)
}

func (k matMulKernel) shader(v matMulVariant) pipeline.Shader {
	name := "matmul_tiled_" + k.dtype.String()
	// In the order of their ids in the shaders.
	values := []int{
		k.invocations(), k.rows, k.columns, k.depth, k.partRows, k.partColumns, k.unrolled, k.stages(), k.stagePacks(),
		oneIf(v.aLinesAlongK), oneIf(v.bLinesAlongK), oneIf(v.aAligned), oneIf(v.bAligned), oneIf(v.cAligned), oneIf(v.accumulate),
	}
	if k.cooperative {
		name = "matmul_cooperative"
		values = append(values, k.fragment.M, k.fragment.N, k.fragment.K)
	}
	constants := make(map[uint32]uint32, len(values))
	for id, value := range values {
		constants[uint32(id)] = uint32(value)
	}
	return pipeline.Shader{Name: name, SPIRV: shaders.SPIRV(name), Constants: constants}
}
