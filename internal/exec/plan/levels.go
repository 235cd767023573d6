package plan

import (
	"cmp"
	"slices"
)

// Levels gives each step the earliest level that is after every earlier step
// it conflicts with. Steps of one level may run at once, and one barrier
// between levels is then enough. A fence conflicts with every step.
func Levels(steps []Step) []int {
	edges := edgesOf(steps)
	// For each stretch between two edges, the first level that comes after its uses so far.
	afterWrites, afterUses := newHeights(len(edges)), newHeights(len(edges))
	levels := make([]int, len(steps))
	var stretches [][2]int
	afterFence, afterAll := 0, 0
	for i, step := range steps {
		if stretches, levels[i] = stretches[:0], afterFence; step.Fence != nil {
			levels[i], afterFence = afterAll, afterAll+1
		}
		for _, a := range step.Accesses {
			first, end := edges.find(a.Buffer, a.Offset), edges.find(a.Buffer, a.Offset+a.Size)
			stretches = append(stretches, [2]int{first, end})
			conflicts := afterWrites
			if a.Writes {
				conflicts = afterUses
			}
			levels[i] = max(levels[i], conflicts.highest(first, end))
		}
		afterAll = max(afterAll, levels[i]+1)
		for j, s := range stretches {
			if afterUses.raise(s[0], s[1], levels[i]+1); step.Accesses[j].Writes {
				afterWrites.raise(s[0], s[1], levels[i]+1)
			}
		}
	}
	return levels
}

// edge is where an access starts or ends.
type edge struct {
	buffer int
	offset int64
}

func (e edge) compare(other edge) int {
	if e.buffer != other.buffer {
		return e.buffer - other.buffer
	}
	return cmp.Compare(e.offset, other.offset)
}

type sortedEdges []edge

func edgesOf(steps []Step) (edges sortedEdges) {
	for _, step := range steps {
		for _, a := range step.Accesses {
			edges = append(edges, edge{a.Buffer, a.Offset}, edge{a.Buffer, a.Offset + a.Size})
		}
	}
	slices.SortFunc(edges, edge.compare)
	return slices.Compact(edges)
}

func (edges sortedEdges) find(buffer int, offset int64) int {
	i, _ := slices.BinarySearchFunc(edges, edge{buffer, offset}, edge.compare)
	return i
}
