package plan

// Demand is what a program needs to be resident.
type Demand struct {
	// Arenas is the room of the temporaries, Whole that of everything, and Largest that of the largest buffer.
	Arenas, Whole, Largest int64

	levels     []int
	places     map[int]Place // of the temporaries that fit an arena
	arenaSizes []int64
}

// Demand packs the temporaries by their lifetimes.
func (p *Program) Demand() Demand {
	d := Demand{levels: p.Levels(p.Steps), places: map[int]Place{}}
	var lifetimes []Lifetime
	var packed []int
	loops := p.loops()
	lifetimeOf := make([]int, len(p.Buffers)) // from 1; negative for any other buffer that is used
	for i, level := range d.levels {
		for _, a := range p.Steps[i].Accesses {
			first, last := level, level
			if loop := loops.passed(i, a.Buffer); loop != nil { // the next iteration may need it
				first, last = d.levels[loop.first], d.levels[loop.last]
			}
			switch b := p.Buffers[a.Buffer]; {
			case lifetimeOf[a.Buffer] > 0:
				l := &lifetimes[lifetimeOf[a.Buffer]-1]
				l.First, l.Last = min(l.First, first), max(l.Last, last)
			case lifetimeOf[a.Buffer] < 0:
			case b.Temporary && b.Room <= p.LargestAllocation:
				lifetimes, packed = append(lifetimes, Lifetime{b.Room, first, last}), append(packed, a.Buffer)
				lifetimeOf[a.Buffer], d.Largest = len(lifetimes), max(d.Largest, b.Room)
			case b.Temporary:
				lifetimeOf[a.Buffer], d.Largest, d.Arenas = -1, max(d.Largest, b.Room), d.Arenas+b.Room
			default:
				lifetimeOf[a.Buffer], d.Largest, d.Whole = -1, max(d.Largest, b.Room), d.Whole+b.Room
			}
		}
	}
	var places []Place
	places, d.arenaSizes = Pack(lifetimes, p.LargestAllocation)
	for i, buffer := range packed {
		d.places[buffer] = places[i]
	}
	for _, size := range d.arenaSizes {
		d.Arenas += size
	}
	d.Whole += d.Arenas
	return d
}

// Resident lays out a program whose largest buffer fits an allocation.
func (p *Program) Resident(d Demand) *Layout {
	l := &Layout{Need: d.Whole, ArenaSizes: d.arenaSizes, Bindings: make([][]Binding, len(p.Steps))}
	var all homes
	for i, s := range p.Steps {
		l.Bindings[i] = make([]Binding, len(s.Accesses))
		for j, a := range s.Accesses {
			b := Binding{^a.Buffer, a.Offset, a.Size}
			if place, inArena := d.places[a.Buffer]; inArena {
				b.Home, b.Offset = all.number(Home{Arena: place.Arena + 1}), place.Offset+a.Offset
			} else if !p.Buffers[a.Buffer].IsValue {
				b.Home = all.number(Home{Buffer: a.Buffer})
			}
			l.Bindings[i][j] = b
		}
	}
	l.Homes, l.Uses = all.list, make([]Use, len(all.list))
	(&scheduler{Program: p, layout: l}).add(0, d.levels)
	for _, s := range l.Segments {
		for _, u := range s.Uses {
			// A run of several submissions may stop before the one that overwrites.
			if whole := &l.Uses[u.Home]; !l.IsLong() {
				*whole = u
			} else {
				*whole = Use{Home: u.Home, Writes: whole.Writes || u.Writes}
			}
			l.Uses[u.Home].Dies = l.Homes[u.Home].Arena > 0
		}
	}
	return l
}
