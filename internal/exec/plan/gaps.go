package plan

import "github.com/scoria-gpu/scoria/internal/base/units"

// gaps are the free bytes of the arenas laid end to end. The last has no end.
type gaps struct{ root *gap }

// take returns the first place that does not cross from one arena to the next.
func (free *gaps) take(size, limit int64) int64 {
	g, start := free.root.firstFit(size, limit)
	before, rest := free.root.split(g.start)
	_, after := rest.split(g.end)
	free.root = before.join(newGap(g.start, start)).join(newGap(start+size, g.end)).join(after)
	return start
}

func (free *gaps) add(start, size int64) {
	end := start + size
	before, after := free.root.split(start)
	if last := before.last(); last != nil && last.end == start {
		start = last.start
		before, _ = before.split(start)
	}
	if next, rest := after.split(end + 1); next != nil {
		end, after = next.end, rest
	} else {
		after = rest
	}
	free.root = before.join(newGap(start, end)).join(after)
}

// gap is a node of a treap: a search tree by start, which a heap order on a hash keeps shallow. Nil is an empty one.
type gap struct {
	start, end  int64
	widest      int64 // of those in its tree
	left, right *gap
}

func newGap(start, end int64) *gap {
	if start == end {
		return nil
	}
	return &gap{start: start, end: end, widest: end - start}
}

func (g *gap) priority() uint64 {
	h := uint64(g.start) * 0x9e3779b97f4a7c15
	return (h ^ h>>32) * 0x9e3779b97f4a7c15
}

func (g *gap) withChildren(left, right *gap) *gap {
	g.left, g.right, g.widest = left, right, g.end-g.start
	for _, child := range [2]*gap{left, right} {
		if child != nil {
			g.widest = max(g.widest, child.widest)
		}
	}
	return g
}

// split parts the gaps that start before an offset from the others.
func (g *gap) split(offset int64) (before, rest *gap) {
	if g == nil {
		return nil, nil
	}
	if g.start < offset {
		before, rest = g.right.split(offset)
		return g.withChildren(g.left, before), rest
	}
	before, rest = g.left.split(offset)
	return before, g.withChildren(rest, g.right)
}

func (g *gap) join(later *gap) *gap {
	switch {
	case g == nil:
		return later
	case later == nil:
		return g
	case g.priority() > later.priority():
		return g.withChildren(g.left, g.right.join(later))
	}
	return later.withChildren(g.join(later.left), later.right)
}

func (g *gap) last() *gap {
	for g != nil && g.right != nil {
		g = g.right
	}
	return g
}

func (g *gap) firstFit(size, limit int64) (*gap, int64) {
	if g == nil || g.widest < size {
		return nil, 0
	}
	if found, start := g.left.firstFit(size, limit); found != nil {
		return found, start
	}
	start := g.start
	if start%limit+size > limit {
		start = units.RoundUp(start, limit)
	}
	if start+size <= g.end {
		return g, start
	}
	return g.right.firstFit(size, limit)
}
