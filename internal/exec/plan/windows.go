package plan

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// Pieces is a program in terms of what comes to the device as a unit.
type Pieces struct {
	Homes    []Home
	Bindings [][]Binding
	// Largest is the room of the step that needs most, which is LargestStep.
	Largest     int64
	LargestStep int
	HasWindows  bool

	rooms []int64 // of each home
	// tangled are the steps with windows that overlap.
	tangled []bool
}

// Pieces gives windows to the buffers that are better off with them under a limit, or with none, to those that cannot do without.
func (p *Program) Pieces(limit Limit, budget int64, spills bool) Pieces {
	widestView, mustHave := make([]int64, len(p.Buffers)), make([]bool, len(p.Buffers))
	for _, s := range p.Steps {
		for _, a := range s.Accesses {
			widestView[a.Buffer] = max(widestView[a.Buffer], a.Size)
			mustHave[a.Buffer] = mustHave[a.Buffer] || a.Packed != nil || p.Buffers[a.Buffer].Room > p.LargestAllocation
		}
	}
	choose := func(windowed func(room, widestView int64) bool) Pieces {
		chosen := slices.Clone(mustHave)
		for i, b := range p.Buffers {
			chosen[i] = chosen[i] || b.Room > 0 && spills && !b.StaysWhole && windowed(b.Room, widestView[i])
		}
		return p.windows(chosen)
	}
	// A buffer that some step needs nearly all of is better kept whole, if the budget allows.
	c := choose(func(room, widestView int64) bool { return room > limit.View && widestView <= room/4*3 })
	if c.Largest > budget {
		c = choose(func(int64, int64) bool { return true })
	}
	return c
}

// windows makes each use of a chosen buffer go through a window. Equal ones are one.
func (p *Program) windows(chosen []bool) Pieces {
	c := Pieces{Bindings: make([][]Binding, len(p.Steps)), tangled: make([]bool, len(p.Steps))}
	var all homes
	for i, s := range p.Steps {
		covers, bindings := cover(s.Accesses, chosen), make([]Binding, len(s.Accesses))
		for j, a := range s.Accesses {
			h, b := Home{Buffer: a.Buffer}, Binding{^a.Buffer, a.Offset, a.Size}
			if a.Packed != nil {
				h.Window, b.Offset, b.Size = a.Packed.Tile, a.Packed.Offset, a.Packed.Size
			} else if chosen[a.Buffer] {
				h = covers[slices.IndexFunc(covers, func(w Home) bool { return w.Buffer == a.Buffer && a.Offset < w.Window.End() })]
				b.Offset -= h.Window.Offset
			}
			if !p.Buffers[a.Buffer].IsValue {
				b.Home = all.number(h)
			}
			bindings[j] = b
			c.tangled[i] = c.tangled[i] || chosen[a.Buffer] && slices.ContainsFunc(bindings[:j], func(other Binding) bool {
				return other.Home >= 0 && other.Home != b.Home && all.list[other.Home].Buffer == h.Buffer && all.list[other.Home].Window.Overlaps(h.Window)
			})
		}
		c.Bindings[i] = bindings
	}
	c.Homes, c.rooms = all.list, make([]int64, len(all.list))
	for i, h := range c.Homes {
		if c.rooms[i] = p.Buffers[h.Buffer].Room; h.Window.Size > 0 {
			c.rooms[i], c.HasWindows = units.RoundUp(h.Window.Size, Granule), true
		}
	}
	for i := range c.Bindings {
		if room := c.roomOf(i, func(int) bool { return true }); room > c.Largest {
			c.Largest, c.LargestStep = room, i
		}
	}
	return c
}

// Room is what a home takes of the budget.
func (c *Pieces) Room(home int) int64 { return c.rooms[home] }

// HomesOf lists those of a step, each once.
func (c *Pieces) HomesOf(step int) (homes []int) {
	for _, b := range c.Bindings[step] {
		if b.Home >= 0 && !slices.Contains(homes, b.Home) {
			homes = append(homes, b.Home)
		}
	}
	return homes
}

func (c *Pieces) roomOf(step int, counts func(home int) bool) (room int64) {
	for _, home := range c.HomesOf(step) {
		if counts(home) {
			room += c.rooms[home]
		}
	}
	return room
}

// cover returns, in order, windows on a step's plain ranges. Ranges that overlap share one, which starts at a whole granule.
func cover(accesses []Access, chosen []bool) (covers []Home) {
	for _, a := range accesses {
		if chosen[a.Buffer] && a.Packed == nil {
			covers = append(covers, Home{Buffer: a.Buffer, Window: a.tile()})
		}
	}
	slices.SortFunc(covers, func(a, b Home) int { return cmp.Or(a.Buffer-b.Buffer, cmp.Compare(a.Window.Offset, b.Window.Offset)) })
	for i := 1; i < len(covers); {
		a, b := covers[i-1].Window, covers[i].Window
		if covers[i-1].Buffer != covers[i].Buffer || a.End() <= b.Offset {
			i++
			continue
		}
		if start := units.RoundDown(min(a.Offset, b.Offset), Granule); a != b {
			covers[i-1].Window = tile.Tile{Offset: start, Size: max(a.End(), b.End()) - start}
		}
		covers, i = slices.Delete(covers, i, i+1), max(i-1, 1) // the new start may reach the one before
	}
	return covers
}
