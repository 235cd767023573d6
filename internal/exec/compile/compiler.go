// Package compile checks kernels against a device, compiles them, and keeps the results on disk.
package compile

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// Config says where the disk cache is.
type Config struct {
	CacheDir string
	NoCache  bool
}

// Compiler owns the kernels of one device.
type Compiler struct {
	driver  hal.Device
	info    vk.Info
	shaders hal.Shaders
	logger  *slog.Logger
	// works reports why the device cannot be used, and compiled hears of each compilation that began at some time.
	works    func() error
	compiled func(kernel string, start time.Time)
	guard    *guard.Guard

	kernels   kernelSet
	generated *generatedCache
	cache     pipelineCache
	choices   choices
}

// New reads the disk cache.
func New(driver hal.Device, info vk.Info, config Config, logger *slog.Logger, works func() error, compiled func(kernel string, start time.Time)) *Compiler {
	c := &Compiler{driver: driver, info: info, shaders: driver.Shaders(), logger: logger, works: works, compiled: compiled, generated: newGeneratedCache()}
	c.guard = guard.New(fmt.Errorf("pipeline: the device is %w", memory.ErrClosed), c.free)
	c.cache.folder, c.cache.driver = cacheFolder(config, driver), driver
	c.cache.load()
	c.choices.saved, c.choices.changed = c.readChoices(), map[string]string{}
	return c
}

// Shaders is what modules the device takes. It must not be changed.
func (c *Compiler) Shaders() *hal.Shaders { return &c.shaders }

// Close waits for the compilations, saves the cache and frees the kernels. The device must be idle.
func (c *Compiler) Close() error { return c.guard.Close() }

func (c *Compiler) free() error {
	c.cache.save()
	c.generated.free()
	for _, k := range c.kernels.all() {
		if k.compiled != nil {
			k.compiled.Free()
		}
	}
	return nil
}

// useDriver keeps the device open meanwhile.
func (c *Compiler) useDriver(use func() error) error {
	if err := c.guard.Enter(); err != nil {
		return err
	}
	defer func() { _ = c.guard.Leave() }()
	if err := c.works(); err != nil {
		return err
	}
	return use()
}
