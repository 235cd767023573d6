// Package residency is the policy of what lives on the device: the strategies' settings,
// the order of spills, and how buffers are packed. It is pure.
package residency

import (
	"fmt"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Preset is one of the six strategies, without its size.
type Preset uint8

// The presets.
const (
	Adaptive Preset = iota
	Conservative
	Aggressive
	Unified
	Streaming
	Pool
	Presets
)

// Policy is a preset's settings of the one mechanism behind all six.
type Policy struct {
	Name      string
	SizeField string // the JSON name of its size, if it has one

	InPlace     bool // buffers are mapped
	Spills      bool
	StepAtATime bool // nothing stays on the device after its step, not even an empty block
	Follows     bool // the driver's budget is read again and again, and a margin is kept below it
	// New blocks grow from the first size to the largest as more is reserved.
	FirstBlock, LargestBlock int64
}

var policies = [Presets]Policy{
	Adaptive:     {Name: "Adaptive", Spills: true, Follows: true, FirstBlock: 4 * units.MiB, LargestBlock: 256 * units.MiB},
	Conservative: {Name: "Conservative", Spills: true, StepAtATime: true},
	Aggressive:   {Name: "Aggressive", FirstBlock: 64 * units.MiB, LargestBlock: 256 * units.MiB},
	Unified:      {Name: "Unified", InPlace: true, FirstBlock: 2 * units.MiB, LargestBlock: 256 * units.MiB},
	Streaming:    {Name: "Streaming", SizeField: "chunk_size", Spills: true, FirstBlock: 64 * units.KiB, LargestBlock: 16 * units.MiB},
	Pool:         {Name: "Pool", SizeField: "pool_size"},
}

// Strategy is what memory.Strategy is made of.
type Strategy struct {
	preset Preset
	bytes  int64
}

// Sized gives the strategy with a chunk or pool of some bytes, which are zero for a preset that has neither.
func (p Preset) Sized(bytes int64) Strategy { return Strategy{p, bytes} }

// Is reports whether the strategy is of a preset.
func (s Strategy) Is(p Preset) bool { return s.preset == p }

// Size is that of a chunk or a pool.
func (s Strategy) Size() int64 { return s.bytes }

// Policy returns the preset's settings.
func (s Strategy) Policy() Policy { return policies[s.preset] }

// Check refuses a size that is missing.
func (s Strategy) Check() error {
	if p := s.Policy(); p.SizeField != "" && s.bytes <= 0 {
		return fmt.Errorf("%s needs a size above zero, such as %s:64MiB", p.Name, strings.ToLower(p.Name))
	}
	return nil
}

func (s Strategy) String() string {
	name := s.Policy().Name
	switch {
	case s.Policy().SizeField == "":
		return name
	case s.bytes%units.MiB == 0:
		return fmt.Sprintf("%s(%dMB)", name, s.bytes/units.MiB)
	case s.bytes%units.KiB == 0:
		return fmt.Sprintf("%s(%dKB)", name, s.bytes/units.KiB)
	default:
		return fmt.Sprintf("%s(%dB)", name, s.bytes)
	}
}

// Room is what a planner needs to know of the strategy and the budget.
type Room struct {
	Strategy Strategy
	Budget   int64
	// Comfortable is the part of the budget that can be filled without causing spills.
	Comfortable int64
	// ForPaging is the part that a paged program, which chooses its own spills, may fill.
	ForPaging int64
	Live      int64
}

// Spills reports whether buffers may leave the device.
func (r Room) Spills() bool { return policies[r.Strategy.preset].Spills }

// StepAtATime reports whether only the running step's buffers are on the device.
func (r Room) StepAtATime() bool { return policies[r.Strategy.preset].StepAtATime }

// Chunk is the Streaming strategy's chunk size, and otherwise zero.
func (r Room) Chunk() int64 {
	if r.Strategy.Is(Streaming) {
		return r.Strategy.bytes
	}
	return 0
}

// PagesLike reports whether plans for two rooms of one budget are the same.
func (r Room) PagesLike(other Room) bool {
	return r.Spills() == other.Spills() && r.StepAtATime() == other.StepAtATime() && r.Chunk() == other.Chunk()
}

// MustPage reports whether a program that takes some bytes cannot simply be resident.
func (r Room) MustPage(bytes int64) bool { return r.StepAtATime() || r.Spills() && bytes > r.Budget }
