package ops

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
)

// Activation is a function of one element that a product can apply to its result.
type Activation uint8

// The activations.
const (
	Identity Activation = iota
	ReLU
	GELU     // x·Φ(x)
	GELUTanh // its approximation by tanh
	SiLU
)

// op is for all but Identity.
func (a Activation) op() expr.Op { return expr.Activations[a] }

func (a Activation) check() error {
	if a > SiLU {
		return fmt.Errorf("there is no activation %d", a)
	}
	return nil
}
