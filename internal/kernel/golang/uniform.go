package golang

import (
	"fmt"
	"go/token"
	"path/filepath"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// spread is among whom a value may differ, and for the way that invocations take, the instruction that parts them.
type spread struct {
	level int
	cause int
}

const (
	sameInWorkgroup = iota
	sameInSubgroup
	differs
)

func wider(a, b spread) spread {
	if b.level > a.level {
		return b
	}
	return a
}

// divergence follows, through a kernel without checks, what may differ between invocations. What all read from one address counts as the same.
type divergence struct {
	*compiler
	values, private []spread
	// ways has that of each loop, and returned of those who are still there.
	ways     map[int]spread
	returned spread
}

// checkMeetings refuses a barrier or a subgroup's operation that some could miss.
func (c *compiler) checkMeetings() {
	d := divergence{compiler: c, values: make([]spread, len(c.k.Code)), private: make([]spread, len(c.k.Shared)), ways: map[int]spread{}}
	d.block(1, 0, spread{}, make([]spread, len(c.k.Variables)))
}

// block returns the instruction that ends it. It lies in a loop, unless that is zero.
func (d *divergence) block(at, loop int, way spread, variables []spread) int {
	for ; at < len(d.k.Code); at++ {
		in, own := d.k.Code[at], spread{cause: at}
		for _, argument := range in.Args {
			own = wider(own, d.values[argument])
		}
		switch in.Op {
		case ir.Else, ir.EndIf, ir.EndLoop:
			return at
		case ir.If:
			inner, other := wider(way, d.parting(own, at)), slices.Clone(variables)
			at = d.block(d.block(at+1, loop, inner, variables)+1, loop, inner, other)
			join(variables, other)
		case ir.Loop:
			at = d.loop(at, way, variables)
		case ir.BreakIf:
			d.ways[loop] = wider(d.ways[loop], wider(way, d.parting(own, at)))
		case ir.ReturnIf:
			d.returned = wider(d.returned, wider(way, d.parting(own, at)))
		case ir.StoreVariable:
			variables[in.Literal] = wider(way, own)
		case ir.StoreShared:
			d.private[in.Literal] = wider(d.private[in.Literal], wider(way, own))
		default:
			d.check(in.Op, at, way)
			d.values[at] = wider(d.values[at], d.result(in, own, variables))
		}
	}
	return at
}

// parting keeps the cause of a flag, which is the condition that set it, and otherwise names the branch itself.
func (d *divergence) parting(condition spread, at int) spread {
	if op := d.k.Code[condition.cause].Op; op != ir.If && op != ir.BreakIf {
		condition.cause = at
	}
	return condition
}

func join(into, other []spread) (hasChanged bool) {
	for i := range into {
		hasChanged = hasChanged || other[i].level > into[i].level
		into[i] = wider(into[i], other[i])
	}
	return hasChanged
}

func (d *divergence) loop(start int, way spread, variables []spread) (end int) {
	for isSettled := false; !isSettled; {
		turn, private, before, returned := slices.Clone(variables), slices.Clone(d.private), d.ways[start], d.returned
		end = d.block(start+1, start, wider(way, before), turn)
		isSettled = !join(variables, turn) && !join(private, d.private) && d.ways[start].level == before.level && d.returned.level == returned.level
	}
	return end
}

func (d *divergence) result(in ir.Instruction, own spread, variables []spread) spread {
	switch in.Op {
	case ir.Coordinate:
		if m := ir.Measure(in.Literal >> 32); (m == ir.InGrid || m == ir.InGroup) && d.size[uint32(in.Literal)] > 1 {
			own.level = differs
		}
	case ir.SubgroupLane, ir.SubgroupScan, ir.Atomic, ir.CompareExchange:
		own.level = differs
	case ir.SubgroupNumber, ir.SubgroupReduce:
		own.level = sameInSubgroup
	case ir.SubgroupShuffle:
		own.level = max(d.values[in.Args[1]].level, sameInSubgroup)
	case ir.LoadVariable:
		return variables[in.Literal]
	case ir.LoadShared:
		if d.k.Shared[in.Literal].IsPrivate {
			return wider(own, d.private[in.Literal])
		}
	}
	return own
}

func (d *divergence) check(op ir.Op, at int, way spread) {
	var what, who, instead string
	switch {
	case op == ir.Barrier || slices.Contains(d.sharedAt, at):
		what, who = map[bool]string{true: "barrier", false: "call"}[op == ir.Barrier], "workgroup"
		instead = "let them all come here, and put only the loads and stores under the condition"
		if way = wider(way, d.returned); way.level == sameInWorkgroup {
			return
		}
	case op >= ir.SubgroupReduce && op <= ir.SubgroupShuffle && way.level == differs:
		what, who, instead = "call", "subgroup", "let them all come here, some with a value that changes nothing, or choose by t.Subgroup()"
	default:
		return
	}
	cause := d.fset.Position(d.positionOf(way.cause))
	d.refuse(d.positionOf(at), fmt.Sprintf("not all of a %s may reach this %s, since the condition at %s:%d can differ between them", who, what, filepath.Base(cause.Filename), cause.Line), instead)
}

// marker is the source of the instructions from one on.
type marker struct {
	instruction int
	at          token.Pos
}

func (c *compiler) mark(at token.Pos) { c.markers = append(c.markers, marker{len(c.k.Code), at}) }

func (c *compiler) positionOf(instruction int) token.Pos {
	i, _ := slices.BinarySearchFunc(c.markers, instruction+1, func(m marker, instruction int) int { return m.instruction - instruction })
	return c.markers[max(i-1, 0)].at
}
