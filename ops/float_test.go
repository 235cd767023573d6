package ops

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-gpu/scoria/pipeline"
)

var everyFloatType = []DType{F32, F16, BF16, F64}

func allNearest(d DType, values ...float64) (all []uint64) {
	for _, x := range values {
		all = append(all, nearest(d, x))
	}
	return all
}

// withinUnits allows some units in the last place of the nearest float, and that a subnormal is flushed.
func withinUnits(name string, d DType, result Tensor, units float64, want func(i int) float64) outcome {
	precision, leastNormal := formatOf(d)
	return outcome{name, d, result, func(i int, got uint64) (uint64, bool) {
		bits := nearest(d, want(i))
		x, y := numberOf(d, got), numberOf(d, bits)
		if math.IsNaN(y) || math.IsInf(y, 0) {
			return bits, x == y || math.IsNaN(x) && math.IsNaN(y)
		}
		unit := math.Ldexp(1, math.Ilogb(max(math.Abs(y), leastNormal))+1-precision)
		return bits, math.Abs(x-y) <= units*unit || x == 0 && math.Abs(y) < leastNormal
	}}
}

func signOf(x float64) float64 { return math.Copysign(min(math.Ceil(math.Abs(x)), 1), x) }

func TestExactOperationsOnFloats(t *testing.T) {
	eachType(t, everyFloatType, func(g rig, d DType) {
		p := g.pairsOf(d, allNearest(d, append([]float64{7.3, -0.123, 65504, 1<<52 + 1, -(1<<51 + 0.5), 0.49999999999999994}, specialFloats...)...))
		g.gives(func(r *pipeline.Recorder) []outcome {
			a, b := p.a.Tensor, p.b.Tensor
			rounds := func(name string, result Tensor, want func(a, b float64) float64) outcome {
				return withinUnits(name, d, result, 0, func(i int) float64 { return want(p.a.at(i), p.b.at(i)) })
			}
			maps := func(name string, result Tensor, want func(float64) float64) outcome {
				return sameBits(name, d, result, func(i int) uint64 { return bitsFor(d, want(p.a.at(i))) })
			}
			return append(p.outcomes(r, U32, comparisonsIn(d)),
				rounds("Add", Add(r, a, b), func(a, b float64) float64 { return a + b }),
				rounds("Sub", Sub(r, a, b), func(a, b float64) float64 { return a - b }),
				rounds("Mul", Mul(r, a, b), func(a, b float64) float64 { return a * b }),
				rounds("Clamp", Clamp(r, a, b, Full(r, d, 2)), func(a, b float64) float64 { return min(max(a, b), 2) }),
				rounds("Floor", Floor(r, a), func(a, _ float64) float64 { return math.Floor(a) }),
				rounds("Ceil", Ceil(r, a), func(a, _ float64) float64 { return math.Ceil(a) }),
				rounds("Round", Round(r, a), func(a, _ float64) float64 { return math.RoundToEven(a) }),
				maps("Neg", Neg(r, a), func(x float64) float64 { return -x }),
				maps("Abs", Abs(r, a), math.Abs),
				maps("Sign", Sign(r, a), signOf),
				sameBits("IsFinite", Bool, IsFinite(r, a), func(i int) uint64 { return bitIf(math.Abs(p.a.at(i)) <= math.MaxFloat64) }),
			)
		}, p.a, p.b)
	})
}

func TestRemainderOfFloatsIsExact(t *testing.T) {
	eachType(t, everyFloatType, func(g rig, d DType) {
		source, largest := rand.New(rand.NewPCG(1, 2)), bitsFor(d, math.Inf(1))-1
		values := append(allNearest(d, specialFloats...), 1, 3, 0x55, bitsFor(d, 1)-1, largest)
		for i := range 24 {
			values = append(values, wrapped(d, source.Uint64()>>(i%4/3*3*d.row().Bits()/4+64-d.row().Bits())))
		}
		p := g.pairsOf(d, values)
		g.gives(func(r *pipeline.Recorder) []outcome {
			return []outcome{sameBits("Remainder", d, Remainder(r, p.a.Tensor, p.b.Tensor), func(i int) uint64 { return bitsFor(d, math.Mod(p.a.at(i), p.b.at(i))) })}
		}, p.a, p.b)
	})
}

// One lavapipe bounds the turns of all an invocation's loops, and a reduction has a long loop of its own.
func TestALoopingOperationFeedsAReduction(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	const count, divisor = 4096, 0x12345p-1000
	x := g.array(F64, []int{count, sideBySide}, layout{}, func(i []int) float64 { return 0x1p1000 * float64(0x12345+oneIf(i[0] == count-1)) })
	g.computes(F64, x.shape[1:], func(r *pipeline.Recorder) Tensor { return Max(r, Remainder(r, x.Tensor, Full(r, F64, divisor)), 0) },
		func([]int) (float64, float64) { return math.Mod(0x1p1000, divisor), 0 })
}

// isOrdinary is false of what package math calls a special case.
func isOrdinary(values ...float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return x == 0 || math.IsNaN(x) || math.IsInf(x, 0) })
}

// functionOfF64 is held to package math in its special cases, down to the sign of zero, and otherwise to a longer float.
type functionOfF64 struct {
	name    string
	result  Tensor
	units   float64
	special func(i int) float64
	precise func(i int) long
	// keepsExact says that a result which is an F64, such as 3², has no error.
	keepsExact bool
}

func (f functionOfF64) outcome(inputs ...array) outcome {
	exact := sameBits(f.name, F64, f.result, func(i int) uint64 { return math.Float64bits(f.special(i)) })
	return outcome{f.name, F64, f.result, func(i int, got uint64) (uint64, bool) {
		if math.IsNaN(f.special(i)) || slices.ContainsFunc(inputs, func(in array) bool { return !isOrdinary(in.at(i)) }) {
			return exact.judge(i, got)
		}
		want, units := f.precise(i), f.units
		if y := want.rounded(); isOrdinary(y) && math.Abs(want.over(longOf(y)).minus(longOne).rounded()) < 0x1p-90 && f.keepsExact {
			units = 0
		}
		return withinUnits(f.name, F64, f.result, units, func(int) float64 { return want.rounded() }).judge(i, got)
	}}
}

func (g rig) fewOrMany(few, many int) int { return []int{few, many}[oneIf(g.isThorough())] }

func TestFunctionsOfF64(t *testing.T) {
	eachType(t, []DType{F64}, func(g rig, _ DType) {
		values, next := append([]float64{
			math.MaxFloat64, 5e-324, -5e-324, 3e-310, 0x1p-1022, 709.78, 709.79, -708.3, -746, -37.5, -19.5, 1 - 0x1p-53, -1 + 0x1p-53, 1 + 0x1p-52,
			math.Pi, -math.Pi / 2, 1e6 * math.Pi, 0x1.6ac5b262ca1ffp849, // of all F64, this is the nearest to a quarter turn
		}, specialFloats...), random(1, 1)
		for i := range g.fewOrMany(72, 4000) {
			values = append(values, next(nil)*2, next(nil)*24, math.Ldexp(next(nil), i%72-60), math.Ldexp(next(nil), i*29%2040-1016), 1+math.Ldexp(next(nil), -i%50))
		}
		x := g.vectorOf(F64, values...)
		g.gives(func(r *pipeline.Recorder) (all []outcome) {
			add := func(name string, result Tensor, units float64, special func(float64) float64, precise func(long) long) {
				all = append(all, functionOfF64{
					name, result, units, func(i int) float64 { return special(values[i]) }, func(i int) long { return precise(longOf(values[i])) }, name == "Sqrt",
				}.outcome(x))
			}
			gate := func(name string, a Activation, units float64, precise func(long) long) {
				add(name, Activate(r, x.Tensor, a), units, func(x float64) float64 { return max(x, math.Copysign(0, -1)) }, func(x long) long {
					return x.times(precise(x))
				})
				judge := all[len(all)-1].judge
				all[len(all)-1].judge = func(i int, got uint64) (uint64, bool) {
					want, isRight := judge(i, got)
					leastNormal := math.Abs(values[i]) * 0x1p-1022 // of the gate, which a device may flush
					return want, isRight || values[i] < 0 && max(math.Abs(numberOf(F64, got)), math.Abs(numberOf(F64, want))) < min(leastNormal, 1e-300)
				}
			}
			add("Sqrt", Sqrt(r, x.Tensor), 1, math.Sqrt, long.root)
			add("Rsqrt", Rsqrt(r, x.Tensor), 1, func(x float64) float64 { return 1 / math.Sqrt(x) }, func(x long) long { return longOne.over(x.root()) })
			add("Exp", Exp(r, x.Tensor), 1, math.Exp, long.exp)
			add("Expm1", Expm1(r, x.Tensor), 2, math.Expm1, long.expm1)
			add("Log", Log(r, x.Tensor), 1, math.Log, long.log)
			add("Log1p", Log1p(r, x.Tensor), 2, math.Log1p, func(x long) long {
				if x.rounded() == -1 {
					return longOf(math.Inf(-1))
				}
				return x.log1p()
			})
			add("Sin", Sin(r, x.Tensor), 3, math.Sin, long.sin)
			add("Cos", Cos(r, x.Tensor), 3, math.Cos, long.cos)
			add("Tanh", Tanh(r, x.Tensor), 3, math.Tanh, long.tanh)
			add("Erf", Erf(r, x.Tensor), 3, math.Erf, long.erf)
			add("Sigmoid", Sigmoid(r, x.Tensor), 3, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, long.logistic)
			all = append(all, withinUnits("ReLU", F64, Activate(r, x.Tensor, ReLU), 0, func(i int) float64 {
				return max(values[i], 0)
			}))
			add("Affine", Affine(r, Abs(r, x.Tensor), 0.7, 0.1), 1, func(x float64) float64 { return math.Abs(x) + float64(float32(0.1)) }, func(x long) long {
				return longOf(math.Abs(x.rounded())).times(longOf(float64(float32(0.7)))).plus(longOf(float64(float32(0.1))))
			})
			gate("SiLU", SiLU, 4, long.logistic)
			gate("GELU", GELU, 6, func(x long) long { return x.over(longTwo.root()).negated().erfc().over(longTwo) })
			gate("GELUTanh", GELUTanh, 4, func(x long) long {
				return x.plus(x.times(x).times(x).times(longOf(44715)).over(longOf(1e6))).times(longOf(8).root()).over(longRootOfPi()).logistic()
			})
			return all
		}, x)
	})
}

func TestFunctionsOfTwoF64(t *testing.T) {
	eachType(t, []DType{F64}, func(g rig, _ DType) {
		first, second := everyPair(append([]float64{10, math.MaxFloat64, -1e-300, 1<<53 - 1}, specialFloats...))
		next := random(1, 1)
		for i := range g.fewOrMany(80, 4000) {
			base := 1 + math.Ldexp(next(nil), -1-i%4*i%50) // whose powers reach the ends of the range
			first = append(first, base, next(nil), math.Ldexp(next(nil), i*29%2090-1066), math.Ldexp(next(nil), -1030))
			second = append(second, 708*next(nil)/math.Log(base), next(nil), math.Ldexp(next(nil), i*31%2000-1000), next(nil))
		}
		a, b := g.vectorOf(F64, first...), g.vectorOf(F64, second...)
		g.gives(func(r *pipeline.Recorder) (all []outcome) {
			add := func(name string, result Tensor, units float64, special func(a, b float64) float64, precise func(a, b long) long) {
				all = append(all, functionOfF64{
					name, result, units, func(i int) float64 { return special(first[i], second[i]) }, func(i int) long { return precise(longOf(first[i]), longOf(second[i])) },
					name != "Atan2",
				}.outcome(a, b))
			}
			add("Div", Div(r, a.Tensor, b.Tensor), 1, func(a, b float64) float64 { return a / b }, long.over)
			add("Atan2", Atan2(r, a.Tensor, b.Tensor), 3, math.Atan2, long.atan2)
			add("Pow", Pow(r, a.Tensor, b.Tensor), 2, math.Pow, func(a, b long) long {
				size := longOf(math.Abs(a.rounded())).log().times(b).exp()
				return size.times(longOf(math.Pow(float64(a.Sign()), b.rounded())))
			})
			return all
		}, a, b)
	})
}
