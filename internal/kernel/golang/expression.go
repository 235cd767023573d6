package golang

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// operand is what an expression stands for: a place, which has not been read yet, or else a value.
type operand struct {
	place place
	value value
}

func (o operand) isPlace() bool { return o.place.memory != nil }

func (o operand) shape() *shape {
	if o.isPlace() {
		return o.place.shape
	}
	return o.value.shape
}

func (c *compiler) read(o operand, at token.Pos) value {
	if o.isPlace() {
		return c.load(o.place, at)
	}
	return o.value
}

// placeOf puts a value in a variable.
func (c *compiler) placeOf(o operand, at token.Pos) place {
	if o.isPlace() {
		return o.place
	}
	return c.variableWith(o.value, "a literal", at)
}

func (c *compiler) addressOf(o operand, at token.Pos) value {
	return referenceOf(referenceTo(pointerClass, o.shape()), reference{place: c.placeOf(o, at)})
}

// followed is what a pointer points to, and anything else itself.
func (c *compiler) followed(o operand, at token.Pos) operand {
	if o.shape().class != pointerClass {
		return o
	}
	pointer := c.read(o, at)
	p := c.target(pointer, at).place
	p.shape = pointer.element
	return operand{place: p}
}

func (c *compiler) typeOf(e ast.Expr) *shape { return c.shapeOf(c.frame.info.TypeOf(e), e.Pos()) }

func (c *compiler) isConstant(e ast.Expr) bool { return c.frame.info.Types[e].Value != nil }

func (c *compiler) value(e ast.Expr) value { return c.read(c.operand(e), e.Pos()) }

// values also takes one call with several results.
func (c *compiler) values(all []ast.Expr) (values []value) {
	for _, e := range all {
		if call, isCall := ast.Unparen(e).(*ast.CallExpr); isCall && !c.isConstant(e) {
			values = append(values, c.call(call)...)
		} else {
			values = append(values, c.value(e))
		}
	}
	return values
}

func (c *compiler) operand(e ast.Expr) operand {
	if x := c.frame.info.Types[e].Value; x != nil {
		return operand{value: c.constant(x, c.typeOf(e), e.Pos())}
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.operand(e.X)
	case *ast.Ident:
		return c.named(e)
	case *ast.SelectorExpr:
		return c.selected(e)
	case *ast.IndexListExpr:
		return c.operand(e.X)
	case *ast.IndexExpr:
		if _, isInstance := c.frame.info.TypeOf(e.X).(*types.Signature); isInstance {
			return c.operand(e.X)
		}
		return c.indexed(e)
	case *ast.StarExpr:
		return c.followed(c.operand(e.X), e.Pos())
	case *ast.SliceExpr:
		return operand{value: c.sliced(e)}
	case *ast.UnaryExpr:
		return operand{value: c.unary(e)}
	case *ast.BinaryExpr:
		return operand{value: c.binary(e)}
	case *ast.CallExpr:
		return operand{value: c.call(e)[0]}
	case *ast.CompositeLit:
		return operand{value: c.literal(e)}
	case *ast.FuncLit:
		return operand{value: functionValue(&function{name: "a function literal", literal: e, outer: c.frame, loops: c.loops})}
	case *ast.TypeAssertExpr:
		c.typeOf(e.X)
	}
	c.refuse(e.Pos(), "a kernel cannot have this expression", "write it with numbers, arrays, structs and slices")
	return operand{}
}

func (c *compiler) named(name *ast.Ident) operand {
	switch object := c.frame.info.Uses[name].(type) {
	case *types.Func:
		f := &function{name: object.Name(), declared: object.Origin()}
		for t := range c.frame.info.Instances[name].TypeArgs.Types() {
			f.typeArguments = append(f.typeArguments, c.shapeOf(t, name.Pos()))
		}
		return operand{value: functionValue(f)}
	case *types.Var:
		for f := c.frame; f != nil; f = f.outer {
			if o, found := f.variables[object]; found {
				return o
			}
		}
		return operand{place: c.table(object, name.Pos())}
	case *types.Nil:
		c.refuseNil(name.Pos())
	}
	c.refuseInvalid(name.Pos())
	return operand{}
}

func (c *compiler) selected(e *ast.SelectorExpr) operand {
	selection := c.frame.info.Selections[e]
	switch {
	case selection == nil:
		return c.named(e.Sel)
	case selection.Kind() == types.MethodExpr:
		return operand{value: functionValue(&function{name: e.Sel.Name, selection: selection})}
	case selection.Kind() == types.MethodVal:
		return operand{value: functionValue(c.method(c.operand(e.X), selection, e.Sel.Pos()))}
	}
	return c.fieldAt(c.operand(e.X), selection.Index(), e.Sel.Pos())
}

// fieldAt goes through embedded fields and pointers.
func (c *compiler) fieldAt(o operand, path []int, at token.Pos) operand {
	for _, i := range path {
		if o = c.followed(o, at); o.isPlace() {
			o.place = o.place.field(i)
		} else {
			o.value = o.value.field(i)
		}
	}
	return o
}

// elements is a slice, an array or a pointer to one, as a slice.
func (c *compiler) elements(o operand, at token.Pos) reference {
	if o = c.followed(o, at); o.shape().class == sliceClass {
		slice := c.read(o, at)
		r := *c.target(slice, at)
		r.place.shape = slice.element
		return r
	}
	length := c.k.Const(ir.I32, ir.N(o.shape().length))
	return reference{place: c.placeOf(o, at).first(), length: length, capacity: length}
}

func (c *compiler) indexed(e *ast.IndexExpr) operand {
	c.typeOf(e.X)
	o := c.operand(e.X)
	if i := c.frame.info.Types[e.Index].Value; i != nil && !o.isPlace() && o.value.class == arrayClass {
		n, _ := constant.Int64Val(constant.ToInt(i))
		return operand{value: o.value.at(int(n))}
	}
	all := c.elements(o, e.Pos())
	return operand{place: c.element(all.place, all.length, c.value(e.Index), e.Lbrack)}
}

func (c *compiler) sliced(e *ast.SliceExpr) value {
	result, all := c.typeOf(e), c.elements(c.operand(e.X), e.Pos())
	bounds := []value{naturalOf(c.k.Word(0)), naturalOf(all.length), naturalOf(all.capacity), naturalOf(all.capacity)}
	for i, bound := range []ast.Expr{e.Low, e.High, e.Max} {
		if bound != nil {
			bounds[i] = c.value(bound)
		}
	}
	word := func(i int) ir.Value { return bounds[i].scalar().To(ir.I32) }
	length, capacity := word(1).Sub(word(0)), word(2).Sub(word(0))
	for i := 2; i >= 0 && c.checks != nil; i-- {
		if []ast.Expr{e.Low, e.High, e.Max}[i] != nil {
			holds := isBelow(bounds[i], word(i+1).Add(ir.N(1)))
			c.require(holds, e.Lbrack, "slice bounds out of range: {1} is not from 0 to {2}", bounds[i].scalar(), word(i+1))
			length, capacity = ir.Where(holds, length, ir.N(0)), ir.Where(holds, capacity, ir.N(0))
		}
	}
	return referenceOf(result, reference{place: all.place.plus(word(0).As(ir.U32)), length: length, capacity: capacity})
}

func (c *compiler) literal(e *ast.CompositeLit) value {
	s := c.typeOf(e)
	if s.class == sliceClass {
		c.refuse(e.Pos(), "a slice literal needs allocation", "write an array, as in [...]T{1, 2}, and slice that")
	}
	v, next := c.zero(s), int64(0)
	for _, element := range e.Elts {
		if pair, hasKey := element.(*ast.KeyValueExpr); hasKey {
			next, element = c.keyOf(e, pair.Key), pair.Value
		}
		part := v.at
		if s.class == structClass {
			part = v.field
		}
		copy(part(int(next)).parts, c.value(element).parts)
		next++
	}
	return v
}

// keyOf is the number of an element or a field.
func (c *compiler) keyOf(literal *ast.CompositeLit, key ast.Expr) int64 {
	if x := c.frame.info.Types[key].Value; x != nil {
		n, _ := constant.Int64Val(constant.ToInt(x))
		return n
	}
	f := c.frame.info.Uses[key.(*ast.Ident)]
	var t types.Type = c.typeOf(literal).named
	if c.typeOf(literal).named == nil {
		t = c.frame.info.TypeOf(literal)
	}
	_, path, _ := types.LookupFieldOrMethod(t, false, f.Pkg(), f.Name())
	return int64(path[0])
}

// isHarmless is true of an expression that touches only variables, and can neither fail nor change anything.
func (c *compiler) isHarmless(e ast.Expr) bool {
	isHarmless, info := true, c.frame.info
	ast.Inspect(e, func(n ast.Node) bool {
		if e, isExpression := n.(ast.Expr); !isExpression || c.isConstant(e) {
			return false
		}
		switch n := n.(type) {
		case *ast.IndexExpr, *ast.SliceExpr:
			isHarmless = false
		case *ast.BinaryExpr:
			mayFail := n.Op == token.QUO || n.Op == token.REM || n.Op == token.SHL || n.Op == token.SHR
			isHarmless = isHarmless && (!mayFail || c.isConstant(n.Y))
		case *ast.CallExpr:
			name, _ := n.Fun.(*ast.Ident)
			_, isBuiltIn := info.Uses[name].(*types.Builtin)
			isHarmless = isHarmless && (info.Types[n.Fun].IsType() || isBuiltIn && name.Name != "copy")
		}
		return isHarmless
	})
	return isHarmless
}
