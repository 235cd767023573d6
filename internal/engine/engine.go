// Package engine puts a device together from the driver, memory and run engines.
package engine

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/scoria-gpu/scoria/internal/base/mirror"
	"github.com/scoria-gpu/scoria/internal/driver"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// Config is what scoria.Open's options set.
type Config struct {
	Driver hal.Config
	Memory mem.Config
	Run    run.Config
	Logger *slog.Logger
}

// Open opens a device, or adopts an app's if there is one. Closing the result closes all of it.
func Open(app *vk.App, c Config) (*run.Engine, error) {
	device, described, err := openDriver(app, c.Driver)
	if err != nil {
		return nil, err
	}
	info, logger := mirror.To[vk.Info](described), cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Memory.Logger, c.Run.Logger = logger, logger
	c.Memory.Refuse = func(s mem.Shortage) error { return new(mirror.To[memory.OutOfMemoryError](s)) }
	manager, err := mem.Open(device, info, c.Memory)
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return run.New(device, info, manager, c.Run), nil
}

func openDriver(app *vk.App, c hal.Config) (hal.Device, driver.Info, error) {
	if app == nil {
		return driver.Open(c)
	}
	return driver.Adopt(mirror.To[driver.App](*app), c)
}
