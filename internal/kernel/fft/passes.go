package fft

import (
	"math"
	"math/bits"
	"slices"

	"github.com/scoria-gpu/scoria/vk"
)

// PointBytes is the size of a complex number.
const PointBytes = 8

// Plan is the passes of a transform.
type Plan struct {
	// Length is the transform's own, unless that has a prime factor with no butterfly. The
	// transform is then a convolution of at least twice its length, by Bluestein's method.
	Length int
	// Passes has the length of each one's lines. They multiply to Length.
	Passes []int
	cost   float64
}

const (
	// leastStepPoints keeps the passes few under any budget.
	leastStepPoints = 256
	// leastPaddedPass leaves a point of the transform itself in every line of a convolution, although less than a fifth may be such.
	leastPaddedPass = 8
)

// NewPlan takes a length above zero, whether the transforms lie side by side, and the bytes of one operand that a step has room for.
func NewPlan(device vk.Info, n int, across bool, stepBytes int64) Plan {
	room, length, shortest := int(min(max(stepBytes/PointBytes, leastStepPoints), math.MaxInt32)), n, 1
	if !isSmooth(n) {
		length, shortest = paddedLength(2*n-2), leastPaddedPass // the chirp is even, so its two ends may meet
	}
	s := search{plans: map[int]Plan{}}
	for _, pass := range smoothDivisors(length, min(room, device.Limits.SharedBytes/PointBytes)) {
		stages, fits := Family.Variants[0].Tile.StagesOf(device, pass, true)
		if !fits || pass < shortest || pass == 1 && length > 1 {
			continue
		}
		run := fastRun
		if across || pass < length {
			run = min(stages.Lines, room/pass, fastRun)
		}
		s.passes = append(s.passes, Plan{Length: pass, cost: costOf(pass, run)})
	}
	return s.cheapest(length)
}

// costOf counts trips through memory, which short runs make slower. Of equally many, passes of like lengths are best.
func costOf(length, run int) float64 {
	const shareOfRuns, shareOfLength = 0.4, 1e-6
	return 1 + shareOfRuns*(fastRun/float64(run)-1) + shareOfLength*float64(length)
}

type search struct {
	passes []Plan
	plans  map[int]Plan
}

// cheapest has no passes if there is no way.
func (s search) cheapest(n int) Plan {
	best, known := s.plans[n]
	if known {
		return best
	}
	for _, pass := range s.passes {
		if n%pass.Length != 0 {
			continue
		}
		var rest Plan
		if pass.Length < n {
			if rest = s.cheapest(n / pass.Length); rest.Passes == nil {
				continue
			}
		}
		if cost := rest.cost + pass.cost; best.Passes == nil || cost < best.cost {
			best = Plan{n, append(slices.Clone(rest.Passes), pass.Length), cost}
		}
	}
	s.plans[n] = best
	return best
}

func isSmooth(n int) bool {
	for _, prime := range primes {
		for n%prime == 0 {
			n /= prime
		}
	}
	return n == 1
}

// smoothDivisors lists those up to a bound, in order.
func smoothDivisors(n, most int) []int {
	all := []int{1}
	for _, prime := range primes {
		for i := 0; i < len(all); i++ {
			if d := all[i] * prime; d <= most && n%d == 0 {
				all = append(all, d)
			}
		}
	}
	slices.Sort(all)
	return all
}

// paddedLength is at most a third longer. Few lengths qualify, so many primes share their pipelines.
func paddedLength(least int) int {
	eighth := 1 << (bits.Len(uint(least-1)) - 3)
	for _, eighths := range []int{5, 6} {
		if eighths*eighth >= least {
			return eighths * eighth
		}
	}
	return 8 * eighth
}
