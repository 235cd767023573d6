package ops

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestMatMulOverTenTimesTheBudget(t *testing.T) {
	inShareOf(t, lavapipe)
	const budget, thin, side = 200 * units.KiB, 2, 720
	require.GreaterOrEqual(t, int64(side*side*wordBytes), int64(10*budget))
	device := testrig.Open(t, scoria.WithBudget(budget)).Device
	streaming := memory.Streaming(20 * units.KiB)
	cases := []struct {
		name       string
		strategy   memory.Strategy
		m, n, k    int
		transposed bool
		result     DType // with an epilogue
	}{
		{"a along K", streaming, side, thin, side, true, F16},
		{"b by rows", streaming, thin, side, side, true, 0},
		{"the result", memory.Adaptive, side, side, thin, false, 0},
		{"a by rows", streaming, side, thin, side, false, 0},
		{"b along K", memory.Adaptive, thin, side, side, false, F32},
	}
	if !(rig{Device: device}).isThorough() {
		cases = cases[:3] // each operand once
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := rig{device, t, new(strings.Builder)}
			g.forceMatMul(matMulSmallest(g, 0))
			require.NoError(t, device.Memory().SetStrategy(t.Context(), c.strategy))
			// A batch, even of one, keeps a product of few rows on these kernels.
			l := layout{transposed: c.transposed}
			product := matMulCase{a: g.matMulOperand(1, F32, l, c.m, c.k), b: g.matMulOperand(2, F32, l, 1, c.k, c.n)}
			if c.result != 0 {
				product = g.withEpilogue(product, c.result, c.m, c.n)
			}
			assert.GreaterOrEqual(t, g.matMulSteps(func() { g.multiplies(product, 1, c.m, c.n) })("matmul_tiled"), 10)
		})
	}
}

func TestMatMulWeightsPassOnceWhenRowsAreCut(t *testing.T) {
	inShareOf(t, lavapipe)
	const budget, m, n, k = 512 * units.KiB, 104, 128, 2048
	g := rig{testrig.Open(t, scoria.WithBudget(budget)).Device, t, new(strings.Builder)}
	g.forceMatMul(matMulSmallest(g, 0))
	// The result alone fills a step, and a is one row many times.
	a := g.array(F32, []int{1, k}, layout{}, random(1, 1)).view(func(t Tensor) Tensor { return t.Broadcast(m, k) })
	c := matMulCase{a: matMulValuesOf(a), b: g.matMulOperand(2, F32, layout{}, k, n)}
	before := g.Memory().Stats().UploadedBytes
	g.multiplies(c, m, n)
	assert.Contains(t, g.plans.String(), "paged")
	assert.Less(t, g.Memory().Stats().UploadedBytes-before, c.b.Range().Size*5/4)
}

func TestMatMulPastTheDevicesLimits(t *testing.T) {
	inShareOf(t, lavapipe)
	const binding = 16 * units.KiB
	card := simulate.NVIDIA()
	card.Limits.StorageBindingBytes, card.Type = binding, vulkan.PhysicalDeviceTypeCPU // whose kernels compile sooner
	card.Limits.WorkgroupCount[0] = 5
	g := newRig(t, testrig.Simulate(t, card))
	g.forceMatMul(matMulSmallest(g, 0))
	// A row of each operand is longer than a binding, and so is a batch.
	const long = binding / wordBytes * 3 / 2
	for _, c := range []struct{ a, b, result []int }{
		{[]int{2, long}, []int{long, 4}, []int{2, 4}},
		{[]int{2, 4}, []int{4, long}, []int{2, long}},
		{[]int{7, 9, 12, 12}, []int{9, 12, 12}, []int{7, 9, 12, 12}},
	} {
		g.multiplies(matMulCase{a: g.matMulOperand(1, F32, layout{}, c.a...), b: g.matMulOperand(2, F32, layout{}, c.b...)}, c.result...)
	}
	// Few rows by weights would take the matvec kernel if it could bind them.
	for _, dtype := range []DType{Q4_K, Q5_K} {
		g.multiplies(matMulCase{a: g.matMulOperand(1, F32, layout{}, 2, long), b: g.matMulWeights(dtype, true, long, 4)}, 2, 4)
	}
}

func TestMatMulPartsMoveLittle(t *testing.T) {
	const paged, unlimited = 32 * units.MiB, math.MaxInt64
	matrix := func(rows, columns int) Tensor { return placeholder(F32, 1, 1, rows, columns) }
	for name, c := range map[string]struct {
		a, b  Tensor
		limit pipeline.Limit
		want  extent
	}{
		"what fits is whole":             {matrix(64, 512), matrix(512, 512), pipeline.Limit{View: paged, Step: paged, Work: unlimited}, extent{1, 1, 64, 512, 512}},
		"rows of weights pass once":      {matrix(64, 8192), matrix(16384, 8192).T(), pipeline.Limit{View: paged, Step: paged, Work: unlimited}, extent{1, 1, 64, 512, 8192}},
		"and so do rows along K":         {matrix(64, 8192), matrix(8192, 16384), pipeline.Limit{View: paged, Step: paged, Work: unlimited}, extent{1, 1, 64, 16384, 256}},
		"a tall first factor passes too": {matrix(1<<20, 256), matrix(256, 256), pipeline.Limit{View: paged, Step: paged, Work: unlimited}, extent{1, 1, 8192, 256, 256}},
		"long work is cut into blocks":   {matrix(8192, 8192), matrix(8192, 8192), pipeline.Limit{View: units.GiB, Step: unlimited, Work: 1 << 38}, extent{1, 1, 4096, 4096, 8192}},
	} {
		p := product{epilogue: epilogue{c: matrix(c.a.shape[rowAxis], c.b.shape[columnAxis])}, a: factor{Tensor: c.a, format: F32}, b: secondFactor(c.b)}
		assert.Equal(t, c.want, p.cut(c.limit, math.MaxInt32).part, name)
	}
}
