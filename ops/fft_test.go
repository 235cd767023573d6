package ops

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/fft"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func (c fftCase) String() string {
	return fmt.Sprintf("%+v of %v%v along %d", c.fftKind, c.dtype, c.shape, c.axis)
}

func checkFFTCases(t *testing.T, cases []fftCase, options ...scoria.Option) {
	g := newRig(t, options...)
	for _, c := range cases {
		t.Run(c.String(), func(t *testing.T) { c.check(rig{g.Device, t, g.plans}) })
	}
}

func TestFFTOnEveryDriver(t *testing.T) {
	checkFFTCases(t, []fftCase{{forwardFFT, F32, []int{3, 60}, 1, layout{}}, {inverseFFT, F32, []int{33, 60}, 1, layout{}}})
}

func TestFFTVariants(t *testing.T) {
	eachVariant(newRig(t), fft.Family, func(g rig, _ catalog.Variant[fft.Tile]) {
		fftCase{forwardFFT, F32, []int{3, 2048}, 1, layout{}}.check(g)
		if !g.isThorough() {
			return
		}
		for i, n := range append([]int{2, 3, 4, 16, 143, 3125, 4096, 6000, 8192, 100_000}, awkwardSizes...) {
			for j, kind := range fftKinds {
				fftCase{kind, floatTypes[(i+j)%len(floatTypes)], []int{5, n}, 1, layout{offset: i % 2}}.check(g)
				fftCase{kind, F32, []int{2, n, 3}, 1, layout{}}.check(g)
			}
		}
	})
}

// Between them the cases have every radix, and every way to read and to write a line.
func TestFFTOfAwkwardSignals(t *testing.T) {
	for driver, cases := range map[share.Driver][]fftCase{
		lavapipe: {
			{inverseFFT, F32, []int{7, 1}, 1, layout{}},
			{forwardRealFFT, F32, []int{9, 2}, 1, layout{}},
			{forwardFFT, F16, []int{5, 11 * 13}, 1, layout{offset: 1, gap: 1}},
			{forwardRealFFT, F32, []int{3, 200}, 1, layout{}},
			{inverseRealFFT, F32, []int{3, 2 * 14 * 9}, 1, layout{offset: 1}},
			{forwardRealFFT, BF16, []int{2, 24, 19}, 1, layout{gap: 2}},
			{inverseFFT, F32, []int{2, 4096, 3}, 1, layout{}},
			{forwardRealFFT, F32, []int{3, 2053}, 1, layout{transposed: true}},
			{inverseRealFFT, F32, []int{2, 2 * 17, 3}, 1, layout{}},
		},
		lavapipeConda: {
			{forwardRealFFT, F16, []int{37, 225}, 1, layout{transposed: true}},
			{forwardFFT, F32, []int{9, 251}, 1, layout{}},
			{forwardFFT, F32, []int{2, 3, 7, 2}, 2, layout{transposed: true}},
		},
		swiftShader: {
			{inverseRealFFT, F32, []int{3, 32}, 1, layout{}},
			{inverseRealFFT, F32, []int{24, 19}, 0, layout{}},
		},
	} {
		t.Run(fmt.Sprint(driver), func(t *testing.T) {
			inShareOf(t, driver)
			checkFFTCases(t, cases)
		})
	}
}

func TestFFTOfEmptyAndRepeatedSignals(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	for _, kind := range fftKinds {
		fftCase{kind, F32, []int{0, 5}, 1, layout{}}.check(g)
		fftCase{kind, F32, []int{5, 0}, 1, layout{}}.check(g)
	}
	point := g.array(F32, []int{2}, layout{}, random(1, 1))
	g.transforms(forwardFFT, point.view(func(t Tensor) Tensor { return t.Broadcast(9, 251, 2) }), 1, 251)
}

// The reference is held to a known answer too, so that the two cannot share a wrong sign or scale.
func TestFFTOfAnImpulse(t *testing.T) {
	const n = 60
	g := newRig(t)
	x := g.array(F32, []int{3, n, 2}, layout{}, func(i []int) float64 { return float64(oneIf(i[1] == 1 && i[2] == 0)) })
	for kind, scale := range map[fftKind][2]float64{forwardFFT: {1, -1}, inverseFFT: {1.0 / n, 1.0 / n}} {
		g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return kind.record(r, x.Tensor, -2, n) }, func(i []int) (float64, float64) {
			sine, cosine := math.Sincos(2 * math.Pi * float64(i[1]) / n)
			return []float64{cosine, sine}[i[2]] * scale[i[2]], fftError * scale[0]
		})
	}
}

func TestInverseRealFFTIgnoresWhatNoRealSignalHas(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	for _, n := range []int{2, 2 * 17} {
		values, shape := random(1, 1), []int{2, n/2 + 1, 3, 2}
		x := g.array(F32, shape, layout{}, func(i []int) float64 { return values(i) + 1e9*float64(oneIf(i[3] == 1 && i[1]%(n/2) == 0)) })
		g.computes(F32, []int{2, n, 3}, func(r *pipeline.Recorder) Tensor { return InverseRealFFT(r, x.Tensor, 1, n) },
			inverseRealFFT.reference(g.array(F32, shape, layout{}, random(1, 1)), 1, n))
	}
}

func TestFFTKeepsNaNToItsSignal(t *testing.T) {
	g, values := newRig(t), random(1, 1)
	x := g.array(F32, []int{3, 60, 2}, layout{}, func(i []int) float64 { return []float64{values(i), math.NaN()}[oneIf(i[0] == 1)] })
	g.transforms(forwardFFT, x, 1, 60)
}

func TestFFTIntoItsOperand(t *testing.T) {
	g := newRig(t)
	x := g.array(F32, []int{33, 60, 2}, layout{}, random(1, 1))
	g.run(func(r *pipeline.Recorder) { FFT(r, x.Tensor, 1).Into(r, x.Tensor) })
	g.holds(x, forwardFFT.reference(x, 1, 60))
}

func TestFFTOnAMinimalDevice(t *testing.T) {
	inShareOf(t, lavapipe)
	checkFFTCases(t, []fftCase{{forwardRealFFT, F16, []int{3, 4096}, 1, layout{}}, {inverseRealFFT, F32, []int{8192}, 0, layout{}}},
		scoriatest.Simulate(t, scoriatest.Minimal))
}

func TestFFTUnderSmallBudgets(t *testing.T) {
	t.Run("one signal is larger", func(t *testing.T) {
		inShareOf(t, lavapipeConda)
		withSmallBudgets(t, fftCase{forwardFFT, F32, []int{1 << 16}, 0, layout{offset: 2}}.check, fftCase{inverseRealFFT, F32, []int{8209}, 0, layout{}}.check)
	})
	t.Run("the batch is larger", func(t *testing.T) {
		inShareOf(t, lavapipe)
		withSmallBudgets(t, fftCase{forwardRealFFT, F16, []int{64, 1031}, 0, layout{}}.check, fftCase{forwardFFT, F32, []int{700, 60}, 1, layout{}}.check)
	})
}

func TestFFTOfABatchCrossesTheLinkOnce(t *testing.T) {
	inShareOf(t, lavapipe)
	const budget, signals, n = 2 << 20, 48, 8192
	g := newRig(t, scoria.WithBudget(budget))
	x, y := g.array(F32, []int{signals, n, 2}, layout{}, random(1, 1)), g.array(F32, []int{signals, n, 2}, layout{}, nil)
	before := g.Memory().Stats().UploadedBytes
	g.run(func(r *pipeline.Recorder) { FFT(r, x.Tensor, 1).Into(r, y.Tensor) })
	assert.LessOrEqual(t, g.Memory().Stats().UploadedBytes-before, x.Range().Size, "what is between the two passes left the device")
	g.holds(y, forwardFFT.reference(x, 1, n))
}

func TestFFTBeyondTheBindingRange(t *testing.T) {
	inShareOf(t, lavapipe)
	device := simulate.Minimal()
	device.Limits.StorageBindingBytes = 64 << 10
	checkFFTCases(t, []fftCase{{forwardFFT, F32, []int{1 << 14}, 0, layout{}}, {inverseRealFFT, F32, []int{16, 2100}, 0, layout{}}}, testrig.Simulate(t, device))
}

func TestFFTTakesFewPasses(t *testing.T) {
	g := newRig(t)
	for n, most := range map[int]int64{1000: 1, 2048: 1, 1009: 2, 1 << 16: 2, 1 << 20: 3} { // a prime also transforms its chirp
		summary, err := g.Runtime().Summarize(func(r *pipeline.Recorder) { FFT(r, placeholder(F32, 4, n, 2), 1).Into(r, placeholder(F32, 4, n, 2)) })
		require.NoError(t, err)
		assert.LessOrEqual(t, summary.Steps, most, "of %d points", n)
	}
}

func TestTurnFractionHas96Bits(t *testing.T) {
	for _, n := range []uint32{2, 34, 2 * 1_000_003, 1<<31 - 2, 1 << 31} {
		want := new(big.Int).Div(new(big.Int).Lsh(big.NewInt(1), 96), big.NewInt(int64(n)))
		words := turnFraction(n, false)
		assert.Equal(t, fmt.Sprintf("%024x", want), fmt.Sprintf("%08x%08x%08x", words[0], words[1], words[2]))
	}
}

func TestFFTRefusesMistakes(t *testing.T) {
	g, x := newRig(t), placeholder(F32, 4, 5, 2)
	for message, body := range map[string]func(r *pipeline.Recorder){
		"FFT of f32[4 3]: complex numbers need":                func(r *pipeline.Recorder) { FFT(r, placeholder(F32, 4, 3), 0) },
		"InverseFFT of f32[2]: complex numbers need":           func(r *pipeline.Recorder) { InverseFFT(r, placeholder(F32, 2), 0) },
		"cannot be transformed; the one before it is -2":       func(r *pipeline.Recorder) { FFT(r, x, -1) },
		"it has no axis 3":                                     func(r *pipeline.Recorder) { FFT(r, x, 3) },
		"RealFFT of f32[]: it has no axis -1":                  func(r *pipeline.Recorder) { RealFFT(r, placeholder(F32), -1) },
		"10 real numbers have 6 frequencies, and axis 1 has 5": func(r *pipeline.Recorder) { InverseRealFFT(r, x, -2, 10) },
		"the length -8 is negative":                            func(r *pipeline.Recorder) { InverseRealFFT(r, x, 1, -8) },
		"the shape has 65 axes":                                func(r *pipeline.Recorder) { RealFFT(r, placeholder(F32, make([]int, maxAxes)...), 0) },
		fmt.Sprint("may be at most ", longestFFT):              func(r *pipeline.Recorder) { RealFFT(r, placeholder(F32, longestFFT+1), 0) },
	} {
		g.refuses(message, body)
	}
	for _, dtype := range []DType{F64, I32, U8, Bool} {
		g.refuses("takes only that, f16 and bf16; Cast first", func(r *pipeline.Recorder) { RealFFT(r, placeholder(dtype, 8), 0) })
	}
}
