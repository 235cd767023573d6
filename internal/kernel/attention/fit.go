package attention

import (
	"cmp"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	// Pack is how many elements of a line the kernels load together.
	Pack = 8
	// Bindings are q, k, v, the result and the three options.
	Bindings = 7

	wordBytes, quadBytes = 4, 16
)

// Problem is what the choice and the shape of a kernel depend on.
type Problem struct {
	// A unit is one KV head of one batch entry, and its rows are the queries of all the heads that use it.
	Units, Rows, Keys, Dim int
	// Types are those of q, k and v, as elements.glsl numbers them.
	Types [3]int
	// IsNarrow tells that k and v both have two bytes in an element.
	IsNarrow bool
	// IsAligned tells that every line is whole packs, and starts at a multiple of 16 bytes.
	IsAligned bool
	AllowF16  bool
}

// packRegisters is what a pack of keys or values takes until it is used.
func (p Problem) packRegisters() int {
	if p.IsNarrow && p.IsAligned {
		return Pack / 2
	}
	return Pack
}

// Kernel is a variant fitted to a device and a problem.
type Kernel struct {
	Variant            Variant
	TileRows, StepKeys int
	// PartRows is how many rows share each load from the keys and values.
	PartRows int

	invocations, sharedBytes int
	subgroupSize             int // zero leaves it to the driver
	// heldRegisters is how many of an invocation's are filled by fragments, and by lines on their way to them.
	heldRegisters int
	// constants are the shader's own, after those of attention.glsl.
	constants []int
}

// Fit tells whether a variant can do a problem on a device, and how.
func Fit(v Variant, p Problem, device vk.Info) (Kernel, bool) {
	fit := fitScalar
	if v.Uses(catalog.CooperativeMatrix) {
		fit = fitCooperative
	}
	k, can := fit(v, p, device)
	can = can && (HasFourBindings(v) || device.Limits.StorageBindings >= Bindings)
	return k, can && k.sharedBytes <= device.Limits.SharedBytes && k.invocations <= catalog.MostInvocations(device)
}

// Shader is the kernel for the problem that it was fitted to, or for a part of that.
func (k Kernel) Shader(p Problem) pipeline.Shader {
	shared := []int{k.invocations, p.Dim, p.Types[0], p.Types[1], p.Types[2], oneIf(p.IsAligned), k.TileRows, k.StepKeys}
	s := k.Variant.Specialized(append(shared, k.constants...)...)
	s.SubgroupSize = k.subgroupSize
	return s
}

// Workgroups is how many a problem takes unless its keys are split.
func (k Kernel) Workgroups(p Problem) int64 {
	return int64(p.Units) * int64(units.DivideUp(p.Rows, k.TileRows))
}

// narrowest is the subgroup with the most registers for each invocation, or with no fewer.
func narrowest(l vk.Limits) int { return cmp.Or(l.MinSubgroupSize, l.SubgroupSize, 1) }

// fitScalar gives the teams of a workgroup different rows while there are any, and the rest different keys.
func fitScalar(v Variant, p Problem, device vk.Info) (Kernel, bool) {
	// More sums than these gain little, and take a CPU driver several times as long to compile.
	const mostSums = 64
	// A taller tile would have more keys that only some of its rows see.
	const mostTileRows = 64
	// What the keys or the values of a step may take, if it has more than two.
	const loadRegisters = 16
	const parkedQuads = 3

	k, width := Kernel{Variant: v}, 1
	lanes := powerOfTwoFrom(units.DivideUp(p.Dim, v.Tile.LaneColumns))
	if v.Uses(catalog.SubgroupShuffle) {
		width = narrowest(device.Limits)
		lanes = min(lanes, width)
		if device.Features.ExactSubgroups {
			k.subgroupSize = width
		}
	}
	lanePacks, teams := units.DivideUp(p.Dim, lanes*Pack), v.Tile.Invocations/lanes
	mostRows := min(v.Tile.LaneRows, max(min(v.Tile.LaneRows*v.Tile.LaneColumns, mostSums)/(lanePacks*Pack), 1))
	k.PartRows = units.DivideUp(p.Rows, units.DivideUp(p.Rows, mostRows))
	if lanes >= mostRows {
		k.PartRows = min(powerOfTwoFrom(k.PartRows), mostRows) // so that the lanes divide among the rows
	}
	rowTeams := min(powerOfTwoFrom(units.DivideUp(p.Rows, k.PartRows)), teams)
	if rowTeams > 1 {
		k.PartRows = mostRows // so that prompts of all lengths share a few pipelines
	}
	if enough := max(powerOfTwoFrom(mostTileRows/mostRows), width/lanes); rowTeams >= enough {
		teams, rowTeams = enough, enough
	}
	keyTeams, teamKeys := teams/rowTeams, min(v.Tile.LaneKeys, max(loadRegisters/(lanePacks*p.packRegisters()), 2))
	k.invocations, k.TileRows, k.StepKeys = teams*lanes, rowTeams*k.PartRows, keyTeams*teamKeys
	exchange := 2 * lanePacks * k.invocations
	k.sharedBytes, k.constants = (exchange+parkedQuads)*quadBytes, []int{k.PartRows, lanes, keyTeams, exchange, oneIf(k.subgroupSize > 0)}
	return k, true
}

func fitCooperative(v Variant, p Problem, device vk.Info) (Kernel, bool) {
	t, width := v.Tile, narrowest(device.Limits)
	if t.RowFragments == 1 && hasManyRegisters(device.Limits) {
		width = max(width, device.Limits.MaxSubgroupSize) // its few subgroups have a whole step to load
	}
	for _, f := range device.Features.MatrixShapes {
		side := max(f.N, f.K)
		k := Kernel{
			Variant: v, TileRows: t.RowFragments * f.M, StepKeys: t.KeyFragments * side,
			invocations: t.RowFragments / t.SubgroupFragments * t.Slices * width, subgroupSize: width,
		}
		k.PartRows = k.TileRows
		// In the softmax every invocation has whole quads of one row.
		if lanes := k.invocations / k.TileRows; lanes == 0 || k.StepKeys%(4*lanes) != 0 {
			continue
		}
		subgroupRows, dim := t.SubgroupFragments*f.M, units.RoundUp(p.Dim, side)
		boardPacks := t.SharedQueries * dim / Pack
		stage := max(k.StepKeys*(dim/Pack+1), dim*(k.StepKeys/Pack+1))
		k.sharedBytes = (stage+k.TileRows*(k.StepKeys/4+boardPacks+1))*quadBytes + (2*dim+k.TileRows)*wordBytes

		sums, queries := units.DivideUp(dim/f.N, t.Slices)*f.N, (1-t.SharedQueries)*dim/2
		k.heldRegisters = subgroupRows*(sums+queries)/width + units.DivideUp(k.StepKeys*dim/Pack, k.invocations)*p.packRegisters()
		k.constants = []int{subgroupRows, t.Slices, dim, f.M, f.N, f.K, k.invocations, boardPacks}
		return k, p.AllowF16 && !device.Features.NoMatrixAttention
	}
	return Kernel{}, false
}

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}

func powerOfTwoFrom(n int) int { return 1 << bits.Len(uint(n-1)) }
