package goprograms

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// No expression here is constant, so none overflows when it is compiled, and none changes what another reads.

func (g *generator) integer() string {
	return pick(g, "int8", "uint8", "level", "uint16", "int32", "int32", "uint32", "uint32", "int64", "uint64")
}

func widthOf(t string) int {
	if width, err := strconv.Atoi(strings.TrimLeft(t, "uint")); err == nil {
		return width
	}
	return 16 // a level
}

func (g *generator) constant(t string) string {
	spare := 64 - widthOf(t)
	bits := pick(g, 1<<spare, 2<<spare, 7<<spare, 16<<spare, 1<<63, 1<<63-1, ^uint64(0), g.Uint64())
	if t[0] == 'u' {
		return fmt.Sprint(max(bits>>spare, 1))
	} else if n := int64(bits) >> spare; n != 0 {
		return fmt.Sprint("(", n, ")")
	}
	return "3"
}

// place returns a number in a variable, and its type. If it may be assigned to, its index reads only variables.
func (g *generator) place(mayChange bool, depth int) (text, t string) {
	v := pick(g, slices.DeleteFunc(slices.Clone(g.variables), func(v variable) bool { return v.isFixed && mayChange })...)
	if v.of == g.record {
		f := pick(g, g.fields...)
		f.name = v.name + "." + f.name
		v = f
	}
	switch {
	case v.length == 0 && !v.isSlice:
		return v.name, v.of
	case depth <= 0 || g.oneIn(3):
		return fmt.Sprintf("%s[%d]", v.name, g.IntN(max(v.length, 1))), v.of
	}
	index := pick(g, "uint8", "uint32", "uint64")
	return fmt.Sprintf("%s[%s%%%s(len(%[1]s))]", v.name, g.read(index, depth-1), index), v.of
}

func (g *generator) read(t string, depth int) string {
	text, _ := g.place(false, depth)
	return t + "(" + text + ")"
}

func (g *generator) operand(t string, depth int) string {
	if g.oneIn(3) {
		return g.constant(t)
	}
	return g.number(t, depth)
}

func (g *generator) number(t string, depth int) string {
	if depth <= 0 {
		return g.read(t, 1)
	}
	switch depth--; g.IntN(14) {
	case 0:
		return g.read(t, 2)
	case 1:
		return t + "(" + g.number(g.integer(), depth) + ")"
	case 2:
		return "(" + pick(g, "-", "^") + g.number(t, depth) + ")"
	case 3:
		return fmt.Sprintf("%s(%s, %s)", pick(g, "min", "max"), g.number(t, depth), g.operand(t, depth))
	case 4:
		return "note(trace, " + g.number(t, depth) + ")"
	case 5:
		return t + "(" + g.ofBits(depth) + ")"
	case 6: // exact in a float32
		return fmt.Sprintf("%s(int32(float32(%s)*0.25 %s float32(%s)))", t, g.number("level", depth), pick(g, "+", "-"), g.number("uint8", depth))
	}
	left := g.number(t, depth)
	operator, right := g.operation(t, depth)
	return "(" + left + " " + operator + " " + right + ")"
}

func (g *generator) operation(t string, depth int) (operator, right string) {
	switch operator = pick(g, "+", "+", "-", "*", "&", "|", "^", "&^", "<<", ">>", "/", "%"); {
	case operator == "<<" || operator == ">>":
		return operator, pick(g, fmt.Sprint(g.IntN(widthOf(t)+2)), g.read(pick(g, "uint8", "uint32", "uint64"), 0), "("+g.read(g.integer(), 0)+" & 71)")
	case operator != "/" && operator != "%":
		return operator, g.operand(t, depth)
	case g.oneIn(2):
		return operator, g.constant(t)
	}
	return operator, "(" + g.number(t, depth) + " | " + pick(g, "1", "2") + ")"
}

func (g *generator) ofBits(depth int) string {
	width := pick(g, "8", "16", "32", "64")
	name, x := pick(g, "OnesCount", "Len", "LeadingZeros", "TrailingZeros", "Reverse", "ReverseBytes", "RotateLeft"), g.number("uint"+width, depth)
	if name == "RotateLeft" {
		x += ", int(" + g.read("int8", 0) + ")"
	} else if name+width == "ReverseBytes8" {
		return x
	}
	return "bits." + name + width + "(" + x + ")"
}

func (g *generator) condition(depth int) string {
	switch t := g.integer(); {
	case depth > 0 && g.oneIn(3):
		return "(" + g.condition(depth-1) + pick(g, " && ", " || ", " != ") + pick(g, "", "!") + g.condition(depth-1) + ")"
	case g.oneIn(3):
		return "(" + g.number(t, 1) + "&" + pick(g, "1", "2", "3") + pick(g, " == 0)", " != 0)")
	default:
		return "(" + g.number(t, 1) + pick(g, " < ", " <= ", " > ", " >= ", " != ") + g.operand(t, 1) + ")"
	}
}
