package simulate

import (
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// points are values on timelines, in the two arrays that Vulkan wants.
type points struct {
	semaphores []vulkan.Semaphore
	values     []uint64
}

// submission is a copy of a VkSubmitInfo, whose arrays the caller may reuse at once.
type submission struct {
	family         uint32
	commands       []vulkan.CommandBuffer
	stages         []vulkan.PipelineStageFlags
	waits, signals points
}

func clone[T any](first *T, count uint32) []T { return slices.Clone(unsafe.Slice(first, count)) }

func newSubmission(family uint32, info *vulkan.SubmitInfo) *submission {
	s := &submission{family: family, commands: clone(info.PCommandBuffers, info.CommandBufferCount)}
	if values := vulkan.Find[vulkan.TimelineSemaphoreSubmitInfo](info.PNext); values != nil {
		waits, signals := info.WaitSemaphoreCount, info.SignalSemaphoreCount
		s.stages = clone(info.PWaitDstStageMask, waits)
		s.waits = points{clone(info.PWaitSemaphores, waits), clone(values.PWaitSemaphoreValues, waits)}
		s.signals = points{clone(info.PSignalSemaphores, signals), clone(values.PSignalSemaphoreValues, signals)}
	}
	return s
}

func (s *submission) info() *vulkan.SubmitInfo {
	waits, signals := uint32(len(s.waits.values)), uint32(len(s.signals.values))
	info := vulkan.New(vulkan.SubmitInfo{
		WaitSemaphoreCount: waits, PWaitSemaphores: unsafe.SliceData(s.waits.semaphores), PWaitDstStageMask: unsafe.SliceData(s.stages),
		CommandBufferCount: uint32(len(s.commands)), PCommandBuffers: unsafe.SliceData(s.commands),
		SignalSemaphoreCount: signals, PSignalSemaphores: unsafe.SliceData(s.signals.semaphores),
	})
	vulkan.Chain(&info.PNext, vulkan.TimelineSemaphoreSubmitInfo{
		WaitSemaphoreValueCount: waits, PWaitSemaphoreValues: unsafe.SliceData(s.waits.values),
		SignalSemaphoreValueCount: signals, PSignalSemaphoreValues: unsafe.SliceData(s.signals.values),
	})
	return info
}
