// Package settings holds what scoria.Open's options set, so that scoriatest and window
// can make options of their own without their being exported.
package settings

import (
	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Open configures a device.
type Open struct {
	Driver   hal.Config
	Memory   memory.Config
	Pipeline pipeline.Config
	// Opened, if set, is given the layers below the device.
	Opened func(hal.Device, paging.Pager[*memory.Buffer])
}
