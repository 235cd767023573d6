package matvec

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	packBytes     = 16
	fusedBindings = 7
)

// Problem is M vectors times N rows of weights, all of K values.
type Problem struct {
	M, N, K int
	// PackValues is how many weights lie in 16 bytes, without their scales.
	PackValues int
	// MayRoundToInt8 is only for quantised weights.
	Quantised, MayRoundToInt8 bool
	Gated                     bool
	// The types of the operands and the activation, as the shader numbers them. An absent operand has zero.
	VectorType, WeightType, ResultType, GainType, BiasType, ResidualType, Activation int
}

func (p Problem) fuses() bool {
	return p.Gated || p.GainType != 0 || p.BiasType != 0 || p.ResidualType != 0
}

// Kernel is a variant fitted to a problem and a device.
type Kernel struct {
	catalog.Variant[Tile]
	// Vectors is how many share a pass over the weights.
	Vectors int

	problem              Problem
	rounds, subgroupSize int
}

// Choose finds no kernel for a fused product on a device with too few bindings. Class is that of [catalog.Job].
func Choose(d catalog.Device, class string, p Problem) (kernel Kernel, found bool) {
	device := d.Info()
	v, found := Family.Find(d, catalog.Job[Tile]{
		Class: class,
		Cost: func(v catalog.Variant[Tile]) (int64, bool) {
			k := fit(device, v, p)
			if !k.canRun(device) {
				return 0, false
			}
			return k.cost(device), true
		},
		Shader: func(v catalog.Variant[Tile]) pipeline.Shader { return fit(device, v, p).Specialized() },
	})
	if !found {
		return kernel, false
	}
	return fit(device, v, p), true
}

func fit(device vk.Info, v catalog.Variant[Tile], p Problem) Kernel {
	k := Kernel{Variant: v, problem: p, Vectors: min(powerOfTwoFrom(p.M), v.Tile.Vectors)}
	k.rounds = v.Tile.Staged / (v.Tile.lanes() * p.PackValues * k.Vectors)
	if v.Only == catalog.GPU { // which stages whole stretches, and holds more workgroups if they are short
		k.rounds = min(k.rounds, max(powerOfTwoFrom(k.roundsInRow()), 2))
	}
	for k.rounds > 1 && k.sharedPacks()*packBytes > device.Limits.SharedBytes {
		k.rounds /= 2
	}
	k.subgroupSize = k.chooseSubgroupSize(device.Limits)
	return k
}

// sharedPacks has room for a stretch. The sums then take its place: a quad from each invocation in turn, and at last all from each part of a team.
func (k Kernel) sharedPacks() int {
	lanes, quads := k.Tile.lanes(), k.problem.PackValues/4
	stretch := (k.rounds*lanes + 1) * quads
	if k.Uses(catalog.IntegerDot) {
		stretch = k.rounds * lanes * quads / 8 * 3
	}
	parts := k.Tile.Invocations / min(lanes, 4)
	return max(stretch*k.Vectors, k.Tile.Invocations, units.DivideUp(k.sums(), 4)*parts)
}

// chooseSubgroupSize pins only a device that has very narrow subgroups. Left alone, its compiler takes a width
// that the shader is not told, and wider ones have fewer registers than decoding or several vectors need.
func (k Kernel) chooseSubgroupSize(limits vk.Limits) int {
	const narrow = 16
	switch least := limits.MinSubgroupSize; {
	case !k.Uses(subgroups) || least > narrow || least == limits.MaxSubgroupSize:
		return 0
	case k.problem.Quantised || k.Vectors > 1:
		return least
	}
	return min(narrow, limits.MaxSubgroupSize)
}

func (k Kernel) roundsInRow() int {
	return units.DivideUp(k.problem.K, k.Tile.lanes()*k.problem.PackValues)
}

// sums is how many an invocation has.
func (k Kernel) sums() int { return k.Vectors*k.Tile.TeamRows + oneIf(k.problem.GainType != 0) }

func (k Kernel) canRun(device vk.Info) bool {
	binds := device.Limits.StorageBindings >= fusedBindings
	if k.Shader == Bare {
		binds = !k.problem.fuses()
	}
	// A team so wide that one round uses up a stretch of a single vector would stage more than it multiplies.
	return binds && k.rounds*k.Vectors >= 2 && k.sharedPacks()*packBytes <= device.Limits.SharedBytes &&
		(k.problem.MayRoundToInt8 || !k.Uses(catalog.IntegerDot))
}

// Workgroups is how many a part of the problem takes, which has m vectors and n rows.
func (k Kernel) Workgroups(m, n int) int {
	return units.DivideUp(m, k.Vectors) * units.DivideUp(n, k.Tile.Rows>>oneIf(k.problem.Gated))
}

// Specialized gives the shader with the constants of shaders/matvec.comp.
func (k Kernel) Specialized() pipeline.Shader {
	p := k.problem
	shader := k.Variant.Specialized(k.Tile.Invocations, k.Tile.lanes(), k.Tile.TeamRows, k.rounds, k.Vectors, p.PackValues/4, k.sharedPacks(),
		p.VectorType, p.WeightType, p.ResultType, p.Activation, oneIf(p.Gated), p.GainType, p.BiasType, p.ResidualType)
	shader.SubgroupSize = k.subgroupSize
	return shader
}

func powerOfTwoFrom(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
