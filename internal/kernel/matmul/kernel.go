package matmul

import (
	"cmp"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	// FusedBindings is what a kernel needs for two factors and a whole epilogue.
	FusedBindings = 5
	// Block is how many values of a line share a scale on integer dot products.
	Block = 32

	packBytes = 16
	// mostSubgroups are in one workgroup on any device that lets a kernel choose their size.
	mostSubgroups = 64
)

// Kernel is a row of the table fitted to a device and a problem.
type Kernel struct {
	Tile
	row      Variant
	device   vk.Info
	problem  Problem
	fragment vk.MatrixShape // on matrix units
	subgroup int            // zero leaves its size to the driver
}

// Fit reports false if the variant cannot do the problem on the device.
func Fit(device vk.Info, v Variant, p Problem) (Kernel, bool) {
	k, limits := Kernel{Tile: v.Tile, row: v, device: device, problem: p}, device.Limits
	if k.IsCooperative() {
		k.fragment = device.Features.MatrixShapes[0]
	}
	if device.Type == vk.Software && v.Only == catalog.GPU {
		k.shorten()
	}
	k.subgroup = k.chooseSubgroup()
	switch fuses := limits.StorageBindings >= FusedBindings; {
	case k.TakesF16() && !p.MayRoundToF16, k.isPacked() && !p.LinesAlongK, k.TakesInt8() && !p.MayRoundToInt8, !fuses && v.Shader != tiledShader:
		return k, false
	case k.IsCooperative() && (k.PartRows%k.fragment.M != 0 || k.PartColumns%k.fragment.N != 0 || k.Unrolled%k.fragment.K != 0 || k.Pending() == 0):
		return k, false
	case !fuses:
		k.row.Shader = "matmul_tiled_bare"
	case v.Shader == tiledShader && p.B.IsQuantised():
		k.row.Shader = "matmul_tiled_quantised"
	}
	return k, k.Invocations() <= catalog.MostInvocations(device) && k.sharedBytes(1) <= limits.SharedBytes
}

// shorten is for a GPU's tile that is forced on a software driver, which takes seconds to compile long code.
// Nothing is unrolled along K, and a tile has no more fragments than it would have of 16×16.
func (k *Kernel) shorten() {
	k.Unrolled = k.step()
	if k.IsCooperative() && max(k.fragment.M, k.fragment.N) < 16 {
		k.Rows, k.Columns, k.Depth = k.Rows/2, k.Columns/2, k.Depth/2
		k.PartRows, k.PartColumns = k.PartRows/2, k.PartColumns/2
	}
}

// step is the least of K that the kernel multiplies at once.
func (k Kernel) step() int {
	switch {
	case k.IsCooperative():
		return k.fragment.K
	case k.TakesInt8():
		return Block
	case k.isPacked():
		return 8
	}
	return 4
}

// IsCooperative tells whether the kernel runs on matrix units.
func (k Kernel) IsCooperative() bool { return k.row.Uses(catalog.CooperativeMatrix) }

// TakesInt8 tells whether the first factor must come as the rows of shaders/matmul_int8.glsl.
func (k Kernel) TakesInt8() bool { return k.row.Uses(catalog.IntegerDot) }

// TakesF16 tells whether the kernel rounds its factors to f16.
func (k Kernel) TakesF16() bool { return k.IsCooperative() || k.isPacked() }

func (k Kernel) isPacked() bool { return k.row.Shader == packedShader }

func (k Kernel) parts() int { return k.Rows / k.PartRows * (k.Columns / k.PartColumns) }

// Invocations are those of a workgroup.
func (k Kernel) Invocations() int {
	if k.IsCooperative() {
		return k.parts() * k.subgroup
	}
	return k.parts()
}

func (k Kernel) narrowest() int {
	return cmp.Or(k.device.Limits.MinSubgroupSize, k.device.Limits.SubgroupSize, 1)
}

// chooseSubgroup takes the narrowest for matrix units, which are built for that. Other kernels
// narrow theirs only as far as it takes to give each invocation the registers that it needs.
func (k Kernel) chooseSubgroup() int {
	limits, narrowest := k.device.Limits, k.narrowest()
	if k.IsCooperative() {
		return narrowest
	}
	size := limits.SubgroupSize
	for size > narrowest && limits.Registers > 0 && k.registers()*size > limits.Registers*narrowest && 2*k.parts() <= mostSubgroups*size {
		size /= 2
	}
	if size == limits.SubgroupSize || k.parts()%size != 0 {
		return 0
	}
	return size
}

// registers estimates those of an invocation: its sums, its share of the next slab, addresses, and the operands in hand.
// Given straight-line code, compilers hold those of the next step too.
func (k Kernel) registers() int {
	const addresses = 20
	sums, slab, steps := k.PartRows*k.PartColumns, (k.Rows+k.Columns)*k.Depth/k.Invocations(), min(k.Unrolled/k.step(), 2)
	switch {
	case k.IsCooperative():
		return (sums+steps*(k.PartColumns+k.fragment.M)*k.fragment.K/2)/k.subgroup + slab/2 + addresses
	case k.TakesInt8():
		return sums + steps*5*(Block/4+2) + slab/3 + addresses
	}
	return sums + steps*4*(k.PartColumns+1) + slab*4/k.step() + addresses
}

// stageSize is the shared memory for one slab of both factors, in any layout, in the elements that the shader counts.
func (k Kernel) stageSize() int {
	const banks = 8
	values := (k.Rows + k.Columns) * k.Depth
	switch {
	case k.IsCooperative():
		return values/8 + max(k.Rows, k.Depth) + max(k.Columns, k.Depth) // a pack of padding for each line
	case k.TakesInt8():
		return values / Block
	}
	return values/k.step() + 2*max(k.Depth/k.step(), banks)
}

// sharedSize also has room for a row of fragments from each subgroup.
func (k Kernel) sharedSize(stages int) int {
	return max(stages*k.stageSize(), k.parts()*k.fragment.M*k.PartColumns/4)
}

func (k Kernel) sharedBytes(stages int) int {
	if k.TakesInt8() {
		return k.sharedSize(stages) * (Block + 8)
	}
	return k.sharedSize(stages) * packBytes
}

// resident is how many workgroups with some shared memory a core holds at once, as far as
// the device tells. It is a fraction, because AMD's cores work in pairs.
func (k Kernel) resident(sharedBytes int) float64 {
	limits := k.device.Limits
	most := float64(max(limits.CoreSharedBytes, limits.SharedBytes)) / float64(sharedBytes)
	if limits.CoreRegisters > 0 {
		most = min(most, float64(limits.CoreRegisters)/float64(k.registers()*k.Invocations()), float64(limits.CoreInvocations)/float64(k.Invocations()))
	}
	return most
}

// stages is how many slabs shared memory holds. A second one saves a barrier in each step, but must not crowd out other workgroups.
func (k Kernel) stages() int {
	// The margin is for a kernel that takes fewer registers than estimated.
	one, two := k.sharedBytes(1), k.sharedBytes(2)
	if two <= k.device.Limits.SharedBytes && (k.device.Type == vk.Software || k.resident(two+two/4) == k.resident(one)) {
		return 2
	}
	return 1
}

// Pending is how many quads of the result an invocation finishes at a time. More hide the wait for
// a bias or residual, and take registers. A CPU has no latency to hide.
func (k Kernel) Pending() int {
	most := 4
	if k.device.Type == vk.Software || k.device.Limits.Registers <= 128 {
		most = 1
	}
	if k.IsCooperative() {
		return min(k.fragment.M*k.PartColumns/4/k.subgroup, most)
	}
	return max(k.PartColumns/4, most) // whole rows
}

// quantisedRun is how many weights an invocation decodes together. It is all its share of a slab, under one scale.
func (k Kernel) quantisedRun(longest int) int {
	const shortest = 8
	return max(min(k.Columns*k.Depth/k.Invocations(), k.Columns, k.Depth, longest), shortest)
}

// Shader takes the constants that all of a product's kernels have, and the longest run that a quantised b may be loaded in.
func (k Kernel) Shader(constants []int, longestRun int) pipeline.Shader {
	stages, shortCode := k.stages(), 0
	if k.device.Type == vk.Software {
		shortCode = 1
	}
	shader := k.row.Specialized(append(constants,
		k.Rows, k.Columns, k.Depth, k.PartRows, k.PartColumns, max(k.Unrolled, k.step()), stages, k.stageSize(), k.sharedSize(stages),
		k.quantisedRun(longestRun), k.fragment.M, k.fragment.N, k.fragment.K, shortCode)...)
	shader.SubgroupSize = k.subgroup
	return shader
}
