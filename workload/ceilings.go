package workload

import (
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/vk"
)

// Ceilings are the best rates and latencies of a device, in bytes, floating-point operations and seconds.
type Ceilings struct {
	// Bandwidth is that of a copy kernel, its reads and writes together.
	Bandwidth float64 `json:"memory_bytes_per_second"`
	// F32 is the rate of multiply-adds in registers, each counted as two operations.
	F32 float64 `json:"f32_flops"`
	// F16 is the rate of f16 products with f32 sums on cooperative matrices.
	// A device without them computes those in f32, so there it equals F32.
	F16 float64 `json:"f16_flops"`
	// Product is the usual rate of ops.MatMul on large f32 matrices: what of F32 is left to a kernel that also loads and stores.
	Product float64 `json:"f32_product_flops"`

	// Upload and Download are between the device and pinned memory. OrdinaryUpload is from a Go slice.
	Upload         float64 `json:"upload_bytes_per_second"`
	Download       float64 `json:"download_bytes_per_second"`
	OrdinaryUpload float64 `json:"ordinary_upload_bytes_per_second"`

	// Submit is from the start of a program of one small step to its result.
	// Barrier is what each further step adds if it waits for the one before.
	Submit  float64 `json:"submit_seconds"`
	Barrier float64 `json:"barrier_seconds"`

	// CPUF32 and CPUBandwidth are those of plain Go on all cores: a dot product in the cache, and a copy.
	CPUF32       float64 `json:"cpu_f32_flops"`
	CPUBandwidth float64 `json:"cpu_bytes_per_second"`

	// BufferBytes is the size of what was copied. If a small budget set it,
	// Bandwidth may be that of a cache, and the link rates are low.
	BufferBytes int64 `json:"buffer_bytes"`
}

// check leaves out what no advice depends on. Its bounds are far from any machine, and keep every prediction finite.
func (c Ceilings) check() error {
	for _, value := range []float64{c.Bandwidth, c.F32, c.F16, c.Product, c.Upload, c.OrdinaryUpload, c.Submit, c.Barrier, c.CPUF32, c.CPUBandwidth} {
		if !(value >= 1/mostFLOPs && value <= mostFLOPs) {
			return fmt.Errorf("workload: a ceiling is %v, and all must be from %g to %g: take them from MeasureCeilings or CachedCeilings",
				value, 1/mostFLOPs, mostFLOPs)
		}
	}
	return nil
}

// MeasureCeilings takes a few seconds and keeps within the free budget. Nothing else should use the device meanwhile.
func MeasureCeilings(ctx context.Context, device *scoria.Device) (Ceilings, error) {
	m, err := newMeter(device)
	if err != nil {
		return Ceilings{}, err
	}
	return m.measure(ctx)
}

// meter measures one device with buffers of the given sizes.
type meter struct {
	device           *scoria.Device
	watch            stopwatch.Watch
	bytes, hostBytes int64
	productSide      int
}

func newMeter(device *scoria.Device) (meter, error) {
	if err := device.Err(); err != nil {
		return meter{}, err
	}
	info, stats := device.Info(), device.Memory().Stats()
	bytes := int64(512 * units.MiB) // well past any cache
	if info.Type == vk.Software {
		bytes = 16 * units.MiB
	}
	room := min((stats.Budget-stats.LiveBytes)/4, info.Limits.StorageBindingBytes, info.Limits.AllocationBytes/2)
	for bytes > room && bytes > 4*units.KiB {
		bytes /= 2
	}
	return meter{device, stopwatch.For(info), bytes, 256 * units.MiB, productSideFor(info, bytes)}, nil
}

func (m meter) measure(ctx context.Context) (Ceilings, error) {
	// Most of what follows is only timed, and a device that does nothing would be the fastest of all.
	if err := m.device.Runtime().SelfTest(ctx); err != nil {
		return Ceilings{}, err
	}
	c := Ceilings{BufferBytes: m.bytes}
	warm := m // for what follows the copy kernel at once, and compiles nothing
	warm.watch.WarmUp = 0
	for _, part := range []struct {
		name    string
		measure func(context.Context, *Ceilings) error
	}{
		{"f32 rate", m.f32}, {"f16 rate", m.f16}, {"rate of products", m.product}, {"memory bandwidth", m.bandwidth},
		{"latencies", warm.latencies}, {"link", warm.link}, {"upload from ordinary memory", warm.ordinaryUpload},
		{"CPU", warm.cpu},
	} {
		if err := part.measure(ctx, &c); err != nil {
			return Ceilings{}, fmt.Errorf("workload: measuring the %s: %w", part.name, err)
		}
	}
	return c, nil
}
