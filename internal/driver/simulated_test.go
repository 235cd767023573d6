package driver

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// These test package simulate, from here because misusing a device takes vk's internals.

func TestSimulationPresentsItsLayout(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Limits.SharedBytes, layout.Limits.AllocationBytes, layout.Limits.StorageAlignment = 16*units.KiB, units.MiB, 512
	bare, r := openBare(t).adapter, openSimulated(t, layout)
	a := r.adapter
	assert.Equal(t, "NVIDIA H200 (simulated)", a.Name)
	assert.Equal(t, Discrete, a.Type)
	assert.Equal(t, []Heap{{140 * units.GiB, true, true}, {96 * units.GiB, false, true}}, a.Heaps)
	assert.Equal(t, [2]uint32{2, 1}, a.families)
	assert.True(t, a.Features.TransferQueue && a.Features.MemoryBudget)
	assert.Equal(t, 16*units.KiB, a.Limits.SharedBytes)
	assert.EqualValues(t, units.MiB, a.Limits.AllocationBytes)
	assert.EqualValues(t, 512, a.Limits.StorageAlignment)
	if a.UUID == bare.UUID { // among several devices, the simulation may rest on another
		assert.Equal(t, bare.Limits.StorageBindingBytes, a.Limits.StorageBindingBytes)
		assert.Equal(t, bare.Limits.LoopIterations, a.Limits.LoopIterations)
		assert.Equal(t, bare.Features.Float16, a.Features.Float16)
	}
	newRelay(r).run(0)
	counts := r.layer.Counts()
	assert.Equal(t, []int{4, 1, 2}, []int{counts.Allocations, counts.ComputeSubmits, counts.TransferSubmits})
}

func TestMinimalHasOnlyTheGuarantees(t *testing.T) {
	a := openSimulated(t, simulate.Minimal()).adapter
	assert.Equal(t, Limits{
		AllocationBytes: units.GiB, Allocations: 4096, StorageBindingBytes: 128 * units.MiB, UniformBindingBytes: 16 * units.KiB,
		StorageAlignment: 256, UniformAlignment: 256, StorageBindings: 4, UniformBindings: 12,
		SharedBytes: 16 * units.KiB, PushConstantBytes: 128, Invocations: 128,
		WorkgroupSize: [3]int{128, 128, 64}, WorkgroupCount: [3]int{65535, 65535, 65535},
		SubgroupSize: a.Limits.SubgroupSize, LoopIterations: a.Limits.LoopIterations,
		MinSubgroupSize: a.Limits.MinSubgroupSize, MaxSubgroupSize: a.Limits.MaxSubgroupSize, Registers: a.Limits.Registers,
		CoreRegisters: a.Limits.CoreRegisters, CoreSharedBytes: a.Limits.CoreSharedBytes, CoreInvocations: a.Limits.CoreInvocations,
	}, a.Limits)
	assert.EqualValues(t, 256, a.atom)
	assert.False(t, a.Features.TransferQueue || a.Features.MemoryBudget)
}

func TestMissingWaitGivesAWrongAnswer(t *testing.T) {
	for name, writer := range map[string]hal.Queue{"upload": hal.Transfer, "download": hal.Compute} {
		t.Run(name, func(t *testing.T) {
			r := openSimulated(t, simulate.NVIDIA())
			want := pattern(256, 0)
			middle, result := r.region(hal.DeviceLocal, 256), r.region(hal.HostCached, 256)
			written := r.copy(writer, middle, r.staged(want), hal.Stamp{})
			assert.NotEqual(t, want, r.read(result, r.copy(1-writer, result, middle, hal.Stamp{})))
			assert.Equal(t, want, r.read(result, r.copy(1-writer, result, middle, written)))
		})
	}
}

func TestMissingFlushOrInvalidateGivesAWrongAnswer(t *testing.T) {
	r := openSimulated(t, nonCoherent())
	want := pattern(30, 0)
	source, result := r.region(hal.HostUpload, 1000).Slice(50, 30), r.region(hal.HostCached, 1000).Slice(970, 30)
	copy(source.Bytes(), want)
	assert.NotEqual(t, want, r.read(result, r.copy(hal.Compute, result, source, hal.Stamp{})))

	require.NoError(t, source.Flush())
	done := r.copy(hal.Compute, result, source, hal.Stamp{})
	require.NoError(t, r.Wait(t.Context(), done))
	assert.NotEqual(t, want, result.Bytes())
	assert.Equal(t, want, r.read(result, done))
}

func TestNewMemoryIsPoisoned(t *testing.T) {
	r := openSimulated(t, nonCoherent())
	isNaN := func(b []byte) bool { return math.IsNaN(float64(*(*float32)(unsafe.Pointer(&b[0])))) }
	result := r.region(hal.HostCached, 4)
	assert.True(t, isNaN(result.Bytes()))
	clear(result.Bytes())
	require.NoError(t, result.Flush())
	assert.True(t, isNaN(r.read(result, r.copy(hal.Compute, result, r.region(hal.DeviceLocal, 4), hal.Stamp{}))))
}

func TestSimulationReportsMisuse(t *testing.T) {
	for want, misuse := range map[string]func(rig){
		"not host-visible": func(r rig) {
			var start unsafe.Pointer
			memory := r.region(hal.DeviceLocal, 4).Block.(*block).memory
			assert.Equal(r.t, vulkan.ErrorMemoryMapFailed, r.MapMemory(r.handle, memory, 0, vulkan.WholeSize, 0, &start))
		},
		"not whole atoms": func(r rig) {
			r.adapter.atom = 1
			assert.Error(r.t, r.region(hal.HostUpload, 256).Slice(4, 4).Flush())
		},
		"a dispatch is recorded for the transfer-only": func(r rig) {
			p, buffers := r.pipeline(affineSpec(1)), []hal.Region{r.region(hal.DeviceLocal, 4), r.staged(words(1))}
			r.record(hal.Transfer, func(c hal.Commands) { c.Dispatch(p, bound(buffers...), words(1), oneGroup) })
		},
		"9×1×1 workgroups exceeds": func(r rig) {
			p, buffers := r.pipeline(affineSpec(1)), []hal.Region{r.region(hal.DeviceLocal, 4), r.staged(words(1))}
			r.record(hal.Compute, func(c hal.Commands) { c.Dispatch(p, bound(buffers...), words(1), [3]uint32{9, 1, 1}) })
		},
		"a descriptor pool is asked for more": func(r rig) {
			p, buffers := r.pipeline(affineSpec(1)), []hal.Region{r.region(hal.DeviceLocal, 4), r.staged(words(1))}
			c := r.record(hal.Compute, hal.Commands.Barrier)
			require.NoError(r.t, c.Begin(p, p, p, p))
			for range 5 {
				c.Dispatch(p, bound(buffers...), words(1), oneGroup)
			}
			assert.ErrorIs(r.t, c.End(), ErrOutOfMemory)
		},
		"more than 2 allocations": func(r rig) {
			r.adapter.Limits.Allocations++
			r.region(hal.DeviceLocal, 4)
			r.region(hal.DeviceLocal, 4)
			_, err := r.Allocate(hal.DeviceLocal, 4)
			assert.ErrorIs(r.t, err, ErrOutOfMemory)
		},
		"aligned to 512": func(r rig) {
			p, buffers := r.pipeline(affineSpec(1)), []hal.Region{r.region(hal.DeviceLocal, 512).Slice(256, 4), r.staged(words(1))}
			r.record(hal.Compute, func(c hal.Commands) { c.Dispatch(p, bound(buffers...), words(1), oneGroup) })
		},
		"a barrier on the compute stage": func(r rig) {
			r.adapter.Features.TransferQueue = false
			r.record(hal.Transfer, hal.Commands.Barrier)
		},
		"exclusive": func(r rig) {
			r.adapter.Features.TransferQueue = false
			exclusive := r.region(hal.DeviceLocal, 4)
			r.adapter.Features.TransferQueue = true
			r.record(hal.Compute, func(c hal.Commands) { c.Zero(exclusive) })
			r.record(hal.Transfer, func(c hal.Commands) { c.Zero(exclusive) })
		},
		"belong to another": func(r rig) {
			c := r.record(hal.Compute, hal.Commands.Barrier)
			c.(*commands).queue = hal.Transfer
			_, err := r.Submit(c, hal.Stamp{})
			assert.Error(r.t, err)
		},
		"nothing submitted will signal": func(r rig) {
			_, err := r.Submit(r.record(hal.Compute, hal.Commands.Barrier), hal.Stamp{0, 1})
			assert.Error(r.t, err)
		},
		"Buffer is destroyed": func(r rig) {
			b, err := r.Allocate(hal.DeviceLocal, 4)
			require.NoError(r.t, err)
			r.submit(r.record(hal.Compute, func(c hal.Commands) { c.Zero(hal.Region{Block: b, Size: 4}) }), hal.Stamp{})
			b.Free()
		},
		"CommandPool is destroyed or reset": func(r rig) {
			c := r.record(hal.Compute, hal.Commands.Barrier)
			r.submit(c, hal.Stamp{})
			assert.NoError(r.t, c.Begin())
		},
	} {
		t.Run(want, func(t *testing.T) {
			var reports inbox
			layout := nonCoherent()
			layout.Limits.StorageAlignment, layout.Limits.WorkgroupCount[0], layout.Limits.Allocations = 512, 8, 2
			misuse(openWith(t, hal.Config{OnMessage: validation(t), Layer: simulate.New(layout, reports.receive)}))
			assert.Contains(t, reports.take(), want)
		})
	}
}
