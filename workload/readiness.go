package workload

import (
	"fmt"
	"strconv"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/vk"
)

// Readiness is what a machine offers.
type Readiness struct {
	// Devices are ranked as [scoria.Open] ranks them, the best first.
	Devices []Candidate `json:"devices"`
	// Recommended is the first of them that opens, or nil.
	Recommended *Candidate `json:"recommended"`
	// Missing says what to install or mend if there is no device, or only a software driver.
	Missing string `json:"missing,omitempty"`
}

// Candidate is a device and its standing. If it does not open, Unsuitable says why.
type Candidate struct {
	vk.Info
	// FreeBytes is the memory that the driver allows now.
	FreeBytes int64    `json:"free_bytes"`
	Reasons   []string `json:"reasons"`
}

// Survey opens each device for a moment. It never fails: what is wrong is in the result.
func Survey() Readiness {
	devices, err := vk.Devices()
	if err != nil {
		return Readiness{Devices: []Candidate{}, Missing: err.Error()}
	}
	return survey(devices, func(index int) (int64, error) {
		device, err := scoria.Open(scoria.WithDevice(strconv.Itoa(index)), scoria.WithoutCache())
		if err != nil {
			return 0, err
		}
		return device.Memory().Stats().Budget, device.Close()
	})
}

func survey(devices []vk.Info, freeBytes func(index int) (int64, error)) Readiness {
	r := Readiness{Devices: make([]Candidate, len(devices))}
	for i, info := range devices {
		c := &r.Devices[i]
		if c.Info = info; c.Unsuitable == "" {
			var err error
			if c.FreeBytes, err = freeBytes(c.Index); err != nil {
				c.Unsuitable = err.Error()
			}
		}
		if c.Reasons = c.reasons(); r.Recommended == nil && c.Unsuitable == "" {
			r.Recommended = c
		}
	}
	if r.Recommended == nil {
		r.Missing = "no device can be opened: install a current driver, with Vulkan 1.2 or later"
	} else if r.Recommended.Type == vk.Software {
		r.Missing = "there is no usable GPU, so work would run on the CPU: install the Vulkan driver of the GPU, if the machine has one"
	}
	return r
}

var standings = map[vk.DeviceType]string{
	vk.Discrete:   "A discrete GPU ranks first, and among those the one with the most memory.",
	vk.Integrated: "An integrated GPU shares the host's memory, and ranks behind discrete ones.",
	vk.Virtual:    "A virtual GPU ranks behind those of the machine itself.",
	vk.Other:      "A device of no known type ranks behind GPUs.",
	vk.Software:   "A software driver runs on the CPU, and ranks last.",
}

func (c *Candidate) reasons() []string {
	if c.Unsuitable != "" {
		return []string{fmt.Sprintf("It cannot be used: %s.", c.Unsuitable)}
	}
	free := "Its driver allows %s now."
	if !c.Features.MemoryBudget {
		free = "Its driver reports no budget, so %s is taken to be free."
	}
	reasons := []string{standings[c.Type], fmt.Sprintf(free, units.Format(c.FreeBytes))}
	for _, feature := range []struct {
		present bool
		reason  string
	}{
		{len(c.Features.MatrixShapes) > 0, "It computes f16 products on cooperative matrices."},
		{c.Features.FastIntegerDot, "It has fast 8-bit dot products, for quantised weights."},
		{c.Features.TransferQueue, "It copies while it computes, which hides the cost of paging."},
	} {
		if feature.present {
			reasons = append(reasons, feature.reason)
		}
	}
	return reasons
}
