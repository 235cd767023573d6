package fuse

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/memory"
)

// View is a strided array in the shape of its map. One with no buffer is only an index, and its offset counts elements and not bytes.
type View struct {
	Buffer  *memory.Buffer
	Offset  int64
	Type    dtype.Type
	Strides []int64
}

// unit is what the offset counts in an element.
func (v View) unit() int64 {
	if v.Buffer == nil {
		return 1
	}
	return v.Type.Bytes()
}

// Map is element-wise work on a shape that is not empty. It loads all before it stores any.
// An operand that is stored overlaps no other. The last node is the value that a reduction takes.
type Map struct {
	Shape    []int
	Operands []View
	Nodes    []expr.Node
	Results  []Result
	// Names has, for each node, the operation that it ends, if any.
	Names []string
}

// Result is a node that is stored in an operand.
type Result struct{ Operand, Node int }

// Operand returns the number of a view, which it adds unless the map has it.
func (m *Map) Operand(v View) int {
	if i := slices.IndexFunc(m.Operands, func(other View) bool { return m.areSame(v, other) }); i >= 0 {
		return i
	}
	m.Operands = append(m.Operands, v)
	return len(m.Operands) - 1
}

// Node returns the number of a node, which it adds unless the map has it.
func (m *Map) Node(n expr.Node, name string) int {
	if i := slices.Index(m.Nodes, n); i >= 0 {
		return i
	}
	m.Nodes, m.Names = append(m.Nodes, n), append(m.Names, name)
	return len(m.Nodes) - 1
}

// Store replaces any earlier result in the view.
func (m *Map) Store(v View, node int) {
	operand := m.Operand(v)
	m.Results = append(slices.DeleteFunc(m.Results, func(r Result) bool { return r.Operand == operand }), Result{operand, node})
}

func (m *Map) areSame(a, b View) bool {
	if a.Buffer != b.Buffer || a.Offset != b.Offset || a.Type != b.Type {
		return false
	}
	for axis, n := range m.Shape {
		if n > 1 && a.Strides[axis] != b.Strides[axis] {
			return false
		}
	}
	return true
}

// Span is the bytes from an operand's first element to its last.
func (m *Map) Span(operand int) memory.Range {
	v, elements := m.Operands[operand], int64(1)
	for axis, n := range m.Shape {
		elements += int64(n-1) * v.Strides[axis]
	}
	return memory.Range{Buffer: v.Buffer, Offset: v.Offset, Size: elements * v.unit()}
}

// Count is how many different elements a view has.
func (m *Map) Count(v View) int64 {
	count := int64(1)
	for axis, n := range m.Shape {
		if v.Strides[axis] != 0 {
			count *= int64(n)
		}
	}
	return count
}

func (m *Map) elements() int64 {
	count := int64(1)
	for _, n := range m.Shape {
		count *= int64(n)
	}
	return count
}

// Loads yields the operands that are read from memory.
func (m *Map) Loads(yield func(operand int) bool) {
	for _, n := range m.Nodes {
		if n.Op == expr.Load && !yield(int(n.Bits)) {
			return
		}
	}
}

// ResultIn returns the node that is stored in an operand, or -1.
func (m *Map) ResultIn(operand int) int {
	for _, r := range m.Results {
		if r.Operand == operand {
			return r.Node
		}
	}
	return -1
}

// HasGaps reports whether an operand's span has bytes that are none of its elements'.
func (m *Map) HasGaps(operand int) bool {
	v := m.Operands[operand]
	return m.Span(operand).Size > m.Count(v)*v.unit()
}

// Bindings counts the operands in memory.
func (m *Map) Bindings() (count int) {
	for _, v := range m.Operands {
		if v.Buffer != nil {
			count++
		}
	}
	return count
}

// IsCopy reports whether the map only moves one stretch of bytes to another, which needs no kernel.
func (m *Map) IsCopy() bool {
	if len(m.Nodes) != 1 || len(m.Results) != 1 || len(m.Operands) != 2 || m.Nodes[0].Op != expr.Load {
		return false
	}
	a, b := m.Operands[0], m.Operands[1]
	a.Buffer, a.Offset = b.Buffer, b.Offset
	return m.areSame(a, b) && m.Span(1).Size == m.elements()*b.unit()
}

// include appends the nodes of another map of the same shape that some of them need, and returns the new numbers of all.
// Instead may give a node that stands for a load, and otherwise -1.
func (m *Map) include(other *Map, roots []int, instead func(View) int) []int {
	isNeeded, numbers := make([]bool, len(other.Nodes)), make([]int, len(other.Nodes))
	for _, root := range roots {
		isNeeded[root] = true
	}
	for i := len(other.Nodes) - 1; i >= 0; i-- {
		for _, arg := range other.Nodes[i].Arguments() {
			isNeeded[arg] = isNeeded[arg] || isNeeded[i]
		}
	}
	// A map that starts empty gets no node twice, which spares a search for each.
	isFresh := len(m.Nodes) == 0 && instead == nil
	for i, n := range other.Nodes {
		if !isNeeded[i] {
			continue
		}
		if n.Op == expr.Load && instead != nil {
			if numbers[i] = instead(other.Operands[n.Bits]); numbers[i] >= 0 {
				continue
			}
		}
		if n.Op == expr.Load || n.Op == expr.Index {
			n.Bits = uint64(m.Operand(other.Operands[n.Bits]))
		}
		for j, arg := range n.Arguments() {
			n.Args[j] = uint16(numbers[arg])
		}
		if isFresh {
			numbers[i], m.Nodes, m.Names = len(m.Nodes), append(m.Nodes, n), append(m.Names, other.Names[i])
		} else {
			numbers[i] = m.Node(n, other.Names[i])
		}
	}
	return numbers
}

// add does the work of another map of the same shape after this one's.
func (m *Map) add(other *Map, instead func(View) int) {
	roots := []int{len(other.Nodes) - 1}
	if len(other.Results) > 0 {
		roots = roots[:0]
	}
	for _, r := range other.Results {
		roots = append(roots, r.Node)
	}
	numbers := m.include(other, roots, instead)
	for _, r := range other.Results {
		m.Store(other.Operands[r.Operand], numbers[r.Node])
	}
}

// keeping returns the map with only some results, which are not none, and only what those need.
func (m *Map) keeping(results []Result) *Map {
	kept := &Map{Shape: m.Shape, Nodes: make([]expr.Node, 0, len(m.Nodes)+4), Names: make([]string, 0, len(m.Nodes)+4)}
	kept.add(&Map{m.Shape, m.Operands, m.Nodes, results, m.Names}, nil)
	return kept
}

// joined returns the work of one map and then another of its shape, or nil if they meet anywhere but element for element.
func joined(first, second *Map) *Map {
	both := &Map{first.Shape, slices.Clone(first.Operands), slices.Grow(slices.Clip(first.Nodes), len(second.Nodes)), slices.Clone(first.Results), slices.Grow(slices.Clip(first.Names), len(second.Nodes))}
	both.add(second, func(v View) int {
		for _, r := range both.Results {
			if both.areSame(v, both.Operands[r.Operand]) {
				return r.Node
			}
		}
		return -1
	})
	if both.storesOverOperand() {
		return nil
	}
	if len(both.Results) < len(first.Results)+len(second.Results) { // what led to a replaced one may be unused
		return both.keeping(both.Results)
	}
	return both
}

// storesOverOperand reports whether one element's result may be another's operand or result.
func (m *Map) storesOverOperand() bool {
	for _, r := range m.Results {
		for i, v := range m.Operands {
			if i != r.Operand && v.Buffer == m.Operands[r.Operand].Buffer && m.Span(i).Overlaps(m.Span(r.Operand)) {
				return true
			}
		}
	}
	return false
}

// mostLive is how many words of an element are held at once.
func (m *Map) mostLive() (most int) {
	isLive, live := make([]bool, len(m.Nodes)), 0
	set := func(i int, to bool) {
		if words := int(m.Nodes[i].Type.Bytes()+3) / 4; isLive[i] != to && m.Nodes[i].Op != expr.Constant && m.Nodes[i].Op != expr.Literal {
			if isLive[i] = to; !to {
				words = -words
			}
			live += words
		}
	}
	for _, r := range m.Results {
		set(r.Node, true)
	}
	for i := len(m.Nodes) - 1; i >= 0; i-- {
		most = max(most, live)
		set(i, false)
		for _, arg := range m.Nodes[i].Arguments() {
			set(int(arg), true)
		}
	}
	return most
}
