package fuse

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/memory"
)

// vertex is a step, with those that must come before and after it.
type vertex struct {
	Step
	place, region int
	before, after []*vertex
	// mergedInto is set once another vertex has its work.
	mergedInto *vertex
}

func (v *vertex) current() *vertex {
	for v.mergedInto != nil {
		v = v.mergedInto
	}
	return v
}

type access struct {
	by         *vertex
	first, end int64
}

func (a access) overlaps(bytes memory.Range) bool {
	return a.first < bytes.Offset+bytes.Size && bytes.Offset < a.end
}

// history is the accesses to a buffer that later steps may have to follow.
type history struct{ reads, writes []access }

// longestHistory keeps the work linear. A write that finds more waits for them all, and stands for them from then on.
const longestHistory = 64

// graph grows step by step. The places of its vertices are always an order in which they may run.
type graph struct {
	vertices  []*vertex
	histories map[*memory.Buffer]*history
	region    int
}

func (g *graph) historyOf(b *memory.Buffer) *history {
	if g.histories == nil {
		g.histories = map[*memory.Buffer]*history{}
	}
	if g.histories[b] == nil {
		g.histories[b] = new(history)
	}
	return g.histories[b]
}

func (g *graph) add(s Step) *vertex {
	if s.Kind == Fence {
		g.region++
	}
	v := &vertex{Step: s, place: len(g.vertices), region: g.region}
	g.vertices = append(g.vertices, v)
	follow := func(earlier []access, bytes memory.Range) {
		for _, a := range earlier {
			if u := a.by.current(); u != v && a.overlaps(bytes) && (len(u.after) == 0 || u.after[len(u.after)-1] != v) {
				u.after, v.before = append(u.after, v), append(v.before, u)
			}
		}
	}
	for bytes := range s.reads {
		h := g.historyOf(bytes.Buffer)
		follow(h.writes, bytes)
		h.reads = append(h.reads, access{v, bytes.Offset, bytes.Offset + bytes.Size})
	}
	for bytes := range s.writes {
		h := g.historyOf(bytes.Buffer)
		if len(h.reads)+len(h.writes) > longestHistory {
			bytes.Offset, bytes.Size = 0, math.MaxInt64
		}
		follow(h.reads, bytes)
		follow(h.writes, bytes)
		own := access{v, bytes.Offset, bytes.Offset + bytes.Size}
		isCovered := func(a access) bool { return a.first >= own.first && a.end <= own.end }
		h.reads, h.writes = slices.DeleteFunc(h.reads, isCovered), append(slices.DeleteFunc(h.writes, isCovered), own)
	}
	return v
}

// lastWriter returns the step that comes last of those that may write some bytes, or nil.
func (g *graph) lastWriter(bytes memory.Range) (last *vertex) {
	for _, a := range g.historyOf(bytes.Buffer).writes {
		if u := a.by.current(); a.overlaps(bytes) && (last == nil || u.place > last.place) {
			last = u
		}
	}
	return last
}

func (v *vertex) isBetween(early, late *vertex) bool {
	place := v.current().place
	return place > early.place && place < late.place
}

// mostNeighbours keeps the work linear too: steps that have more stay apart.
const mostNeighbours = 1024

// meetingPlace returns where two steps can run as one: in the place of the later, or else of the earlier.
func meetingPlace(early, late *vertex) (place int, found bool) {
	isBetween := func(v *vertex) bool { return v.isBetween(early, late) }
	switch {
	case early.region != late.region, len(early.before)+len(early.after)+len(late.before)+len(late.after) > mostNeighbours:
		return 0, false
	case !slices.ContainsFunc(early.after, isBetween):
		return late.place, true
	}
	return early.place, !slices.ContainsFunc(late.before, isBetween)
}

// merge leaves the earlier vertex with the neighbours of both.
func merge(early, late *vertex, place int) {
	late.mergedInto, early.place = early, place
	isInner := func(v *vertex) bool { return v.current() == early }
	early.before, early.after = slices.DeleteFunc(append(early.before, late.before...), isInner), slices.DeleteFunc(append(early.after, late.after...), isInner)
}

func (g *graph) steps() (steps []Step) {
	left := slices.DeleteFunc(g.vertices, func(v *vertex) bool { return v.mergedInto != nil })
	slices.SortFunc(left, func(a, b *vertex) int { return cmp.Compare(a.place, b.place) })
	for _, v := range left {
		steps = append(steps, v.Step)
	}
	return steps
}
