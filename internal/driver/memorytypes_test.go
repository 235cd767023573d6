package driver

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// D is device-local, V host-visible, C coherent and K cached.
const (
	vc   = hostVisible | hostCoherent
	vck  = vc | hostCached
	dvc  = deviceLocal | vc
	dvck = deviceLocal | vck
)

type heapFixture struct {
	bytes int64
	types []vulkan.MemoryPropertyFlags
}

func heapOf(bytes int64, types ...vulkan.MemoryPropertyFlags) heapFixture {
	return heapFixture{bytes, types}
}

// withHeaps numbers the memory types in the order given.
func withHeaps(class DeviceType, heaps ...heapFixture) *adapter {
	a := &adapter{Info: Info{Type: class}}
	for i, h := range heaps {
		a.Heaps = append(a.Heaps, Heap{Bytes: h.bytes, DeviceLocal: h.types[0]&deviceLocal != 0})
		for _, flags := range h.types {
			a.memory.MemoryTypes[a.memory.MemoryTypeCount] = vulkan.MemoryType{PropertyFlags: flags, HeapIndex: uint32(i)}
			a.memory.MemoryTypeCount++
		}
	}
	return a
}

func TestWhereEachKindLands(t *testing.T) {
	const d, vk = deviceLocal, hostVisible | hostCached
	type flags = [hal.Kinds]vulkan.MemoryPropertyFlags // local, mapped, upload, cached
	type heaps = [hal.Kinds]int
	for _, c := range []struct {
		layout simulate.Layout
		heaps  heaps
		flags  flags
	}{
		{simulate.NVIDIA(), heaps{0, 0, 1, 1}, flags{d, dvc, vc, vck}},
		{simulate.AMD(), heaps{0, 1, 1, 1}, flags{d, vck, vc, vck}},
		{simulate.AMDResizableBAR(), heaps{0, 0, 1, 1}, flags{d, dvc, vc, vck}},
		{simulate.AMDAPU(), heaps{0, 0, 1, 1}, flags{d, dvc, vc, vck}},
		{simulate.IntelIntegrated(), heaps{}, flags{dvc, dvck, dvc, dvck}},
		{simulate.IntelArc(), heaps{0, 0, 1, 1}, flags{d, dvc, vck, vck}},
		{simulate.Apple(), heaps{}, flags{d, dvck, dvck, dvck}},
		{simulate.Minimal(), heaps{0, 1, 1, 1}, flags{d, vk, vk, vk}},
	} {
		t.Run(c.layout.Name, func(t *testing.T) {
			r := openSimulated(t, c.layout)
			for kind := range hal.Kinds {
				b := r.region(kind, 256).Block.(*block)
				assert.Equal(t, c.heaps[kind], b.Heap(), "kind %d", kind)
				assert.Equal(t, c.flags[kind], b.kind.PropertyFlags, "kind %d", kind)
			}
		})
	}
}

// These are the devices that package simulate has no layout for.
func TestBestMemoryType(t *testing.T) {
	const (
		d, large, small = deviceLocal, 8 * units.GiB, 256 * units.MiB
		uncached        = vulkan.MemoryPropertyDeviceCoherentBitAMD | vulkan.MemoryPropertyDeviceUncachedBitAMD
	)
	type best = [hal.Kinds]uint32 // local, mapped, upload, cached
	for name, c := range map[string]struct {
		*adapter
		want best
	}{
		"NVIDIA, older":        {withHeaps(Discrete, heapOf(large, d), heapOf(large, 0, vc, vck)), best{0, 3, 2, 3}},
		"AMD, uncached types":  {withHeaps(Discrete, heapOf(large, d|uncached, dvc|uncached, d, dvc), heapOf(large, vck)), best{2, 3, 4, 4}},
		"Intel on xe":          {withHeaps(Integrated, heapOf(large, d, dvck)), best{0, 1, 1, 1}},
		"Intel on xe, newer":   {withHeaps(Integrated, heapOf(large, d, dvc, dvck)), best{0, 2, 1, 2}},
		"Intel Arc, small BAR": {withHeaps(Discrete, heapOf(large, d), heapOf(large, vck), heapOf(small, dvc)), best{0, 1, 1, 1}},
		"lazy type first":      {withHeaps(Integrated, heapOf(large, d|vulkan.MemoryPropertyLazilyAllocatedBit, d, dvck)), best{1, 2, 2, 2}},
		"no cached type":       {withHeaps(Discrete, heapOf(large, d), heapOf(large, vc)), best{0, 1, 1, 1}},
		"empty heap":           {withHeaps(Software, heapOf(0, vck), heapOf(large, dvck)), best{1, 1, 1, 1}},
	} {
		var got best
		for kind := range hal.Kinds {
			got[kind] = c.typesFor(kind, math.MaxUint32)[0]
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestFallbackMemoryTypes(t *testing.T) {
	heaps := []heapFixture{heapOf(units.GiB, deviceLocal, deviceLocal, dvc), heapOf(units.GiB, vc, vck)}
	card, integrated := withHeaps(Discrete, heaps...), withHeaps(Integrated, heaps...)
	assert.Equal(t, []uint32{0, 1, 2}, card.typesFor(hal.DeviceLocal, 0b11111))
	assert.Equal(t, []uint32{1, 2}, card.typesFor(hal.DeviceLocal, 0b11110))
	assert.Equal(t, []uint32{0, 1, 2, 3, 4}, integrated.typesFor(hal.DeviceLocal, 0b11111))
	assert.Empty(t, card.typesFor(hal.HostCached, 0b00011))
}

func TestHeadroom(t *testing.T) {
	for name, c := range map[string]struct{ budget, usage, tally, want int64 }{
		"as reported":           {900, 300, 200, 600},
		"no budget":             {0, 0, 200, 600},
		"budget above the heap": {5000, 300, 200, 700},
		"usage below our tally": {900, 0, 200, 700},
		"over budget":           {160, 300, 200, -140},
		"others over budget":    {160, 900, 0, 10},
	} {
		assert.Equal(t, c.want, headroom(1000, c.budget, c.usage, c.tally), name)
	}
}
