package memory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Usage says what a buffer is for, which decides where it lives and when it is
// spilled. Usages sort in the order of their constants. The zero value means
// unset, and a buffer given it is State.
type Usage uint8

// The usages.
const (
	// Weights are constant once a kernel has used them, so spilling them costs no download.
	Weights Usage = iota + 1
	// Activations are values between the steps of a program.
	Activations
	// State is meaningful across runs. It starts as zeroes and is spilled last.
	State
	// Persistent is workspace that outlives an operation. It is spilled before State.
	Persistent
	// Binding is small control data that the host writes and kernels read in place.
	Binding
	// Scratch is temporary inside one operation, and starts uninitialised.
	Scratch
	// Transfer is pinned host memory, the source or target of copies.
	Transfer
)

// String returns the usage's name in lower case, which is empty when unset.
func (u Usage) String() string { return residency.Usage(u).String() }

// Set parses a name in any letter case. With String and Type it makes a usage a flag.
func (u *Usage) Set(text string) error {
	index := slices.Index(residency.UsageNames[:], strings.ToLower(strings.TrimSpace(text)))
	if index < 0 {
		return fmt.Errorf("%q is not a usage: write one of %s", text, strings.Join(residency.UsageNames[1:], ", "))
	}
	*u = Usage(index)
	return nil
}

// Type names the value in a flag's help.
func (*Usage) Type() string { return "usage" }

// MarshalText returns the name.
func (u Usage) MarshalText() ([]byte, error) {
	if residency.Usage(u) >= residency.Usages {
		return nil, fmt.Errorf("memory: %v is not a usage", u)
	}
	return []byte(u.String()), nil
}

// UnmarshalText is Set.
func (u *Usage) UnmarshalText(text []byte) error { return u.Set(string(text)) }
