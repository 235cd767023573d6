package ops

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/pipeline"
)

// A float64 cannot hold every element, so these tests go by bits, as bitsOf reads them: with the sign extended.

var (
	integerTypes = []DType{I8, U8, I16, U16, I32, U32, I64, U64}
	plainTypes   = append([]DType{F32, F16, BF16, F64, Bool}, integerTypes...)
)

// computable leaves out F64 on a device without it.
func (g rig) computable(dtypes []DType) []DType {
	return slices.DeleteFunc(slices.Clone(dtypes), func(d DType) bool { return d == F64 && !g.Info().Features.Float64 })
}

// eachType deals the types out among the drivers, differently for each seed. SwiftShader has no F64.
func eachType(t *testing.T, dtypes []DType, test func(g rig, d DType)) {
	first := int(seed.Shared(t) % uint64(len(share.Drivers)))
	for i, d := range dtypes {
		t.Run(d.String(), func(t *testing.T) {
			driver := share.Drivers[(first+i)%len(share.Drivers)]
			if d == F64 && driver == swiftShader {
				driver = lavapipeConda
			}
			inShareOf(t, driver)
			g := newRig(t)
			if d == F64 && !g.Info().Features.Float64 {
				t.Skip("the device has no f64")
			}
			test(g, d)
		})
	}
}

// wrapped keeps the bits that a type has.
func wrapped(d DType, x uint64) uint64 { return bitsOf(d, binary.LittleEndian.AppendUint64(nil, x)) }

func numberOf(d DType, x uint64) float64 { return decode(d, binary.LittleEndian.AppendUint64(nil, x)) }

func bitsFor(d DType, x float64) uint64 {
	var bytes [8]byte
	encode(d, bytes[:], x)
	return bitsOf(d, bytes[:])
}

// formatOf gives a float type's significant bits, and its least normal number.
func formatOf(d DType) (precision int, leastNormal float64) {
	return -math.Ilogb(roundoff(d)), map[DType]float64{F32: 0x1p-126, F16: 0x1p-14, BF16: 0x1p-126, F64: 0x1p-1022}[d]
}

// nearest rounds once, ties to even.
func nearest(d DType, x float64) uint64 {
	if precision, leastNormal := formatOf(d); !math.IsInf(x, 0) && !math.IsNaN(x) {
		last := math.Ilogb(max(math.Abs(x), leastNormal)) + 1 - precision
		x = math.Ldexp(math.RoundToEven(math.Ldexp(x, -last)), last)
	}
	return bitsFor(d, x)
}

// castBits is what Cast should give.
func castBits(to, from DType, x uint64) uint64 {
	number := numberOf(from, x)
	switch least, beyond := to.row().Range(); {
	case to == Bool:
		return uint64(oneIf(number != 0))
	case to.isInteger() && !from.row().IsFloat():
		return wrapped(to, x)
	case to.isInteger() && math.IsNaN(number):
		return 0
	case to.isInteger() && number >= beyond:
		return wrapped(to, bitsFor(to, least)-1)
	case to.isInteger():
		return bitsFor(to, math.Trunc(max(number, least)))
	case from.isInteger() && to != F64: // what float64 would round away is kept as one bit
		if number < 0 {
			x = -x
		}
		dropped := max(bits.Len64(x)-53, 0)
		number = math.Copysign(math.Ldexp(float64(x>>dropped|uint64(oneIf(x>>dropped<<dropped != x))), dropped), number)
	}
	return nearest(to, number)
}

// integerEdges lie around the ends of each width and the carries between words. Some random ones of any length follow.
func integerEdges(d DType) (all []uint64) {
	if d == Bool {
		return []uint64{0, 1}
	}
	source, width := rand.New(rand.NewPCG(1, 2)), uint64(d.row().Bits())
	for _, x := range []uint64{0, 1, 2, 3, 7, 31, 32, 33, 100, width - 1, width, width + 1, 1<<24 + 1, 1<<32 - 1, 1 << 32, 1<<32 + 1, 1<<(width-1) - 1, 1 << (width - 1)} {
		all = append(all, wrapped(d, x), wrapped(d, -x))
	}
	for i := range uint64(12) {
		all = append(all, wrapped(d, source.Uint64()>>(64-width+i*i*width/144)))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// everyPair is in whole quads, for the shortest kernel.
func everyPair[T any](values []T) (first, second []T) {
	for i := 0; i < len(values)*len(values) || i%8 != 0; i++ {
		first, second = append(first, values[i/len(values)%len(values)]), append(second, values[i%len(values)])
	}
	return first, second
}

func (g rig) vectorOfBits(d DType, values []uint64) array {
	a := g.array(d, []int{len(values)}, layout{guards: 4}, nil)
	for i, x := range values {
		copy(a.element(a.host, []int{i}), binary.LittleEndian.AppendUint64(nil, x))
	}
	require.NoError(g.t, a.buffer.Write(g.t.Context(), 0, a.host))
	return a
}

// readBits returns the elements of an array on the device, and checks that the rest of its buffer is as it was.
func (g rig) readBits(a array) (all []uint64) {
	g.t.Helper()
	bytes := make([]byte, len(a.host))
	require.NoError(g.t, a.buffer.Read(g.t.Context(), 0, bytes))
	for index := range indices(a.shape) {
		all = append(all, bitsOf(a.dtype, a.element(bytes, index)))
		copy(a.element(bytes, index), a.element(a.host, index))
	}
	require.True(g.t, slices.Equal(bytes, a.host), "bytes outside %v were written", a)
	return all
}

// outcome is a result with a test for each of its elements, in row-major order, which returns what it wanted.
type outcome struct {
	name   string
	dtype  DType
	result Tensor
	judge  func(i int, got uint64) (want uint64, isRight bool)
}

// sameBits takes any NaN for another.
func sameBits(name string, d DType, result Tensor, want func(i int) uint64) outcome {
	return outcome{name, d, result, func(i int, got uint64) (uint64, bool) {
		want := wrapped(d, want(i))
		return want, got == want || math.IsNaN(numberOf(d, got)) && math.IsNaN(numberOf(d, want))
	}}
}

// gives runs many operations as one program, in which those of the same inputs share a few kernels. The inputs are vectors, and only for messages.
func (g rig) gives(body func(*pipeline.Recorder) []outcome, inputs ...array) {
	g.t.Helper()
	var outcomes []outcome
	var outputs []array
	g.run(func(r *pipeline.Recorder) {
		outcomes = body(r)
		require.NoError(g.t, r.Err())
		for i, o := range outcomes {
			outputs = append(outputs, g.array(o.dtype, o.result.shape, layout{offset: 256, guards: 8}, nil))
			o.result.Into(r, outputs[i].Tensor)
		}
	})
	for number, o := range outcomes {
		for i, got := range g.readBits(outputs[number]) {
			if want, isRight := o.judge(i, got); !isRight {
				var arguments []any
				for _, in := range inputs {
					arguments = append(arguments, in.at(i))
				}
				g.t.Errorf("element %d of %s%v is %v (%#x), not %v (%#x)", i, o.name, arguments, numberOf(o.dtype, got), got, numberOf(o.dtype, want), want)
				break
			}
		}
	}
}
