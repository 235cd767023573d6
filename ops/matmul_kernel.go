package ops

import (
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

func (x extent) size() matmul.Size {
	return matmul.Size{Matrices: x.matrices(), M: x[rowAxis], N: x[columnAxis], K: x[depthAxis]}
}

func (d DType) asFactor() matmul.Format {
	switch d {
	case Q8_0:
		return matmul.Format{Bits: 8, ScaleBytes: wordBytes}
	case Q4_0, Q4_1:
		return matmul.Format{Bits: 4, ScaleBytes: wordBytes}
	case Q5_0, Q5_1:
		return matmul.Format{Bits: 4, ScaleBytes: 2 * wordBytes}
	case Q4_K, Q5_K, Q6_K:
		return matmul.Format{Bits: 4, ScaleBytes: packBytes}
	}
	return matmul.Format{Bits: 8 * int(d.bytes())}
}

// room is what a product may spend on going faster.
type room struct {
	// forCopies says that repacked factors and partial sums fit.
	forCopies bool
	limit     pipeline.Limit
}

func (p product) roomWithin(limit pipeline.Limit) room {
	// A copy takes at most this many times its factor's bytes.
	const growth = 2
	factors := []Tensor{p.a.Tensor, p.b.Tensor}
	all, copied := pipeline.Limit{View: limit.View, Step: limit.Step / (1 + growth)}, pipeline.Limit{View: limit.View / growth, Step: limit.Step}
	return room{areWithin(all, append(p.tensors(), factors...)...) && areWithin(copied, factors...), limit}
}

// splits is among how many workgroups the K of each tile is shared.
func (p product) splits(kernel matmul.Kernel, room room) int {
	splits := kernel.Splits(p.extent().size())
	if bytes := int64(splits) * p.c.Range().Size; !room.forCopies || bytes > min(room.limit.View, room.limit.Step/2) {
		return 1
	}
	return splits
}

// repacking returns the types that the factors are first repacked in, or zero for one that is taken as it is.
func (p product) repacking(kernel matmul.Kernel, device vk.Info, room room) (a, b DType) {
	if !room.forCopies || device.Type == vk.Software {
		return 0, 0
	}
	x := p.extent()
	return p.a.repacking(kernel, x[columnAxis]), p.b.repacking(kernel, x[rowAxis])
}

// suitsInt8 tells whether both factors have whole, aligned blocks along K, in every part.
func (p product) suitsInt8(part extent) bool {
	return p.b.format.isQuantised() && p.hasLinesAlongK() && p.a.isAligned() && part[depthAxis]%matmul.Block == 0
}

func (p product) hasLinesAlongK() bool {
	return p.a.lineAxis() == columnAxis && p.b.lineAxis() == columnAxis
}

// chooseKernel returns the kernel for parts of a product.
func (p product) chooseKernel(r *pipeline.Recorder, part extent, room room) (matmul.Kernel, bool) {
	device := r.Info()
	problem := matmul.Problem{
		Size: part.size(), A: p.a.format.asFactor(), B: p.b.format.asFactor(), LinesAlongK: p.hasLinesAlongK(),
		MayRoundToF16:  p.mayRoundToF16 || p.a.format == F16 && p.b.format == F16,
		MayRoundToInt8: p.mayRoundToInt8 && room.forCopies && p.suitsInt8(part),
	}
	job := problem.Job(device)
	job.Shader = func(v matmul.Variant) pipeline.Shader {
		kernel, _ := matmul.Fit(device, v, problem)
		return p.firstForm(kernel, device, part, room).shader(kernel)
	}
	v, ok := matmul.Family.Choose(r, job)
	if !ok {
		return matmul.Kernel{}, false
	}
	return matmul.Fit(device, v, problem)
}

// firstForm is the form that the product's first step would have.
func (p product) firstForm(kernel matmul.Kernel, device vk.Info, part extent, room room) stepForm {
	a, b := p.repacking(kernel, device, room)
	for axis, n := range part {
		p = p.slice(axis, 0, n)
	}
	form := stepForm{epilogueForm: p.form(), a: p.a.formAs(a), b: p.b.formAs(b)}
	if p.splits(kernel, room) > 1 {
		form.epilogueForm = epilogueForm{result: F32, inQuads: part[columnAxis]%4 == 0}
	}
	return form
}
