package golang

import (
	"go/ast"
	"go/constant"
	"go/token"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// builtIn is a call of one of Go's own functions.
func (c *compiler) builtIn(e *ast.CallExpr) []value {
	name, at := "unsafe", e.Pos()
	if id, isName := ast.Unparen(e.Fun).(*ast.Ident); isName {
		name = id.Name
	}
	switch name {
	case "len":
		return []value{naturalOf(c.elements(c.operand(e.Args[0]), at).length)}
	case "cap":
		return []value{naturalOf(c.elements(c.operand(e.Args[0]), at).capacity)}
	case "min", "max":
		return []value{extreme(name, c.values(e.Args))}
	case "complex":
		parts := c.values(e.Args)
		return []value{complexValue(c.typeOf(e), parts[0].scalar(), parts[1].scalar())}
	case "real":
		return []value{c.value(e.Args[0]).field(0)}
	case "imag":
		return []value{c.value(e.Args[0]).field(1)}
	case "copy":
		both := c.values(e.Args)
		return []value{c.copyElements(c.elements(operand{value: both[0]}, at), c.elements(operand{value: both[1]}, at), at)}
	case "clear":
		all := c.elements(c.operand(e.Args[0]), at)
		c.count(naturalOf(all.length), at, "", func(i value) flow {
			c.store(c.element(all.place, all.length, i, at), c.zero(all.place.shape), at)
			return flow{}
		})
	case "panic":
		reason := c.frame.info.Types[e.Args[0]].Value
		if reason == nil || reason.Kind() != constant.String {
			c.refuse(at, "a kernel can panic only with a constant string", "write the values that matter to a slice")
		}
		c.require(c.k.Const(ir.Bool, ir.N(0)), at, constant.StringVal(reason))
	case "make", "new", "append":
		c.refuse(at, name+" needs allocation", "declare an array of the greatest length and slice that, or pass a slice")
	case "print", "println":
		c.refuse(at, "a kernel cannot print", "write the values to a slice")
	default:
		c.refuse(at, "a kernel cannot use "+name, "write it with numbers, arrays, structs and slices")
	}
	return nil
}

func extreme(name string, all []value) value {
	choose := map[string]func(a, b ir.Value) ir.Value{"min": expr.Least, "max": expr.Greatest}[name]
	result := all[0]
	for _, v := range all[1:] {
		isNatural := result.isNatural() && v.isNatural() || name == "max" && (result.isNatural() || v.isNatural())
		result = value{result.shape, []leaf{{Value: choose(result.scalar(), v.scalar()), isNatural: isNatural && v.isInteger()}}}
	}
	return result
}

// copyElements goes backward where it would otherwise read what it has written.
func (c *compiler) copyElements(to, from reference, at token.Pos) value {
	n, isBackward := naturalOf(to.length.Min(from.length)), c.k.Const(ir.Bool, ir.N(0))
	if a, b := to.place, from.place; a.memory == b.memory && a.memory.space == inBuffer {
		isBackward = a.address.in(c.k, 1).Sub(b.address.in(c.k, 1)).As(ir.I32).Greater(ir.N(0))
	} else if a.memory == b.memory {
		isBackward = a.index.Greater(b.index)
	}
	c.count(n, at, "", func(turn value) flow {
		i := naturalOf(ir.Where(isBackward, n.scalar().Sub(turn.scalar()).Sub(ir.N(1)), turn.scalar()))
		c.inRange[[2]ir.Value{i.scalar(), n.scalar()}] = true
		c.store(c.element(to.place, n.scalar(), i, at), c.load(c.element(from.place, n.scalar(), i, at), at), at)
		return flow{}
	})
	return n
}
