package vk

import (
	"sync"

	"github.com/scoria-gpu/scoria/internal/driver"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// App is a device that an app has made with any binding, for scoria.Adopt. The app keeps
// these objects alive until it has closed the Scoria device, which leaves them as they were.
type App struct {
	// GetInstanceProcAddr is the address of vkGetInstanceProcAddr. GLFW's will do.
	GetInstanceProcAddr                     uintptr
	Instance, PhysicalDevice, Device, Queue uintptr
	// QueueFamily is that of the queue, and must have compute.
	QueueFamily uint32
	// QueueLock is held for each of our submissions. The app holds it for its own, and
	// never while it calls Scoria. It may be nil if the app leaves the queue alone.
	QueueLock sync.Locker

	// APIVersion is the instance's VkApplicationInfo.apiVersion.
	APIVersion uint32
	// Extensions, of the instance and the device, and Features are those that were enabled: see [Needs].
	Extensions, Features []string
	// Usage is what the app will use lent buffers for, beyond storage, uniforms and transfers.
	Usage BufferUsage
}

// BufferUsage is a set of VkBufferUsageFlagBits.
type BufferUsage uint32

// The usages that an app may ask for.
const (
	IndexUsage    = BufferUsage(vulkan.BufferUsageIndexBufferBit)
	VertexUsage   = BufferUsage(vulkan.BufferUsageVertexBufferBit)
	IndirectUsage = BufferUsage(vulkan.BufferUsageIndirectBufferBit)
)

// Requirements say what an app's device must and may have enabled, by Vulkan's names.
type Requirements struct {
	// APIVersion is the least for VkApplicationInfo.apiVersion. Some optional features need 1.3.
	APIVersion uint32
	Features   []string
	// The optional ones are used where they were enabled. Without them all operations still run.
	OptionalFeatures, OptionalExtensions []string
}

// Needs is for an app that makes its own device for scoria.Adopt. It loads nothing.
func Needs() Requirements { return Requirements(driver.Needs()) }
