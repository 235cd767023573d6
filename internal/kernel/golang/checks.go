package golang

import (
	"fmt"
	"go/token"
	"path/filepath"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/golang/abi"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// An invocation whose check fails cannot return at once, since others may wait for it at a barrier. So it notes its
// first fault, goes on without storing anything or staying in a loop of its own, and reports the fault at its end.

type checks struct {
	faults []abi.Fault
	// fault is its number, from 1, and first and second are the numbers in its reason.
	fault, first, second ir.Var
	buffer               ir.Buffer
	reporter             ir.Value
	votes                ir.Shared
}

// mostFaults is what a report can number.
const mostFaults = 1<<16 - 1

func (c *compiler) startChecks(binding int, reporter ir.Value) {
	none := c.k.Word(0)
	c.checks = &checks{fault: c.k.Var(none), first: c.k.Var(none.To(ir.I64)), second: c.k.Var(none), buffer: c.k.Buffer(binding), reporter: reporter}
	if c.unchecked.votesInWorkgroup {
		c.startVotes()
	}
}

// require notes a fault unless something holds. The numbers are integers for the {1} and {2} of the reason.
func (c *compiler) require(holds ir.Value, at token.Pos, reason string, numbers ...ir.Value) {
	s := c.checks
	if bits, isConstant := holds.Bits(); s == nil || isConstant && bits == 1 {
		return
	}
	position := c.fset.Position(at)
	fault := abi.Fault{File: filepath.Base(position.Filename), Line: position.Line, Reason: reason}
	i := slices.Index(s.faults, fault)
	if i < 0 {
		if i, s.faults = len(s.faults), append(s.faults, fault); i == mostFaults {
			c.refuseSize(at)
		}
	}
	c.k.If(holds.Not().And(c.hasNotFailed()), func() {
		if s.fault.Set(ir.N(i + 1)); len(numbers) > 0 {
			s.first.Set(numbers[0].To(ir.I64))
		}
		if len(numbers) > 1 {
			s.second.Set(numbers[1].To(ir.U32))
		}
	})
}

func (c *compiler) hasNotFailed() ir.Value { return c.checks.fault.Get().Equal(ir.N(0)) }

func (c *compiler) unlessFailed(effect func()) {
	if c.checks == nil {
		effect()
	} else {
		c.k.If(c.hasNotFailed(), effect)
	}
}

// report comes wherever the invocation ends. That of the first to come counts.
func (c *compiler) report() {
	s := c.checks
	if s == nil {
		return
	}
	c.k.If(c.hasNotFailed().Not(), func() {
		c.k.If(s.buffer.CompareExchange(ir.N(0), ir.N(0), s.fault.Get().Or(s.reporter)).Equal(ir.N(0)), func() {
			for i, word := range []ir.Value{s.first.Get().Low(), s.first.Get().High(), s.second.Get()} {
				s.buffer.Store(ir.N(1+i), word)
			}
		})
	})
}

// isBelow compares any integer with an I32 that is not negative, and is false if the integer is.
func isBelow(i value, bound ir.Value) ir.Value {
	x, limit := i.scalar(), bound.As(ir.U32)
	n, isConstant := x.Bits()
	if most, isFixed := limit.Bits(); isConstant && isFixed && n < most {
		return x.Kernel().Const(ir.Bool, ir.N(1))
	}
	if x.Kind().IsWide() {
		return x.High().Equal(ir.N(0)).And(x.Low().Less(limit))
	}
	return x.As(ir.U32).Less(limit)
}

// element is one of so many from a first on.
func (c *compiler) element(first place, length ir.Value, i value, at token.Pos) place {
	p := first.plus(i.scalar().To(ir.U32))
	if c.checks == nil {
		return p
	}
	if !c.inRange[[2]ir.Value{i.scalar(), length}] {
		holds := isBelow(i, length)
		if _, isConstant := holds.Bits(); !isConstant {
			c.require(holds, at, "index out of range [{1}] with length {2}", i.scalar(), length)
			return c.withinRows(p, at).orStart(holds)
		}
	}
	return c.withinRows(p, at)
}

// rows are the bytes of a buffer's window that an invocation may use, so that it fails alike under any budget.
type rows struct{ window, start, bytes ir.Value }

func (c *compiler) withinRows(p place, at token.Pos) place {
	r := p.memory.rows
	if r == nil || !p.isRow {
		return p
	}
	bytes := p.address.in(c.k, 1)
	holds, index := bytes.Sub(r.start).Less(r.bytes), bytes.As(ir.I32).Div(ir.N(p.bytes)).Add(r.window.As(ir.I32))
	c.require(holds, at, fmt.Sprintf("element {1} of %s is outside the rows that //scoria:rows gives this invocation", p.memory.name), index)
	return p.orStart(holds)
}
