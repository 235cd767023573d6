package main

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/bench/cards/internal/isa"
)

// card is one that tools/with-card.sh knows.
type card struct {
	name     string
	compiler *compiler
	// narrowest is the width of the smallest subgroup, which one issue of an instruction serves.
	narrowest int
	core      core
}

// core is what the workgroups on one core share, for the drivers that leave it out of their occupancy.
type core struct{ simds, subgroupsOnSIMD, sharedBytes int }

var cards = []card{
	{"polaris10", aco, 64, core{}},
	{"navi21", aco, 32, core{}},
	{"navi31", aco, 32, core{}},
	{"gfx1201", aco, 32, core{}},
	{"tgl", anv, 8, core{16, 7, 128 << 10}},
	{"dg2", anv, 8, core{16, 8, 128 << 10}},
	{"bmg", anv, 16, core{8, 8, 128 << 10}},
	{"ampere", nak, 32, core{4, 12, 100 << 10}},
	{"m1", agx, 32, core{}},
	{"adreno750", ir3, 64, core{}},
}

// compiler says how to read a driver. The strings are names of its statistics.
type compiler struct {
	// section heads the machine code in the layer's listing. Without one, all of that is searched.
	section          string
	parse            isa.Parser
	registers, local string
	spills           []string
	// occupancy is in subgroups a SIMD.
	occupancy func(card, kernel) float64
}

var (
	aco = &compiler{"Assembly", isa.AMD, "VGPRs", "Scratch size", []string{"Spilled VGPRs", "Spilled SGPRs"},
		func(c card, k kernel) float64 { // the driver counts a wave of 64 as two of 32
			return k.Figures["Subgroups per SIMD"] * float64(c.narrowest) / float64(k.Subgroup)
		}}
	anv = &compiler{"GEN Assembly", isa.Intel, "Max live registers", "Scratch Memory Size", []string{"Spills"},
		func(c card, k kernel) float64 {
			return c.core.occupancy(k, c.core.subgroupsOnSIMD*c.core.simds, intelAllocation(c, k.Shared))
		}}
	nak = &compiler{"NAK assembly", isa.NVIDIA, "Number of GPRs", "SLM size", []string{"Spills to memory"},
		func(c card, k kernel) float64 { return c.core.occupancy(k, int(k.Figures["Max warps/SM"]), k.Shared) }}
	agx = &compiler{"", isa.Apple, "GPRs", "Scratch", []string{"Spills"},
		func(_ card, k kernel) float64 { // a core has four SIMDs, and holds at least the largest workgroup that the registers allow
			return k.Figures["Threads"] / float64(k.Subgroup) / 4
		}}
	// Turnip does not tell spills from private arrays.
	ir3 = &compiler{"IR3 Assembly", isa.Qualcomm, "Registers used", "", []string{"STP Count"},
		func(_ card, k kernel) float64 { return k.Figures["Max Waves Per Core"] }}
)

// occupancy counts whole workgroups.
func (c core) occupancy(k kernel, mostSubgroups, sharedBytes int) float64 {
	subgroups := (k.Invocations + k.Subgroup - 1) / k.Subgroup
	workgroups := mostSubgroups / subgroups
	if sharedBytes > 0 {
		workgroups = min(workgroups, c.sharedBytes/sharedBytes)
	}
	return float64(max(workgroups, 1)*subgroups) / float64(c.simds)
}

// intelAllocation rounds shared memory up to a power of two. From Xe2 on, there are also 24 and 48 KiB.
func intelAllocation(c card, bytes int) int {
	if bytes == 0 {
		return 0
	}
	power := 1 << bits.Len(uint(max(bytes, 1<<10)-1))
	if between := power / 4 * 3; c.narrowest == 16 && power >= 32<<10 && bytes <= between {
		return between
	}
	return power
}
