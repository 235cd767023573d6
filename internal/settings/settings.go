// Package settings holds what scoria.Open's options set, so that scoriatest can
// make options of its own without their being exported.
package settings

import (
	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Open configures a device.
type Open struct {
	Driver   hal.Config
	Memory   memory.Config
	Pipeline pipeline.Config
}
