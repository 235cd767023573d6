package rows

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Kind is what the terms of a line are combined to.
type Kind uint8

// The kinds. Package ops documents what each gives.
const (
	Sum Kind = iota + 1
	Mean
	Product
	Min
	Max
	Any
	All
	And
	Or
	Xor
	ArgMin
	ArgMax
	Sample
)

// Fold is a way to combine terms of a type.
//
// Terms become *partials*, which combine in any order. A partial is a number, some bits, or for the kinds that choose
// an element, a *key* that is the greater the better the element is. If the result is an index, the partial also has the
// complement of that, so that of equal keys the earlier is the greater.
type Fold struct {
	Kind Kind
	Type dtype.Type
}

// IsArithmetic is true of the kinds that may round.
func (f Fold) IsArithmetic() bool { return f.Kind <= Product }

// IsBitwise is true of those that take no floats.
func (f Fold) IsBitwise() bool { return f.Kind >= And && f.Kind <= Xor }

// GivesIndex is true of those whose result is a place in the line.
func (f Fold) GivesIndex() bool { return f.Kind >= ArgMin }

// Chooses is true of those that pick one of the terms.
func (f Fold) Chooses() bool { return f.Kind == Min || f.Kind == Max || f.GivesIndex() }

// Result is the type of what a line gives.
func (f Fold) Result() dtype.Type {
	switch {
	case f.GivesIndex():
		return dtype.U32
	case f.Kind == Any || f.Kind == All:
		return dtype.Bool
	case !f.IsArithmetic() || f.Type == dtype.F64:
		return f.Type
	case f.Kind == Mean || f.Type.IsFloat():
		return dtype.F32
	case f.Type == dtype.Bool:
		return dtype.U32
	}
	return f.Type
}

// Held is the type of a partial's elements in memory.
func (f Fold) Held() dtype.Type {
	t := f.Result()
	switch {
	case f.IsArithmetic() && t.IsFloat():
		return t
	case t.Bytes() == 8, f.GivesIndex() && f.Type.Bytes() == 8:
		return dtype.U64
	}
	return dtype.U32
}

// HeldElements counts them.
func (f Fold) HeldElements() int {
	if f.GivesIndex() {
		return 2
	}
	return 1
}

// OfPartials has the same partials and results. Many folds have one in common, and so its kernels.
func (f Fold) OfPartials() Fold {
	if f.GivesIndex() {
		return Fold{ArgMax, f.Held()}
	}
	return Fold{f.Kind, f.Result()}
}

// Plain combines partials that have no index as if they were terms, and gives such partials.
func (f Fold) Plain() Fold {
	return Fold{map[ir.Op]Kind{ir.Add: Sum, ir.Mul: Product, ir.Max: Max, ir.And: And, ir.Or: Or, ir.Xor: Xor}[f.op()], f.Held()}
}

// OfNothing is the raw result of an empty line, for a kind that does not choose.
func (f Fold) OfNothing() uint64 {
	switch t := f.Result(); {
	case f.Kind == Mean:
		return floatBits(t, math.NaN())
	case f.Kind == Product && t.IsFloat():
		return floatBits(t, 1)
	case f.Kind == Product, f.op() == ir.And && t == dtype.Bool:
		return 1
	case f.Kind == And:
		return uint64(allBits(t))
	}
	return 0
}

// Divisor is the raw number that a mean of so many terms divides by.
func (f Fold) Divisor(terms int64) uint64 { return floatBits(f.Result(), float64(terms)) }

func floatBits(t dtype.Type, x float64) uint64 {
	if t == dtype.F64 {
		return math.Float64bits(x)
	}
	return uint64(math.Float32bits(float32(x)))
}

func (f Fold) op() ir.Op {
	switch f.Kind {
	case Sum, Mean:
		return ir.Add
	case Product:
		return ir.Mul
	case All, And:
		return ir.And
	case Any, Or:
		return ir.Or
	case Xor:
		return ir.Xor
	}
	return ir.Max
}

// partial is a value, and then the complement of an index if the fold gives one.
type partial []ir.Value

func (f Fold) heldKind() ir.Kind { return expr.NumberKind(f.Held()) }

// identity changes nothing that it is combined with. No real index has a complement of zero.
func (f Fold) identity(k *ir.Kernel) partial {
	value := ir.N(0)
	switch f.op() {
	case ir.Mul:
		value = 1
	case ir.And:
		value = -1
	}
	return partial{k.Const(f.heldKind(), value), k.Word(0)}[:f.HeldElements()]
}

// term gives the value of the partial of raw terms.
func (f Fold) term(raw ir.Value) ir.Value {
	switch kind := f.heldKind(); {
	case f.Chooses():
		return keyOf(raw, f.Type, f.isDescending())
	case f.Kind == Any || f.Kind == All:
		return expr.Number(raw, f.Type).To(ir.Bool).To(kind)
	case kind.IsFloat():
		return expr.Number(raw, f.Type).To(kind)
	}
	return raw
}

func (f Fold) isDescending() bool { return f.Kind == Min || f.Kind == ArgMin }

// combineValues leaves indices aside.
func (f Fold) combineValues(a, b ir.Value) ir.Value {
	switch f.op() {
	case ir.Add:
		return a.Add(b)
	case ir.Mul:
		return a.Mul(b)
	case ir.And:
		return a.And(b)
	case ir.Or:
		return a.Or(b)
	case ir.Xor:
		return a.Xor(b)
	}
	return a.Max(b)
}

func (f Fold) combine(a, b partial) partial {
	if !f.GivesIndex() {
		return partial{f.combineValues(a[0], b[0])}
	}
	isAbove := a[0].Greater(b[0]).Or(a[0].Equal(b[0]).And(a[1].Greater(b[1])))
	return partial{ir.Where(isAbove, a[0], b[0]), ir.Where(isAbove, a[1], b[1])}
}

// result is raw. A mean has been divided already.
func (f Fold) result(p partial) ir.Value {
	switch t := f.Result(); {
	case f.GivesIndex():
		return p[1].Not()
	case f.Chooses():
		return rawOfKey(p[0], t, f.isDescending())
	case t.Bits() < 32:
		return p[0].And(allBits(t))
	default:
		return p[0].As(expr.RawKind(t))
	}
}

// tally is a variable that holds a partial.
type tally []ir.Var

func newTally(first partial) (t tally) {
	for _, v := range first {
		t = append(t, v.Kernel().Var(v))
	}
	return t
}

func (t tally) get() (p partial) {
	for _, v := range t {
		p = append(p, v.Get())
	}
	return p
}

func (t tally) set(p partial) {
	for i, v := range t {
		v.Set(p[i])
	}
}

// include combines what a tally has with what comes after it.
func (f Fold) include(t tally, p partial) { t.set(f.combine(t.get(), p)) }
