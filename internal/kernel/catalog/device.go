package catalog

import (
	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Device is what kernels are chosen for. A [pipeline.Recorder] is one, and [On] gives one outside a recording.
type Device interface {
	Info() vk.Info
	Chosen(key string) string
	// Load returns nil for a shader that the device cannot take.
	Load(pipeline.Shader) *pipeline.Kernel
}

// On is for work that must know its kernels before it records.
func On(device *scoria.Device) Device { return opened{device} }

type opened struct{ *scoria.Device }

func (d opened) Chosen(key string) string { return d.Runtime().Chosen(key) }

func (d opened) Load(s pipeline.Shader) *pipeline.Kernel {
	kernel, _ := d.Runtime().Load(s) // the recording that uses it will meet the error again
	return kernel
}

// MostInvocations is the largest workgroup of one axis.
func MostInvocations(device vk.Info) int {
	return min(device.Limits.Invocations, device.Limits.WorkgroupSize[0])
}

// WorkgroupsToFill is how many keep every core of a device busy.
func WorkgroupsToFill(device vk.Info) int64 {
	switch {
	case device.Limits.Cores > 0:
		return int64(device.Limits.Cores)
	case device.Type == vk.Discrete:
		return 128
	case device.Type == vk.Software:
		return 1
	}
	return 16
}
