package indexing

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Combine has the values of ops.Combine.
type Combine uint8

// The ways.
const (
	Set Combine = iota
	Add
	Mul
	Min
	Max
)

// Combiner works on the raw elements of a type.
type Combiner struct {
	How  Combine
	Type dtype.Type
}

// HasAtomics reports whether updates that meet can be combined with atomics of 32 bits, in any order.
func (c Combiner) HasAtomics() bool {
	return c.How != Set && (c.Type.Bits() <= 32 || c.How == Add && c.Type.IsInteger())
}

var infinities = map[dtype.Type]ir.Bits{dtype.F16: 0x7c00, dtype.BF16: 0x7f80, dtype.F32: 0x7f800000, dtype.F64: 0x7ff << 52}

func (c Combiner) allBits() ir.Bits { return math.MaxUint64 >> (64 - c.Type.Bits()) }

// signBit is zero for a type that has no sign.
func (c Combiner) signBit() ir.Bits {
	if c.Type.IsFloat() || c.Type.IsSigned() {
		return 1 << (c.Type.Bits() - 1)
	}
	return 0
}

// identity changes no element that it is combined with. For a sum of floats that is -0.
func (c Combiner) identity() ir.Bits {
	infinity, isFloat := infinities[c.Type]
	switch {
	case c.How == Add && isFloat:
		return c.signBit()
	case c.How == Add:
		return 0
	case c.How == Mul && isFloat:
		return infinity >> 1 & infinity
	case c.How == Mul:
		return 1
	case c.How == Max:
		return c.signBit() | infinity
	case isFloat:
		return infinity
	}
	return c.allBits() &^ c.signBit()
}

func (c Combiner) combined(element, update ir.Value) ir.Value {
	switch c.How {
	case Set:
		return update
	case Add:
		return expr.Raw(expr.Number(element, c.Type).Add(expr.Number(update, c.Type)), c.Type)
	case Mul:
		return expr.Raw(expr.Number(element, c.Type).Mul(expr.Number(update, c.Type)), c.Type)
	}
	return ir.Where(c.beats(update, element), update, element)
}

// beats orders all bit patterns, so that no result depends on the order of the updates: -0 is below +0, and NaN beats every number.
func (c Combiner) beats(a, b ir.Value) ir.Value {
	if c.How == Min {
		return c.withNaN(a, b, c.rank(a).Less(c.rank(b)))
	}
	return c.withNaN(a, b, c.rank(a).Greater(c.rank(b)))
}

func (c Combiner) rank(raw ir.Value) ir.Value {
	if c.Type.IsFloat() {
		return ir.Where(raw.Less(c.signBit()), raw.Xor(c.signBit()), raw.Xor(c.allBits()))
	}
	return raw.Xor(c.signBit())
}

func (c Combiner) withNaN(a, b, byRank ir.Value) ir.Value {
	infinity, isFloat := infinities[c.Type]
	if !isFloat {
		return byRank
	}
	isNaN := func(raw ir.Value) ir.Value { return raw.And(c.signBit() - 1).Greater(infinity) }
	return ir.Where(isNaN(a).Equal(isNaN(b)), byRank, isNaN(a))
}

// atomically combines an element with an update while other invocations may do the same.
func (c Combiner) atomically(table expr.Array, at, update ir.Value) {
	k := at.Kernel()
	switch native := map[Combine]ir.Op{Add: ir.Add, Min: ir.Min, Max: ir.Max}[c.How]; {
	case c.Type.Bits() == 64:
		low := at.Mul(ir.N(2))
		carries := table.Buffer.Atomic(ir.Add, low, update.Low()).Add(update.Low()).Less(update.Low())
		high := update.High().Add(carries.To(ir.U32))
		k.If(high.NotEqual(ir.N(0)), func() { table.Buffer.Atomic(ir.Add, low.Add(ir.N(1)), high) })
	case c.Type.Bits() == 32 && c.Type.IsInteger() && native != 0:
		table.Buffer.Atomic(native, at, expr.Number(update, c.Type))
	case c.How == Min || c.How == Max: // whatever is there now, the result is at least as far out
		k.If(c.beats(update, table.Load(at)), func() { c.byExchange(table, at, update) })
	default:
		c.byExchange(table, at, update)
	}
}

// byExchange takes the word out, puts it back combined, and starts again with whatever others left there meanwhile.
// With compare-and-swap, each success would fail all others that wait, which takes quadratic time.
func (c Combiner) byExchange(table expr.Array, at, update ir.Value) {
	k, neutral := at.Kernel(), c.identity()*(math.MaxUint32/c.allBits())
	if c.Type.Bits() < 32 {
		var shift ir.Value
		at, shift = table.Place(at)
		update = update.Xor(c.identity()).ShiftLeft(shift).Xor(neutral)
	}
	pending := k.Var(update)
	k.Loop(func() {
		left := table.Buffer.Exchange(at, c.combinedWords(table.Buffer.Exchange(at, neutral), pending.Get()))
		k.BreakIf(left.Equal(neutral))
		pending.Set(left)
	})
}

// combinedWords leaves an element that meets the identity bit for bit, since it may be no part of the table.
func (c Combiner) combinedWords(a, b ir.Value) ir.Value {
	width := c.Type.Bits()
	if width == 32 {
		return c.combined(a, b)
	}
	shifts := ir.Each(32/width, func(i int) ir.Value { return a.Kernel().Word(i * width) })
	a, b = a.ShiftRight(shifts).And(c.allBits()), b.ShiftRight(shifts).And(c.allBits())
	elements := ir.Where(b.Equal(c.identity()), a, ir.Where(a.Equal(c.identity()), b, c.combined(a, b))).ShiftLeft(shifts)
	word := elements.Lane(0)
	for i := 1; i < elements.Lanes(); i++ {
		word = word.Or(elements.Lane(i))
	}
	return word
}
