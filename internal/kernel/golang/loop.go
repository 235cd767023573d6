package golang

import (
	"go/ast"
	"go/token"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// loop is the parts of one. Without goesOn it ends only by an exit.
type loop struct {
	at     token.Pos
	label  string
	goesOn func() ir.Value
	// isPlain says that goesOn changes nothing, not even by a failed check.
	isPlain bool
	// isCounted says that it ends whatever its body stores.
	isCounted bool
	body      func() flow
	post      func()
}

// repeat leaves only at the top of a turn, before anything is set in it: see ir.Kernel.Loop.
func (c *compiler) repeat(l loop) (f flow) {
	end, number, meetings, barriers := c.newExit(token.BREAK, l.label), len(c.loopsThatMeet), c.meetings, c.barriers
	end.isLoop, c.loopsThatMeet = true, append(c.loopsThatMeet, false)
	c.loops++
	c.k.Loop(func() {
		isOver := end.taken.Get()
		if c.checks != nil && !c.unchecked.loopsThatMeet[number] {
			isOver = isOver.Or(c.hasNotFailed().Not())
		}
		if l.goesOn != nil && l.isPlain {
			isOver = isOver.Or(l.goesOn().Not())
		}
		c.mark(l.at)
		c.k.BreakIf(isOver)
		turn := func() {
			next := c.newExit(token.CONTINUE, l.label)
			f = c.within(l.body, end, next).past(next)
			c.unlessTaken([]*exit{end}[:min(len(f.exits), 1)], l.at, l.post)
		}
		if l.goesOn == nil || l.isPlain {
			turn()
		} else {
			c.branch(l.goesOn(), l.at, turn, func() { end.taken.Set(ir.N(1)) })
		}
		if c.meetings > meetings && !l.isCounted {
			c.leaveTogether(end, c.barriers > barriers)
		}
	})
	c.loops--
	c.loopsThatMeet[number] = c.meetings > meetings
	return f.past(end)
}

func (c *compiler) forLoop(s *ast.ForStmt, label string) flow {
	c.loops++ // each turn has variables of its own, which nothing outside may keep
	c.statement(s.Init, "")
	c.loops--
	l := loop{at: s.Pos(), label: label, isCounted: c.isCounted(s), body: func() flow { return c.statements(s.Body.List) }, post: func() { c.statement(s.Post, "") }}
	if s.Cond != nil {
		l.goesOn, l.isPlain = func() ir.Value { return c.value(s.Cond).scalar() }, c.isHarmless(s.Cond)
	}
	return c.repeat(l)
}

// count repeats a body for each integer from zero up to an end.
func (c *compiler) count(end value, at token.Pos, label string, body func(i value) flow) flow {
	counter := c.k.Var(end.scalar().Like(ir.N(0)))
	return c.repeat(loop{
		at: at, label: label, isPlain: true, isCounted: true,
		goesOn: func() ir.Value { return counter.Get().Less(end.scalar()) },
		body: func() flow {
			i := counter.Get()
			c.inRange[[2]ir.Value{i, end.scalar()}] = true
			return body(value{end.shape, []leaf{{Value: i, isNatural: true}}})
		},
		post: func() { counter.Set(counter.Get().Add(ir.N(1))) },
	})
}

func (c *compiler) rangeLoop(s *ast.RangeStmt, label string) flow {
	body := func(values ...value) flow {
		setters := []func(value){c.setter(s.Key), c.setter(s.Value)}
		for i, v := range values {
			setters[i](v)
		}
		return c.statements(s.Body.List)
	}
	switch c.typeOf(s.X).class {
	case numberClass:
		return c.count(c.value(s.X), s.Pos(), label, func(i value) flow { return body(i) })
	case functionClass:
		return c.iterate(s, label, body)
	}
	o := c.operand(s.X)
	name, _ := s.Value.(*ast.Ident)
	hasValue := s.Value != nil && (name == nil || name.Name != "_")
	if hasValue && o.isPlace() && o.place.class == arrayClass && o.place.memory.space != inTable { // the loop is over a copy
		o = operand{value: c.read(o, s.X.Pos())}
	}
	all := c.elements(o, s.X.Pos())
	return c.count(naturalOf(all.length), s.Pos(), label, func(i value) flow {
		if !hasValue {
			return body(i)
		}
		return body(i, c.load(c.element(all.place, all.length, i, s.X.Pos()), s.X.Pos()))
	})
}

// iterate calls an iterator with the loop's body for its yield.
func (c *compiler) iterate(s *ast.RangeStmt, label string, body func(...value) flow) (f flow) {
	end, own := c.newExit(token.BREAK, label), c.frame
	end.isLoop = true
	yield := &function{name: "yield", body: func(values []value) []value {
		defer func(iterator *frame) { c.frame = iterator }(c.frame)
		c.frame = own
		own.yields++
		next := c.newExit(token.CONTINUE, label)
		f = f.or(c.within(func() flow { return body(values...) }, end, next).past(end, next))
		own.yields--
		return []value{numberOf(boolShape, end.taken.Get().Not())}
	}}
	c.invoke(c.target(c.value(s.X), s.X.Pos()).function, []value{functionValue(yield)}, nil, s.X.Pos())
	return f
}
