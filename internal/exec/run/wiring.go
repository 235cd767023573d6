package run

import (
	"encoding/binary"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Wiring says how a kernel gets the operands of its step. Without one, each is the buffer of a binding.
type Wiring struct {
	Descriptors []Descriptor
	Pushed      []Address
	Values      []Value
}

// Descriptor is a hal.Descriptor whose region is that of an operand, or with a negative one, none.
type Descriptor struct {
	Operand int
	Format  *hal.Format
	Sampler hal.Sampler
}

// Address is the place in some bytes for that of an operand.
type Address struct{ Operand, Offset int }

// Value is what the step puts in an operand before its kernel runs.
type Value struct {
	Operand   int
	Bytes     []byte
	Addresses []Address
}

// encode takes the regions of the step's operands.
func (s *Step) encode(driver hal.Device, commands hal.Commands, regions []hal.Region) {
	switch last := len(regions) - 1; {
	case s.Indirect:
		bound, push := s.wire(driver, commands, regions[:last])
		commands.DispatchIndirect(s.Kernel.Pipeline(), bound, push, regions[last])
	case s.Kernel != nil:
		bound, push := s.wire(driver, commands, regions)
		commands.Dispatch(s.Kernel.Pipeline(), bound, push, s.Groups)
	case len(regions) == 2:
		commands.Copy(regions[0], regions[1])
	default:
		commands.Zero(regions[0])
	}
}

func (s *Step) wire(driver hal.Device, commands hal.Commands, regions []hal.Region) (bound []hal.Descriptor, push []byte) {
	bound, w := make([]hal.Descriptor, 0, len(regions)), s.Wiring
	if w == nil {
		for _, r := range regions {
			bound = append(bound, hal.Descriptor{Region: r})
		}
		return bound, s.Push
	}
	for _, d := range w.Descriptors {
		if bound = append(bound, hal.Descriptor{Format: d.Format, Sampler: d.Sampler}); d.Operand >= 0 {
			bound[len(bound)-1].Region = regions[d.Operand]
		}
	}
	withAddresses := func(bytes []byte, addresses []Address) []byte {
		bytes = slices.Clone(bytes)
		for _, a := range addresses {
			binary.NativeEndian.PutUint64(bytes[a.Offset:], driver.Address(regions[a.Operand]))
		}
		return bytes
	}
	for _, v := range w.Values {
		commands.Fill(regions[v.Operand], withAddresses(v.Bytes, v.Addresses))
	}
	if len(w.Values) > 0 {
		commands.Barrier()
	}
	return bound, withAddresses(s.Push, w.Pushed)
}
