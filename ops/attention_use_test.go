package ops

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// fusedProjection gives q, k and v as views of one [batch, tokens, heads, dim] array.
func (c attentionTestCase) fusedProjection(g rig, f attentionForm) (q, k, v array) {
	all := g.array(f.q, []int{c.batch, c.queries, c.heads + 2*c.kvHeads, f.dim}, layout{}, random(4, 2))
	heads := func(first, count int) array {
		return all.view(func(t Tensor) Tensor { return t.Slice(2, first, first+count).Transpose(1, 2) })
	}
	return heads(0, c.heads), heads(c.heads, c.kvHeads), heads(c.heads+c.kvHeads, c.kvHeads)
}

func TestAttentionOfViews(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	c := attentionTestCase{batch: 2, heads: 4, kvHeads: 2, queries: 33, keys: 33, causal: true}
	q, k, v := c.fusedProjection(g, attentionHalves)
	c.checkOn(g, q, k, v, c.options(g, attentionHalves))
	require.NotContains(t, g.plans.String(), "copy")

	shared := func(t Tensor) Tensor { return t.Slice(0, 1, 2).Broadcast(t.shape...) }
	c.checkOn(g, q, k.view(shared), v.view(shared), c.options(g, attentionHalves))

	transposed := attentionHalves
	transposed.layout.transposed = true
	c.check(g, transposed)
}

func TestAttentionOfNothing(t *testing.T) {
	checkAttentionCases(newRig(t), attentionHalves, []attentionTestCase{
		{heads: 2, kvHeads: 1, queries: 3, keys: 4}, {batch: 2, queries: 3, keys: 4},
		{batch: 2, heads: 2, kvHeads: 1, keys: 4}, {batch: 2, heads: 2, kvHeads: 1, queries: 3},
	})
}

func TestAttentionServesEveryPositionFromOneRecording(t *testing.T) {
	g := newRig(t)
	c := attentionTestCase{batch: 1, heads: 3, kvHeads: 1, queries: 1, keys: 200, causal: true}
	q, k, v := c.operands(g, attentionHalves)
	position, out := pipeline.NewBinding[uint32]("position"), g.output(F32, []int{1, 1, 3, attentionHalves.dim})
	p, err := g.Record(func(r *pipeline.Recorder) {
		options := AttentionOptions{Causal: true, Positions: NewTensor(position, U32, 1)}
		Attention(r, q.Tensor, k.Tensor, v.Tensor, options).Reshape(1, -1).Into(r, out.Reshape(1, -1))
	})
	require.NoError(t, err)
	for _, at := range []uint32{0, 7, 199, 32, 200} {
		require.NoError(t, p.Run(t.Context(), position.With(at)))
		c.positions = []uint32{at}
		g.holds(out, c.want(q, k, v, attentionUnit(g)))
	}
	require.NoError(t, p.Close())
}

func TestAttentionBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipe)
	const budget = 64 * units.KiB
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Streaming(budget)} {
		t.Run(strategy.String(), func(t *testing.T) {
			g := newRig(t, scoria.WithStrategy(strategy), scoria.WithBudget(budget))
			checkAttentionCases(g, attentionHalves, []attentionTestCase{
				{batch: 2, heads: 6, kvHeads: 2, queries: 1, keys: 5200, lengths: []uint32{5200, 1025}},
				{
					batch: 2, heads: 3, kvHeads: 1, queries: 1, keys: 4200, sequences: 5, causal: true,
					positions: []uint32{4100, 700}, rows: []uint32{9, 1},
				},
				{batch: 2, heads: 4, kvHeads: 2, queries: 1712, keys: 2},
				{batch: 1, heads: 1, kvHeads: 1, queries: 33, keys: 2100, causal: true},
			})
		})
	}
}

func TestAttentionTakesInterleavedHeadsApartUnderASmallLimit(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	c := attentionTestCase{batch: 1, heads: 4, kvHeads: 4, queries: 64, keys: 64}
	q, k, v := c.fusedProjection(g, attentionHalves)
	options, limit := AttentionOptions{Scale: 0.25}, pipeline.Limit{View: 2 * units.KiB, Step: 8 * units.KiB, Work: math.MaxInt64}
	c.scale = options.Scale
	var inPlace float64
	g.computes(F32, []int{1, c.queries, c.heads, q.shape[3]}, func(r *pipeline.Recorder) Tensor {
		result := newTemporary(r, "result", F32, 1, c.queries, c.heads, q.shape[3])
		job := attentionJob{q: q.Tensor, k: k.Tensor, v: v.Tensor, result: result.Transpose(1, 2), options: options}
		job.variant, _ = job.choose(r)
		inPlace = job.countParts(job.extentWithin(r.Info(), limit))
		job.recordWithin(r, limit)
		return result
	}, c.want(q, k, v, 0x1p-21))
	require.LessOrEqual(t, 8*strings.Count(g.plans.String(), "attention_scalar"), int(inPlace))
}

func TestAttentionBeyondTheBindingRange(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	c := attentionTestCase{batch: 2, heads: 3, kvHeads: 1, queries: 1, keys: 33, sequences: 2, rows: []uint32{1, 0}}
	q, k, v := c.operands(g, attentionHalves)
	apart, size := g.Info().Limits.StorageBindingBytes, int64(len(k.host)/2)
	buffer, err := g.Memory().NewBuffer(apart+size, memory.BufferOptions{})
	require.NoError(t, err)
	defer func() { require.NoError(t, buffer.Close()) }()
	require.NoError(t, buffer.Write(t.Context(), 0, k.host[:size]))
	require.NoError(t, buffer.Write(t.Context(), apart, k.host[size:]))
	far := k.Tensor
	far.buffer, far.strides = buffer, slices.Concat([]int64{apart / 2}, k.strides[1:])

	out, options := g.output(F32, []int{2, 1, 3, attentionHalves.dim}), c.options(g, attentionHalves)
	g.run(func(r *pipeline.Recorder) { Attention(r, q.Tensor, far, v.Tensor, options).Into(r, out.Tensor) })
	g.holds(out, c.want(q, k, v, attentionUnit(g)))
}

func TestAttentionBeyondTheDevicesCounts(t *testing.T) {
	inShareOf(t, lavapipe)
	g, f := newRig(t), attentionForm{dim: 1, q: F32, k: F32, v: F32}
	// More workgroups than an axis has, and more lengths than a step binds.
	attentionTestCase{batch: 1, heads: 66_000, kvHeads: 66_000, queries: 1, keys: 2}.check(g, f)
	attentionTestCase{batch: 18_000, heads: 1, kvHeads: 1, queries: 1, keys: 2, lengths: slices.Repeat([]uint32{2, 0, 1}, 6000)}.check(g, f)
	if loops := g.Info().Limits.LoopIterations; loops > 0 {
		attentionTestCase{batch: 1, heads: 17, kvHeads: 1, queries: 1, keys: loops + 5000}.check(g, f)
	}
}

func TestAttentionKeepsToTheLimitOfWork(t *testing.T) {
	x, device := placeholder(F16, 1, 2, 1<<17, 128), newRig(t).Info()
	whole := attentionJob{q: x, k: x, v: x, result: x, variant: attention.Family.Runnable(device)[0]}
	limit := pipeline.Limit{View: math.MaxInt64, Step: math.MaxInt64, Work: 32e9}
	var work float64
	for _, part := range whole.parts(whole.extentWithin(device, limit), byBatch, attentionCuts) {
		require.LessOrEqual(t, part.work(), float64(limit.Work))
		work += part.work()
	}
	require.Equal(t, whole.work(), work)
}

func TestAttentionRefuses(t *testing.T) {
	g := newRig(t)
	q, k, two := placeholder(F32, 2, 4, 3, 8), placeholder(F16, 2, 2, 5, 8), placeholder(U32, 2)
	wide, long := placeholder(F32, 1, 1, 1, 257), k.Slice(2, 0, 1).Broadcast(2, 2, 1<<29+1, 8)
	for message, c := range map[string]struct {
		q, k, v Tensor
		options AttentionOptions
	}{
		"Attention of f32[8 3 8], f16[2 2 5 8] and f16[2 2 5 8]: q, k and v must have four axes": {q: q.Reshape(8, 3, 8), k: k, v: k},

		"a float type":                         {q: q, k: k, v: placeholder(I32, 2, 2, 5, 8)},
		"k and v differ in shape":              {q: q, k: k, v: k.Slice(2, 0, 4)},
		"differ in their last axis":            {q: q.Slice(3, 0, 4), k: k, v: k},
		"a head has 257 elements":              {q: wide, k: wide, v: wide},
		"at most 536870912 queries":            {q: q, k: long, v: long},
		"3 heads are not a multiple of 2":      {q: q.Slice(1, 0, 3), k: k, v: k},
		"a batch of 1 needs as many sequences": {q: q.Slice(0, 0, 1), k: k, v: k},
		"Positions needs Causal":               {q, k, k, AttentionOptions{Positions: two}},
		"the scale is NaN":                     {q, k, k, AttentionOptions{Scale: float32(math.NaN())}},
		"Lengths is i32[2], and must be u32":   {q, k, k, AttentionOptions{Lengths: placeholder(I32, 2)}},
		"Rows is u32[1], and must be u32[2]":   {q, k, k, AttentionOptions{Rows: two.Slice(0, 0, 1)}},
		"it has no slice [0:3]":                {q, k, k, AttentionOptions{Rows: two.Slice(0, 0, 3)}},
	} {
		g.refuses(message, func(r *pipeline.Recorder) { Attention(r, c.q, c.k, c.v, c.options) })
	}
}
