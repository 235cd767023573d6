package rows

import (
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Lines is what the forms of this package share. Each line of terms is cut into pieces, and a team of adjacent
// invocations takes a piece. A workgroup holds one team or several.
type Lines struct {
	Variant           string
	Invocations, Team int
	// Depth is the quads that an invocation has in registers.
	Depth        int
	HasSubgroups bool
	// Count is that of the lines, and Teams that of all their pieces. A line has Size terms, and a piece has Span.
	Count             ir.Divisor
	Teams, Size, Span ir.Param
	// IsCut says that a line has several pieces, and IsRagged that its last quad reaches past its end.
	IsCut, IsRagged bool
	// Terms are the last node of an expression. The access to an operand is that along a line.
	Terms elements.Expression
	// Starts finds a line in those operands and then in the sides, and Along finds a term in the line.
	Starts, Along expr.Walk
}

// Name implements [ir.Form].
func (l Lines) Name() string { return l.Variant }

// Side is an operand beside the terms, which has evenly spaced elements or partials for each line. The zero value is none.
type Side struct {
	elements.Operand
	Step ir.Param
	// Number is its place among the operands of Starts.
	Number int
}

func (s Side) isGiven() bool { return s.Type != 0 }

// piece is the work of an invocation's team.
type piece struct {
	Lines
	k        *ir.Kernel
	operands []elements.Operand
	// A team past the last piece is not real. It repeats the first, for it must reach the barriers, and stores nothing.
	isReal                     ir.Value
	member, number, begin, end ir.Value
	starts                     []ir.Value
	// singles has the elements of the operands that do not change along the line.
	singles []ir.Value
}

func (l Lines) findPiece() piece {
	k := ir.NewKernel(l.Invocations)
	p := piece{Lines: l, k: k, operands: l.Terms.Operands.All(), member: k.Local().And(ir.N(l.Team - 1)), number: k.Word(0), end: k.Param(l.Size)}
	team := k.Group()
	if l.Team < l.Invocations {
		team = team.MulAdd(ir.N(l.Invocations/l.Team), k.Local().Div(ir.N(l.Team)))
	}
	p.isReal = team.Less(k.Param(l.Teams))
	line := ir.Where(p.isReal, team, ir.N(0))
	if p.begin = k.Word(0); l.IsCut {
		p.number, line = line.Divide(l.Count)
		p.begin = p.number.Mul(k.Param(l.Span))
		p.end = p.begin.Add(k.Param(l.Span)).Min(p.end)
	}
	p.starts, p.singles = l.Starts.Locate(line), make([]ir.Value, len(p.operands))
	for i, o := range p.operands {
		if o.Access == elements.Single {
			p.singles[i] = o.Load(p.starts[i])
		}
	}
	return p
}

func (p piece) lanesFrom(i ir.Value) ir.Value { return i.Add(ir.Each(4, p.k.Word)) }

// has tells which of the four terms from one on are in the piece.
func (p piece) has(i ir.Value) ir.Value {
	if p.IsRagged {
		i = p.lanesFrom(i)
	}
	return i.Less(p.end)
}

// quads gives the raw terms from a first one on, four at a time and some distance apart.
// Past the piece it repeats others, so that no load needs a branch, and all loads come before any arithmetic.
func (p piece) quads(first ir.Value, distance int) []ir.Value {
	loaded := make([][]ir.Value, p.Depth)
	for q := range loaded {
		loaded[q] = p.load(first.Add(ir.N(q * distance)))
	}
	nodes, terms := p.Terms.Nodes.All(), make([]ir.Value, p.Depth)
	for q := range terms {
		terms[q] = expr.Evaluate(p.k, nodes, func(n expr.Node) ir.Value { return loaded[q][n.Bits] })[len(nodes)-1].Spread(4)
	}
	return terms
}

// load gives a quad of each operand.
func (p piece) load(i ir.Value) []ir.Value {
	lanes := p.lanesFrom(i).Min(p.end.Sub(ir.N(1)))
	if !p.IsRagged {
		i = i.Min(p.end.Sub(ir.N(4)))
		lanes = p.lanesFrom(i)
	}
	place, places, quads := p.Along.Locate(i), p.Along.Locate(lanes), make([]ir.Value, len(p.operands))
	for n, o := range p.operands {
		switch o.Access {
		case elements.Single:
			quads[n] = p.singles[n]
		case elements.Repeated:
			quads[n] = o.Load(p.starts[n].Add(place[n]))
		case elements.Packed:
			quads[n] = o.LoadQuad(p.starts[n].Add(place[n]))
		default:
			quads[n] = o.Load(p.starts[n].Add(places[n]))
		}
	}
	return quads
}

// place is that of one of the things that a side has for this line.
func (p piece) place(s Side, i ir.Value) ir.Value {
	return i.MulAdd(p.k.Param(s.Step), p.starts[s.Number])
}

func (f Fold) loadPartial(o elements.Operand, place ir.Value) partial {
	loaded := partial{o.Load(place).As(f.heldKind())}
	if f.GivesIndex() {
		loaded = append(loaded, o.Load(place.Add(ir.N(1))).To(ir.U32))
	}
	return loaded
}

func (f Fold) storePartial(o elements.Operand, place ir.Value, p partial) {
	raw := expr.RawKind(f.Held())
	if o.Store(place, p[0].As(raw)); f.GivesIndex() {
		o.Store(place.Add(ir.N(1)), p[1].To(raw))
	}
}
