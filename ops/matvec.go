package ops

import (
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/matvec"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const (
	// mostVectors is the most rows of a that go through the matrix in batches.
	mostVectors = 32
	// longestVector keeps the smallest step, which has whole rows, small, and loops within any driver's bound.
	longestVector = 1 << 16
)

// recordMatVec records c = a×b with all the options, if a has few rows and b's lines run along K, as
// those of a transposed weight matrix do. Otherwise it records nothing, and taken is false.
//
// The caller has checked shapes and types: c is a contiguous M×N result of a float type, a is M×K, b and
// the gate are K×N, the gain has K elements, and the bias and the residual broadcast to M×N. Batches
// against one b should be merged into M first. It splits the work itself, so call it outside any Split.
func recordMatVec(r *pipeline.Recorder, c, a, b Tensor, o matMulOptions) (taken bool) {
	p := newMatVec(c, a, b, o)
	if !p.suits(r.Info()) {
		return false
	}
	kernel, fits := p.chooseKernel(r)
	if !fits {
		return false
	}
	p.a = withPackedRows(r, p.a)
	if p.gain.isGiven() {
		p.gain = withPackedRows(r, p.gain)
	}
	m, n, k := p.sizes()
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		most := int(min(max(limit.Work/p.work(m, 1, k), 1), int64(n)))
		for first := 0; first < n; first += most {
			p.part(0, m, first, min(most, n-first)).split(r, kernel)
		}
	})
	return true
}

// matVec is a product whose operands are all matrices. Those that are absent are the zero value.
type matVec struct {
	a, gain           Tensor // M×K and 1×K
	b, gate           Tensor // N×K
	c, bias, residual Tensor // M×N
	options           matMulOptions
}

func newMatVec(c, a, b Tensor, o matMulOptions) matVec {
	p := matVec{a: a, b: b.T(), c: c, options: o}
	if o.gain != nil {
		p.gain = o.gain.Broadcast(1, a.shape[1])
	}
	if o.gate != nil {
		p.gate = o.gate.T()
	}
	if o.bias != nil {
		p.bias = o.bias.Broadcast(c.shape...)
	}
	if o.residual != nil {
		p.residual = o.residual.Broadcast(c.shape...)
	}
	return p
}

func (p matVec) sizes() (m, n, k int) { return p.a.shape[0], p.b.shape[0], p.a.shape[1] }

func (p matVec) work(m, n, k int) int64 {
	return 2 * int64(m) * int64(n) * int64(k) << oneIf(p.gate.isGiven())
}

// withPackedRows copies the few vectors that the kernel cannot load four values at a time.
func withPackedRows(r *pipeline.Recorder, t Tensor) Tensor {
	if t.hasPackedRows() {
		return t
	}
	return duplicate(r, t, packedType(t))
}

// packedType is that of what withPackedRows gives.
func packedType(t Tensor) DType {
	if t.isAbsent() || t.hasPackedRows() {
		return t.dtype
	}
	return F32
}

// part has m vectors and n rows of weights.
func (p matVec) part(firstVector, m, firstRow, n int) matVec {
	p.a = p.a.Slice(0, firstVector, firstVector+m)
	for _, t := range []*Tensor{&p.b, &p.gate} {
		if t.isGiven() {
			*t = t.Slice(0, firstRow, firstRow+n)
		}
	}
	for _, t := range []*Tensor{&p.c, &p.bias, &p.residual} {
		if t.isGiven() {
			*t = t.Slice(0, firstVector, firstVector+m).Slice(1, firstRow, firstRow+n)
		}
	}
	return p
}

func (p matVec) split(r *pipeline.Recorder, kernel matvec.Kernel) {
	m, n, k := p.sizes()
	spread := []Tensor{p.c, p.a.repeated(1, n), p.b.repeated(0, m)}
	if p.gate.isGiven() {
		spread = append(spread, p.gate.repeated(0, m))
	}
	if p.gain.isGiven() {
		spread = append(spread, p.gain.spread([]int{m, n, k}))
	}
	for _, t := range []Tensor{p.bias, p.residual} {
		if t.isGiven() {
			spread = append(spread, t)
		}
	}
	splitAxes(r, 2, spread, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		part := p.part(start[0], parts[0].shape[0], start[1], parts[0].shape[1])
		part.dispatch(r, kernel, part.c.shape[0] == m && m <= kernel.Vectors)
	})
}

// matVecParams are the push constants of shaders/matvec.comp.
type matVecParams struct {
	M, N, K                                      uint32
	AOffset, AStride                             uint32
	BFirst, BStride, GateFirst, GateStride       uint32
	COffset, CStride                             uint32
	GainOffset                                   uint32
	BiasOffset, BiasStride, BiasStep             uint32
	ResidualOffset, ResidualStride, ResidualStep uint32
	Epsilon                                      float32
	HookParams                                   [elements.EpilogueParams]uint32
}

func (p matVec) dispatch(r *pipeline.Recorder, kernel matvec.Kernel, readsOnce bool) {
	a, b, c := bindGrid(r, p.a), bindGrid(r, p.b).inPacks(p.b.dtype), bindGrid(r, p.c)
	optional := func(t Tensor) boundGrid {
		if t.isGiven() {
			return bindGrid(r, t)
		}
		return boundGrid{bytes: a.bytes.Section(0, packBytes)} // bound, and never read
	}
	gate, gain, bias, residual := optional(p.gate).inPacks(p.b.dtype), optional(p.gain), optional(p.bias), optional(p.residual)
	weights := func(g boundGrid) memory.View {
		if readsOnce && g.bytes.Buffer != a.bytes.Buffer {
			return pipeline.ReadOnce(g.bytes)
		}
		return g.bytes
	}
	m, n, k := p.sizes()
	var hookParams [elements.EpilogueParams]uint32
	if h := p.options.hook; h != nil {
		hookParams = h.params
	}
	r.Dispatch(p.options.hook.load(r, kernel.Specialized()), pipeline.Groups(kernel.Workgroups(m, n), 1, 1).WithWork(p.work(m, n, k)), matVecParams{
		M: uint32(m), N: uint32(n), K: uint32(k),
		AOffset: a.offset, AStride: a.stride,
		BFirst: b.offset, BStride: b.stride, GateFirst: gate.offset, GateStride: gate.stride,
		COffset: c.offset, CStride: c.stride,
		GainOffset: gain.offset,
		BiasOffset: bias.offset, BiasStride: bias.stride, BiasStep: bias.step,
		ResidualOffset: residual.offset, ResidualStride: residual.stride, ResidualStep: residual.step,
		Epsilon: p.options.epsilon, HookParams: hookParams,
	}, a.bytes, weights(b), asResult(p.c, c.bytes), weights(gate), gain.bytes, bias.bytes, residual.bytes)
}
