package ops

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/conv"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

var (
	convInF32, convInF16 = [3]DType{F32, F32, F32}, [3]DType{F16, F16, F16}
	convMixed            = [3]DType{BF16, F32, F16}
	raggedLines          = layout{offset: 1, gap: 1, guards: 1}
)

// squareWindows are of two axes, padded to keep the size.
func squareWindows(batch, channels, height, width, taps, stride int, last bool) windowCase {
	padding := [2]int{taps / 2, (taps - 1) / 2}
	return windowCase{batch, channels, []int{height, width}, []int{taps, taps}, []int{stride, stride}, nil, [][2]int{padding, padding}, last}
}

// Between them, these take each way to count, gather and store.
var convCases = map[string]convCase{
	"channels first":  {squareWindows(3, 5, 7, 9, 3, 1, false), 7, 1, convInF32, false, layout{}},
	"channels last":   {squareWindows(2, 8, 5, 7, 3, 1, true), 16, 1, convInF32, false, layout{}},
	"f16 packs":       {squareWindows(2, 16, 6, 6, 3, 2, true), 16, 2, convInF16, false, layout{}},
	"ragged channels": {squareWindows(2, 5, 6, 5, 2, 2, true), 7, 1, convMixed, false, raggedLines},
	"pointwise":       {squareWindows(2, 6, 6, 4, 1, 1, false), 9, 1, convInF16, false, layout{}},
	"a long line":     {windowCase{2, 10, []int{131}, []int{5}, []int{4}, []int{6}, [][2]int{{31, -2}}, false}, 14, 2, convMixed, false, layout{}},
	"a volume": {
		windowCase{2, 5, []int{4, 5, 6}, []int{2, 3, 2}, []int{1, 2, 1}, []int{2, 1, 3}, [][2]int{{1, 0}, {1, 2}, {0, 3}}, false},
		6, 1, convInF32, false, layout{transposed: true},
	},
	"depthwise":      {squareWindows(2, 5, 13, 11, 3, 1, false), 5, 5, convInF32, false, layout{}},
	"depthwise last": {squareWindows(2, 8, 17, 18, 3, 2, true), 8, 8, convInF16, false, layout{}},
	"narrow groups": {
		windowCase{2, 6, []int{3, 4, 5}, []int{2, 2, 3}, []int{1, 1, 4}, nil, [][2]int{{0, 0}, {3, 0}, {1, 1}}, true},
		9, 3, convMixed, false, raggedLines,
	},
}

// inTurn deals out numbered cases among the software drivers, by how fast each compiles. It leaves some for other seeds, or for a soak.
func (g rig) inTurn(t *testing.T, number int) rig {
	turns := []share.Driver{lavapipeConda, lavapipe, "", lavapipeConda, "", "", swiftShader, lavapipeConda, "", lavapipe, "", lavapipeConda, ""}
	driver := turns[(number+int(seed.Shared(g.t)%(1<<16)))%len(turns)]
	if driver == "" && !g.isThorough() && !soak.On() {
		t.Skip("runs with another seed, or with -exhaustive")
	}
	inShareOf(t, cmp.Or(driver, lavapipeConda))
	return rig{g.Device, t, g.plans}
}

func TestConvAndItsGradients(t *testing.T) {
	g := newRig(t)
	for i, name := range slices.Sorted(maps.Keys(convCases)) {
		for tensor, of := range []string{"image", "filter", "result"} {
			t.Run(name+"/"+of, func(t *testing.T) { convCases[name].check(g.inTurn(t, 3*i+tensor), tensor) })
		}
	}
}

// The tiles are the products', which test them all. So a software driver takes one of each shader in a run.
func TestConvVariants(t *testing.T) {
	g, family := newRig(t), *conv.Tiled
	if !g.isThorough() {
		family.Variants = nil
		for _, needs := range []catalog.Ability{0, catalog.Float16, catalog.CooperativeMatrix} {
			alike := slices.DeleteFunc(slices.Clone(conv.Tiled.Variants), func(v matmul.Variant) bool { return v.Needs != needs })
			family.Variants = append(family.Variants, alike[seed.Shared(t)%uint64(len(alike))])
		}
	}
	eachVariant(g, &family, func(g rig, v matmul.Variant) {
		lenient := conv.Problem{Problem: matmul.Problem{Size: matmul.Size{Matrices: 1, M: 1, N: 1, K: 1}, LinesAlongK: true, MayRoundToF16: true}}
		if _, fits := lenient.Job(g.Info()).Cost(v); !fits && g.Info().Type != vk.Software {
			g.t.Skip("the tile exceeds the device's limits")
		}
		cases := []convCase{convCases["channels last"], convCases["f16 packs"], convCases["ragged channels"], convCases["channels first"]}
		tensors := []int{convResult, convFilter}
		if !g.isThorough() {
			cases, tensors = cases[turnOf(g, &family, v)%(len(cases)-oneIf(v.Needs == catalog.Float16)):][:1], tensors[:1]
		}
		for _, c := range cases {
			c.allowF16, c.batch = v.Needs != 0, 2+v.Tile.Columns/int(elementsIn(c.places()))
			c.check(g, tensors...)
		}
	})
}

// A card repacks the image and the filter, and shares out the sum of the filter's gradient.
func TestConvOnTheCard(t *testing.T) {
	g, card := onTheCard(t)
	c := convCase{squareWindows(4, 8, 16, 16, 3, 1, false), 32, 1, convInF32, true, layout{}}
	c.check(g, convResult, convFilter)
	card.RanOnMatrices("conv")
}

func TestConvRepacksForAGPU(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t, testrig.Simulate(t, simulate.NVIDIA()))
	g.Runtime().Choose(catalog.Key(conv.Tiled.Name, ""), "conv_tiled_plain/32x32x8x8x8x1")
	convCase{squareWindows(2, 8, 24, 24, 3, 1, false), 32, 1, convInF32, false, layout{}}.check(g, convFilter)
	for _, label := range []string{"a repacked image", "the sums of a convolution"} {
		assert.Contains(t, g.plans.String(), label)
	}
}

func TestConvAndPoolsOnAMinimalDevice(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	convCases["channels first"].check(g, convResult)
	convCases["depthwise"].check(g, convResult)
	poolCase{convCases["depthwise"].windowCase, true, true, false}.check(g, F32, layout{})
}

func TestConvOfNothing(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	for _, w := range []windowCase{
		{batch: 0, channels: 2, size: []int{4}, window: []int{3}},
		{batch: 2, channels: 0, size: []int{4}, window: []int{3}},
		{batch: 2, channels: 2, size: []int{2}, window: []int{3}},
		{batch: 2, channels: 2, size: []int{0}, window: []int{3}, padding: [][2]int{{2, 2}}},
		{batch: 2, channels: 2, size: []int{2}, window: []int{3}, padding: [][2]int{{-3, 5}}},
	} {
		convCase{w, 3, 1, convInF32, false, layout{}}.check(g, convImage, convFilter, convResult)
		for _, c := range everyPool(w) {
			c.check(g, F32, layout{})
		}
	}
}

func TestConvOfAnImageLargerThanTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const budget = 256 * units.KiB
	for _, last := range []bool{false, true} {
		g := newRig(t, scoria.WithBudget(budget))
		c := convCase{squareWindows(1, 2, 256, 300, 3, 1, last), 2, 2, convInF32, false, layout{}}
		x, filter := g.array(F32, c.shape(convImage), layout{}, random(1, 1)), g.array(F32, c.shape(convFilter), layout{}, random(2, 1))
		out, bytes := g.output(F32, c.shape(convResult)), x.Range().Size
		require.Greater(t, bytes, int64(2*budget))
		before := g.Memory().Stats()
		g.run(func(r *pipeline.Recorder) { c.record(r, convResult, x.Tensor, filter.Tensor).Into(r, out.Tensor) })
		g.holds(out, c.want(convResult, x, filter))
		after := g.Memory().Stats()
		assert.Less(t, after.UploadedBytes-before.UploadedBytes, bytes*5/4)
		assert.Less(t, after.DownloadedBytes-before.DownloadedBytes, bytes*5/4)
	}
}

// Each tensor is several times the budget in one of these, so that every axis is cut.
func TestConvUnderASmallBudget(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t, scoria.WithBudget(48*units.KiB))
	cases := []convCase{
		{squareWindows(1, 5, 70, 61, 3, 2, true), 5, 1, convInF32, false, layout{}},
		{windowCase{batch: 1, channels: 160, size: []int{3}, window: []int{2}}, 160, 2, convInF16, false, layout{}},
		{windowCase{1, 1, []int{30011}, []int{15000}, []int{2}, []int{2}, [][2]int{{1, 2}}, false}, 2, 1, convMixed, false, layout{}},
	}
	for i, c := range cases {
		if g.isThorough() || soak.On() {
			c.check(g, convImage, convFilter, convResult)
		} else {
			c.check(g, (i+int(seed.Shared(t)%3))%3)
		}
	}
	assert.Contains(t, g.plans.String(), "paged")
}

func TestConvPartsMoveLittle(t *testing.T) {
	limit := pipeline.Limit{View: 32 * units.MiB, Step: 32 * units.MiB, Work: math.MaxInt64}
	for name, c := range map[string]convCase{
		"planes":        {squareWindows(1, 3, 8192, 8192, 7, 1, false), 3, 1, convInF32, false, layout{}},
		"many channels": {squareWindows(1, 64, 2048, 2048, 3, 1, true), 64, 1, convInF32, false, layout{}},
		"a batch":       {squareWindows(512, 256, 28, 28, 3, 1, false), 256, 1, convInF32, false, layout{}},
		"a volume":      {windowCase{batch: 1, channels: 4, size: []int{400, 400, 400}, window: []int{3, 3, 3}}, 4, 1, convInF32, false, layout{}},
	} {
		o := ConvOptions{Stride: c.stride, Padding: c.padding, ChannelsLast: c.last}
		slides, _, err := o.windowing().slides(c.size, c.window)
		require.NoError(t, err)
		of := func(tensor int) Tensor { return placeholder(F32, c.shape(tensor)...) }
		s := sliding{result: o.image(of(convResult)), image: o.image(of(convImage)), filter: o.filter(of(convFilter)), slides: slides}
		cut, read := s.cut(limit, math.MaxInt32), 0.0
		order, _ := cut.bestOrder(cut.part)
		var kept memory.Range
		for start, end := range plan.Parts(cut.whole, cut.part, order) {
			if image := s.block(start, end).image; image.Range() != kept {
				read, kept = read+elementsIn(image.shape), image.Range()
			}
		}
		assert.Less(t, read, 1.15*elementsIn(s.image.shape), "%s in parts of %v", name, cut.part)
	}
}

func TestConvRefusesMistakes(t *testing.T) {
	g, x, filter := newRig(t), placeholder(F32, 2, 4, 8, 8), placeholder(F32, 6, 4, 3, 3)
	for message, o := range map[string]ConvOptions{
		"must each be empty or have the image's 2 axes":        {Stride: []int{2}},
		"the stride [1 0] and the dilation [] must be from 1":  {Stride: []int{1, 0}},
		"the stride [] and the dilation [-1 1] must be from 1": {Dilation: []int{-1, 1}},
		"the padding":         {Padding: [][2]int{{0, 0}, {math.MinInt, 0}}},
		"too large":           {Padding: [][2]int{{0, maxElements}, {0, maxElements}}},
		"cannot be -1 groups": {Groups: -1},
		"4 groups do not divide both 4 channels and 6 filters": {Groups: 4},
		"a filter has 4 channels, and a group of the image 2":  {Groups: 2},
		"a filter has 3 channels, and a group of the image 8":  {ChannelsLast: true},
		"the result must be f32, f16 or bf16, not i32":         {Result: I32},
	} {
		g.refuses(message, func(r *pipeline.Recorder) { Conv(r, x, filter, o) })
	}
	none, gradient := ConvOptions{}, placeholder(F32, 2, 6, 6, 6)
	for message, body := range map[string]func(*pipeline.Recorder){
		"must be f32, f16 or bf16":      func(r *pipeline.Recorder) { Conv(r, placeholder(F64, 2, 4, 8, 8), filter, none) },
		"the same number of axes":       func(r *pipeline.Recorder) { Conv(r, x, placeholder(F32, 6, 4, 3), none) },
		"3 to 5 axes":                   func(r *pipeline.Recorder) { Conv(r, placeholder(F32, 2, 4), placeholder(F32, 6, 4), none) },
		"the window [0 3]":              func(r *pipeline.Recorder) { Conv(r, x, placeholder(F32, 6, 4, 0, 3), none) },
		"the result's shape [2 6 6 7]":  func(r *pipeline.Recorder) { ConvInputGradient(r, gradient, filter, []int{8, 9}, none) },
		"the size [8 -1]":               func(r *pipeline.Recorder) { ConvInputGradient(r, gradient, filter, []int{8, -1}, none) },
		"1 to 3 axes of space, not 0":   func(r *pipeline.Recorder) { ConvInputGradient(r, gradient, filter, nil, none) },
		"the result's shape [2 6 7 6]":  func(r *pipeline.Recorder) { ConvFilterGradient(r, x, gradient, []int{2, 3}, none) },
		"the window [3] must have the ": func(r *pipeline.Recorder) { ConvFilterGradient(r, x, gradient, []int{3}, none) },
	} {
		g.refuses(message, body)
	}
}
