package plan

// heights is a row of numbers in which a range is raised or searched in logarithmic time.
// It is a binary tree whose second half is the leaves, and in which node i has the parent i/2.
type heights []struct {
	// floor applies to every leaf below the node, and peak is that of the highest.
	floor, peak int
}

func newHeights(n int) heights { return make(heights, 2*n) }

// visit calls inside for the nodes that make up a range, and around for those above its ends.
func (h heights) visit(first, end int, inside, around func(node int)) {
	if first == end {
		return
	}
	first, end = first+len(h)/2, end+len(h)/2
	for _, node := range [2]int{first, end - 1} {
		for ; node > 0; node /= 2 {
			around(node)
		}
	}
	for ; first < end; first, end = (first+1)/2, end/2 {
		if first%2 == 1 {
			inside(first)
		}
		if end%2 == 1 {
			inside(end - 1)
		}
	}
}

// raise makes each number of a range at least as high as to.
func (h heights) raise(first, end, to int) {
	around := func(node int) { h[node].peak = max(h[node].peak, to) }
	h.visit(first, end, func(node int) { around(node); h[node].floor = max(h[node].floor, to) }, around)
}

func (h heights) highest(first, end int) (top int) {
	h.visit(first, end, func(node int) { top = max(top, h[node].peak) }, func(node int) { top = max(top, h[node].floor) })
	return top
}
