package golang

import (
	"go/ast"
	"go/token"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

func (c *compiler) unary(e *ast.UnaryExpr) value {
	switch e.Op {
	case token.AND:
		return c.addressOf(c.operand(e.X), e.Pos())
	case token.ARROW:
		c.refuse(e.Pos(), "a kernel has no channels", "share values through gpu.Shared and Barrier")
	}
	x := c.value(e.X)
	switch {
	case e.Op == token.ADD:
		return x
	case x.isComplex:
		return complexValue(x.shape, x.parts[0].Neg(), x.parts[1].Neg())
	case e.Op == token.SUB:
		return wrapped(x.shape, x.scalar().Neg())
	}
	return wrapped(x.shape, x.scalar().Not())
}

func (c *compiler) binary(e *ast.BinaryExpr) value {
	switch e.Op {
	case token.LAND, token.LOR:
		return c.logical(e)
	case token.ADD, token.SUB:
		if a, b, isProduct := c.factors(e.X); isProduct {
			x, y, z := c.value(a), c.value(b), c.value(e.Y)
			return numberOf(x.shape, x.scalar().MulAdd(y.scalar(), negatedFor(e.Op, z.scalar())))
		}
		x := c.value(e.X)
		return c.combine(e.Op, func() value { return x }, e.Y, e.OpPos)
	}
	return c.operate(e.Op, c.value(e.X), c.rightOf(e.Op, e.Y), e.OpPos)
}

func (c *compiler) rightOf(op token.Token, e ast.Expr) value {
	if count := c.frame.info.Types[e].Value; count != nil && (op == token.SHL || op == token.SHR) { // which may have no type
		return c.constant(count, countShape, e.Pos())
	}
	return c.value(e)
}

// factors finds a product of floats, which Go lets a sum take without rounding it.
func (c *compiler) factors(e ast.Expr) (a, b ast.Expr, isProduct bool) {
	product, isBinary := ast.Unparen(e).(*ast.BinaryExpr)
	if !isBinary || product.Op != token.MUL || c.isConstant(e) || !c.typeOf(e).isFloat() {
		return nil, nil, false
	}
	return product.X, product.Y, true
}

func negatedFor(op token.Token, x ir.Value) ir.Value {
	if op == token.SUB {
		return x.Neg()
	}
	return x
}

// combine asks for the left operand after it has computed the right.
func (c *compiler) combine(op token.Token, left func() value, right ast.Expr, at token.Pos) value {
	if a, b, isProduct := c.factors(right); isProduct && (op == token.ADD || op == token.SUB) {
		x, y := c.value(a), c.value(b)
		return numberOf(x.shape, negatedFor(op, x.scalar()).MulAdd(y.scalar(), left().scalar()))
	}
	y := c.rightOf(op, right)
	return c.operate(op, left(), y, at)
}

func (c *compiler) logical(e *ast.BinaryExpr) value {
	x := c.value(e.X)
	if c.isHarmless(e.Y) {
		return c.operate(map[token.Token]token.Token{token.LAND: token.AND, token.LOR: token.OR}[e.Op], x, c.value(e.Y), e.OpPos)
	}
	result, isOpen := c.k.Var(x.scalar()), x.scalar()
	if e.Op == token.LOR {
		isOpen = isOpen.Not()
	}
	c.branch(isOpen, e.Pos(), func() { result.Set(c.value(e.Y).scalar()) }, nil)
	return numberOf(x.shape, result.Get())
}

var (
	arithmetic = map[token.Token]func(ir.Value, ir.Operand) ir.Value{
		token.ADD: ir.Value.Add, token.SUB: ir.Value.Sub, token.MUL: ir.Value.Mul, token.AND: ir.Value.And, token.OR: ir.Value.Or, token.XOR: ir.Value.Xor,
		token.AND_NOT: func(a ir.Value, b ir.Operand) ir.Value { return a.And(a.Like(b).Not()) },
	}
	orders = map[token.Token]func(ir.Value, ir.Operand) ir.Value{
		token.LSS: ir.Value.Less, token.LEQ: ir.Value.LessEqual, token.GTR: ir.Value.Greater, token.GEQ: ir.Value.GreaterEqual,
	}
)

func (c *compiler) operate(op token.Token, x, y value, at token.Pos) value {
	switch {
	case op == token.EQL:
		return numberOf(boolShape, c.equal(x, y, at))
	case op == token.NEQ:
		return numberOf(boolShape, c.equal(x, y, at).Not())
	case orders[op] != nil:
		return numberOf(boolShape, orders[op](x.scalar(), y.scalar()))
	case x.isComplex:
		return complexResult(op, x, y)
	case op == token.SHL, op == token.SHR:
		return c.shift(op, x, y, at)
	case op == token.QUO && x.isFloat():
		return numberOf(x.shape, expr.Quotient(x.scalar(), y.scalar()))
	case op == token.QUO, op == token.REM:
		return c.divide(op, x, y, at)
	}
	result := wrapped(x.shape, arithmetic[op](x.scalar(), y.scalar()))
	result.parts[0].isNatural = op == token.AND && x.isInteger() && (x.isNatural() || y.isNatural())
	return result
}

func (c *compiler) equal(x, y value, at token.Pos) ir.Value {
	if x.hasReferences {
		c.refuse(at, "a kernel cannot compare pointers", "compare indices")
	}
	all := c.k.Const(ir.Bool, ir.N(1))
	for i, in := range x.allSlots() {
		if same := x.parts[i].Equal(y.parts[i].Value); i == 0 && !in.isBlank {
			all = same
		} else if !in.isBlank {
			all = all.And(same)
		}
	}
	return all
}

func unsignedOf(x ir.Value) ir.Value {
	if x.Kind().IsWide() {
		return x.As(ir.U64)
	}
	return x.As(ir.U32)
}

// shift gives what shifting one bit at a time would, however far.
func (c *compiler) shift(op token.Token, x, count value, at token.Pos) value {
	v, n, width := x.scalar(), unsignedOf(count.scalar()), 32
	if v.Kind().IsWide() {
		width = 64
	}
	if !count.isNatural() {
		c.require(count.scalar().GreaterEqual(ir.N(0)), at, "negative shift amount")
	}
	fixed, isConstant := n.Bits()
	by := n.Min(ir.N(width - 1)).To(ir.U32).To(v.Kind())
	if isConstant {
		by = v.Like(ir.Bits(min(fixed, uint64(width-1))))
	}
	shifted := v.ShiftRight(by)
	if op == token.SHL {
		shifted = v.ShiftLeft(by)
	}
	if (op == token.SHL || !x.number.IsSigned()) && (!isConstant || fixed >= uint64(width)) {
		shifted = ir.Where(n.Less(ir.N(width)), shifted, ir.N(0))
	}
	if op == token.SHL {
		return wrapped(x.shape, shifted)
	}
	return value{x.shape, []leaf{{Value: shifted, isNatural: x.isNatural()}}}
}

// divide keeps the device from the two divisions that it leaves undefined: by zero, and of the least integer by −1.
func (c *compiler) divide(op token.Token, x, y value, at token.Pos) value {
	a, b := x.scalar(), y.scalar()
	fixed, isConstant := b.Bits()
	if c.checks != nil && (!isConstant || fixed == 0) {
		c.require(b.NotEqual(ir.N(0)), at, "integer divide by zero")
		b = ir.Where(b.Equal(ir.N(0)), ir.N(1), b)
	}
	var quotient ir.Value
	switch isNatural := x.isNatural() && y.isNatural(); {
	case isNatural && isConstant && bits.OnesCount64(fixed) == 1:
		quotient = a.ShiftRight(ir.N(bits.TrailingZeros64(fixed)))
	case isNatural:
		quotient = unsignedOf(a).Div(unsignedOf(b)).As(a.Kind())
	case y.isNatural() || a.Kind().IsWide():
		quotient = a.Div(b)
	default:
		isMinusOne := b.Equal(ir.N(-1))
		quotient = ir.Where(isMinusOne, a.Neg(), a.Div(ir.Where(isMinusOne, ir.N(1), b)))
	}
	if op == token.REM { // the device's own is undefined for negative numbers
		return value{x.shape, []leaf{{Value: a.Sub(quotient.Mul(b)), isNatural: x.isNatural()}}}
	}
	result := wrapped(x.shape, quotient)
	result.parts[0].isNatural = x.isNatural() && y.isNatural()
	return result
}

func complexValue(s *shape, re, im ir.Value) value { return value{s, []leaf{{Value: re}, {Value: im}}} }

func complexResult(op token.Token, x, y value) value {
	a, b, c, d := x.parts[0].Value, x.parts[1].Value, y.parts[0].Value, y.parts[1].Value
	switch op {
	case token.MUL:
		return complexValue(x.shape, a.MulAdd(c, b.Mul(d).Neg()), a.MulAdd(d, b.Mul(c)))
	case token.QUO: // scaled so that the square of the divisor neither overflows nor vanishes
		size := c.Abs().Max(d.Abs())
		c, d = expr.Quotient(c, size), expr.Quotient(d, size)
		below := c.MulAdd(c, d.Mul(d)).Mul(size)
		return complexValue(x.shape, expr.Quotient(a.MulAdd(c, b.Mul(d)), below), expr.Quotient(b.MulAdd(c, a.Mul(d).Neg()), below))
	}
	return complexValue(x.shape, arithmetic[op](a, c), arithmetic[op](b, d))
}
