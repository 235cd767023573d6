package testrig

import (
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
)

// InLockstep is an option with which each submission ends before its call returns. Memory then comes free in
// the same order on every run, however busy the machine is.
func InLockstep(c *engine.Config) { c.Driver.Layer = &lockstep{gate{below: c.Driver.Layer}} }

type lockstep struct{ gate }

func (l *lockstep) WrapDevice(calls *vulkan.DeviceCalls) {
	l.gate.WrapDevice(calls)
	driver := *calls
	calls.QueueSubmit = func(queue vulkan.Queue, count uint32, infos *vulkan.SubmitInfo, fence vulkan.Fence) vulkan.Result {
		if result := driver.QueueSubmit(queue, count, infos, fence); result != vulkan.Success {
			return result
		}
		return driver.QueueWaitIdle(queue)
	}
}
