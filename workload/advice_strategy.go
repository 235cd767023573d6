package workload

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
)

// Parts of the budget.
const (
	// Adaptive spills past spillThreshold, and once it pages, keeps about keptShare.
	spillThreshold, keptShare = 0.85, 0.75
	// fullShare leaves a strategy that cannot spill some room for what the profile misses.
	fullShare = 0.95
)

const (
	smallestPool = 64 * units.MiB
	// A link is near its full rate with chunks this large, and a ring of them must leave room for the kernels.
	largestChunk, chunksInBudget = 64 * units.MiB, 8
	// A part of the time below negligible decides nothing.
	negligible = 0.05
)

// chooseStrategy returns the bytes of the peak that stay on the device. It never takes
// Conservative, which trades time for the smallest peak.
func (a *adviser) chooseStrategy() (resident int64) {
	p, c, budget := a.profile, a.ceilings, float64(a.BudgetBytes)
	if a.sampleTooLarge || float64(a.need) > fullShare*budget {
		return a.choosePaging()
	}
	a.Fits, resident = true, p.peakBytes()
	all, room := costsOf(p, c, resident), units.Format(a.need)+" of the budget's "+units.Format(a.BudgetBytes)
	pool := units.RoundUp(a.need+a.need/4, units.MiB)
	switch {
	case float64(a.need) > spillThreshold*budget:
		a.Strategy = memory.Aggressive
		a.because("Use Aggressive, because the work fits in %s, but is past the 85%% at which Adaptive spills.", room)
	case all.bound() == Launches && pool <= a.BudgetBytes:
		a.Strategy = memory.Pool(min(max(pool, smallestPool), a.BudgetBytes))
		a.because("Use %v, because the work fits in %s, and its steps are so short that any allocation from the driver would show.", a.Strategy, room)
	case c.sharesMemory() && float64(resident)/c.OrdinaryUpload > all.seconds(c)/2:
		a.Strategy = memory.Unified
		a.because("Use Unified, because the work fits in %s, and this device reads the host's memory as fast as its own, which spares a costly copy.", room)
	default:
		a.Strategy, a.Hints = memory.Adaptive, memory.Hints{PeakBytes: a.need}
		a.because("Use Adaptive, because the work fits in %s, which it reserves ahead, and it still finishes if that room shrinks.", room)
	}
	return resident
}

func (a *adviser) choosePaging() (resident int64) {
	p, c := a.profile, a.ceilings
	kept := min(int64(keptShare*float64(a.BudgetBytes)), p.peakBytes())
	saved := 1 - costsOf(p, c, kept).seconds(c)/costsOf(p, c, 0).seconds(c)
	excess := "the peak of " + units.Format(a.need) + " does not fit the budget of " + units.Format(a.BudgetBytes)
	if a.need <= a.BudgetBytes {
		excess = "the peak of " + units.Format(a.need) + " leaves no room in the budget of " + units.Format(a.BudgetBytes)
	}
	streaming := memory.Streaming(powerOfTwoWithin(min(a.BudgetBytes/chunksInBudget, largestChunk)))
	switch {
	case a.sampleTooLarge:
		a.Strategy = streaming
		a.because("Use %v, so that a sample passes through the device in chunks.", a.Strategy)
	case saved < negligible:
		a.Strategy = streaming
		a.because("Use %v, because %s, and keeping a part on the device would save next to no time.", a.Strategy, excess)
	default:
		a.Strategy, resident = memory.Adaptive, kept
		a.because("Use Adaptive, because %s, and keeping about %s on the device saves %.0f%% of the time of streaming it all.", excess, units.Format(kept), 100*saved)
	}
	return resident
}
