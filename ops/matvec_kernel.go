package ops

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matvec"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	// bareMatVec is the shader that binds only the factors and the result.
	bareMatVec          = "matvec_bare"
	fusedMatVecBindings = 7
	// matVecBatch is the most vectors that share one pass over the weights.
	matVecBatch = 8
)

// suits tells whether the kernel can do a product, and should.
func (p matVec) suits(device vk.Info) bool {
	m, _, k := p.sizes()
	// The kernel cannot cut a row, and no row is longer than one of f32.
	bindsRow := int64(k)*wordBytes+max(device.Limits.StorageAlignment, packBytes) <= device.Limits.StorageBindingBytes
	return m <= mostVectors && (m <= matVecBatch || !p.options.takesMatrixUnits(device)) && k <= longestVector && bindsRow &&
		p.b.hasPackedRows() && (p.gate.isAbsent() || p.gate.hasPackedRows())
}

// matVecKernel is a variant fitted to a product. The fields are named as in shaders/matvec.comp.
type matVecKernel struct {
	variant                                                       catalog.Variant[matvec.Tile]
	lanes, teamRows, rounds, vectors, quads, sharedPacks, outputs int
}

func (p matVec) fit(v catalog.Variant[matvec.Tile]) matVecKernel {
	m, _, _ := p.sizes()
	gated := oneIf(p.gate.isGiven())
	kernel := matVecKernel{
		variant: v, lanes: v.Tile.Invocations * v.Tile.TeamRows / v.Tile.Rows, teamRows: max(v.Tile.TeamRows, 1<<gated),
		vectors: min(powerOfTwoFrom(m), v.Tile.Vectors), quads: p.b.dtype.valuesInPack() / 4,
	}
	kernel.outputs = v.Tile.Invocations / kernel.lanes * kernel.teamRows >> gated
	roundPacks := kernel.lanes * v.Tile.Packs
	kernel.rounds = max(v.Tile.Staged/(roundPacks*kernel.quads*4*kernel.vectors), 1)
	stretch := (kernel.rounds*roundPacks + 1) * kernel.quads
	if v.Uses(catalog.IntegerDot) {
		stretch = kernel.rounds * roundPacks * kernel.quads / 8 * 3
	}
	kernel.sharedPacks = max(stretch*kernel.vectors, units.DivideUp(kernel.vectors*(kernel.teamRows+oneIf(p.gain.isGiven())), 4)*v.Tile.Invocations)
	return kernel
}

func (k matVecKernel) workgroups(m, n int) int {
	return units.DivideUp(m, k.vectors) * units.DivideUp(n, k.outputs)
}

func (k matVecKernel) load(r *pipeline.Recorder, p matVec) *pipeline.Kernel {
	return k.variant.Load(r, k.variant.Tile.Invocations, k.lanes, k.teamRows, k.variant.Tile.Packs, k.rounds, k.vectors, k.quads, k.sharedPacks,
		int(p.a.dtype), int(p.b.dtype), int(p.c.dtype), int(p.options.activation), oneIf(p.gate.isGiven()),
		int(p.gain.dtype), int(p.bias.dtype), int(p.residual.dtype))
}

// class tells apart the products that want other tiles.
func (p matVec) class() string {
	m, n, k := p.sizes()
	vectors, size := []string{"one", "few"}[oneIf(m > 1)], []string{"small", "large"}[oneIf(int64(n)*int64(k) >= 1<<22)]
	class := fmt.Sprintf("%v/%s/%s", p.b.dtype, vectors, size)
	if p.mayUseInt8() {
		class += "/int8"
	}
	return class
}

func (p matVec) mayUseInt8() bool { return p.options.mayRoundToInt8 && p.b.dtype.isQuantised() }

// chooseKernel finds none for a fused product on a device with too few bindings.
func (p matVec) chooseKernel(r *pipeline.Recorder) (kernel matVecKernel, fits bool) {
	device := r.Info()
	fuses := p.gain.isGiven() || p.gate.isGiven() || p.bias.isGiven() || p.residual.isGiven()
	v, found := matvec.Family.Find(r, catalog.Job[matvec.Tile]{Class: p.class(), Cost: func(v catalog.Variant[matvec.Tile]) (int64, bool) {
		binds := device.Limits.StorageBindings >= fusedMatVecBindings
		if v.Shader == bareMatVec {
			binds = !fuses
		}
		fitted := p.fit(v)
		return p.cost(fitted, device), binds && (!v.Uses(catalog.IntegerDot) || p.mayUseInt8()) && fitted.sharedPacks*packBytes <= device.Limits.SharedBytes
	}})
	if !found {
		return kernel, false
	}
	return p.fit(v), true
}

// cost ranks kernels by a rough count of a GPU's cycles. Tiles with many rows share the
// work on the vectors, and those with few fill the device and wait less often for memory.
func (p matVec) cost(kernel matVecKernel, device vk.Info) int64 {
	const memoryWait, issueWidth, residentInvocations, lastResort = 600, 128, 1024, 1 << 60
	roundsToInt8 := kernel.variant.Uses(catalog.IntegerDot)
	if kernel.variant.Shader == bareMatVec || roundsToInt8 && !device.Features.FastIntegerDot {
		return lastResort
	}
	m, n, k := p.sizes()
	rounds := units.DivideUp(k, kernel.lanes*kernel.variant.Tile.Packs*kernel.quads*4)
	// Instructions for each column that a lane takes, and each value that an invocation stages.
	perColumn, perStaged := kernel.teamRows*(2+kernel.vectors)+2*kernel.vectors, 2
	if roundsToInt8 {
		perColumn, perStaged = units.DivideUp(perColumn, 3), 8
	}
	reduction := 2 * kernel.lanes
	if kernel.variant.Uses(catalog.SubgroupArithmetic) && kernel.lanes >= device.Limits.SubgroupSize { // a narrower team adds in shared memory
		reduction /= 4
	}
	instructions := rounds*kernel.variant.Tile.Packs*kernel.quads*4*perColumn + k*kernel.vectors*perStaged/kernel.variant.Tile.Invocations + reduction
	invocations := units.DivideUp(int64(kernel.workgroups(m, n)), catalog.WorkgroupsToFill(device)) * int64(kernel.variant.Tile.Invocations)
	return units.DivideUp(invocations, residentInvocations)*int64(rounds)*memoryWait + max(invocations, issueWidth)*int64(instructions)/issueWidth
}
