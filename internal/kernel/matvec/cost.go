package matvec

import (
	"cmp"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

// cost puts first the kernels that use what the device has, and ranks those by their clocks.
func (k Kernel) cost(device vk.Info) int64 {
	const second, lastResort = 1 << 50, 1 << 60
	f, onGPU := device.Features, k.Only == catalog.GPU
	switch {
	case k.Shader == Bare, k.Uses(catalog.IntegerDot) && !f.FastIntegerDot:
		return lastResort
	case onGPU && !k.Uses(subgroups),
		onGPU && !k.Uses(catalog.IntegerDot) && k.problem.MayRoundToInt8 && f.FastIntegerDot,
		k.subgroupSize != 0 && k.Vectors*k.Tile.TeamRows > 2*k.subgroupSize: // subgroups of eight lack the registers
		return second + k.clocks(device)
	}
	return k.clocks(device)
}

// clocks is a rough count of a GPU's cycles. Tiles with many rows share the work
// on the vectors, and those with few fill the device and wait less often for memory.
func (k Kernel) clocks(device vk.Info) int64 {
	// Round figures for one core, which also takes in a pack in each clock.
	const memoryWait, issueWidth = 600, 128
	p, rowPacks := k.problem, k.problem.K/k.problem.PackValues
	rounds := k.roundsInRow()
	instructions := rounds*k.instructionsInRound() + k.instructionsAround()
	workgroups, cores := int64(k.Workgroups(p.M, p.N)), catalog.WorkgroupsToFill(device)
	invocations := units.DivideUp(workgroups, cores) * int64(k.Tile.Invocations)
	waits := units.DivideUp(invocations, int64(k.resident(device.Limits))) * int64(rounds)
	packs := max(workgroups, cores) * int64(k.Tile.Rows*rowPacks) / cores
	return waits*memoryWait + packs + max(invocations, issueWidth)*int64(instructions)/issueWidth
}

// resident is how many invocations a core holds at once.
func (k Kernel) resident(limits vk.Limits) int {
	const leftByRegisters, usualSharedBytes = 1024, 64 * units.KiB
	workgroups := max(cmp.Or(limits.CoreSharedBytes, usualSharedBytes)/(k.sharedPacks()*packBytes), 1)
	return min(workgroups*k.Tile.Invocations, leftByRegisters)
}

func (k Kernel) instructionsInRound() int {
	const toLoad = 6 // a pack and its scales
	values := k.problem.PackValues
	toDecode, toMultiply, toRead := values*(1+2*oneIf(k.problem.Quantised)), values, values/2
	if k.Uses(catalog.IntegerDot) {
		toDecode, toMultiply, toRead = values/2, values/4+4, 6
	}
	return k.Tile.TeamRows*(toLoad+toDecode+k.Vectors*toMultiply) + k.Vectors*toRead
}

// instructionsAround are those for staging and for adding up. A staged value counts with its way from the cache.
func (k Kernel) instructionsAround() int {
	toStage, toAdd := 6, k.Tile.lanes()
	if k.Uses(catalog.IntegerDot) {
		toStage = 12
	}
	if k.Uses(subgroups) {
		toAdd = 2 * bits.Len(uint(k.Tile.lanes()-1))
	}
	return k.problem.K*k.Vectors*toStage/k.Tile.Invocations + k.sums()*toAdd
}
