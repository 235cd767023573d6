package plan

import (
	"cmp"
	"slices"
)

// inFlight segments have their homes on the device at once: one is loaded while one runs and one is written back.
const inFlight = 3

// stay is the time from a use of a home to its next, which may be in the next run.
type stay struct {
	from, to *Use
	// The home would take room in the segments from first up to end that it otherwise leaves free. They count on into the next run.
	first, end int
	// saves is the crossings that staying spares.
	saves int
}

func (s stay) length() int { return max(s.end-s.first, 0) }

// chooseStays decides after which uses a home leaves. It grants the stays that save most for the time that they
// take, as long as there is room throughout. For a loop that is a fixed part: evicting the least recently used would move everything.
func (p *Program) chooseStays(l *Layout, rooms []int64, room Paging, loops nesting) {
	n := len(l.Segments)
	load := newLoad(n)
	stays := p.listStays(l, rooms, load, loops)
	slices.SortStableFunc(stays, func(a, b stay) int { return cmp.Compare(a.length()*b.saves, b.length()*a.saves) })
	kept := map[*Use]bool{} // those that find their home resident
	for _, s := range stays {
		bytes := rooms[s.from.Home]
		if room.WindowsPass && l.Homes[s.from.Home].Window.Size > 0 && (s.length() > 0 || s.end >= n) {
			continue
		}
		if s.length() == 0 && room.Capacity > 0 || bytes == 0 || load.highest(s.first, s.end)+bytes <= room.Capacity {
			load.add(s.first, s.end, bytes)
			s.from.Leaves, kept[s.to] = false, true
		}
	}
	l.addUp(rooms, kept, load.highest(0, n))
}

// listStays makes every use leave, and adds the room that it takes meanwhile to the load.
func (p *Program) listStays(l *Layout, rooms []int64, load load, loops nesting) (stays []stay) {
	type visit struct {
		use     *Use
		segment int
	}
	n, visits := len(l.Segments), make([][]visit, len(l.Homes))
	for i, s := range l.Segments {
		for j, u := range s.Uses {
			visits[u.Home] = append(visits[u.Home], visit{&s.Uses[j], i})
		}
	}
	for home, all := range visits {
		isTemporary := p.Buffers[l.Homes[home].Buffer].Temporary
		for i, v := range all {
			next := visit{all[0].use, all[0].segment + n}
			if i+1 < len(all) {
				next = all[i+1]
			}
			gone := min(v.segment+inFlight, next.segment)
			if !v.use.Writes { // its room is free as soon as it has run
				gone = min(gone, v.segment+inFlight-1)
			}
			load.add(v.segment, gone, rooms[home])
			if v.use.Leaves = true; i+1 < len(all) || !isTemporary || loops.carry(&l.Segments[v.segment], l.Homes[home].Buffer) {
				s := stay{from: v.use, to: next.use, first: gone, end: next.segment, saves: 1}
				if next.use.Writes && !next.use.Overwrites {
					s.saves = 2
				}
				stays = append(stays, s)
			}
		}
	}
	return stays
}

// addUp marks the homes that never leave, and counts the ring and the traffic.
func (l *Layout) addUp(rooms []int64, kept map[*Use]bool, peak int64) {
	leaves, dirty := make([]bool, len(l.Homes)), make([]bool, len(l.Homes))
	for range 2 { // what one run wrote may leave only in the next
		l.Traffic = 0
		for _, s := range l.Segments {
			for i, u := range s.Uses {
				if !kept[&s.Uses[i]] && !u.Overwrites {
					l.Traffic += rooms[u.Home]
				}
				if dirty[u.Home] = dirty[u.Home] || u.Writes; u.Leaves && dirty[u.Home] && !u.Spent {
					l.Traffic += rooms[u.Home]
				}
				leaves[u.Home], dirty[u.Home] = leaves[u.Home] || u.Leaves, dirty[u.Home] && !u.Leaves
			}
		}
	}
	for _, s := range l.Segments {
		for i, u := range s.Uses {
			s.Uses[i].Stays = !leaves[u.Home]
		}
	}
	l.Ring = peak
	for home, room := range rooms {
		if !leaves[home] {
			l.Ring -= room
		}
	}
}

// load is the bytes that are resident during each segment of a loop. It is a binary tree in which node i has the children 2i and 2i+1.
type load struct {
	segments int
	// added applies to every segment below a node, and peak is that of the fullest, without what nodes above add.
	added, peak []int64
}

func newLoad(segments int) load {
	return load{segments, make([]int64, 4*segments+2), make([]int64, 4*segments+2)}
}

// add takes a range that may reach into the next run, as does highest.
func (l load) add(first, end int, bytes int64) {
	l.visit(1, 0, l.segments, first, end, bytes)
	l.visit(1, 0, l.segments, first-l.segments, end-l.segments, bytes)
}

func (l load) highest(first, end int) int64 {
	return max(l.visit(1, 0, l.segments, first, end, 0), l.visit(1, 0, l.segments, first-l.segments, end-l.segments, 0))
}

// visit adds bytes to the part of a range that lies in a node, from low up to high, and returns the highest there.
func (l load) visit(node, low, high, first, end int, bytes int64) int64 {
	if max(low, first) >= min(high, end) {
		return 0
	}
	if first <= low && high <= end {
		l.added[node] += bytes
		l.peak[node] += bytes
		return l.peak[node]
	}
	middle := (low + high) / 2
	highest := max(l.visit(2*node, low, middle, first, end, bytes), l.visit(2*node+1, middle, high, first, end, bytes))
	l.peak[node] = l.added[node] + max(l.peak[2*node], l.peak[2*node+1])
	return l.added[node] + highest
}
