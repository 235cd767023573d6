// Package watchdog says how much work a submission may hold. Windows and amdgpu reset a device whose submission takes two seconds.
package watchdog

import "github.com/scoria-gpu/scoria/vk"

// SubmissionWork is the operations that the slowest devices of a type do in about a third of a second.
func SubmissionWork(device vk.DeviceType) int64 {
	if device == vk.Discrete {
		return 256e9
	}
	return 32e9
}
