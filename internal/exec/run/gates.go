package run

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Vulkan has no branches. In a gated region each step is an indirect dispatch, whose counts
// a small kernel, the gate, writes at the start of each iteration: zeroes, unless the condition holds.

const (
	wordBytes, gridBytes = 4, 12
	// gridsInGate fill the push constants of any device.
	gridsInGate = 9
)

type gateParams struct {
	FirstByte, EndByte, Negated uint32
	FirstFactor                 int32
	Words                       uint32
	Grids                       [3 * gridsInGate]uint32
}

type transferParams struct{ First, Words, FirstMask, LastMask, Next, Shift, Last uint32 }

// oneGroup is the grid whose counts also tell whether a region runs.
var oneGroup = [3]uint32{1, 1, 1}

// gating rewrites the regions of a cut. Its first error sticks.
type gating struct {
	*cut
	program *Program
	err     error
}

// gateRegions is for a cut that will be resident. A paged one would move all that its skipped steps use.
func (p *Program) gateRegions(c *cut) error {
	if !c.hasRegions {
		return nil
	}
	g := gating{cut: c, program: p}
	c.ChooseGated(g.canGate)
	var steps []plan.Step
	for rest := c.Steps; len(rest) > 0; rest = rest[1:] {
		if f := rest[0].Fence; f != nil && f.Gated {
			steps, rest = g.appendRegion(steps, rest, nil)
		} else {
			steps = append(steps, rest[0])
		}
	}
	c.Steps = steps
	return g.err
}

// canGate asks whether kernels can be given what only transfers and the device itself would use otherwise.
func (g *gating) canGate(s *plan.Step) bool {
	accesses := s.Accesses
	if recorded := &g.recorded[s.Origin]; recorded.Indirect {
		accesses = accesses[len(accesses)-1:]
	} else if recorded.Kernel != nil {
		return true
	}
	return !slices.ContainsFunc(accesses, func(a plan.Access) bool {
		res, bound := &g.resources[a.Buffer], g.bindable(a)
		// An app's buffer may lack the usage, and is not padded to whole words as ours are. An argument may be one.
		mayOverrun := res.role == parameter && !g.Buffers[a.Buffer].OnlyCopied && bound.Offset+bound.Size > res.buffer.Size()
		return res.buffer.IsWrapped() || res.buffer.Image() != nil || mayOverrun || a.Packed != nil || bound.Size > g.program.engine.DeviceLimit().View
	})
}

// bindable widens an access to whole words from an offset that a kernel can be given.
func (g *gating) bindable(a plan.Access) plan.Access {
	alignment := max(g.program.engine.info.Limits.StorageAlignment, wordBytes)
	first := units.RoundDown(a.Offset, alignment)
	return plan.Access{Buffer: a.Buffer, Offset: first, Size: units.RoundUp(a.Offset+a.Size, wordBytes) - first, Alignment: int32(alignment), Writes: a.Writes}
}

// grids are the different ones of a region's steps, and the temporaries that hold their counts, one for each gate.
type grids struct {
	all     [][3]uint32
	places  map[[3]uint32]int
	buffers []int
}

func (g *gating) countsOf(in *grids, grid [3]uint32) plan.Access {
	i, known := in.places[grid]
	if !known {
		if in.places == nil {
			in.places = map[[3]uint32]int{}
		}
		i, in.all = len(in.all), append(in.all, grid)
		if in.places[grid] = i; i%gridsInGate == 0 {
			number, err := g.program.number(g.cut, (*mem.Buffer)(memory.Placeholder(gridBytes*gridsInGate, memory.Scratch, "counts")))
			in.buffers, g.err = append(in.buffers, number), cmp.Or(g.err, err)
		}
	}
	return plan.Access{Buffer: in.buffers[i/gridsInGate], Offset: int64(i%gridsInGate) * gridBytes, Size: gridBytes, Alignment: wordBytes}
}

// appendRegion takes the region at the start of some steps, and returns them from its end on. Outer has the counts of the one around it, if that is gated.
func (g *gating) appendRegion(to, steps []plan.Step, outer *plan.Access) (_, rest []plan.Step) {
	var own grids
	var body []plan.Step
	for rest = steps[1:]; rest[0].Fence == nil || !rest[0].Fence.Ends; rest = rest[1:] {
		if rest[0].Fence == nil {
			body = g.appendStep(body, rest[0], &own)
		} else {
			runs := g.countsOf(&own, oneGroup)
			body, rest = g.appendRegion(body, rest, &runs)
		}
	}
	start := steps[0]
	to = append(to, plan.Step{Origin: start.Origin, Fence: start.Fence})
	to = g.appendGates(to, g.recorded[start.Origin].Label, &own, start.Accesses[0], start.Fence.Negated, outer)
	return append(append(to, body...), rest[0]), rest
}

func (g *gating) appendGates(to []plan.Step, label string, of *grids, condition plan.Access, negated bool, factors *plan.Access) []plan.Step {
	tested := g.bindable(condition)
	skipped, multiplied := uint32(condition.Offset-tested.Offset), tested
	params := gateParams{FirstByte: skipped, EndByte: skipped + uint32(condition.Size), FirstFactor: -1}
	if negated {
		params.Negated = 1
	}
	if factors != nil {
		multiplied = g.bindable(*factors)
		params.FirstFactor = int32(factors.Offset-multiplied.Offset) / wordBytes
	}
	for i, buffer := range of.buffers {
		some := of.all[i*gridsInGate : min((i+1)*gridsInGate, len(of.all))]
		for j, grid := range some {
			copy(params.Grids[3*j:], grid[:])
		}
		params.Words = uint32(3 * len(some))
		gate, counts := g.builtIn("gate", params, 1), g.bindable(plan.Access{Buffer: buffer, Size: gridBytes * int64(len(some)), Writes: true})
		gate.Label = label
		to = append(to, plan.Step{Accesses: []plan.Access{tested, multiplied, counts}, Origin: g.record(gate)})
	}
	return to
}

func (g *gating) appendStep(to []plan.Step, s plan.Step, in *grids) []plan.Step {
	recorded := g.recorded[s.Origin]
	s.Accesses = slices.Clone(s.Accesses)
	for i := range s.Accesses {
		s.Accesses[i].Overwrites = false // it may be skipped
	}
	if s.IsTransfer {
		label := recorded.Label
		recorded, s.IsTransfer = g.asKernel(s.Accesses), false
		recorded.Label = label
	}
	if last := len(s.Accesses) - 1; recorded.Indirect { // an earlier step of the body may write its counts, so it has a gate of its own
		var own grids
		factors := s.Accesses[last]
		s.Accesses[last] = g.countsOf(&own, oneGroup)
		to = g.appendGates(to, recorded.Label, &own, g.firstCountOf(in), false, &factors)
	} else {
		s.Accesses, recorded.Indirect = append(s.Accesses, g.countsOf(in, recorded.Groups)), true
		s.Origin = g.record(recorded)
	}
	return append(to, s)
}

// firstCountOf is a condition that holds while a region runs.
func (g *gating) firstCountOf(in *grids) plan.Access {
	counts := g.countsOf(in, oneGroup)
	counts.Size = wordBytes
	return counts
}

// asKernel returns the dispatch that does a copy or a zeroing, and makes its accesses bindable.
func (g *gating) asKernel(accesses []plan.Access) Step {
	name, to := "gated_zero", g.bindable(accesses[0])
	start := accesses[0].Offset - to.Offset
	params := transferParams{
		First: uint32(start / wordBytes), Words: uint32(to.Size/wordBytes - start/wordBytes),
		FirstMask: math.MaxUint32 << (start % wordBytes * 8), LastMask: math.MaxUint32 >> ((to.Size - start - accesses[0].Size) * 8),
	}
	if accesses[0] = to; len(accesses) == 2 {
		from := g.bindable(accesses[1])
		next := accesses[1].Offset - from.Offset - start%wordBytes + wordBytes
		params.Next, params.Shift, params.Last = uint32(next/wordBytes), uint32(next%wordBytes*8), uint32(from.Size/wordBytes-1)
		name, accesses[1] = "gated_copy", from
	}
	return g.builtIn(name, params, int(params.Words))
}

func (g *gating) builtIn(name string, params any, items int) (s Step) {
	k, err := g.program.engine.compiler.Load(compile.Shader{Name: name, SPIRV: shaders.SPIRV(name)})
	var push compile.Value
	if err == nil {
		push, err = k.PushConstants(params)
	}
	if err == nil {
		s.Kernel, s.Push = k, push.Bytes
		s.Groups, err = k.Workgroups(compile.Grid{Counts: [3]int{items, 1, 1}, IsItems: true})
	}
	g.err = cmp.Or(g.err, err)
	return s
}
