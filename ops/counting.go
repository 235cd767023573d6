package ops

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}

// powerOfTwoFrom is the least power of two that is at least n, which is positive.
func powerOfTwoFrom(n int) int { return 1 << bits.Len(uint(n-1)) }

// divisor lets a kernel divide with a multiplication and a shift: see shaders/divisor.glsl.
type divisor struct{ Value, Multiplier uint32 }

func newDivisor(n int) divisor { return divisor{uint32(n), ir.Multiplier(n)} }
