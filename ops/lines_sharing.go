package ops

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sharing is how a kernel's invocations share lines: a team takes each piece of span elements.
type sharing struct {
	variant           catalog.Variant[rows.Tile]
	invocations, team int
	span, pieces      int
	depth             int // quads that an invocation has in registers
}

const (
	// The most quads for one invocation keep its loops within any driver's bound, and its sums accurate.
	mostCompared, mostSummed = 2048, 512
	// invocationsInCore keep a GPU core's memory accesses in flight.
	invocationsInCore = 1024
	// A team below smallTeam shares a workgroup of sharedWorkgroup with others.
	smallTeam, sharedWorkgroup = 32, 128
	// sideBySide lines fill a memory transaction with one element of each.
	sideBySide = 16
)

// liesAcross tells whether neighbours in memory are in different lines, so that each invocation should take its own.
func liesAcross(x Tensor) bool {
	return x.shape[2] >= sideBySide && x.strides[2] > 0 && x.strides[2] < x.strides[lineAxis]
}

func lineClass(x Tensor) string {
	switch n := x.lineLength(); {
	case liesAcross(x):
		return "across"
	case n <= 1024:
		return "short"
	case n <= 16384:
		return "medium"
	}
	return "long"
}

// shareLines chooses a family's kernel for x, and cuts the lines if they are long or too few to fill a GPU.
func shareLines(r *pipeline.Recorder, f *catalog.Family[rows.Tile], x Tensor, mostQuads int) sharing {
	v, ok := f.ChooseFirst(r, lineClass(x))
	if !ok {
		return sharing{}
	}
	quads := units.DivideUp(x.lineLength(), 4)
	s := sharing{variant: v, team: min(powerOfTwoFrom(units.DivideUp(quads, v.Tile.MemberQuads)), v.Tile.Invocations)}
	if liesAcross(x) {
		s.team = 1
	} else if v.Tile.Invocations < smallTeam && s.team > 1 {
		s.team = v.Tile.Invocations
	}
	if s.invocations = s.team; s.team < smallTeam {
		s.invocations = min(v.Tile.Invocations, sharedWorkgroup)
	}
	each := units.DivideUp(quads, s.team)
	// A second dispatch pays only where one would be slow.
	if each > 8*v.Tile.MemberQuads && v.Only != catalog.CPU {
		wanted := units.DivideUp(catalog.WorkgroupsToFill(r.Info())*invocationsInCore, int64(x.lineCount())*int64(s.team))
		each = max(units.DivideUp(each, int(wanted)), 2*v.Tile.MemberQuads)
	}
	each = min(each, mostQuads)
	if s.depth = min(v.Tile.HeldQuads, each); s.depth > 0 {
		each = units.DivideUp(each, s.depth) * s.depth
	}
	return s.withQuads(x, each)
}

// withQuads cuts the lines so that an invocation has at most so many quads.
func (s sharing) withQuads(x Tensor, each int) sharing {
	s.span = 4 * s.team * each
	s.pieces = units.DivideUp(x.lineLength(), s.span)
	return s
}
