package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/bench/cards/internal/isa"
)

// The names of the bars, as the list of known misses has them.
const (
	noSpills        = "spills"
	instructions    = "instructions"
	loadedBytes     = "bytes"
	otherArithmetic = "other-arithmetic"
	perWeight       = "per-weight"
	occupancy       = "occupancy"
	matrixUnits     = "matrix-units"
)

var barNames = []string{noSpills, instructions, loadedBytes, otherArithmetic, perWeight, occupancy, matrixUnits}

// verdict is a case held to one bar.
type verdict struct {
	bar   string
	isMet bool
	// ratio is ours to ggml's, or to the bar where that is fixed, turned so that more is worse.
	ratio  float64
	detail string
	// unmeasured says why there is no verdict.
	unmeasured string
}

// atMost allows for the rounding of equal counts.
func atMost(bar string, ours, theirs, factor float64) verdict {
	ratio := ours / theirs
	return verdict{bar: bar, isMet: ratio <= factor*(1+1e-9), ratio: ratio, detail: fmt.Sprintf("%.3g against %.3g", ours, theirs)}
}

// judge holds our side to every bar that covers a case.
func judge(c card, t testCase, ours, theirs side) []verdict {
	switch t.class {
	case usersKernels:
		return nil
	case twins:
		return judgeTwins(c, ours)
	}
	all := []verdict{judgeSpills(c, ours, theirs)}
	bars := map[class][]string{
		product: {instructions, loadedBytes, occupancy, matrixUnits}, attention: {instructions, occupancy, matrixUnits},
		matVec: {perWeight}, kMeans: {occupancy, matrixUnits},
	}[t.class]
	if c.name == "navi31" && t.name == "gemm-f16" {
		bars = append(bars, otherArithmetic)
	}
	for _, bar := range bars {
		if len(theirs) == 0 {
			all = append(all, verdict{bar: bar, unmeasured: "ggml has no kernel for it"})
		} else if bar != matrixUnits || theirs[0].usesMatrixUnits {
			all = append(all, judgeBar(bar, ours, theirs[0]))
		}
	}
	return all
}

func judgeBar(bar string, ours side, theirs counts) verdict {
	main := ours[0]
	switch {
	case bar == occupancy:
		return judgeOccupancy(ours, theirs)
	case bar == matrixUnits:
		return verdict{bar: bar, isMet: main.usesMatrixUnits, ratio: 1, detail: "ggml uses them"}
	case main.useful == 0 || theirs.useful == 0:
		return verdict{bar: bar, unmeasured: "the code shows no loop that multiplies"}
	case bar == loadedBytes && (main.loop.Loaded == 0 || theirs.loop.Loaded == 0):
		return verdict{bar: bar, unmeasured: "the loads are outside the loop that was counted"}
	case bar == loadedBytes:
		return atMost(bar, main.bytes(), theirs.bytes(), 1)
	case main.loop.IsNested && main.loop.Loaded == 0:
		return verdict{bar: bar, unmeasured: "only an inner loop was counted, because its trip count does not show"}
	case bar == otherArithmetic:
		n := main.loop.Counts
		return atMost(bar, 32*(n[isa.Multiply]+n[isa.Vector]+n[isa.Scalar])/max(n[isa.Matrix], 1), 38, 1)
	case bar == perWeight:
		return atMost(bar, main.instructions(), theirs.instructions(), 0.8)
	}
	return atMost(bar, main.instructions(), theirs.instructions(), 1)
}

// judgeSpills covers every kernel. Its ratio is to ggml's spills, or to one where that has none.
func judgeSpills(c card, ours, theirs side) verdict {
	v, peer := verdict{bar: noSpills, isMet: true}, 0.0
	if len(theirs) > 0 {
		peer = theirs[0].spills
	}
	for _, k := range ours {
		if k.spills == 0 && k.localBytes == 0 && k.localAccesses == 0 {
			continue
		}
		isAllowed := c.name == "bmg" && k.usesMatrixUnits && k.spills > 0 && k.spills < peer
		v.isMet = v.isMet && isAllowed
		if ratio := max(k.spills, 1) / max(peer, 1); ratio > v.ratio {
			v.ratio, v.detail = ratio, fmt.Sprintf("%s has %g and %g local bytes, against %g", k.Name, k.spills, k.localBytes, peer)
		}
	}
	return v
}

// judgeOccupancy holds the main kernel to half of ggml's, and all to more than one subgroup.
func judgeOccupancy(ours side, theirs counts) verdict {
	v := atMost(occupancy, theirs.resident(), ours[0].resident(), 2)
	v.detail = fmt.Sprintf("%g invocations a SIMD against %g", ours[0].resident(), theirs.resident())
	if i := slices.IndexFunc(ours, func(k counts) bool { return k.occupancy <= 1 }); i >= 0 {
		v.isMet, v.detail = false, ours[i].Name+" has one subgroup a SIMD"
		v.ratio = math.Max(v.ratio, theirs.resident()/ours[i].resident())
	}
	return v
}
