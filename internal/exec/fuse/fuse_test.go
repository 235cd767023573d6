package fuse

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/memory"
)

// machine runs steps on words. It visits elements in a random order, each loading and storing in its turn,
// so a map that is not truly element for element goes wrong.
type machine struct {
	*rand.Rand
	words map[*memory.Buffer][]uint32
}

func mixed(a, b uint32) uint32 { return (a*0x9e3779b1 ^ a>>15) + 3*b + 1 }

func (c machine) at(bytes memory.Range) []uint32 {
	return c.words[bytes.Buffer][bytes.Offset/4:][:bytes.Size/4]
}

func (c machine) run(s Step) {
	var digest uint32
	for _, bytes := range s.Reads {
		for _, word := range c.at(bytes) {
			digest = mixed(digest, word)
		}
	}
	if m := s.Map; m != nil {
		sum := uint32(0)
		for _, number := range c.Perm(int(m.elements())) {
			sum += mixed(c.element(s, number, digest), uint32(number))
		}
		digest = sum
	}
	for _, bytes := range s.Writes {
		for i := range c.at(bytes) {
			c.at(bytes)[i] = mixed(digest, uint32(i))
		}
	}
}

func (c machine) element(s Step, number int, digest uint32) uint32 {
	m := s.Map
	place := func(v View) int64 {
		at, rest := v.Offset/v.unit(), number
		for axis, n := range slices.Backward(m.Shape) {
			at, rest = at+int64(rest%n)*v.Strides[axis], rest/n
		}
		return at
	}
	values := make([]uint32, len(m.Nodes))
	for i, n := range m.Nodes {
		switch {
		case n.Op == expr.Load && s.Kind == Product && n.Bits == 0:
			values[i] = mixed(digest, uint32(number))
		case n.Op == expr.Load:
			values[i] = c.words[m.Operands[n.Bits].Buffer][place(m.Operands[n.Bits])]
		case n.Op == expr.Index:
			values[i] = uint32(place(m.Operands[n.Bits]))
		case n.Op == expr.Constant:
			values[i] = uint32(n.Bits)
		default:
			values[i] = mixed(values[n.Args[0]], values[n.Args[1]])
		}
	}
	for _, r := range m.Results {
		c.words[m.Operands[r.Operand].Buffer][place(m.Operands[r.Operand])] = values[r.Node]
	}
	return values[len(values)-1]
}

// runAll takes what lies between two fences as a loop of two turns.
func (c machine) runAll(steps []Step) {
	start := -1
	for i, s := range steps {
		switch c.run(s); {
		case s.Kind != Fence:
		case start < 0:
			start = i
		default:
			for _, again := range steps[start+1 : i] {
				c.run(again)
			}
			start = -1
		}
	}
}

// writer makes random programs on buffers of 24 words.
type writer struct {
	*rand.Rand
	buffers []*memory.Buffer
	steps   []Step
}

const bufferWords = 24

var shapes = [][]int{{24}, {24}, {4, 6}, {4, 6}, {6, 4}, {2, 3, 4}, {2, 6}, {6}, {1}}

func isTemporary(b *memory.Buffer) bool { return b.Usage() == memory.Activations }

func (w *writer) newBuffer(usage memory.Usage) *memory.Buffer {
	w.buffers = append(w.buffers, memory.Placeholder(4*bufferWords, usage, "b"))
	return w.buffers[len(w.buffers)-1]
}

// oldBuffer prefers the latest.
func (w *writer) oldBuffer() *memory.Buffer {
	return w.buffers[len(w.buffers)-1-w.IntN(min(len(w.buffers), []int{1, 3, 100}[w.IntN(3)]))]
}

func (w *writer) view(b *memory.Buffer, shape []int, isPlain, mayRepeat bool) View {
	v, order := View{Buffer: b, Type: dtype.U32, Strides: make([]int64, len(shape))}, w.Perm(len(shape))
	if isPlain {
		slices.Sort(order)
	}
	stride := int64(1)
	for _, axis := range slices.Backward(order) {
		if isPlain || !mayRepeat || w.IntN(2) == 0 {
			v.Strides[axis], stride = stride, stride*int64(shape[axis])
		}
	}
	if !isPlain {
		v.Offset = w.Int64N(bufferWords-stride+1) * v.unit()
	}
	return v
}

func (w *writer) term(m *Map) int {
	n := expr.Node{Op: expr.Load, Type: dtype.U32}
	switch w.IntN(10) {
	case 0:
		n.Op, n.Bits = expr.Constant, w.Uint64N(3)
	case 1:
		n.Op, n.Bits = expr.Index, uint64(m.Operand(w.view(nil, m.Shape, false, true)))
	default:
		n.Bits = uint64(m.Operand(w.view(w.oldBuffer(), m.Shape, w.IntN(4) > 0, true)))
	}
	return m.Node(n, "")
}

func (w *writer) step() (s Step) {
	m, takes := &Map{Shape: shapes[w.IntN(len(shapes))]}, func(*Map) bool { return true }
	switch kind := w.IntN(12); kind {
	case 0:
		return Step{Reads: []memory.Range{w.oldBuffer().Range().Section(0, 48)}, Writes: []memory.Range{w.oldBuffer().Range().Section(4*w.Int64N(12), 48)}}
	case 1:
		w.term(m)
		return Step{Kind: Reduction, Map: m, Takes: takes, Writes: []memory.Range{w.newBuffer(memory.Activations).Range()}}
	case 2, 3:
		s = Step{Kind: Product, Map: m, Takes: takes, Reads: []memory.Range{w.oldBuffer().Range()}}
		sums := w.view(w.newBuffer(memory.Activations), m.Shape, true, false)
		m.Store(sums, m.Node(expr.Node{Op: expr.Load, Type: dtype.U32, Bits: uint64(m.Operand(sums))}, ""))
		return s
	}
	node := w.term(m)
	if w.IntN(5) > 0 {
		node = m.Node(expr.Node{Op: expr.Add, Type: dtype.U32, Args: [3]uint16{uint16(node), uint16(w.term(m))}}, "Add")
	}
	if w.IntN(3) == 0 {
		m.Store(w.view(w.buffers[w.IntN(len(w.buffers))], m.Shape, w.IntN(3) > 0, false), node)
	} else {
		m.Store(w.view(w.newBuffer(memory.Activations), m.Shape, true, false), node)
	}
	if m.storesOverOperand() {
		return w.step()
	}
	return Step{Kind: Elements, Map: m}
}

func (w *writer) results(steps []Step) (all [][]uint32) {
	c := machine{w.Rand, map[*memory.Buffer][]uint32{}}
	for i, b := range w.buffers {
		for j := range bufferWords {
			c.words[b] = append(c.words[b], mixed(uint32(i), uint32(j)))
		}
		if !isTemporary(b) {
			all = append(all, c.words[b])
		}
	}
	c.runAll(steps)
	return all
}

func TestFusedProgramsHaveTheSameEffect(t *testing.T) {
	first, merged := seed.Of(t), map[Kind]int{}
	for round := range uint64(3000) {
		w := &writer{Rand: rand.New(rand.NewPCG(first, round))}
		for range 3 {
			w.newBuffer(memory.State)
		}
		for range 2 + w.IntN(30) {
			if w.IntN(20) == 0 {
				w.steps = append(w.steps, Step{Kind: Fence})
			}
			w.steps = append(w.steps, w.step())
		}
		w.steps = append(w.steps, Step{Reads: []memory.Range{w.oldBuffer().Range(), w.oldBuffer().Range()}, Writes: []memory.Range{w.newBuffer(memory.State).Range()}})
		want, bindings := w.results(w.steps), 3+w.IntN(6)
		fused := Program{Steps: slices.Clone(w.steps), IsTemporary: isTemporary, Bindings: bindings}.Fused()
		require.Equal(t, want, w.results(fused), "round %d", round)
		for _, s := range fused {
			if s.Map != nil && len(s.Map.Nodes) > 3 {
				merged[s.Kind]++
			}
			if s.Kind == Elements {
				require.LessOrEqual(t, s.Map.Bindings(), bindings)
			}
		}
	}
	for _, kind := range []Kind{Elements, Reduction, Product} {
		require.Positive(t, merged[kind], "kind %d", kind)
	}
}
