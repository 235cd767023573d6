package attention

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// isDecoding is true of a problem with so few rows that it waits for memory.
func (p Problem) isDecoding() bool { return p.Rows < 16 }

// Job is for choosing from [Family].
func (p Problem) Job(device vk.Info) catalog.Job[Tile] {
	precision, phase := []string{"f32", "f16"}[oneIf(p.AllowF16)], []string{"prompt", "decode"}[oneIf(p.isDecoding())]
	return catalog.Job[Tile]{
		Class: fmt.Sprintf("%s/%s/%d", precision, phase, max(powerOfTwoFrom(p.Dim), 64)),
		Cost: func(v Variant) (int64, bool) {
			k, can := Fit(v, p, device)
			if !can {
				return 0, false
			}
			return k.rank(p, device), true
		},
		Shader: func(v Variant) pipeline.Shader {
			k, _ := Fit(v, p, device)
			return k.Shader(p)
		},
	}
}

// The ranks of kernels, best first.
const (
	fullMatrices = iota
	fairMatrices
	scalar
	crowdedScalar
	unsuited
)

func (k Kernel) rank(p Problem, device vk.Info) int64 {
	// A cooperative kernel needs about this many registers beside those that it holds.
	const workingRegisters = 96
	// With more than these for each invocation, few subgroups are resident.
	const modestRegisters, modestSharedBytes = 112, 128

	t, limits := k.Variant.Tile, device.Limits
	switch {
	case !k.Variant.Uses(catalog.CooperativeMatrix):
		if isCrowded(t, p, limits) {
			return crowdedScalar
		}
		return scalar
	case k.heldRegisters+workingRegisters > registers(limits):
		return unsuited
	case t.RowFragments == 1:
		if p.Rows > 1 && p.Rows <= 2*k.TileRows && hasManyRegisters(limits) {
			return fullMatrices
		}
		return unsuited
	case p.isDecoding():
		return unsuited
	case k.heldRegisters > modestRegisters, k.sharedBytes > modestSharedBytes*k.invocations, k.TileRows >= 2*p.Rows:
		return fairMatrices
	case k.TileRows > 64 && k.Workgroups(p) < 2*catalog.WorkgroupsToFill(device):
		return fairMatrices // a tall tile pays only while it leaves workgroups to spare
	}
	return fullMatrices
}

// isCrowded is true of a scalar tile whose keys take more registers than a device can spare.
func isCrowded(t Tile, p Problem, l vk.Limits) bool {
	// With several keys in a step an invocation takes up to this many, and a core should stay a quarter full.
	const severalKeys = 128
	resident, wanted := l.CoreRegisters/severalKeys, l.CoreInvocations/4
	switch {
	case t.LaneKeys <= 2:
		return t.LaneKeys > 1 && resident < wanted
	case narrowest(l) < 32:
		return true // such chips spend whole registers on what all lanes share
	}
	return resident < wanted || p.isDecoding() && wanted > 0 && resident == wanted // waiting for memory takes more
}

// registers guesses where the device does not tell: chips with narrow subgroups have few.
func registers(l vk.Limits) int {
	switch {
	case l.Registers > 0:
		return l.Registers
	case narrowest(l) < 32:
		return 128
	}
	return 255
}

func hasManyRegisters(l vk.Limits) bool { return registers(l) > 128 }

// Splits is among how many workgroups the keys of a tile should be shared, so that they fill the device.
func (k Kernel) Splits(p Problem, device vk.Info) int {
	// A merge costs about as much as stepsAlone more steps would.
	const stepsAlone, leastKeys, mostSplits = 8, 64, 128
	if units.DivideUp(p.Keys, k.StepKeys) <= stepsAlone || device.Type == vk.Software {
		return 1
	}
	wanted := 2 * catalog.WorkgroupsToFill(device) / k.Workgroups(p)
	return int(max(min(wanted, int64(p.Keys/max(k.StepKeys, leastKeys)), mostSplits), 1))
}

// MergeJob is for choosing from [Merge], when each row has a number of slots.
func MergeJob(slots int) catalog.Job[MergeTile] {
	isMany := slots >= 8
	return catalog.Job[MergeTile]{
		Class: []string{"few", "many"}[oneIf(isMany)],
		Cost: func(v catalog.Variant[MergeTile]) (int64, bool) {
			return int64(oneIf(v.Tile.Shares > 1 != isMany)), true
		},
	}
}
