package run

import (
	"fmt"
	"slices"
)

// IsFence reports whether the step only marks the start or the end of a region. It reads its operands, is never dropped,
// and nothing is moved or fused across it.
func (s *Step) IsFence() bool { return s.Fence != nil }

// settleRegions makes it safe to skip any region of the cut.
func (c *cut) settleRegions() error {
	if c.hasRegions = c.DropEmptyRegions(); !c.hasRegions {
		return nil
	}
	c.recorded = slices.Clip(c.recorded)
	if odd := c.ZeroEscaping(c.record(Step{})); odd >= 0 {
		b := c.resources[odd].buffer
		return fmt.Errorf("pipeline: %v is first written in the body of If or While and used after it, so it starts as zeroes, and its %d bytes are not whole words", b, b.Size())
	}
	return nil
}

// record adds a step that the recording lacks, and returns its origin.
func (c *cut) record(s Step) int {
	c.recorded = append(c.recorded, s)
	return len(c.recorded) - 1
}
