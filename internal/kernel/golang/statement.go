package golang

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// SPIR-V has only nested conditions and loops. So a break, a continue or a return sets a flag, and what it skips is under a condition.

// exit is somewhere that such a statement goes.
type exit struct {
	by    token.Token // BREAK, CONTINUE or RETURN
	label string
	// isLoop marks the break of a loop, which is also taken on the way to any exit outside it.
	isLoop bool
	taken  ir.Var
}

// flow is how a statement may end.
type flow struct {
	exits []*exit
	// stops says that it never goes on to the next statement.
	stops bool
}

func (f flow) or(other flow) flow {
	for _, e := range other.exits {
		if !slices.Contains(f.exits, e) {
			f.exits = append(slices.Clip(f.exits), e)
		}
	}
	return flow{f.exits, f.stops && other.stops}
}

// past is the flow after the statement that some exits belong to.
func (f flow) past(own ...*exit) flow {
	return flow{exits: slices.DeleteFunc(slices.Clone(f.exits), func(e *exit) bool { return slices.Contains(own, e) })}
}

func (c *compiler) newExit(by token.Token, label string) *exit {
	return &exit{by: by, label: label, taken: c.k.Var(c.k.Const(ir.Bool, ir.N(0)))}
}

// within lets statements take more exits.
func (c *compiler) within(statements func() flow, exits ...*exit) flow {
	f := c.frame
	defer func(outer []*exit) { f.exits = outer }(f.exits)
	f.exits = append(slices.Clip(f.exits), exits...)
	return statements()
}

func (c *compiler) take(by token.Token, label *ast.Ident) flow {
	for _, e := range slices.Backward(c.frame.exits) {
		isGoal := e.by == by && (label == nil || label.Name == e.label)
		if isGoal || e.isLoop {
			e.taken.Set(ir.N(1))
		}
		if isGoal {
			return flow{[]*exit{e}, true}
		}
	}
	return flow{}
}

// branch notes where each condition is, for the message about a barrier under it.
func (c *compiler) branch(condition ir.Value, at token.Pos, then, otherwise func()) {
	if c.mark(at); otherwise == nil {
		c.k.If(condition, then)
	} else {
		c.k.IfElse(condition, then, otherwise)
	}
}

// unlessTaken runs statements where none of some exits was.
func (c *compiler) unlessTaken(exits []*exit, at token.Pos, statements func()) {
	if len(exits) == 0 {
		statements()
		return
	}
	taken := exits[0].taken.Get()
	for _, e := range exits[1:] {
		taken = taken.Or(e.taken.Get())
	}
	c.branch(taken.Not(), at, statements, nil)
}

func (c *compiler) statements(all []ast.Stmt) flow {
	for i, s := range all {
		switch f := c.statement(s, ""); {
		case f.stops || i == len(all)-1:
			return f
		case len(f.exits) > 0:
			var rest flow
			c.unlessTaken(f.exits, s.Pos(), func() { rest = c.statements(all[i+1:]) })
			return rest.or(flow{f.exits, true})
		}
	}
	return flow{}
}

func (c *compiler) statement(s ast.Stmt, label string) flow {
	switch s := s.(type) {
	case nil, *ast.EmptyStmt:
	case *ast.BlockStmt:
		return c.statements(s.List)
	case *ast.LabeledStmt:
		return c.statement(s.Stmt, s.Label.Name)
	case *ast.ExprStmt:
		c.values([]ast.Expr{s.X})
	case *ast.DeclStmt:
		c.declaration(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		c.assignment(s)
	case *ast.IncDecStmt:
		c.step(s)
	case *ast.IfStmt:
		return c.condition(s)
	case *ast.SwitchStmt:
		return c.choice(s, label)
	case *ast.ForStmt:
		return c.forLoop(s, label)
	case *ast.RangeStmt:
		return c.rangeLoop(s, label)
	case *ast.BranchStmt:
		return c.jump(s)
	case *ast.ReturnStmt:
		return c.returning(s)
	case *ast.GoStmt:
		c.refuse(s.Pos(), "a kernel cannot start a goroutine", "each invocation is one already, so give the grid more items")
	case *ast.DeferStmt:
		c.refuse(s.Pos(), "a kernel cannot defer a call", "make the call before each return")
	case *ast.TypeSwitchStmt:
		c.refuse(s.Pos(), "a type switch needs an interface", "give each type a method, and call that through a type parameter")
	default:
		c.refuse(s.Pos(), "a kernel has no channels", "share values through gpu.Shared and Barrier")
	}
	return flow{}
}

// declare keeps a variable that never changes as its value.
func (c *compiler) declare(v *types.Var, first value) {
	o := operand{value: value{c.shapeOf(v.Type(), v.Pos()), first.parts}}
	if c.changed[v] || first.hasArrays {
		o = operand{place: c.variableWith(o.value, v.Name(), v.Pos())}
	}
	c.frame.variables[v] = o
}

func (c *compiler) declaration(d *ast.GenDecl) {
	for _, spec := range d.Specs {
		if d.Tok != token.VAR {
			return
		}
		s := spec.(*ast.ValueSpec)
		values := c.values(s.Values)
		for i, name := range s.Names {
			switch v := c.frame.info.Defs[name].(*types.Var); {
			case values != nil:
				c.declare(v, values[i])
			case c.typeOf(name).class == pointerClass:
				c.refuseNil(name.Pos())
			default:
				c.frame.variables[v] = operand{place: c.zeroedVariable(c.typeOf(name), name.Name)}
			}
		}
	}
}

// setter evaluates the left side of an assignment, and returns what then gives it a value.
func (c *compiler) setter(e ast.Expr) func(value) {
	name, isName := ast.Unparen(e).(*ast.Ident)
	if v, isNew := c.frame.info.Defs[name].(*types.Var); e == nil || isName && name.Name == "_" {
		return func(value) {}
	} else if isNew {
		return func(first value) { c.declare(v, first) }
	}
	p := c.operand(e).place
	return func(v value) { c.store(p, v, e.Pos()) }
}

func (c *compiler) assignment(s *ast.AssignStmt) {
	if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
		p := c.operand(s.Lhs[0]).place
		c.store(p, c.combine(s.Tok-token.ADD_ASSIGN+token.ADD, func() value { return c.load(p, s.Pos()) }, s.Rhs[0], s.TokPos), s.Pos())
		return
	}
	var setters []func(value)
	for _, e := range s.Lhs {
		setters = append(setters, c.setter(e))
	}
	for i, v := range c.values(s.Rhs) {
		setters[i](v)
	}
}

func (c *compiler) step(s *ast.IncDecStmt) {
	p := c.operand(s.X).place
	c.store(p, c.operate(map[token.Token]token.Token{token.INC: token.ADD, token.DEC: token.SUB}[s.Tok], c.load(p, s.Pos()), c.constant(one, p.shape, s.Pos()), s.Pos()), s.Pos())
}

func (c *compiler) condition(s *ast.IfStmt) flow {
	c.statement(s.Init, "")
	var then, otherwise flow
	c.branch(c.value(s.Cond).scalar(), s.Cond.Pos(), func() { then = c.statements(s.Body.List) }, func() { otherwise = c.statement(s.Else, "") })
	return then.or(otherwise)
}

// choice first finds the number of the clause, so that a fallthrough only has to change that.
func (c *compiler) choice(s *ast.SwitchStmt, label string) (f flow) {
	c.statement(s.Init, "")
	tag := numberOf(boolShape, c.k.Const(ir.Bool, ir.N(1)))
	if s.Tag != nil {
		tag = c.value(s.Tag)
	}
	clauses := s.Body.List
	fallback := slices.IndexFunc(clauses, func(clause ast.Stmt) bool { return clause.(*ast.CaseClause).List == nil })
	chosen := c.k.Var(c.k.Word(fallback))
	var try func(clause, next int)
	try = func(clause, next int) {
		if clause == len(clauses) {
			return
		} else if cases := clauses[clause].(*ast.CaseClause).List; next == len(cases) {
			try(clause+1, 0)
		} else {
			c.branch(c.equal(tag, c.value(cases[next]), cases[next].Pos()), cases[next].Pos(), func() { chosen.Set(ir.N(clause)) }, func() { try(clause, next+1) })
		}
	}
	try(0, 0)
	end := c.newExit(token.BREAK, label)
	for i, clause := range clauses {
		body := clause.(*ast.CaseClause).Body
		c.branch(chosen.Get().Equal(ir.N(i)), clause.Pos(), func() {
			own := c.within(func() flow { return c.statements(body) }, end)
			if f = f.or(own); fallsThrough(body) && !own.stops {
				c.unlessTaken(own.exits, clause.Pos(), func() { chosen.Set(ir.N(i + 1)) })
			}
		}, nil)
	}
	return f.past(end)
}

func fallsThrough(body []ast.Stmt) bool {
	for _, s := range slices.Backward(body) {
		for labelled, is := s.(*ast.LabeledStmt); is; labelled, is = s.(*ast.LabeledStmt) {
			s = labelled.Stmt
		}
		if _, isEmpty := s.(*ast.EmptyStmt); !isEmpty {
			jump, isJump := s.(*ast.BranchStmt)
			return isJump && jump.Tok == token.FALLTHROUGH
		}
	}
	return false
}

func (c *compiler) jump(s *ast.BranchStmt) flow {
	switch s.Tok {
	case token.GOTO:
		c.refuse(s.Pos(), "a kernel has no goto", "use a for with a label, and break or continue that")
	case token.FALLTHROUGH:
		return flow{}
	}
	return c.take(s.Tok, s.Label)
}

func (c *compiler) returning(s *ast.ReturnStmt) flow {
	f, values := c.frame, c.values(s.Results)
	switch {
	case f.isKernel && f.yields == 0:
		c.endIf(c.k.Const(ir.Bool, ir.N(1)), s.Pos())
		return flow{stops: true}
	case f.results == nil:
		f.returned = values
	default:
		for i, v := range values {
			c.store(f.results[i], v, s.Pos())
		}
	}
	return c.take(token.RETURN, nil)
}

// endIf ends the invocation.
func (c *compiler) endIf(condition ir.Value, at token.Pos) {
	c.report()
	c.mark(at)
	c.k.ReturnIf(condition)
}
