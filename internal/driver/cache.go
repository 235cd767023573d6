package driver

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

type pipelineCache struct {
	// mu is held for reading during a compilation. A cache locks itself against those, but not against a merge.
	mu     sync.RWMutex
	handle vulkan.PipelineCache
}

// cacheKey holds more than the cache's UUID, which some drivers keep across incompatible builds.
func cacheKey(p *vulkan.PhysicalDeviceProperties, p11 *vulkan.PhysicalDeviceVulkan11Properties, p12 *vulkan.PhysicalDeviceVulkan12Properties) []byte {
	return fmt.Appendf(nil, "vendor %x, device %x %q, driver %d %x %q %x, %d-byte pointers, cache %x",
		p.VendorID, p.DeviceID, vulkan.GoString(p.DeviceName[:]),
		p12.DriverID, p.DriverVersion, vulkan.GoString(p12.DriverInfo[:]), p11.DriverUUID, unsafe.Sizeof(uintptr(0)), p.PipelineCacheUUID)
}

func (d *device) CacheKey() []byte { return d.adapter.cacheKey }

func (d *device) MergeCache(data []byte) error {
	create := vulkan.New(vulkan.PipelineCacheCreateInfo{})
	if len(data) > 0 { // some drivers refuse a pointer to nothing
		create.InitialDataSize, create.PInitialData = uintptr(len(data)), unsafe.Pointer(&data[0])
	}
	var loaded vulkan.PipelineCache
	if err := d.check("vkCreatePipelineCache", d.CreatePipelineCache(d.handle, create, nil, &loaded)); err != nil {
		return err
	}
	d.cache.mu.Lock()
	defer d.cache.mu.Unlock()
	if d.cache.handle == 0 {
		d.cache.handle = loaded
		return nil
	}
	defer d.DestroyPipelineCache(d.handle, loaded, nil)
	return d.check("vkMergePipelineCaches", d.MergePipelineCaches(d.handle, d.cache.handle, 1, &loaded))
}

func (d *device) CacheData() ([]byte, error) {
	// With compilations kept out, the data cannot outgrow its size between the two calls.
	d.cache.mu.Lock()
	defer d.cache.mu.Unlock()
	if d.cache.handle == 0 {
		return nil, nil
	}
	var size uintptr
	if err := d.check("vkGetPipelineCacheData", d.GetPipelineCacheData(d.handle, d.cache.handle, &size, nil)); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	if err := d.check("vkGetPipelineCacheData", d.GetPipelineCacheData(d.handle, d.cache.handle, &size, unsafe.Pointer(&data[0]))); err != nil {
		return nil, err
	}
	return data[:size], nil
}
