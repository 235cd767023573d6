package fuse

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/memory"
)

// sketch writes programs on square matrices.
type sketch struct{ steps []Step }

const side = 512

func matrix(usage memory.Usage, of dtype.Type) View {
	return View{Buffer: memory.Placeholder(side*side*of.Bytes(), usage, "m"), Type: of, Strides: []int64{side, 1}}
}

func state() View     { return matrix(memory.State, dtype.F32) }
func temporary() View { return matrix(memory.Activations, dtype.F32) }

func strided(v View, strides ...int64) View {
	v.Strides = strides
	return v
}

func loading(from ...View) (m *Map, args [3]uint16) {
	m = &Map{Shape: []int{side, side}}
	for i, v := range from {
		args[i] = uint16(m.Node(expr.Node{Op: expr.Load, Type: v.Type, Bits: uint64(m.Operand(v))}, ""))
	}
	return m, args
}

func (s *sketch) apply(to View, op expr.Op, from ...View) View {
	m, args := loading(from...)
	if to.Strides[0] == 0 {
		m.Shape[0] = 1
	}
	m.Store(to, m.Node(expr.Node{Op: op, Type: to.Type, Args: args}, ""))
	s.steps = append(s.steps, Step{Kind: Elements, Map: m})
	return to
}

func (s *sketch) reduce(from View) {
	m, _ := loading(from)
	s.steps = append(s.steps, Step{Kind: Reduction, Map: m, Takes: func(*Map) bool { return true }, Writes: []memory.Range{state().Buffer.Range()}})
}

func (s *sketch) opaque(to View, from ...View) View {
	step := Step{Writes: []memory.Range{to.Buffer.Range()}}
	for _, v := range from {
		step.Reads = append(step.Reads, v.Buffer.Range())
	}
	s.steps = append(s.steps, step)
	return to
}

func (s *sketch) fused() []Step {
	return Program{Steps: s.steps, IsTemporary: isTemporary, Bindings: mostBindings}.Fused()
}

// mostAlive counts the temporaries that hold something at once.
func mostAlive(steps []Step) (most int) {
	alive := map[*memory.Buffer]bool{}
	for _, s := range slices.Backward(steps) {
		for bytes := range s.Accesses {
			if isTemporary(bytes.Buffer) {
				alive[bytes.Buffer] = true
			}
		}
		most = max(most, len(alive))
		for bytes := range s.writes {
			delete(alive, bytes.Buffer)
		}
	}
	return most
}

func TestFusionKeepsFewTemporariesAlive(t *testing.T) {
	var series, fan sketch
	sum, power, x, h := state(), state(), state(), state()
	for range 20 {
		power = series.opaque(temporary(), power)
		sum = series.apply(temporary(), expr.Add, sum, power)
		h = fan.opaque(temporary(), h, fan.apply(temporary(), expr.Add, x, state()))
	}
	series.opaque(state(), sum)
	fan.opaque(state(), h)
	for _, s := range []sketch{series, fan} {
		unfused := mostAlive(s.steps)
		assert.LessOrEqual(t, mostAlive(s.fused()), unfused+mostHeldTemporaries-1)
	}
}

func TestWorkIsRepeatedOnlyWhereThatIsCheaper(t *testing.T) {
	row := func() View { return strided(temporary(), 0, 1) }
	for name, c := range map[string]struct {
		to, from View
		op       expr.Op
		uses     int
		repeats  bool
	}{
		"a widening":            {temporary(), matrix(memory.State, dtype.U8), expr.Cast, 9, true},
		"a narrowing":           {matrix(memory.Activations, dtype.U8), state(), expr.Cast, 2, false},
		"a transpose":           {temporary(), strided(state(), 1, side), expr.Neg, 2, false},
		"the host's memory":     {temporary(), matrix(memory.Transfer, dtype.F32), expr.Neg, 2, false},
		"a curve, twice":        {temporary(), state(), expr.Tanh, 2, true},
		"a curve, often":        {temporary(), state(), expr.Tanh, 9, false},
		"a row":                 {row(), state(), expr.Neg, 1, true},
		"a curve of a row":      {row(), state(), expr.Tanh, 1, false},
		"a column as every row": {row(), strided(state(), 1, side), expr.Neg, 1, false},
	} {
		var s sketch
		s.apply(c.to, c.op, c.from)
		for range c.uses {
			s.reduce(c.to)
		}
		assert.Equal(t, c.repeats, len(s.fused()) == c.uses, name)
	}
}

func TestAStepWithManyNeighboursIsNotSearched(t *testing.T) {
	var s sketch
	shared := s.apply(temporary(), expr.Sin, state())
	for range mostNeighbours {
		s.opaque(state(), shared)
	}
	s.apply(state(), expr.Neg, shared)
	assert.Len(t, s.fused(), mostNeighbours+2)
}
