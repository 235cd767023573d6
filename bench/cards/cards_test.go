package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/bench/cards/internal/isa"
)

func cardNamed(name string) card {
	return cards[slices.IndexFunc(cards, func(c card) bool { return c.name == name })]
}

// fair is a matrix kernel that meets every bar against itself.
func fair() counts {
	n := counts{kernel: kernel{Subgroup: 32}, occupancy: 8, usesMatrixUnits: true, useful: 1000}
	n.loop.Issued, n.loop.Loaded = 2000, 100
	n.loop.Counts[isa.Matrix], n.loop.Counts[isa.Vector], n.loop.Counts[isa.Scalar] = 16, 15, 4
	return n
}

func TestEachBarCanBreak(t *testing.T) {
	for name, c := range map[string]struct {
		card   string
		class  class
		change func(ours, theirs *counts)
		want   []string
	}{
		"equal":                      {"navi31", product, func(_, _ *counts) {}, nil},
		"a spill":                    {"dg2", other, func(o, g *counts) { o.spills, g.spills = 1, 50 }, []string{noSpills}},
		"an array":                   {"ampere", other, func(o, _ *counts) { o.localBytes = 16 }, []string{noSpills}},
		"an unreported array":        {"tgl", other, func(o, _ *counts) { o.localAccesses = 2 }, []string{noSpills}},
		"fewer spills on bmg":        {"bmg", product, func(o, g *counts) { o.spills, g.spills = 49, 50 }, nil},
		"as many":                    {"bmg", product, func(o, g *counts) { o.spills, g.spills = 50, 50 }, []string{noSpills}},
		"fewer, with no matrices":    {"bmg", other, func(o, g *counts) { o.spills, g.spills, o.usesMatrixUnits = 1, 50, false }, []string{noSpills}},
		"a longer loop":              {"m1", attention, func(o, _ *counts) { o.loop.Issued++ }, []string{instructions}},
		"a smaller tile":             {"m1", product, func(o, _ *counts) { o.loop.Loaded++ }, []string{loadedBytes}},
		"40 beside 32 matrix ones":   {"navi31", product, func(o, _ *counts) { o.loop.Counts[isa.Scalar]++ }, []string{otherArithmetic}},
		"0.8 for each weight":        {"m1", matVec, func(o, _ *counts) { o.loop.Issued = 1600 }, nil},
		"more":                       {"m1", matVec, func(o, _ *counts) { o.loop.Issued = 1601 }, []string{perWeight}},
		"half the invocations":       {"navi21", kMeans, func(o, _ *counts) { o.occupancy, o.Subgroup = 2, 64 }, nil},
		"fewer":                      {"navi21", kMeans, func(o, _ *counts) { o.occupancy = 3 }, []string{occupancy}},
		"one subgroup, as ggml has":  {"polaris10", kMeans, func(o, g *counts) { o.occupancy, g.occupancy = 1, 1 }, []string{occupancy}},
		"no matrix units":            {"ampere", attention, func(o, _ *counts) { o.usesMatrixUnits = false }, []string{matrixUnits}},
		"none in ggml either":        {"ampere", attention, func(o, g *counts) { o.usesMatrixUnits, g.usesMatrixUnits = false, false }, nil},
		"no code is never a success": {"m1", product, func(o, _ *counts) { o.useful, o.loop = 0, isa.Loop{} }, []string{instructions, loadedBytes}},
		"nor is half a loop":         {"m1", product, func(o, _ *counts) { o.loop.IsNested, o.loop.Loaded = true, 0 }, []string{instructions, loadedBytes}},
	} {
		ours, theirs := fair(), fair()
		c.change(&ours, &theirs)
		var unmet []string
		for _, v := range judge(cardNamed(c.card), testCase{name: "gemm-f16", class: c.class}, side{ours}, side{theirs}) {
			if !v.isMet {
				unmet = append(unmet, v.bar)
			}
		}
		assert.Equal(t, c.want, unmet, name)
	}
}

func TestOnlyRecordedMissesPass(t *testing.T) {
	run := func(v verdict) []result {
		v.bar = instructions
		return []result{{card: cards[0], testCase: testCase{name: "gemm-f16"}, verdicts: []verdict{v}}}
	}
	recorded := func(v verdict) known {
		path, misses := filepath.Join(t.TempDir(), "missed.txt"), known{}
		misses.update(run(verdict{ratio: 9}))
		misses.update(run(v))
		require.NoError(t, misses.write(path))
		misses, err := readKnown(path)
		require.NoError(t, err)
		return misses
	}
	miss, blind := verdict{ratio: 1.5}, verdict{unmeasured: "no code"}
	assert.NoError(t, breaks(run(verdict{ratio: 1.6}), recorded(miss)))
	assert.NoError(t, breaks(run(blind), recorded(blind)))
	assert.ErrorContains(t, breaks(run(verdict{ratio: 1.8}), recorded(miss)), "polaris10 gemm-f16 instructions")
	assert.Error(t, breaks(run(miss), recorded(verdict{isMet: true})))
	assert.Error(t, breaks(run(blind), recorded(miss)))
	assert.Error(t, breaks(run(miss), recorded(blind)))
}

func TestTheCommittedMissesNameRealCases(t *testing.T) {
	misses, err := readKnown("missed.txt")
	require.NoError(t, err)
	var names []string
	for _, c := range allCases() {
		require.NotContains(t, names, c.name)
		names = append(names, c.name)
	}
	for key := range misses {
		assert.Contains(t, names, key.testCase)
		assert.True(t, slices.ContainsFunc(cards, func(c card) bool { return c.name == key.card }), key.card)
	}
}

func TestOccupancyCountsWholeWorkgroups(t *testing.T) {
	for _, c := range []struct {
		card   string
		kernel kernel
		want   float64
	}{
		{"navi31", kernel{Subgroup: 64, Figures: map[string]float64{"Subgroups per SIMD": 8}}, 4},
		{"tgl", kernel{Subgroup: 8, Invocations: 256}, 6},                   // 3 of 32 subgroups, in 112 places
		{"dg2", kernel{Subgroup: 16, Invocations: 64, Shared: 17 << 10}, 1}, // 4 of 32 KiB
		{"bmg", kernel{Subgroup: 16, Invocations: 64, Shared: 17 << 10}, 2.5},
		{"ampere", kernel{Subgroup: 32, Invocations: 128, Shared: 34 << 10, Figures: map[string]float64{"Max warps/SM": 48}}, 2},
	} {
		card := cardNamed(c.card)
		assert.Equal(t, c.want, card.compiler.occupancy(card, c.kernel), c.card)
	}
}

func TestTheLogGivesWhatWasBoundSinceTheLastLook(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	events := "0 name passed over\n1 subgroup 64\n1 figure 24 Registers used\n1 figure 0 STP Count\n1 constant 3 16\n1 name taken\n1 bound \n1 bound \n"
	write("events", events)
	write("1.txt", "\n=== Final NIR\nworkgroup_size: 32, 4, 1\nshared_size: 512\n=== IR3 Assembly\nend\n")
	log := newLayerLog(cardNamed("adreno750"), folder)
	kernels, err := log.bound()
	require.NoError(t, err)
	assert.Equal(t, []kernel{{
		Name: "taken", Constants: map[int]uint32{3: 16}, Figures: map[string]float64{"Registers used": 24, "STP Count": 0},
		Subgroup: 64, Invocations: 128, Shared: 512, Code: "end\n",
	}}, kernels)

	write("events", events+"2 failed -13\n")
	kernels, err = log.bound()
	assert.Empty(t, kernels)
	assert.ErrorContains(t, err, "did not compile")

	write("events", events)
	_, err = newLayerLog(cardNamed("navi31"), folder).bound()
	assert.ErrorContains(t, err, `no longer has a statistic named "VGPRs"`)
}

func TestBadSelectionsAreNamed(t *testing.T) {
	for want, o := range map[string]options{
		`no card is named "h100"`: {cards: []string{"h100"}},
		"no case matches":         {cases: "nothing"},
		"missing closing":         {cases: "("},
		"is not KEY=KERNEL":       {choices: []string{"matmul"}},
		`has no kernel "fast"`:    {choices: []string{"ops/matmul/=fast"}},
	} {
		_, _, err := o.selection()
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, checkFamiliesReached(nil), "matvec")
}
