package fft

import (
	"math/bits"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

// primes are those that have a butterfly.
var primes = []int{2, 3, 5, 7, 11, 13}

// MostStages are in one pass.
const MostStages = 4

// Stages is how a workgroup transforms its lines, with a team of invocations for each.
type Stages struct {
	Length int
	// Radices has one for each stage, and then ones.
	Radices     [MostStages]int
	Team, Lines int
}

// Pitch is the points of shared memory for a line. An odd one spreads the lines over the banks. The kernel does that itself for a power of two.
func (s Stages) Pitch() int {
	if bits.OnesCount(uint(s.Length)) == 1 {
		return s.Length
	}
	return s.Length | 1
}

const (
	// usualWorkgroup is the invocations that short lines are gathered up to.
	usualWorkgroup = 128
	// Lines that lie side by side are read in runs. The first number of them fills a cache line, and the second nearly reaches its speed.
	fullRun, fastRun = 16, 8
)

// StagesOf is false if the tile cannot do lines of a length on a device. Across means that they lie side by side in an operand.
func (t Tile) StagesOf(device vk.Info, length int, across bool) (Stages, bool) {
	invocations, shared := min(t.Invocations, catalog.MostInvocations(device)), device.Limits.SharedBytes/PointBytes
	s, found := stagesOf(length, t.Held, invocations)
	if !found || s.Pitch() > shared {
		return Stages{}, false
	}
	most, wanted := max(min(invocations/s.Team, min(t.Points, shared)/s.Pitch()), 1), max(usualWorkgroup/s.Team, 1)
	if s.Lines = min(wanted, most); across {
		s.Lines = 1 << (bits.Len(uint(min(max(wanted, fullRun), most))) - 1)
	}
	return s, true
}

// leastTeam reads a good part of a cache line at once, so short lines take small radices.
const leastTeam = 8

// stagesOf finds those in which a team goes through the fewest registers, the idle ones included.
func stagesOf(length, held, mostTeam int) (best Stages, found bool) {
	held = min(held, max(length/leastTeam, 4))
	least := 0
	var try func(radices []int, rest int)
	try = func(radices []int, rest int) {
		if rest == 1 {
			if s, slots := staged(length, radices, held); s.Team <= mostTeam && (!found || slots < least) {
				best, least, found = s, slots, true
			}
			return
		}
		largest := max(held, slices.Max(primes))
		if len(radices) > 0 {
			largest = radices[len(radices)-1]
		}
		for radix := 2; radix <= largest && len(radices) < MostStages; radix++ {
			if rest%radix == 0 && (radix <= held || slices.Contains(primes, radix)) {
				try(append(radices, radix), rest/radix)
			}
		}
	}
	try(nil, length)
	return best, found
}

func staged(length int, radices []int, held int) (s Stages, slots int) {
	s = Stages{Length: length, Radices: [MostStages]int{1, 1, 1, 1}, Team: 1}
	// The first stage writes with its radix as the stride, which takes the more banks the more nearly odd it is.
	slices.SortStableFunc(s.Radices[:copy(s.Radices[:], radices)], func(a, b int) int { return bits.TrailingZeros(uint(a)) - bits.TrailingZeros(uint(b)) })
	for _, radix := range radices {
		s.Team = max(s.Team, units.DivideUp(length/radix, max(held/radix, 1)))
	}
	for _, radix := range radices {
		slots += units.RoundUp(length/radix, s.Team) * radix
	}
	return s, slots
}
