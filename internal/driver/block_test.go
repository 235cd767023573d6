package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func smallCard() simulate.Layout {
	layout := simulate.NVIDIA()
	layout.Heaps[0].Bytes = 10 * units.MiB
	return layout
}

func TestBlocksOnACard(t *testing.T) {
	r := openSimulated(t, simulate.NVIDIA())
	for kind, want := range [hal.Kinds]struct {
		heap, mapped int
		readable     bool
	}{
		hal.DeviceLocal: {0, 0, false}, hal.DeviceMapped: {0, 100, false}, hal.HostUpload: {1, 100, true}, hal.HostCached: {1, 100, true},
	} {
		b := r.region(hal.Kind(kind), 100).Block
		assert.Equal(t, want.heap, b.Heap(), kind)
		assert.Len(t, b.Bytes(), want.mapped, kind)
		assert.Equal(t, want.readable, b.Readable(), kind)
	}
}

func TestSharedMemoryIsReadableOnlyIfCached(t *testing.T) {
	assert.False(t, openSimulated(t, simulate.AMDAPU()).region(hal.DeviceMapped, 4).Block.Readable())
	layout := simulate.IntelIntegrated()
	assert.True(t, openSimulated(t, layout).region(hal.DeviceMapped, 4).Block.Readable())

	layout.MemoryTypes = []vulkan.MemoryType{{PropertyFlags: dvc}}
	assert.True(t, openSimulated(t, layout).region(hal.HostCached, 4).Block.Readable(), "there is nothing faster to copy to")
}

func TestFullHeap(t *testing.T) {
	r := openSimulated(t, smallCard())
	_, err := r.Allocate(hal.DeviceLocal, 11*units.MiB)
	require.ErrorIs(t, err, hal.ErrOutOfMemory)

	b, err := r.Allocate(hal.DeviceLocal, 8*units.MiB)
	require.NoError(t, err)
	_, err = r.Allocate(hal.DeviceLocal, 4*units.MiB)
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
	require.ErrorContains(t, err, "VK_ERROR_OUT_OF_DEVICE_MEMORY")
	assert.Equal(t, 1, r.region(hal.DeviceMapped, 4*units.MiB).Block.Heap(), "the next type serves")

	b.Free()
	r.region(hal.DeviceLocal, 4*units.MiB)
	counts := r.layer.Counts()
	assert.Equal(t, []int64{8 * units.MiB, 4 * units.MiB}, counts.PeakHeapBytes[:2])
	assert.Equal(t, []int64{4 * units.MiB, 4 * units.MiB}, counts.HeapBytes[:2])
}

func TestAPUSpillsPastItsCarveOut(t *testing.T) {
	layout := simulate.AMDAPU()
	layout.Heaps[0].Bytes = units.MiB
	r := openSimulated(t, layout)
	assert.Equal(t, 0, r.region(hal.DeviceLocal, units.MiB).Block.Heap())
	assert.Equal(t, 1, r.region(hal.DeviceLocal, units.MiB).Block.Heap())
}

func TestAllocationCountIsLimited(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Limits.Allocations = 1
	r := openSimulated(t, layout)
	r.region(hal.DeviceLocal, 4)
	_, err := r.Allocate(hal.DeviceLocal, 4)
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
}

func TestAllowanceFollowsTheBudget(t *testing.T) {
	r := openSimulated(t, smallCard())
	r.region(hal.DeviceLocal, 2*units.MiB)
	r.region(hal.DeviceMapped, units.MiB)
	assert.EqualValues(t, 9*units.MiB, r.Allowance(hal.DeviceLocal, 2*units.MiB))
	r.layer.SetBudget(0, 2*units.MiB)
	assert.EqualValues(t, units.MiB, r.Allowance(hal.DeviceLocal, 2*units.MiB))
	r.layer.SetBudget(0, 1)
	assert.Zero(t, r.Allowance(hal.DeviceLocal, 2*units.MiB))
}

func TestAllowanceAllocatesNothing(t *testing.T) {
	skipUnderRace(t)
	for _, r := range []rig{openBare(t), openSimulated(t, simulate.NVIDIA())} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { r.Allowance(hal.DeviceLocal, 0) }), r.adapter.Name)
	}
}

func TestAllowanceWithoutABudget(t *testing.T) {
	layout := smallCard()
	layout.MemoryBudget, layout.Heaps[1].Bytes = false, 5*units.MiB
	card := openSimulated(t, layout)
	assert.False(t, card.adapter.Features.MemoryBudget)
	assert.EqualValues(t, 8*units.MiB, card.Allowance(hal.DeviceLocal, 0))

	layout.Type = vulkan.PhysicalDeviceTypeIntegratedGPU
	assert.EqualValues(t, 12*units.MiB, openSimulated(t, layout).Allowance(hal.DeviceLocal, 0), "both heaps are the same RAM")
	assert.Positive(t, openBare(t).Allowance(hal.DeviceLocal, 0))
}
