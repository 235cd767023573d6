package golang

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Package math is in float64, which many devices lack and most are slow at. So float32(math.Sqrt(float64(x))) is computed in float32.

// mathFunction is the name of the function of that package that a call is of, if any.
func (c *compiler) mathFunction(e *ast.CallExpr) string {
	if f := typeutil.StaticCallee(c.frame.info, e); f != nil && f.Pkg().Path() == "math" {
		return f.Name()
	}
	return ""
}

func (c *compiler) returnsFloat(e *ast.CallExpr) bool {
	_, isTuple := c.frame.info.TypeOf(e).(*types.Tuple)
	return isTuple || c.typeOf(e).isFloat()
}

// suitsSingles reports whether a call that is converted to a type can be made in float32.
func (c *compiler) suitsSingles(e *ast.CallExpr, to *shape) bool {
	isExact := slices.Contains([]string{"Floor", "Ceil", "Trunc", "Round", "RoundToEven", "Abs"}, c.mathFunction(e))
	return c.mathFunction(e) != "" && (to.number == dtype.F32 || isExact && to.isInteger()) && c.mayBeSingle(e)
}

// mayBeSingle is true of a float64 that is made of float32s and constants, by functions of package math.
func (c *compiler) mayBeSingle(e ast.Expr) bool {
	if x := negated(e); x != nil {
		return c.mayBeSingle(x)
	}
	call, isCall := ast.Unparen(e).(*ast.CallExpr)
	if c.isConstant(e) || !isCall {
		return c.isConstant(e)
	}
	if c.frame.info.Types[call.Fun].IsType() {
		return c.typeOf(call.Args[0]).number == dtype.F32
	}
	name := c.mathFunction(call)
	isOfFloats := expr.Math[name] != nil || name == "Inf" || name == "NaN" || name == "IsInf"
	return isOfFloats && !slices.ContainsFunc(call.Args, func(argument ast.Expr) bool {
		_, isTuple := c.frame.info.TypeOf(argument).(*types.Tuple)
		return isTuple || c.typeOf(argument).isFloat() && !c.mayBeSingle(argument)
	})
}

// negated is the x of -x, or nil. That is exact at any width, and math.Exp(-float64(x)) is how Go programmers write it.
func negated(e ast.Expr) ast.Expr {
	if u, isUnary := ast.Unparen(e).(*ast.UnaryExpr); isUnary && u.Op == token.SUB {
		return u.X
	}
	return nil
}

// single computes an argument that may be one.
func (c *compiler) single(e ast.Expr) value {
	call, _ := ast.Unparen(e).(*ast.CallExpr)
	switch {
	case !c.typeOf(e).isFloat():
		return c.value(e)
	case c.isConstant(e):
		return c.constant(c.frame.info.Types[e].Value, singleShape, e.Pos())
	case negated(e) != nil:
		return numberOf(singleShape, c.single(negated(e)).scalar().Neg())
	case c.frame.info.Types[call.Fun].IsType():
		return c.value(call.Args[0])
	}
	return c.math(call, c.mathFunction(call), true)[0]
}

func (c *compiler) math(e *ast.CallExpr, name string, inSingles bool) []value {
	if !inSingles {
		return c.mathOf(name, doubleShape, c.values(e.Args), e.Pos())
	}
	var arguments []value
	for _, argument := range e.Args {
		arguments = append(arguments, c.single(argument))
	}
	return c.mathOf(name, singleShape, arguments, e.Pos())
}

func (c *compiler) mathOf(name string, float *shape, arguments []value, at token.Pos) []value {
	var x, results []ir.Value
	for _, v := range arguments {
		x = append(x, v.scalar())
	}
	switch name {
	case "Float32bits", "Float64bits", "Float32frombits", "Float64frombits":
		to := numberShape(map[string]types.BasicKind{"32": types.Uint32, "64": types.Uint64, "32from": types.Float32, "64from": types.Float64}[name[5:len(name)-4]])
		return []value{numberOf(to, x[0].As(to.kind()))}
	case "Inf":
		results = append(results, ir.Where(x[0].GreaterEqual(ir.N(0)), c.k.Const(float.kind(), ir.N(math.Inf(1))), ir.N(math.Inf(-1))))
	case "NaN":
		results = append(results, c.k.Const(float.kind(), ir.N(math.NaN())))
	case "IsInf":
		results = append(results, expr.IsInfinite(x[0], x[1]))
	case "Sincos":
		results = append(results, expr.Math["Sin"](x...), expr.Math["Cos"](x...))
	case "Modf":
		results = append(results, x[0].Trunc(), x[0].Sub(x[0].Trunc()))
	default:
		if expr.Math[name] == nil {
			c.refuse(at, "the device has no math."+name, "write it from the functions that docs/go-kernels/language.md lists")
		}
		results = append(results, expr.Math[name](x...))
	}
	values := make([]value, len(results))
	for i, result := range results {
		if values[i] = numberOf(float, result); result.Kind() == ir.Bool {
			values[i].shape = boolShape
		}
	}
	return values
}

// bits is a call of a function of math/bits.
func (c *compiler) bits(f *types.Func, arguments []value, at token.Pos) []value {
	name := strings.TrimRight(f.Name(), "0123456789")
	width, err := strconv.Atoi(f.Name()[len(name):])
	if err != nil && name != "Len" && name != "OnesCount" {
		c.refuse(at, "bits."+name+" depends on the width of uint, which differs on the device", "name a width, as in bits."+name+"32")
	}
	s, x := arguments[0].shape, arguments[0].scalar()
	switch name {
	case "OnesCount":
		return []value{naturalOf(onesIn(x))}
	case "Len":
		return []value{naturalOf(bitLength(x))}
	case "LeadingZeros":
		return []value{naturalOf(c.k.Word(width).Sub(bitLength(x)))}
	case "TrailingZeros":
		return []value{naturalOf(onesIn(wrapped(s, x.Not().And(x.Sub(ir.N(1)))).scalar()))}
	case "Reverse":
		return []value{numberOf(s, reversed(x, width, ir.Value.ReverseBits))}
	case "ReverseBytes":
		return []value{numberOf(s, reversed(x, width, reversedBytes))}
	case "RotateLeft":
		return []value{wrapped(s, rotated(x, arguments[1].scalar().As(ir.U32), width))}
	case "Add", "Sub":
		y, carry := arguments[1].scalar(), arguments[2].scalar()
		if name == "Sub" {
			return []value{numberOf(s, x.Sub(y).Sub(carry)), numberOf(s, x.Less(y).Or(x.Sub(y).Less(carry)).To(x.Kind()))}
		}
		sum := x.Add(y)
		return []value{numberOf(s, sum.Add(carry)), numberOf(s, sum.Less(x).Or(sum.Add(carry).Less(sum)).To(x.Kind()))}
	case "Mul":
		return []value{numberOf(s, highProduct(x, arguments[1].scalar())), numberOf(s, x.Mul(arguments[1].scalar()))}
	}
	c.refuse(at, "the device has no bits."+f.Name(), "divide a uint64")
	return nil
}

func onesIn(x ir.Value) ir.Value {
	if x.Kind().IsWide() {
		return x.Low().OnesCount().Add(x.High().OnesCount())
	}
	return x.OnesCount()
}

func bitLength(x ir.Value) ir.Value {
	if x.Kind().IsWide() {
		return ir.Where(x.High().Equal(ir.N(0)), bitLength(x.Low()), bitLength(x.High()).Add(ir.N(32)))
	}
	return x.HighestBit().Add(ir.N(1))
}

func reversed(x ir.Value, width int, word func(ir.Value) ir.Value) ir.Value {
	if x.Kind().IsWide() {
		return ir.Join(ir.U64, word(x.High()), word(x.Low()))
	}
	return word(x).ShiftRight(ir.N(32 - width))
}

func reversedBytes(x ir.Value) ir.Value {
	const odd = ir.Bits(0x00ff00ff)
	return rotated(x.And(odd).ShiftLeft(ir.N(8)).Or(x.ShiftRight(ir.N(8)).And(odd)), x.Like(ir.N(16)), 32)
}

func rotated(x, count ir.Value, width int) ir.Value {
	left, right := count.And(ir.N(width-1)), count.Neg().And(ir.N(width-1))
	return x.ShiftLeft(left.To(x.Kind())).Or(x.ShiftRight(right.To(x.Kind())))
}

func highProduct(x, y ir.Value) ir.Value {
	if !x.Kind().IsWide() {
		return x.MulHigh(y)
	}
	long := func(a, b ir.Value) ir.Value { return ir.Join(ir.U64, a.Mul(b), a.MulHigh(b)) }
	middle := long(x.High(), y.Low()).Add(x.Low().MulHigh(y.Low()).To(ir.U64))
	other := long(x.Low(), y.High()).Add(middle.Low().To(ir.U64))
	return long(x.High(), y.High()).Add(middle.High().To(ir.U64)).Add(other.High().To(ir.U64))
}
