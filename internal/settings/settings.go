// Package settings holds what scoria.Open's options set and the openers that take it,
// so that scoriatest and window can make options of their own without their being exported.
package settings

import (
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/wiring"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

type (
	memoryConfig = wiring.Memory[memory.Strategy, memory.Hints]
	owner        = paging.Owner[*memory.Buffer]
)

// Open configures a device.
type Open struct {
	Driver   hal.Config
	Memory   memoryConfig
	Pipeline wiring.Runtime
	// Opened, if set, is given the layers below the device.
	Opened func(hal.Device, paging.Pager[*memory.Buffer])
}

// The steps of opening a device. The function that the last returns closes all three layers.
var (
	OpenDriver  = wiring.OpenDriver.(func(hal.Config) (hal.Device, vk.Info, error))
	AdoptDriver = wiring.AdoptDriver.(func(vk.App, hal.Config) (hal.Device, vk.Info, error))
	OpenMemory  = wiring.OpenMemory.(func(hal.Device, vk.Info, memoryConfig) (*memory.Manager, owner, error))
	OpenRuntime = wiring.OpenRuntime.(func(hal.Device, vk.Info, *memory.Manager, owner, wiring.Runtime) (*pipeline.Runtime, func() error))
)
