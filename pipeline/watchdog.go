package pipeline

import "github.com/scoria-gpu/scoria/vk"

// submissionWork is the operations that the slowest devices of a type do in about a third of a
// second. Windows and amdgpu reset a device whose submission takes two.
func submissionWork(device vk.DeviceType) int64 {
	if device == vk.Discrete {
		return 256e9
	}
	return 32e9
}
