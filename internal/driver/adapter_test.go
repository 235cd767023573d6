package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func TestDevicesDescribesWhatOpenOpens(t *testing.T) {
	all, err := Devices()
	require.NoError(t, err)
	info := openBare(t).adapter.Info
	assert.Equal(t, all[info.Index], info)
	assert.Regexp(t, `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, info.UUID)
	assert.NotEmpty(t, info.Driver)
	assert.NotEmpty(t, info.Heaps)
	// Vulkan guarantees these.
	assert.GreaterOrEqual(t, info.Limits.AllocationBytes, int64(1<<30))
	assert.GreaterOrEqual(t, info.Limits.Invocations, 128)
	assert.Positive(t, info.Limits.SubgroupSize)
}

func TestChooseFamilies(t *testing.T) {
	const graphics, compute, transfer, video = vulkan.QueueGraphicsBit, vulkan.QueueComputeBit, vulkan.QueueTransferBit, 1 << 5
	for name, c := range map[string]struct {
		flags []vulkan.QueueFlags
		want  [2]uint32
	}{
		"NVIDIA":               {simulate.NVIDIA().Families, [2]uint32{2, 1}},
		"one family":           {[]vulkan.QueueFlags{graphics | compute | transfer}, [2]uint32{0, 0}},
		"no copy engine":       {[]vulkan.QueueFlags{graphics | compute | transfer, compute}, [2]uint32{1, 1}},
		"video is not for us":  {[]vulkan.QueueFlags{graphics | compute, video | transfer}, [2]uint32{0, 0}},
		"copy engine is after": {[]vulkan.QueueFlags{graphics | compute, video | transfer, transfer}, [2]uint32{0, 2}},
	} {
		var all []vulkan.QueueFamilyProperties
		for _, flags := range c.flags {
			all = append(all, vulkan.QueueFamilyProperties{QueueFlags: flags, QueueCount: 1})
		}
		got, found := chooseFamilies(all)
		assert.True(t, found, name)
		assert.Equal(t, c.want, got, name)
	}
	_, found := chooseFamilies([]vulkan.QueueFamilyProperties{{QueueFlags: compute}})
	assert.False(t, found, "a family without queues")
}

func TestDeviceWithoutComputeIsUnsuitable(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Families = []vulkan.QueueFlags{vulkan.QueueTransferBit}
	_, _, err := Open(hal.Config{OnMessage: validation(t), Layer: simulate.New(layout, failOn(t))})
	require.ErrorIs(t, err, ErrNoDevice)
	assert.ErrorContains(t, err, "no compute queue")
}
