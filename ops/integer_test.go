package ops

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"testing"

	"github.com/scoria-gpu/scoria/pipeline"
)

// exactOperation has an oracle on bits, whose result is wrapped to its type.
type exactOperation struct {
	record binaryOperation
	want   func(a, b uint64) uint64
}

func ofFirst(operation unaryOperation, want func(uint64) uint64) exactOperation {
	return exactOperation{
		func(r *pipeline.Recorder, a, _ Tensor) Tensor { return operation(r, a) }, func(a, _ uint64) uint64 { return want(a) },
	}
}

func bitIf(holds bool) uint64 { return uint64(oneIf(holds)) }

// orderIn compares integers or Bool.
func orderIn(d DType) func(a, b uint64) int {
	if d.row().IsSigned() {
		return func(a, b uint64) int { return cmp.Compare(int64(a), int64(b)) }
	}
	return cmp.Compare[uint64]
}

// integerOperations give their operands' type, which is an integer or Bool.
func integerOperations(d DType) map[string]exactOperation {
	order, isSigned, spare := orderIn(d), d.row().IsSigned(), 64-d.row().Bits()
	lesser := func(a, b uint64) uint64 { return slices.MinFunc([]uint64{a, b}, order) }
	greater := func(a, b uint64) uint64 { return slices.MaxFunc([]uint64{a, b}, order) }
	all := map[string]exactOperation{
		"Minimum":    {Minimum, lesser},
		"Maximum":    {Maximum, greater},
		"BitwiseAnd": {BitwiseAnd, func(a, b uint64) uint64 { return a & b }},
		"BitwiseOr":  {BitwiseOr, func(a, b uint64) uint64 { return a | b }},
		"BitwiseXor": {BitwiseXor, func(a, b uint64) uint64 { return a ^ b }},
		"BitwiseNot": ofFirst(BitwiseNot, func(a uint64) uint64 { return a ^ 1 }),
		"Select": {
			func(r *pipeline.Recorder, a, b Tensor) Tensor { return Select(r, a, a, b) }, func(a, b uint64) uint64 { return cmp.Or(a, b) },
		},
	}
	if d == Bool {
		return all
	}
	quotient := func(a, b uint64) uint64 {
		switch {
		case b == 0:
			return 0
		case isSigned:
			return uint64(int64(a) / int64(b))
		}
		return a / b
	}
	maps.Copy(all, map[string]exactOperation{
		"Add":          {Add, func(a, b uint64) uint64 { return a + b }},
		"Sub":          {Sub, func(a, b uint64) uint64 { return a - b }},
		"Mul":          {Mul, func(a, b uint64) uint64 { return a * b }},
		"Div":          {Div, quotient},
		"Remainder":    {Remainder, func(a, b uint64) uint64 { return a - quotient(a, b)*b }},
		"Neg":          ofFirst(Neg, func(a uint64) uint64 { return -a }),
		"Abs":          ofFirst(Abs, func(a uint64) uint64 { return a * uint64(order(a, 0)) }),
		"Sign":         ofFirst(Sign, func(a uint64) uint64 { return uint64(order(a, 0)) }),
		"BitwiseNot":   ofFirst(BitwiseNot, func(a uint64) uint64 { return ^a }),
		"OnesCount":    ofFirst(OnesCount, func(a uint64) uint64 { return uint64(bits.OnesCount64(a << spare)) }),
		"LeadingZeros": ofFirst(LeadingZeros, func(a uint64) uint64 { return uint64(min(bits.LeadingZeros64(a<<spare), 64-spare)) }),
		"Pow": {Pow, func(a, b uint64) uint64 {
			if order(b, 0) < 0 {
				a, b = quotient(1, a), -b
			}
			return new(big.Int).Exp(new(big.Int).SetUint64(a), new(big.Int).SetUint64(b), new(big.Int).Lsh(big.NewInt(1), 64)).Uint64()
		}},
		"ShiftLeft": {ShiftLeft, func(a, b uint64) uint64 { return a << b }},
		"ShiftRight": {ShiftRight, func(a, b uint64) uint64 {
			if isSigned {
				return uint64(int64(a) >> b)
			}
			return a >> b
		}},
		"Clamp": {
			func(r *pipeline.Recorder, a, b Tensor) Tensor { return Clamp(r, a, b, Full(r, d, 100)) },
			func(a, b uint64) uint64 { return lesser(greater(a, b), 100) },
		},
	})
	return all
}

func comparisonsIn(d DType) map[string]exactOperation {
	order := orderIn(d)
	holding := func(orders ...int) func(a, b uint64) uint64 {
		return func(a, b uint64) uint64 { return bitIf(slices.Contains(orders, order(a, b))) }
	}
	if d.row().IsFloat() {
		order = func(a, b uint64) int {
			x, y := numberOf(d, a), numberOf(d, b)
			if math.IsNaN(x) || math.IsNaN(y) {
				return 2
			}
			return cmp.Compare(x, y)
		}
	}
	return map[string]exactOperation{
		"Equal": {Equal, holding(0)}, "NotEqual": {NotEqual, holding(-1, 1, 2)}, "Less": {Less, holding(-1)},
		"LessEqual": {LessEqual, holding(-1, 0)}, "Greater": {Greater, holding(1)}, "GreaterEqual": {GreaterEqual, holding(0, 1)},
	}
}

var logicalOperations = map[string]exactOperation{
	"LogicalAnd": {LogicalAnd, func(a, b uint64) uint64 { return bitIf(a != 0 && b != 0) }},
	"LogicalOr":  {LogicalOr, func(a, b uint64) uint64 { return bitIf(a != 0 || b != 0) }},
	"LogicalXor": {LogicalXor, func(a, b uint64) uint64 { return bitIf((a != 0) != (b != 0)) }},
	"LogicalNot": ofFirst(LogicalNot, func(a uint64) uint64 { return bitIf(a == 0) }),
}

// pairs are two vectors that have every pair of some values.
type pairs struct {
	first, second []uint64
	a, b          array
}

func (g rig) pairsOf(d DType, values []uint64) (p pairs) {
	p.first, p.second = everyPair(values)
	p.a, p.b = g.vectorOfBits(d, p.first), g.vectorOfBits(d, p.second)
	return p
}

func (p pairs) outcomes(r *pipeline.Recorder, result DType, operations map[string]exactOperation) (all []outcome) {
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		o := operations[name]
		all = append(all, sameBits(name, result, o.record(r, p.a.Tensor, p.b.Tensor), func(i int) uint64 { return o.want(p.first[i], p.second[i]) }))
	}
	return all
}

func TestIntegersAreExact(t *testing.T) {
	eachType(t, append([]DType{Bool}, integerTypes...), func(g rig, d DType) {
		p := g.pairsOf(d, integerEdges(d))
		g.gives(func(r *pipeline.Recorder) []outcome {
			return slices.Concat(p.outcomes(r, d, integerOperations(d)), p.outcomes(r, U32, comparisonsIn(d)), p.outcomes(r, Bool, logicalOperations))
		}, p.a, p.b)
	})
}
