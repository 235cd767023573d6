package ops

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/matvec"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// suits tells whether the kernel can do a product, and should.
func (p matVec) suits(device vk.Info) bool {
	m, _, k := p.sizes()
	// The kernel cannot cut a row, and no row is longer than one of f32.
	bindsRow := int64(k)*wordBytes+max(device.Limits.StorageAlignment, packBytes) <= device.Limits.StorageBindingBytes
	return m <= mostVectors && (m <= matvec.MostVectors || !p.options.takesMatrixUnits(device)) && k <= longestVector && bindsRow &&
		p.b.hasPackedRows() && (p.gate.isAbsent() || p.gate.hasPackedRows())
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

func (p matVec) chooseKernel(r *pipeline.Recorder) (kernel matvec.Kernel, fits bool) {
	m, n, k := p.sizes()
	return matvec.Choose(r, p.class(), matvec.Problem{
		M: m, N: n, K: k, PackValues: p.b.dtype.valuesInPack(),
		Quantised: p.b.dtype.isQuantised(), MayRoundToInt8: p.mayUseInt8(), Gated: p.gate.isGiven(),
		VectorType: int(packedType(p.a)), WeightType: int(p.b.dtype), ResultType: int(p.c.dtype),
		GainType: int(packedType(p.gain)), BiasType: int(p.bias.dtype), ResidualType: int(p.residual.dtype), Activation: int(p.options.activation),
	})
}
