package residency

import "fmt"

// Usage mirrors memory.Usage, which describes the values.
type Usage uint8

// The usages. Zero means unset.
const (
	Weights Usage = iota + 1
	Activations
	State
	Persistent
	Binding
	Scratch
	Transfer
	Usages
)

// UsageNames are in the order of the constants.
var UsageNames = [Usages]string{"", "weights", "activations", "state", "persistent", "binding", "scratch", "transfer"}

// SpillOrder lists the usages that live on the device, the first to be spilled first.
var SpillOrder = [...]Usage{Scratch, Activations, Weights, Persistent, State}

// OnHost reports whether such buffers live in host memory, where the device uses them in place.
func (u Usage) OnHost() bool { return u == Binding || u == Transfer }

// IsTemporary reports whether a program plans the placeholders of this usage itself.
func (u Usage) IsTemporary() bool { return u == Activations || u == Scratch }

func (u Usage) String() string {
	if u >= Usages {
		return fmt.Sprintf("usage(%d)", uint8(u))
	}
	return UsageNames[u]
}
