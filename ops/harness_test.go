package ops

import (
	"encoding/binary"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// awkwardSizes lie around the usual widths of vectors, subgroups and workgroups.
var awkwardSizes = []int{0, 1, 7, 31, 33, 200, 257, 1023, 1025}

// rig is a validated device whose helpers fail the test.
type rig struct {
	*scoria.Device
	t testing.TB
	// plans has the text of the plan of each program that ran.
	plans *strings.Builder
}

// newRig opens a device of its own only if there are options.
func newRig(t testing.TB, options ...scoria.Option) rig {
	if len(options) == 0 {
		return rig{sharedDevice.lendTo(t), t, new(strings.Builder)}
	}
	return rig{scoriatest.Open(t, options...), t, new(strings.Builder)}
}

// isThorough is false where each pipeline takes long to compile, so that tests should sample their cases.
func (g rig) isThorough() bool {
	return *exhaustive || g.Info().Type != vk.Software && !testrig.OnACard()
}

const dependsOnTheCard = catalog.CooperativeMatrix | catalog.SubgroupArithmetic | catalog.SubgroupShuffle

// eachVariant runs a test for each variant in this driver's share that the device can run, and fails one that never ran its variant.
func eachVariant[T catalog.Tile](g rig, f *catalog.Family[T], test func(g rig, v catalog.Variant[T])) {
	require.NotEmpty(g.t, f.Runnable(g.Info()))
	key := catalog.Key(f.Name, "")
	defer g.Runtime().Choose(key, "")
	for _, v := range f.Variants {
		g.t.(*testing.T).Run(v.String(), func(t *testing.T) {
			if testrig.OnACard() && !*exhaustive && (!v.Uses(dependsOnTheCard) || !v.Suits(g.Info()) || !v.RunsOn(g.Info())) {
				t.Skip("the card does not take it, or runs it as the driver itself does")
			}
			inShareOf(t, driverOf(f, v))
			if !v.RunsOn(g.Info()) {
				t.Skip("the device lacks a feature or limit")
			}
			forced := rig{g.Device, t, new(strings.Builder)}
			g.Runtime().Choose(key, v.String())
			test(forced, v)
			require.True(t, strings.Contains(forced.plans.String(), v.String()+" "), "no case took the variant")
			if testrig.OnACard() && v.Uses(catalog.CooperativeMatrix) && g.Device == sharedDevice.device.Device {
				sharedDevice.device.RanOnMatrices(v.String())
			}
		})
	}
}

// turnOf says which cases a variant takes in this run. Neighbours take the next ones, so that a family covers them all.
func turnOf[T catalog.Tile](g rig, f *catalog.Family[T], v catalog.Variant[T]) int {
	return place(f, v) + int(seed.Shared(g.t)%(1<<16))
}

// place is the number of a variant in its family.
func place[T catalog.Tile](f *catalog.Family[T], v catalog.Variant[T]) int {
	return slices.Index(f.Variants, v)
}

// indices counts through a shape in row-major order. It reuses its slice.
func indices(shape []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		index, more := make([]int, len(shape)), !slices.Contains(shape, 0)
		for more && yield(index) {
			more = false
			for axis := len(shape) - 1; axis >= 0 && !more; axis-- {
				index[axis] = (index[axis] + 1) % shape[axis]
				more = index[axis] != 0
			}
		}
	}
}

// encode gives an integer type the low bits of x.
func encode(dtype DType, bytes []byte, x float64) {
	var bits uint64
	switch single := math.Float32bits(float32(x)); {
	case dtype == F16:
		bits = uint64(float16.Fromfloat32(float32(x)).Bits())
	case dtype == BF16:
		bits = uint64((single + 0x7fff + single>>16&1) >> 16)
	case dtype == F32:
		bits = uint64(single)
	case dtype == F64:
		bits = math.Float64bits(x)
	case dtype == Bool:
		bits = uint64(oneIf(x != 0))
	case x >= 1<<63:
		bits = uint64(x)
	default:
		bits = uint64(int64(x))
	}
	copy(bytes[:dtype.bytes()], binary.LittleEndian.AppendUint64(nil, bits))
}

// bitsOf reads an element, with its sign extended if it is a signed integer.
func bitsOf(dtype DType, bytes []byte) uint64 {
	var wide [8]byte
	copy(wide[:], bytes[:dtype.bytes()])
	bits, spare := binary.LittleEndian.Uint64(wide[:]), 64-dtype.row().Bits()
	if dtype.row().IsSigned() {
		return uint64(int64(bits) << spare >> spare)
	}
	return bits
}

// decode rounds a 64-bit integer.
func decode(dtype DType, bytes []byte) float64 {
	switch bits := bitsOf(dtype, bytes); {
	case dtype == F16:
		return float64(float16.Frombits(uint16(bits)).Float32())
	case dtype == BF16:
		return float64(math.Float32frombits(uint32(bits) << 16))
	case dtype == F32:
		return float64(math.Float32frombits(uint32(bits)))
	case dtype == F64:
		return math.Float64frombits(bits)
	case dtype.row().IsSigned():
		return float64(int64(bits))
	default:
		return float64(bits)
	}
}

// roundoff is the most that rounding to a type changes a normal number, as a part of it.
func roundoff(dtype DType) float64 {
	return map[DType]float64{F32: 0x1p-24, F16: 0x1p-11, BF16: 0x1p-8, F64: 0x1p-53}[dtype]
}

// array is a tensor with a copy of its buffer on the host.
type array struct {
	Tensor
	host []byte
}

// filler is in every byte of a buffer outside its array: NaN in each float type.
const filler = 0xff

// layout says how an array lies in its buffer, in elements.
type layout struct {
	transposed bool // the last two axes
	offset     int  // before the first line
	gap        int  // after each line
	guards     int  // after the last line
}

// array rounds the values to the type. With no values, all is filler.
func (g rig) array(dtype DType, shape []int, l layout, value func(index []int) float64) array {
	g.t.Helper()
	stored, last := slices.Clone(shape), len(shape)-1
	if l.transposed {
		slices.Reverse(stored[last-1:])
	}
	if l.gap > 0 {
		stored[last] += l.gap
	}
	size, err := byteSize(dtype, stored)
	require.NoError(g.t, err)
	a := array{host: slices.Repeat([]byte{filler}, int(size+int64(l.offset+l.guards)*dtype.bytes()))}
	buffer, err := g.Memory().NewBuffer(int64(len(a.host)), memory.BufferOptions{})
	require.NoError(g.t, err)
	g.t.Cleanup(func() { require.NoError(g.t, buffer.Close()) })
	if a.Tensor = NewTensor(buffer.Range().Section(int64(l.offset)*dtype.bytes(), size), dtype, stored...); l.gap > 0 {
		a.Tensor = a.Slice(last, 0, stored[last]-l.gap)
	}
	if l.transposed {
		a.Tensor = a.T()
	}
	for index := range indices(shape) {
		if value != nil {
			encode(dtype, a.element(a.host, index), value(index))
		}
	}
	require.NoError(g.t, buffer.Write(g.t.Context(), 0, a.host))
	return a
}

func (a array) element(bytes []byte, index []int) []byte {
	at, size := a.offset, a.dtype.bytes()
	for axis, i := range index {
		at += int64(i) * a.strides[axis] * size
	}
	return bytes[at:][:size]
}

// at returns an element as it was uploaded.
func (a array) at(index ...int) float64 { return decode(a.dtype, a.element(a.host, index)) }

// view applies one of the tensor's views, which at then follows.
func (a array) view(change func(Tensor) Tensor) array { return array{change(a.Tensor), a.host} }

// random gives values of either sign below scale, clear of f16's subnormals, which a device may flush.
func random(seed uint64, scale float64) func([]int) float64 {
	source := rand.New(rand.NewPCG(seed, 0))
	return func([]int) float64 { return scale * (0.01 + 0.99*source.Float64()) * float64(1-2*source.IntN(2)) }
}

// reference gives an element of a result, and by how much the device's may differ.
type reference func(index []int) (want, bound float64)

func (g rig) run(body func(*pipeline.Recorder)) {
	g.t.Helper()
	p, err := g.Record(body)
	require.NoError(g.t, err)
	require.NoError(g.t, p.Run(g.t.Context()))
	plan, err := p.Plan()
	require.NoError(g.t, err)
	g.plans.WriteString(plan.String())
	require.NoError(g.t, p.Close())
}

// computes checks an operation's result, written amid guards over poison.
func (g rig) computes(dtype DType, shape []int, op func(*pipeline.Recorder) Tensor, want reference) {
	g.t.Helper()
	out := g.output(dtype, shape)
	g.run(func(r *pipeline.Recorder) { op(r).Into(r, out.Tensor) })
	g.holds(out, want)
}

// output is filled with a number that no test expects.
func (g rig) output(dtype DType, shape []int) array {
	return g.array(dtype, shape, layout{offset: 128, guards: 1024}, func([]int) float64 { return 54321 })
}

// holds checks an array's elements on the device, and that the rest of its buffer is as it was.
func (g rig) holds(a array, want reference) {
	g.t.Helper()
	bytes := make([]byte, len(a.host))
	require.NoError(g.t, a.buffer.Read(g.t.Context(), 0, bytes))
	for index := range indices(a.shape) {
		got := decode(a.dtype, a.element(bytes, index))
		value, bound := want(index)
		right := math.Abs(got-value) <= bound
		if math.IsNaN(value) || math.IsInf(value, 0) {
			right = got == value || math.IsNaN(value) && math.IsNaN(got)
		}
		if !right {
			g.t.Fatalf("element %v of %v is %v, not %v ± %v", index, a, got, value, bound)
		}
		copy(a.element(bytes, index), a.element(a.host, index))
	}
	require.True(g.t, slices.Equal(bytes, a.host), "bytes outside %v were written", a)
}

// refuses checks that a recording fails with a message.
func (g rig) refuses(message string, body func(*pipeline.Recorder)) {
	g.t.Helper()
	_, err := g.Record(body)
	require.ErrorContains(g.t, err, message)
}

// placeholder is a tensor that can be recorded but has no memory.
func placeholder(dtype DType, shape ...int) Tensor {
	size, _ := byteSize(dtype, shape)
	return NewTensor(memory.Placeholder(size, memory.State, "x"), dtype, shape...)
}
