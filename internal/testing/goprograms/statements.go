package goprograms

import (
	"fmt"
	"slices"
	"strings"
)

// target is a loop or a switch that the code is in.
type target struct {
	label            string
	isLoop, isWanted bool
}

// block ends by noting the variables that it declares.
func (g *generator) block(statements, depth int) (text string) {
	outer := len(g.variables)
	for range statements {
		text += g.statement(depth) + "\n"
	}
	for _, v := range g.variables[outer:] {
		if f := pick(g, g.fields...); v.of == g.record {
			v.name, v.length = v.name+"."+f.name, f.length
		}
		if v.length > 0 || v.isSlice {
			v.name += fmt.Sprintf("[len(%s)-1]", v.name)
		}
		text += "note(trace, " + v.name + ")\n"
	}
	g.variables = g.variables[:outer]
	return text
}

func (g *generator) inner(depth int) string { return "{\n" + g.block(1+g.IntN(3), depth-1) + "}" }

func (g *generator) statement(depth int) string {
	simple := []func() string{g.declaration, g.declaration, g.assignment, g.assignment, g.assignment, g.call, g.exit, g.ofSlices}
	if depth == 0 || g.oneIn(2) {
		return pick(g, simple...)()
	}
	return pick(g, g.branch, g.choice, g.loop, g.loop, g.closure)(depth)
}

func (g *generator) someRecord(mayChange bool) (name string, exists bool) {
	all := slices.DeleteFunc(slices.Clone(g.variables), func(v variable) bool { return v.of != g.record || v.isFixed && mayChange })
	if len(all) == 0 {
		return "", false
	}
	return pick(g, all...).name, true
}

func (g *generator) declaration() (text string) {
	v := variable{name: g.fresh("v"), of: g.integer()}
	switch g.IntN(6) {
	case 0:
		v.length = pick(g, 0, 3, 5)
		text = "var " + v.name + " " + v.spelled()
	case 1:
		v.length = 4
		text = fmt.Sprintf("%s := %s{%s, 2: %s}", v.name, v.spelled(), g.number(v.of, 1), g.number(v.of, 1))
	case 2:
		v.of, text = g.record, "var "+v.name+" "+g.record
		if other, exists := g.someRecord(false); exists {
			text += " = " + other
		}
	default:
		text = v.name + " := " + g.number(v.of, 3)
	}
	g.variables = append(g.variables, v)
	return text
}

func (g *generator) assignment() string {
	left, t := g.place(true, 2)
	switch g.IntN(7) {
	case 0:
		return left + pick(g, "++", "--")
	case 1:
		other, its := g.place(true, 2)
		return fmt.Sprintf("%s, %s = %s(%[2]s), %[4]s", left, other, t, g.number(its, 1))
	case 2:
		to, mayChange := g.someRecord(true)
		if from, _ := g.someRecord(false); mayChange {
			return fmt.Sprintf("if %s != %s {\n%[1]s = %[2]s\n}", to, from)
		}
	case 3, 4:
		operator, right := g.operation(t, 2)
		return left + " " + operator + "= " + right
	}
	return left + " = " + g.number(t, 3)
}

// ofSlices makes a slice of an array, and changes the array through it.
func (g *generator) ofSlices() string {
	arrays := slices.DeleteFunc(slices.Clone(g.variables), func(v variable) bool { return v.length == 0 || v.isFixed })
	if record, exists := g.someRecord(true); exists {
		for _, f := range g.fields {
			if f.name = record + "." + f.name; f.length > 0 {
				arrays = append(arrays, f)
			}
		}
	}
	if len(arrays) == 0 {
		return g.declaration()
	}
	array := pick(g, arrays...)
	v := variable{name: g.fresh("s"), of: array.of, isSlice: true}
	text := fmt.Sprintf("%s := %s[%s%%%d:]\n", v.name, array.name, g.read("uint8", 0), array.length)
	g.variables = append(g.variables, v)
	return text + fmt.Sprintf(pick(g, "copy(%s, %s[:])", "copy(%[2]s[:], %[1]s)", "clear(%s[:len(%s)/2%%len(%[1]s)])", "%s[0] += %s[1]"), v.name, array.name)
}

// call is a statement of its own, since Go does not say whether a variable beside a call is read before it.
func (g *generator) call() string {
	if len(g.functions) == 0 || g.turns > 16 {
		return g.assignment()
	}
	f, pointee := pick(g, g.functions...), variable{name: g.fresh("v")}
	if record, exists := g.someRecord(false); f.call[0] == '.' && !exists {
		return g.assignment()
	} else if f.call[0] == '.' {
		f.call = record + f.call
	}
	pointee.of = f.pointsTo
	text, arguments, names := pointee.name+" := "+g.number(f.pointsTo, 1)+"\n", []string{"trace", "&" + pointee.name}, []string(nil)
	for _, t := range f.parameters {
		arguments = append(arguments, g.operand(t, 1))
	}
	g.variables = append(g.variables, pointee)
	for _, t := range f.results {
		names = append(names, g.fresh("v"))
		g.variables = append(g.variables, variable{name: names[len(names)-1], of: t})
	}
	return text + strings.Join(names, ", ") + " := " + f.call + "(" + strings.Join(arguments, ", ") + ")"
}

func (g *generator) returning() string {
	var results []string
	for _, t := range g.results {
		results = append(results, g.number(t, 2))
	}
	return "return " + strings.Join(results, ", ") + "\n"
}

func (g *generator) exit() string {
	if len(g.targets) == 0 || g.oneIn(5) {
		return "if " + g.condition(1) + " && " + g.condition(0) + " {\n" + g.returning() + "}"
	}
	to, jump := pick(g, g.targets...), "break"
	if to.isLoop && g.oneIn(2) {
		jump = "continue"
	}
	if to != g.targets[len(g.targets)-1] {
		to.isWanted, jump = true, jump+" "+to.label
	}
	return "if " + g.condition(1) + " {\n" + jump + "\n}"
}

func (g *generator) branch(depth int) string {
	text := "if " + g.condition(2) + " " + g.inner(depth)
	switch g.IntN(4) {
	case 0:
		return text + " else " + g.inner(depth)
	case 1:
		return text + " else " + g.branch(depth)
	}
	return text
}

func (g *generator) labelled(isLoop bool, statement func() string) string {
	own := &target{label: g.fresh("L"), isLoop: isLoop}
	g.targets = append(g.targets, own)
	text := statement()
	if g.targets = g.targets[:len(g.targets)-1]; own.isWanted {
		return own.label + ":\n" + text
	}
	return text
}

func (g *generator) choice(depth int) string {
	return g.labelled(false, func() string {
		text, cases := "switch "+g.number(g.integer(), 1)+" & 7 {\n", []string{"case 0, 5", "case 1", "case 2, 3, 7", "default"}
		if g.oneIn(2) {
			text, cases = "switch {\n", []string{"case " + g.condition(1), "case " + g.condition(0) + ", " + g.condition(0), "default"}
		}
		g.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		for i, clause := range cases[1:] {
			if text += clause + ":\n" + g.block(1, depth-1); i < len(cases)-2 && g.oneIn(3) {
				text += "fallthrough\n"
			}
		}
		return text + "}"
	})
}

func (g *generator) loop(depth int) string {
	const mostTurns = 4
	if g.turns > 16 {
		return g.branch(depth)
	}
	defer func(turns, outer int) { g.turns, g.variables = turns, g.variables[:outer] }(g.turns, len(g.variables))
	n, before, first := variable{name: g.fresh("n"), of: "uint8", isFixed: true}, "", ""
	head, count := "", fmt.Sprint(g.read("uint8", 0), "%", mostTurns+1)
	switch f := pick(g, g.fields...); g.IntN(6) {
	case 0:
		head = fmt.Sprintf("%s := range %s", n.name, count)
	case 1:
		head = fmt.Sprintf("%s := range upTo(%s)", n.name, count)
	case 2:
		before, first = fmt.Sprintf("%s := %s\n", n.name, count), fmt.Sprintf("if %s == 0 {\nbreak\n}\n%[1]s--\n", n.name)
	case 3:
		before, head, first = fmt.Sprintf("%s := %s\n", n.name, count), n.name+" > 0 && "+g.condition(0), n.name+"--\n"
	case 4:
		if record, exists := g.someRecord(false); exists && f.length > 0 {
			n.of, head = f.of, fmt.Sprintf("_, %s := range %s.%s%s", n.name, record, f.name, pick(g, "", "[:]"))
			break
		}
		fallthrough
	default:
		head = fmt.Sprintf("%s := uint8(0); %[1]s < %s; %[1]s++", n.name, count)
	}
	g.turns, g.variables = g.turns*mostTurns, append(g.variables, n)
	return before + g.labelled(true, func() string {
		return "for " + head + " {\n" + first + "note(trace, " + n.name + ")\n" + g.block(1+g.IntN(3), depth-1) + "}"
	})
}

func (g *generator) closure(depth int) string {
	defer func(targets []*target, results []string, outer int) {
		g.targets, g.results, g.variables = targets, results, g.variables[:outer]
	}(g.targets, g.results, len(g.variables))
	name, v := g.fresh("f"), variable{name: g.fresh("a"), of: g.integer()}
	calls := fmt.Sprintf("%s(%s)\n%[1]s(%[3]s)", name, g.number(v.of, 1), g.constant(v.of))
	g.targets, g.results, g.variables = nil, nil, append(g.variables, v)
	return fmt.Sprintf("%s := func(%s %s) {\n%s}\n%s", name, v.name, v.of, g.block(2, min(depth-1, 1)), calls)
}
