package scoria

import (
	"log/slog"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// Option is a setting for [Open].
type Option func(*engine.Config)

// WithDevice chooses a device by its index in vk.Devices, its UUID or part of its
// name. Without it, the environment variable SCORIA_DEVICE does the same.
func WithDevice(selector string) Option {
	return func(s *engine.Config) { s.Driver.Device = selector }
}

// WithoutSoftware makes Open fail rather than take a driver that runs on the CPU.
func WithoutSoftware() Option {
	return func(s *engine.Config) { s.Driver.RefuseSoftware = true }
}

// WithFeatures makes Open take the best device that has all that is set in a Features, or fail with [vk.ErrNoDevice].
func WithFeatures(required vk.Features) Option {
	return func(s *engine.Config) { s.Driver.Features = append(s.Driver.Features, hal.Enabled(required)...) }
}

// WithStrategy sets the memory strategy.
func WithStrategy(strategy memory.Strategy) Option {
	return func(s *engine.Config) { s.Memory.Strategy = residency.Strategy(strategy) }
}

// WithBudget bounds the bytes of device memory, under any strategy. The default is all that the driver allows.
func WithBudget(bytes int64) Option {
	return func(s *engine.Config) { s.Memory.Budget = bytes }
}

// WithPinnedLimit bounds the bytes of pinned host memory: staging, spilled data and
// pinned buffers. The default is a quarter of what the driver allows.
func WithPinnedLimit(bytes int64) Option {
	return func(s *engine.Config) { s.Memory.PinnedLimit = bytes }
}

// WithSpillThreshold sets the part of the budget past which Adaptive spills. The default is 0.85.
func WithSpillThreshold(fraction float64) Option {
	return func(s *engine.Config) { s.Memory.SpillThreshold = fraction }
}

// WithHints makes Adaptive reserve memory at Open for the work to come: see [memory.Manager.Expect].
func WithHints(hints memory.Hints) Option {
	return func(s *engine.Config) { s.Memory.HintedPeak = hints.PeakBytes }
}

// WithCacheDir keeps compiled pipelines in a folder. The default is SCORIA_CACHE_DIR, then scoria in the user's cache folder.
func WithCacheDir(path string) Option {
	return func(s *engine.Config) { s.Run.Cache.CacheDir, s.Run.Cache.NoCache = path, false }
}

// WithoutCache turns the disk cache off: nothing is read from it or written to it.
func WithoutCache() Option {
	return func(s *engine.Config) { s.Run.Cache.NoCache = true }
}

// WithoutOnDemand makes functions prepare all their programs at start-up, as they do under memory.Pool.
func WithoutOnDemand() Option {
	return func(s *engine.Config) { s.Run.NoOnDemand = true }
}

// WithoutFusion makes each operation a step of its own, and keeps the steps whose results nothing reads.
// It is for seeing the time of each in a profile, and for ruling fusion out as the cause of a fault.
func WithoutFusion() Option {
	return func(s *engine.Config) { s.Run.NoFusion = true }
}

// WithLogger gives a service what is worth knowing of a device: spills, paged and repeated planning and
// compilations at the Info level, what may be a mistake in the use of a kernel as a warning, and as errors,
// the loss of the device and a run that failed with nobody waiting.
// Its handler must not call the device. Without it nothing is logged.
func WithLogger(logger *slog.Logger) Option {
	return func(s *engine.Config) { s.Logger = logger }
}
