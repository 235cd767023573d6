package plan

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// Paging is the room that a paged program has.
type Paging struct {
	// Segment is the bytes that the homes of one submission should keep to, and Capacity those of all that is resident.
	Segment, Capacity int64
	// WindowsPass says that a window is kept only for the next few segments.
	WindowsPass bool
}

// Paged lays out a program whose buffers come and go.
func (p *Program) Paged(c Pieces, room Paging) *Layout {
	l := &Layout{Paged: true, Homes: c.Homes, Bindings: c.Bindings}
	first, segments := 0, scheduler{Program: p, layout: l}
	for _, end := range c.groups(p.Steps, room.Segment) {
		steps := make([]Step, end-first)
		for i := range steps {
			steps[i].Fence = p.Steps[first+i].Fence
			for j, b := range c.Bindings[first+i] {
				steps[i].Accesses = append(steps[i].Accesses, Access{Buffer: b.Home, Offset: b.Offset, Size: b.Size, Writes: p.Steps[first+i].Accesses[j].Writes})
			}
		}
		segments.add(first, p.Levels(steps))
		first = end
	}
	for _, s := range l.Segments {
		var bytes int64
		for _, u := range s.Uses {
			bytes += c.rooms[u.Home]
		}
		l.Need = max(l.Need, bytes)
	}
	loops := p.loops()
	p.markLives(l, loops)
	p.chooseStays(l, c.rooms, room, loops)
	return l
}

// groups cuts the steps into runs whose homes add up to at most target bytes, and returns their ends. A step that is larger gets a run
// of its own, which the next steps join only if they need nothing more. Windows of different steps may overlap, so a run has those of only one.
// A fence ends its run.
func (c *Pieces) groups(steps []Step, target int64) (ends []int) {
	lastIn := make([]int, len(c.Homes)) // the number of the last run that has the home, from 1
	var bytes int64
	hasWindow := false
	for i := range c.Bindings {
		homes := c.HomesOf(i)
		isNew := func(home int) bool { return lastIn[home] != len(ends) }
		isWindow := func(home int) bool { return c.Homes[home].Window.Size > 0 }
		added, addsWindow := c.roomOf(i, isNew), slices.ContainsFunc(homes, func(home int) bool { return isWindow(home) && isNew(home) })
		if i == 0 || added > 0 && bytes+added > target || addsWindow && hasWindow || c.tangled[i] || c.tangled[i-1] || steps[i-1].Fence != nil {
			ends, bytes, hasWindow = append(ends, 0), 0, false
		}
		bytes, hasWindow, ends[len(ends)-1] = bytes+c.roomOf(i, isNew), hasWindow || slices.ContainsFunc(homes, isWindow), i+1
		for _, home := range homes {
			lastIn[home] = len(ends)
		}
	}
	return ends
}

// markLives finds the uses of temporaries that have nothing to bring, and those that leave nothing to keep.
func (p *Program) markLives(l *Layout, loops nesting) {
	// untouched goes through the segments in some order, and visits each use that lies outside all of the earlier segments'.
	untouched := func(segments func(func(int, Segment) bool), visit func(u *Use, isFirst bool)) {
		hulls := map[int]tile.Tile{}
		for _, s := range segments {
			for i := range s.Uses {
				h := l.Homes[s.Uses[i].Home]
				if loops.carry(&s, h.Buffer) {
					continue
				}
				if hull, seen := hulls[h.Buffer]; p.Buffers[h.Buffer].Temporary && (!seen || h.Window.Size > 0 && !hull.Overlaps(h.Window)) {
					visit(&s.Uses[i], !seen)
				}
			}
			for _, u := range s.Uses {
				h := l.Homes[u.Home]
				first, end := h.Window.Offset, h.Window.End()
				if hull, seen := hulls[h.Buffer]; seen {
					first, end = min(first, hull.Offset), max(end, hull.End())
				}
				hulls[h.Buffer] = tile.Tile{Offset: first, Size: end - first}
			}
		}
	}
	untouched(slices.All(l.Segments), func(u *Use, _ bool) { u.Overwrites = u.Writes })
	untouched(slices.Backward(l.Segments), func(u *Use, isLast bool) { u.Spent, u.Dies = true, isLast })
}
