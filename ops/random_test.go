package ops

import (
	"math"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// threefryOf has the first word of each pair in the low bits.
func threefryOf(key, counter uint64) uint64 {
	schedule := []uint32{uint32(key), uint32(key >> 32), uint32(key) ^ uint32(key>>32) ^ 0x1bd11bda}
	a, b := uint32(counter), uint32(counter>>32)
	for round := 0; ; round++ {
		if injection := round / 4; round%4 == 0 {
			a, b = a+schedule[injection%3], b+schedule[(injection+1)%3]+uint32(injection)
		}
		if round == 20 {
			return uint64(b)<<32 | uint64(a)
		}
		a += b
		b = bits.RotateLeft32(b, []int{13, 15, 26, 6, 17, 29, 16, 24}[round%8]) ^ a
	}
}

func uniformOf(d DType, bits uint64) float64 {
	precision, _ := formatOf(d)
	return math.Ldexp(float64(bits>>(64-precision)), -precision)
}

// normalOf gives a value, and by how much the device's may differ.
func normalOf(d DType, bits uint64) (value, bound float64) {
	radius := math.Sqrt(-2 * math.Log((float64(bits>>32)+0.5)/(1<<32)))
	value = radius * math.Cos(2*math.Pi*float64(int32(bits))/(1<<32))
	return value, 8*min(roundoff(d), roundoff(F32))*radius + roundoff(d)*max(math.Abs(value), 0x1p-14)
}

type randomOperation func(*pipeline.Recorder, Tensor, DType, ...int) (values, next Tensor)

func drawing(draw randomOperation, state Tensor, d DType, shape ...int) func(*pipeline.Recorder) Tensor {
	return func(r *pipeline.Recorder) Tensor {
		values, _ := draw(r, state, d, shape...)
		return values
	}
}

// The vectors are those of Random123's kat_vectors for threefry2x32 with 20 rounds.
func TestRandomBitsHaveTheKnownAnswers(t *testing.T) {
	g := newRig(t)
	for _, c := range []struct{ key, counter, want uint64 }{
		{0, 0, 0x99ba4efe_6b200159},
		{math.MaxUint64, math.MaxUint64, 0xbb002be7_1cb996fc},
		{0x03707344_13198a2e, 0x85a308d3_243f6a88, 0x483df7a0_c4923a9c},
	} {
		require.Equal(t, c.want, threefryOf(c.key, c.counter))
		state := g.vectorOfBits(U64, []uint64{c.key, c.counter})
		g.gives(func(r *pipeline.Recorder) []outcome {
			values, next := RandomBits(r, state.Tensor, U64, 3, 7)
			return []outcome{
				sameBits("the bits", U64, values, func(i int) uint64 { return threefryOf(c.key, c.counter+uint64(i)) }),
				sameBits("the next state", U64, next, func(i int) uint64 { return []uint64{c.key, c.counter + 21}[i] }),
			}
		})
	}
}

// Its counter carries into the upper word.
const drawKey, drawCounter = 0x0123456789abcdef, 1<<32 - 100

func drawnAt(i int) uint64 { return threefryOf(drawKey, drawCounter+uint64(i)) }

func TestRandomFloats(t *testing.T) {
	eachType(t, everyFloatType, func(g rig, d DType) {
		const count = 20000
		state := g.vectorOfBits(U64, []uint64{drawKey, drawCounter})
		g.computes(d, []int{count}, drawing(RandomUniform, state.Tensor, d, count), func(i []int) (float64, float64) { return uniformOf(d, drawnAt(i[0])), 0 })

		normals := g.output(d, []int{count})
		g.run(func(r *pipeline.Recorder) { drawing(RandomNormal, state.Tensor, d, count)(r).Into(r, normals.Tensor) })
		g.holds(normals, func(i []int) (float64, float64) { return normalOf(d, drawnAt(i[0])) })
		var sorted []float64
		for _, x := range g.readBits(normals) {
			sorted = append(sorted, numberOf(d, x))
		}
		slices.Sort(sorted)
		for i, x := range sorted { // Kolmogorov and Smirnov's test, which one sample in a hundred fails
			require.InDelta(g.t, math.Erfc(-x/math.Sqrt2)/2, float64(i)/count, 1.63/math.Sqrt(count))
		}
	})
}

// These counters give the least and the greatest radius that the first 2²⁵ have.
func TestRandomNormalAtItsEnds(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	for _, counter := range []uint64{600802, 17773145} {
		bits, state := threefryOf(0, counter), g.vectorOfBits(U64, []uint64{0, counter})
		require.Less(t, min(bits, ^bits)>>32, uint64(256))
		g.computes(F32, nil, drawing(RandomNormal, state.Tensor, F32), func([]int) (float64, float64) { return normalOf(F32, bits) })
	}
}

func TestRandomValuesDependOnlyOnTheirPlace(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const rows, columns = 301, 211
	for _, options := range [][]scoria.Option{{scoria.WithBudget(smallBudget)}, {scoria.WithBudget(smallBudget), scoria.WithStrategy(memory.Conservative), scoria.WithoutFusion()}} {
		g := newRig(t, options...)
		state := g.vectorOfBits(U64, []uint64{drawKey, drawCounter})
		g.computes(I16, []int{columns, rows - 1}, func(r *pipeline.Recorder) Tensor {
			return drawing(RandomBits, state.Tensor, I16, rows, columns)(r).Slice(0, 1, rows).T()
		}, func(i []int) (float64, float64) { return float64(int16(drawnAt((i[1]+1)*columns + i[0]))), 0 })
	}
}

func TestDropoutIsOneDispatchAndDrawsAnew(t *testing.T) {
	inShareOf(t, swiftShader)
	g, given := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal)), pipeline.NewBinding[[2]uint64]("state")
	x, kept := g.randomElements(F32, layout{}, 33, 31), g.vectorOfBits(U64, []uint64{drawKey, drawCounter})
	out := g.array(F32, x.shape, layout{}, nil)
	for _, isKept := range []bool{false, true} {
		p, err := g.Record(func(r *pipeline.Recorder) {
			state := []Tensor{NewTensor(given, U64, 2), kept.Tensor}[oneIf(isKept)]
			chance, next := RandomUniform(r, state, F32, x.shape...)
			if isKept {
				next.Into(r, state)
			}
			Select(r, Less(r, chance, Full(r, F32, 0.5)), Full(r, F32, 0), Affine(r, x.Tensor, 2, 0)).Into(r, out.Tensor)
		})
		require.NoError(t, err)
		plan, err := p.Plan()
		require.NoError(t, err)
		assert.Equal(t, 1+oneIf(isKept), strings.Count(plan.String(), "element_plain/"), plan.String())
		for first := 0; first < 3*33*31; first += 33 * 31 {
			require.NoError(t, p.Run(t.Context(), []pipeline.Arg{given.With([2]uint64{drawKey, drawCounter + uint64(first)})}[oneIf(isKept):]...))
			g.holds(out, func(i []int) (float64, float64) { return 2 * x.at(i...) * float64(drawnAt(first+i[0]*31+i[1])>>63), 0 })
		}
		require.NoError(t, p.Close())
	}
}

func TestRandomRefusals(t *testing.T) {
	g, state := newRig(t), placeholder(U64, 2)
	for message, body := range map[string]func(*pipeline.Recorder){
		"RandomBits of u32[2]: the state must be u64[2]":     func(r *pipeline.Recorder) { RandomBits(r, placeholder(U32, 2), U32) },
		"RandomNormal of u64[1 2]: the state must be u64[2]": func(r *pipeline.Recorder) { RandomNormal(r, state.Reshape(1, 2), F32) },
		"it gives only integers, not bool":                   func(r *pipeline.Recorder) { RandomBits(r, state, Bool) },
		"it gives only floats, not q4_0":                     func(r *pipeline.Recorder) { RandomUniform(r, state, Q4_0) },
		"the shape is negative":                              func(r *pipeline.Recorder) { RandomNormal(r, state, F32, 2, -1) },
	} {
		g.refuses(message, body)
	}
	values, next := RandomBits(nil, state, U32)
	assert.ErrorContains(t, values.err, "the recorder is nil")
	assert.ErrorContains(t, next.err, "the recorder is nil")
}
