package expr

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Op is an operation on elements.
type Op uint8

// The operations. Package ops documents what each gives.
const (
	Load     Op = iota
	Index       // the place of the element in an operand that has no memory, as a U32 or U64
	Constant    // a value from the host, which may differ from one recording to the next
	Literal     // one that never does
	Param       // a Constant that Encode has made a push constant

	Cast
	Bitcast
	Select // by a first argument of any integer type or Bool

	Neg
	Abs
	Sign
	Floor
	Ceil
	Round
	IsFinite
	Not
	OnesCount
	LeadingZeros
	Affine
	ReLU
	Sqrt
	Rsqrt
	Exp
	Expm1
	Log
	Log1p
	Erf
	Sin
	Cos
	Tanh
	Sigmoid
	GELU
	GELUTanh
	SiLU
	Uniform // a float from the bits of a U64
	Normal  // likewise

	Add
	Sub
	Mul
	Div
	Remainder
	Pow
	Atan2
	Threefry // of a key and a counter, which are U64
	Minimum
	Maximum
	And
	Or
	Xor
	ShiftLeft
	ShiftRight
	Equal
	NotEqual
	Less
	LessEqual

	opCount
)

// Activations are in the order of ops.Activation, in which the first does nothing.
var Activations = [...]Op{Cast, ReLU, GELU, GELUTanh, SiLU}

// domain is a set of types.
type domain uint8

const (
	floats domain = 1 << iota
	integers
	bools
	numbers = floats | integers
	bits    = integers | bools
	all     = numbers | bools
)

type (
	value = ir.Value
	n     = ir.N
)

// operation computes on numbers of one type, through the one function that it has.
type operation struct {
	takes domain
	// cost is about its instructions for each word.
	cost    int
	isCurve bool
	unary   func(x value) value
	binary  func(a, b value) value
	ternary func(a, b, c value) value
	// shift also gets the width of the type.
	shift func(a, count value, width int) value
	// raw takes and gives raw elements.
	raw func(x value, from, to dtype.Type) value
}

var operations = [opCount]operation{
	Cast:    {takes: all, cost: 4, raw: cast},
	Bitcast: {takes: all, raw: func(x value, _, _ dtype.Type) value { return x }},
	Select:  {takes: all, cost: 2},

	Neg:          {takes: numbers, cost: 1, unary: negated},
	Abs:          {takes: numbers, cost: 1, unary: magnitude},
	Sign:         {takes: numbers, cost: 4, unary: sign},
	Floor:        {takes: floats, cost: 1, unary: value.Floor},
	Ceil:         {takes: floats, cost: 1, unary: value.Ceil},
	Round:        {takes: floats, cost: 1, unary: nearestWhole},
	IsFinite:     {takes: floats, cost: 2, unary: isFinite},
	Not:          {takes: bits, cost: 1, unary: value.Not},
	OnesCount:    {takes: integers, cost: 1, raw: onesCount},
	LeadingZeros: {takes: integers, cost: 2, raw: leadingZeros},
	Affine:       {takes: floats, cost: 1, ternary: func(x, scale, shift value) value { return x.MulAdd(scale, shift) }},
	ReLU:         {takes: floats, cost: 2, isCurve: true, unary: relu},
	Sqrt:         {takes: floats, cost: 12, isCurve: true, unary: squareRoot},
	Rsqrt:        {takes: floats, cost: 12, isCurve: true, unary: inverseRoot},
	Exp:          {takes: floats, cost: 10, isCurve: true, unary: exponential},
	Expm1:        {takes: floats, cost: 40, isCurve: true, unary: exponentialMinusOne},
	Log1p:        {takes: floats, cost: 60, isCurve: true, unary: logarithmOfOnePlus},
	Erf:          {takes: floats, cost: 40, isCurve: true, unary: errorFunction},
	Log:          {takes: floats, cost: 12, isCurve: true, unary: logarithm},
	Sin:          {takes: floats, cost: 90, isCurve: true, unary: sine},
	Cos:          {takes: floats, cost: 80, isCurve: true, unary: cosine},
	Tanh:         {takes: floats, cost: 30, isCurve: true, unary: hyperbolicTangent},
	Sigmoid:      {takes: floats, cost: 12, isCurve: true, unary: sigmoid},
	GELU:         {takes: floats, cost: 25, isCurve: true, unary: gelu},
	GELUTanh:     {takes: floats, cost: 18, isCurve: true, unary: geluByTanh},
	SiLU:         {takes: floats, cost: 14, isCurve: true, unary: silu},
	Uniform:      {takes: integers, cost: 3, raw: uniform},
	Normal:       {takes: integers, cost: 45, isCurve: true, raw: normal},

	Add:        {takes: numbers, cost: 1, binary: func(a, b value) value { return a.Add(b) }},
	Sub:        {takes: numbers, cost: 1, binary: func(a, b value) value { return a.Sub(b) }},
	Mul:        {takes: numbers, cost: 1, binary: func(a, b value) value { return a.Mul(b) }},
	Div:        {takes: numbers, cost: 12, binary: quotient},
	Remainder:  {takes: numbers, cost: 20, binary: remainder},
	Pow:        {takes: numbers, cost: 50, isCurve: true, binary: power},
	Atan2:      {takes: floats, cost: 55, isCurve: true, binary: angleOf},
	Threefry:   {takes: integers, cost: 36, binary: threefry},
	Minimum:    {takes: all, cost: 4, binary: Lesser},
	Maximum:    {takes: all, cost: 4, binary: Greater},
	And:        {takes: bits, cost: 1, binary: func(a, b value) value { return a.And(b) }},
	Or:         {takes: bits, cost: 1, binary: func(a, b value) value { return a.Or(b) }},
	Xor:        {takes: bits, cost: 1, binary: func(a, b value) value { return a.Xor(b) }},
	ShiftLeft:  {takes: integers, cost: 3, shift: shiftedLeft},
	ShiftRight: {takes: integers, cost: 3, shift: shiftedRight},
	Equal:      {takes: all, cost: 2, binary: func(a, b value) value { return a.Equal(b) }},
	NotEqual:   {takes: all, cost: 2, binary: func(a, b value) value { return a.NotEqual(b) }},
	Less:       {takes: all, cost: 2, binary: func(a, b value) value { return ordered(a).Less(ordered(b)) }},
	LessEqual:  {takes: all, cost: 2, binary: func(a, b value) value { return ordered(a).LessEqual(ordered(b)) }},
}

// Arity counts the arguments.
func (op Op) Arity() int {
	switch o := &operations[op]; {
	case op < Cast:
		return 0
	case op == Select || o.ternary != nil:
		return 3
	case o.binary != nil || o.shift != nil:
		return 2
	}
	return 1
}

// cost estimates the instructions for each element, from the types of the first argument and the result.
func (op Op) cost(from, to dtype.Type) int {
	const ofDoubleFunction, ofWide, ofTurn = 6, 2, 8
	o, times := &operations[op], 1
	if op.isDoubleFunction(to) {
		times = ofDoubleFunction
	} else if max(from.Bytes(), to.Bytes()) == 8 {
		times = ofWide
	}
	return times*o.cost + ofTurn*op.turns(to)
}

// isDoubleFunction is true of what is a long series or iteration in F64.
func (op Op) isDoubleFunction(to dtype.Type) bool {
	return to == dtype.F64 && (operations[op].isCurve && op != ReLU || op == Div)
}

// turns is the most that the operation's loop takes for a type, if it has one.
func (op Op) turns(t dtype.Type) int {
	switch {
	case op.isDoubleFunction(t):
		return 4
	case op == Remainder && t == dtype.F64:
		return (1023+1074)/remainderBitsInTurn + 1
	case op == Remainder && t.IsFloat():
		return (127+149)/remainderBitsInTurn + 1
	case op == Pow && t.IsInteger():
		return t.Bits() + 1
	case (op == Div || op == Remainder) && t.IsInteger() && t.Bits() == 64:
		return ir.WideDivisionTurns
	}
	return 0
}

// Takes reports whether the operation is defined on a type.
func (op Op) Takes(t dtype.Type) bool {
	takes := operations[op].takes
	return t.IsFloat() && takes&floats != 0 || t.IsInteger() && takes&integers != 0 || t == dtype.Bool && takes&bools != 0
}

// Domain says in words what the operation takes.
func (op Op) Domain() string {
	return map[domain]string{floats: "floats", integers: "integers", numbers: "floats and integers", bits: "integers and bool", all: "plain types"}[operations[op].takes]
}

// compute takes and gives raw elements, of the first argument's type and the result's.
func (op Op) compute(from, to dtype.Type, args [3]value) value {
	o, lanes := &operations[op], max(args[0].Lanes(), args[1].Lanes(), args[2].Lanes())
	switch {
	case lanes > 1 && op.isDoubleFunction(to):
		return laneByLane(args[:op.Arity()], lanes, func(own []value) value { return op.compute(from, to, [3]value(append(own, args[len(own):]...))) })
	case o.raw != nil:
		return o.raw(args[0], from, to)
	case op == Select:
		return ir.Where(args[0].NotEqual(n(0)), args[1], args[2])
	}
	for i := range op.Arity() {
		args[i] = Number(args[i], from)
	}
	switch {
	case o.unary != nil:
		return Raw(o.unary(args[0]), to)
	case o.binary != nil:
		return Raw(o.binary(args[0], args[1]), to)
	case o.shift != nil:
		return Raw(o.shift(args[0], args[1], from.Bits()), to)
	default:
		return Raw(o.ternary(args[0], args[1], args[2]), to)
	}
}

// laneByLane computes a U64 in a loop. Side by side, the lanes of a function of F64 take up to twice the registers.
// Each turn takes the first lane, and moves the others down.
func laneByLane(args []value, lanes int, compute func([]value) value) value {
	k := args[0].Kernel()
	movedDown := func(v ir.Var, last value) {
		now := v.Get()
		v.Set(ir.Each(lanes, func(lane int) value {
			if lane == lanes-1 {
				return last
			}
			return now.Lane(lane + 1)
		}))
	}
	result, waiting := k.Var(k.Const(ir.U64, n(0)).Spread(lanes)), make([]ir.Var, len(args))
	for i, arg := range args {
		waiting[i] = k.Var(arg.Spread(lanes))
	}
	k.For(k.Word(0), n(lanes), n(1), func(value) {
		own := make([]value, len(args))
		for i, v := range waiting {
			own[i] = v.Get().Lane(0)
			movedDown(v, own[i])
		}
		movedDown(result, compute(own))
	})
	return result.Get()
}
