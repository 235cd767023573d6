// Package plan turns a list of steps into an order, barriers and placements.
// Its functions are pure, and know buffers only by number.
package plan

import (
	"cmp"
	"slices"
)

// Access is a step's use of a byte range.
type Access struct {
	Buffer       int
	Offset, Size int64
	Writes       bool
}

// Step is all that one step touches.
type Step []Access

// Levels gives each step the earliest level that is after every earlier step
// it conflicts with. Steps of one level may run at once, and one barrier
// between levels is then enough.
func Levels(steps []Step) []int {
	levels := make([]int, len(steps))
	histories := map[int]history{}
	for i, step := range steps {
		for _, a := range step {
			h := histories[a.Buffer].cutAt(a.Offset).cutAt(a.Offset + a.Size)
			histories[a.Buffer] = h
			for _, s := range h.within(a) {
				if levels[i] = max(levels[i], s.afterWrites); a.Writes {
					levels[i] = max(levels[i], s.afterReads)
				}
			}
		}
		for _, a := range step {
			touched := histories[a.Buffer].within(a)
			for j := range touched {
				if s := &touched[j]; a.Writes {
					s.afterWrites = levels[i] + 1
				} else {
					s.afterReads = max(s.afterReads, levels[i]+1)
				}
			}
		}
	}
	return levels
}

// stretch runs from its start to the next one's, and holds the first levels that come after its uses so far.
type stretch struct {
	start                   int64
	afterWrites, afterReads int
}

type history []stretch

func (h history) find(offset int64) (int, bool) {
	return slices.BinarySearchFunc(h, offset, func(s stretch, offset int64) int { return cmp.Compare(s.start, offset) })
}

func (h history) cutAt(offset int64) history {
	i, found := h.find(offset)
	if found {
		return h
	}
	var s stretch
	if i > 0 {
		s = h[i-1]
	}
	s.start = offset
	return slices.Insert(h, i, s)
}

func (h history) within(a Access) history {
	first, _ := h.find(a.Offset)
	end, _ := h.find(a.Offset + a.Size)
	return h[first:end]
}
