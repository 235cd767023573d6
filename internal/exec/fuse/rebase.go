package fuse

import (
	"cmp"
	"slices"
)

// run is a stretch of a map's axes along which all its operands move evenly.
type run struct {
	length int64
	axis   int // its innermost
}

// runsOf returns those of a map, in the order in which they lie in one view, the outermost first.
func runsOf(m *Map, v View) (runs []run) {
	for axis, n := range m.Shape {
		if n > 1 {
			runs = append(runs, run{int64(n), axis})
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(v.Strides[b.axis], v.Strides[a.axis]) })
	for i := len(runs) - 1; i > 0; i-- {
		outer, inner := runs[i-1], runs[i]
		breaks := func(o View) bool { return o.Strides[outer.axis] != o.Strides[inner.axis]*inner.length }
		if !breaks(v) && !slices.ContainsFunc(m.Operands, breaks) {
			runs = slices.Replace(runs, i-1, i+1, run{outer.length * inner.length, inner.axis})
		}
	}
	return runs
}

// rebased returns a map's work for the elements that another view, of another shape, picks from one of its own.
// It is nil if that view has other elements too, or if some operand would not be evenly strided.
func rebased(m *Map, own View, shape []int, other View) *Map {
	if slices.Equal(m.Shape, shape) && m.areSame(own, other) {
		return m
	}
	distance := other.Offset - own.Offset
	if own.Buffer != other.Buffer || own.Type != other.Type || distance < 0 || m.Count(own) != m.elements() {
		return nil
	}
	runs := runsOf(m, own)
	// digits says how many steps along each run make a distance.
	digits := func(elements int64) []int64 {
		steps := make([]int64, len(runs))
		for i, r := range runs {
			steps[i], elements = elements/own.Strides[r.axis], elements%own.Strides[r.axis]
		}
		if elements != 0 {
			return nil
		}
		return steps
	}
	first := digits(distance / own.unit())
	if first == nil {
		return nil
	}
	furthest, steps := slices.Clone(first), make([][]int64, len(shape))
	for axis, n := range shape {
		if n == 1 {
			continue
		}
		if steps[axis] = digits(other.Strides[axis]); steps[axis] == nil {
			return nil
		}
		for i, step := range steps[axis] {
			furthest[i] += step * int64(n-1)
		}
	}
	for i, r := range runs {
		if furthest[i] >= r.length {
			return nil
		}
	}
	moved := &Map{shape, make([]View, len(m.Operands)), m.Nodes, m.Results, m.Names}
	for i, v := range m.Operands {
		along := func(steps []int64) (elements int64) {
			for j, step := range steps {
				elements += step * v.Strides[runs[j].axis]
			}
			return elements
		}
		moved.Operands[i] = View{v.Buffer, v.Offset + along(first)*v.unit(), v.Type, make([]int64, len(shape))}
		for axis := range shape {
			moved.Operands[i].Strides[axis] = along(steps[axis])
		}
	}
	return moved
}

// aligned brings two maps to one shape, in which a view of the one and a view of the other are the same. They are nil if there is none.
func aligned(a *Map, inA View, b *Map, inB View) (*Map, *Map) {
	if count := a.elements(); count != b.elements() || count != a.Count(inA) || count != b.Count(inB) {
		return nil, nil
	}
	if moved := rebased(b, inB, a.Shape, inA); moved != nil {
		return a, moved
	}
	if moved := rebased(a, inA, b.Shape, inB); moved != nil {
		return moved, b
	}
	return nil, nil
}
