package ops

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

var everyReduction = []Reduction{
	ReduceSum, ReduceMean, ReduceProduct, ReduceMin, ReduceMax, ReduceAny, ReduceAll, ReduceBitwiseAnd, ReduceBitwiseOr, ReduceBitwiseXor,
}

func (how Reduction) takes(d DType) bool { return how < ReduceBitwiseAnd || !d.row().IsFloat() }

func (how Reduction) typeFor(d DType) DType {
	switch {
	case how == ReduceAny || how == ReduceAll:
		return Bool
	case how == ReduceMean && d != F64:
		return F32
	case how <= ReduceProduct:
		return sumType(d)
	}
	return d
}

// compareBits takes bits as bitsOf reads them, and no NaN.
func compareBits(d DType, a, b uint64) int {
	switch {
	case d.row().IsFloat():
		return cmp.Compare(numberOf(d, a), numberOf(d, b))
	case d.row().IsSigned():
		return cmp.Compare(int64(a), int64(b))
	}
	return cmp.Compare(a, b)
}

// runningFold is the oracle of a line so far.
type runningFold struct {
	how               Reduction
	of                DType
	count, best       int
	bits              uint64
	number, magnitude float64
}

func newRunningFold(how Reduction, of DType) *runningFold {
	f := &runningFold{how: how, of: of}
	if how == ReduceProduct || how == ReduceAll || how == ReduceBitwiseAnd && of == Bool {
		f.bits, f.number = 1, 1
	} else if how == ReduceBitwiseAnd {
		f.bits = math.MaxUint64
	}
	return f
}

func (f *runningFold) add(x uint64) {
	switch number := numberOf(f.of, x); f.how {
	case ReduceSum, ReduceMean:
		f.bits, f.number, f.magnitude = f.bits+x, f.number+number, f.magnitude+math.Abs(number)
	case ReduceProduct:
		f.bits, f.number = f.bits*x, f.number*number
	case ReduceMin, ReduceMax:
		isBetter := compareBits(f.of, x, f.bits) == 1-2*oneIf(f.how == ReduceMin)
		if f.count == 0 || !math.IsNaN(f.number) && (isBetter || math.IsNaN(number)) {
			f.bits, f.number, f.best = x, number, f.count
		}
	case ReduceAny:
		f.bits |= uint64(oneIf(number != 0))
	case ReduceAll:
		f.bits &= uint64(oneIf(number != 0))
	case ReduceBitwiseAnd:
		f.bits &= x
	case ReduceBitwiseOr:
		f.bits |= x
	case ReduceBitwiseXor:
		f.bits ^= x
	}
	f.count++
}

// exactBits is the result, if that is no float.
func (f *runningFold) exactBits() uint64 { return wrapped(f.how.typeFor(f.of), f.bits) }

func (f *runningFold) result() (want, bound float64) {
	d := f.how.typeFor(f.of)
	switch sumError := sumTolerance / roundoff(F32) * roundoff(d) * f.magnitude; {
	case !d.row().IsFloat():
		return numberOf(d, f.exactBits()), 0
	case f.how == ReduceMean:
		return f.number / float64(f.count), sumError / float64(f.count)
	case f.how == ReduceProduct:
		return f.number, 2 * float64(f.count) * roundoff(d) * math.Abs(f.number)
	default:
		return f.number, sumError
	}
}

func (a array) bitsAt(index ...int) uint64 { return bitsOf(a.dtype, a.element(a.host, index)) }

// foldsOver gives the oracle of each result of a reduction, or with keepsAxes, of a scan. The axes are in order.
func foldsOver(x array, how Reduction, axes []int, keepsAxes bool) (shape []int, at func(index []int) *runningFold) {
	without := func(all []int) []int {
		all = slices.Clone(all)
		for _, axis := range slices.Backward(axes) {
			all = slices.Delete(all, axis, axis+1)
		}
		return all
	}
	numberIn := func(shape, index []int) (number int) {
		for axis, i := range index {
			number = number*shape[axis] + i
		}
		return number
	}
	shape = without(x.shape)
	folds, running := slices.Repeat([]runningFold{*newRunningFold(how, x.dtype)}, countOf(shape)), []runningFold(nil)
	for index := range indices(x.shape) {
		f := &folds[numberIn(shape, without(index))]
		if f.add(x.bitsAt(index...)); keepsAxes {
			running = append(running, *f)
		}
	}
	if keepsAxes {
		shape, folds = x.shape, running
	}
	return shape, func(index []int) *runningFold { return &folds[numberIn(shape, index)] }
}

// folds also holds 64-bit integers to the bits that a float64 lacks.
func (g rig) folds(d DType, shape []int, op func(*pipeline.Recorder) Tensor, at func([]int) *runningFold) {
	g.t.Helper()
	out := g.output(d, shape)
	g.run(func(r *pipeline.Recorder) { op(r).Into(r, out.Tensor) })
	if g.holds(out, func(index []int) (float64, float64) { return at(index).result() }); d == I64 || d == U64 {
		var want []uint64
		for index := range indices(shape) {
			want = append(want, at(index).exactBits())
		}
		require.True(g.t, slices.Equal(want, g.readBits(out)), "the lower bits of %v are wrong", out)
	}
}

func (g rig) reducesOver(how Reduction, x array, axes ...int) {
	g.t.Helper()
	sorted := slices.Sorted(slices.Values(axes))
	if len(axes) == 0 {
		sorted = firstAxes(len(x.shape))
	}
	shape, at := foldsOver(x, how, sorted, false)
	g.folds(how.typeFor(x.dtype), shape, func(r *pipeline.Recorder) Tensor { return Reduce(r, x.Tensor, how, axes...) }, at)
}

func (g rig) scansBy(how Reduction, x array, axis int) {
	g.t.Helper()
	shape, at := foldsOver(x, how, []int{axis}, true)
	g.folds(how.typeFor(x.dtype), shape, func(r *pipeline.Recorder) Tensor { return PrefixReduce(r, x.Tensor, how, axis) }, at)
}

// findsBest checks ArgMin or ArgMax.
func (g rig) findsBest(how Reduction, x array, axis int) {
	g.t.Helper()
	shape, at := foldsOver(x, how, []int{axis}, false)
	g.computes(U32, shape, func(r *pipeline.Recorder) Tensor {
		return reductions[toArgMin+oneIf(how == ReduceMax)](r, x.Tensor, axis)
	}, func(index []int) (float64, float64) { return float64(at(index).best), 0 })
}

// termsFor gives elements of which lines of about n do not all come to the same: few that decide, amid those that change little.
func (g rig) termsFor(how Reduction, d DType, shape []int, l layout, n int) array {
	a, source := g.array(d, shape, l, nil), rand.New(rand.NewPCG(uint64(how), uint64(d)))
	for index := range indices(shape) {
		x, isRare := source.Uint64(), source.IntN(n) == 0
		switch {
		case how == ReduceAny, how == ReduceMax && d == Bool, how == ReduceBitwiseOr && d == Bool:
			x = bitsFor(d, float64(oneIf(isRare)*-64))
		case how == ReduceAll, d == Bool && (how == ReduceMin || how == ReduceProduct || how == ReduceBitwiseAnd):
			x = bitsFor(d, float64(oneIf(!isRare)*64))
		case d == Bool:
			x %= 2
		case how == ReduceProduct && d.row().IsFloat():
			x = bitsFor(d, math.Exp(source.NormFloat64()/64)*float64(1-2*source.IntN(2)))
		case d.row().IsFloat():
			x = bitsFor(d, source.NormFloat64())
		case how == ReduceProduct:
			x |= 1
		case how == ReduceBitwiseAnd:
			x = ^(x & source.Uint64() * uint64(oneIf(isRare)))
		case how == ReduceBitwiseOr:
			x = x & source.Uint64() * uint64(oneIf(isRare))
		case how == ReduceMin || how == ReduceMax:
			x &= 3<<62 | math.MaxUint32 // so that the lower word decides
		}
		for i, element := 0, a.element(a.host, index); i < len(element); i++ {
			element[i] = byte(x >> (8 * i))
		}
	}
	require.NoError(g.t, a.buffer.Write(g.t.Context(), 0, a.host))
	return a
}

// forcing makes a family take one of the variants that the device can run, until the test ends.
func forcing(g rig, f *catalog.Family[rows.Tile], turn int) {
	key, variants := catalog.Key(f.Name, ""), f.Runnable(g.Info())
	g.Runtime().Choose(key, variants[turn%len(variants)].String())
	g.t.Cleanup(func() { g.Runtime().Choose(key, "") })
}

// A sampled run gives each type two reductions, a scan and an index.
func TestReductionsOfEveryType(t *testing.T) {
	cases := []lineCase{
		{shape: []int{7, 200}, axis: 1}, {shape: []int{3, 1025}, axis: 1, layout: layout{offset: 1, gap: 2}},
		{shape: []int{31, 33}}, {shape: []int{2, 20_000}, axis: 1},
	}
	eachType(t, plainTypes, func(g rig, d DType) {
		turn := int(seed.Shared(g.t)%(1<<16)) + slices.Index(plainTypes, d)
		suited := slices.DeleteFunc(slices.Clone(everyReduction), func(how Reduction) bool { return !how.takes(d) })
		for i, how := range suited {
			forcing(g, rows.Reduce, turn+i)
			forcing(g, rows.Scan, turn+i)
			isDrawn := func(shift, among int) bool { return g.isThorough() || (i+turn+shift)%among == 0 }
			operand := func(shift int) (array, int) {
				c := cases[(turn/3+i+shift)%len(cases)]
				return g.termsFor(how, d, c.shape, c.layout, c.shape[c.axis]), c.axis
			}
			if isDrawn(0, len(suited)) || isDrawn(3, len(suited)) {
				x, axis := operand(0)
				g.reducesOver(how, x, axis)
			}
			if isDrawn(5, len(suited)) && how != ReduceMean {
				x, axis := operand(1)
				g.scansBy(how, x, axis)
			}
			if isDrawn(0, 2) && (how == ReduceMin || how == ReduceMax) {
				x, axis := operand(2)
				g.findsBest(how, x, axis)
			}
		}
	})
}

func TestSpecialValuesOfEveryFloatType(t *testing.T) {
	eachType(t, []DType{F32, F16, BF16, F64}, func(g rig, d DType) {
		x := specialLines(g, d, 8)
		g.scansBy(ReduceMax, x, 1)
		if g.reducesOver(ReduceMin, x, 1); g.isThorough() {
			g.findsBest(ReduceMax, x, 1)
			g.reducesOver(ReduceAny, x, 1)
			g.reducesOver(ReduceAll, x, 1)
		}
	})
}

func TestReductionsOverSeveralAxes(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	images := g.termsFor(ReduceSum, F32, []int{5, 3, 7, 8}, layout{}, 1)
	g.reducesOver(ReduceMean, images, 3, 0, 2)
	g.reducesOver(ReduceMax, images)
	g.reducesOver(ReduceSum, g.termsFor(ReduceSum, I16, []int{2, 3, 4, 5, 6, 7}, layout{offset: 1, gap: 1, transposed: true}, 1), 1, 3, 4)
	g.reducesOver(ReduceBitwiseXor, g.termsFor(ReduceSum, U8, []int{33, 2, 1025}, layout{}, 1), 0, 2)
	g.reducesOver(ReduceProduct, g.termsFor(ReduceProduct, F16, nil, layout{}, 1))
	shape, at := foldsOver(images, ReduceMean, []int{0, 2, 3}, false)
	g.inSteps(1, F32, shape, func(r *pipeline.Recorder) Tensor { return Reduce(r, images.Tensor, ReduceMean, 0, -2, -1) },
		func(index []int) (float64, float64) { return at(index).result() })
}

func TestReductionsOfNothing(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	for how, d := range map[Reduction]DType{ReduceProduct: F16, ReduceAll: F32, ReduceAny: U8, ReduceBitwiseAnd: I8, ReduceBitwiseXor: Bool} {
		g.reducesOver(how, g.array(d, []int{2, 3, 0}, layout{}, nil), 0, 2)
	}
}

// Of eight axes that lie unevenly, the numbers do not all fit the push constants.
func TestReductionsOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	x := g.termsFor(ReduceSum, I64, slices.Repeat([]int{3}, 8), layout{}, 1).view(func(t Tensor) Tensor {
		return t.Transpose(0, 6).Transpose(2, 4).Transpose(1, 5).Slice(3, 1, 3)
	})
	g.reducesOver(ReduceSum, x, 1, 3, 4, 7)
	g.scansBy(ReduceMax, g.termsFor(ReduceMax, U64, []int{2, 1025}, layout{}, 1), 1)
}

func TestReductionsOfF64NeedTheFeature(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	if g.Info().Features.Float64 {
		t.Skip("the device has f64")
	}
	for _, along := range append(reductions, PrefixSum) {
		assert.ErrorIs(t, g.onlyRecords(func(r *pipeline.Recorder) { along(r, placeholder(F64, 3), 0) }), errors.ErrUnsupported)
	}
}

func TestOtherTypesAndAxesBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		g.reducesOver(ReduceSum, g.termsFor(ReduceSum, U8, []int{5, 3, 20_001}, layout{}, 1), 0, 2)
		g.findsBest(ReduceMin, g.termsFor(ReduceMin, I64, []int{overBudget / 4}, layout{}, 1), 0)
	}, func(g rig) {
		g.scansBy(ReduceMax, g.array(F16, []int{overBudget}, layout{}, func(i []int) float64 { return float64(i[0]/100*(1-2*(i[0]/9000%2)) - 900) }), 0)
	})
}

func TestReduceRefuses(t *testing.T) {
	g, x := newRig(t), placeholder(F32, 2, 3, 0)
	g.refuses("Reduce of f32[2 3 0]: axis 1 is named twice", func(r *pipeline.Recorder) { Reduce(r, x, ReduceSum, 1, -2) })
	g.refuses("it has no axis 3", func(r *pipeline.Recorder) { Reduce(r, x, ReduceSum, 0, 3) })
	g.refuses("axis 2 is empty", func(r *pipeline.Recorder) { Reduce(r, x, ReduceMax) })
	g.refuses("there is no reduction 0", func(r *pipeline.Recorder) { Reduce(r, x, 0) })
	g.refuses("there is no reduction 11", func(r *pipeline.Recorder) { PrefixReduce(r, x, ReduceBitwiseXor+1, 0) })
	g.refuses("takes only integers and bool", func(r *pipeline.Recorder) { Reduce(r, x, ReduceBitwiseOr, 0) })
	g.refuses("no running mean", func(r *pipeline.Recorder) { PrefixReduce(r, x, ReduceMean, 0) })
}
