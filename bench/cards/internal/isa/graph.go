package isa

import (
	"maps"
	"slices"
)

// block is instructions that run together.
type block struct {
	instructions []instruction
	position     int // in the listing
	next, before []*block
	// order is such that every edge leads to a higher one, but for those that close a loop.
	order int
	loop  *loop // the innermost
}

type loop struct {
	head   *block
	blocks map[*block]bool
	parent *loop
	// trips is zero if the code does not show it.
	trips int
	turn  Mix
}

// blocks returns those that can be reached, in order.
func (p *Program) blocks() []*block {
	starts := map[int]*block{0: {}}
	for i, in := range p.instructions {
		if in.flow != onward {
			starts[i+1] = &block{position: i + 1}
		}
		if at, isKnown := p.labels[in.label]; isKnown {
			starts[at] = &block{position: at}
		}
	}
	var ordered []*block
	isSeen := map[*block]bool{}
	var visit func(*block)
	visit = func(b *block) {
		isSeen[b] = true
		end := b.position + 1
		for end < len(p.instructions) && starts[end] == nil {
			end++
		}
		b.instructions = p.instructions[b.position:end]
		for _, at := range p.after(end - 1) {
			next := starts[at]
			b.next, next.before = append(b.next, next), append(next.before, b)
			if !isSeen[next] {
				visit(next)
			}
		}
		ordered = append(ordered, b)
	}
	if len(p.instructions) > 0 {
		visit(starts[0])
	}
	slices.Reverse(ordered)
	for i, b := range ordered {
		b.order = i
	}
	return ordered
}

// after returns the instructions that may follow one.
func (p *Program) after(i int) (all []int) {
	in := p.instructions[i]
	if at, isKnown := p.labels[in.label]; isKnown && at < len(p.instructions) {
		all = append(all, at)
	}
	if (in.flow == onward || in.flow == branch) && i+1 < len(p.instructions) {
		all = append(all, i+1)
	}
	return all
}

// loopsOf returns each loop after those inside it.
func loopsOf(blocks []*block) (all []*loop) {
	for _, head := range slices.Backward(blocks) {
		pending := slices.DeleteFunc(slices.Clone(head.before), func(b *block) bool { return b.order < head.order })
		if len(pending) == 0 {
			continue
		}
		l := &loop{head: head, blocks: map[*block]bool{head: true}}
		for ; len(pending) > 0; pending = pending[1:] {
			if b := pending[0]; !l.blocks[b] && b.order > head.order {
				l.blocks[b], pending = true, append(pending, b.before...)
			}
		}
		for b := range l.blocks {
			if b.loop == nil {
				b.loop = l
			} else if b.loop.head == b && b.loop.parent == nil {
				b.loop.parent = l
			}
		}
		l.trips = l.readTrips()
		all = append(all, l)
	}
	return all
}

func (l *loop) inOrder() []*block {
	return slices.SortedFunc(maps.Keys(l.blocks), func(a, b *block) int { return a.order - b.order })
}

func (l *loop) leaves(b *block) bool {
	return slices.ContainsFunc(b.next, func(next *block) bool { return !l.blocks[next] })
}

// readTrips looks for the loop's test in its head, and in the blocks that leave it.
func (l *loop) readTrips() int {
	var body []instruction
	var tests []int
	for _, b := range l.inOrder() {
		for i, in := range slices.Backward(b.instructions) {
			if in.role == compares && b.loop == l && (b == l.head || l.leaves(b)) {
				tests = append(tests, len(body)+i)
				break
			}
		}
		body = append(body, b.instructions...)
	}
	for _, test := range tests {
		if trips := tripsOf(body, test); trips > 0 {
			return trips
		}
	}
	return 0
}
