package compile

import (
	"errors"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/vk"
)

func checkCapabilities(m *spirv.Module, device hal.Shaders) error {
	if v, newest := m.Version, device.Version; v > newest {
		return fmt.Errorf("it is SPIR-V %d.%d, and the device takes up to %d.%d: compile it with --target-env=vulkan1.2", v>>16, v>>8&0xff, newest>>16, newest>>8&0xff)
	}
	for _, c := range m.Capabilities {
		if !device.Capabilities[c] {
			return fmt.Errorf("it needs the SPIR-V capability %s, which is not enabled on this device", c)
		}
	}
	for _, e := range m.Extensions {
		if !device.Extensions[e] {
			return fmt.Errorf("it needs the SPIR-V extension %s, which is not enabled on this device", e)
		}
	}
	if m.ZeroesShared && !device.ZeroesShared {
		return errors.New("it gives shared memory an initial value, and shaderZeroInitializeWorkgroupMemory is not enabled on this device")
	}
	return nil
}

func checkLimits(m *spirv.Module, l vk.Limits, device hal.Shaders) error {
	var n [hal.SlotKinds]int
	sets := 0
	for _, b := range m.Bindings {
		n[b.Kind], sets = n[b.Kind]+min(b.Count, 1<<20), int(min(b.Set, 1<<20))+1
	}
	size := m.LocalSize
	for _, c := range []struct {
		what       string
		need, have int
	}{
		{"invocations in x", size[0], l.WorkgroupSize[0]},
		{"invocations in y", size[1], l.WorkgroupSize[1]},
		{"invocations in z", size[2], l.WorkgroupSize[2]},
		{"invocations in a workgroup", size[0] * size[1] * size[2], l.Invocations},
		{"bytes of push constants", m.PushBytes, l.PushConstantBytes},
		{"bytes of shared memory", int(min(m.SharedBytes, math.MaxInt32)), l.SharedBytes},
		{"storage buffers", n[hal.StorageBuffer], l.StorageBindings},
		{"uniform buffers", n[hal.UniformBuffer], l.UniformBindings},
		{"descriptor sets", sets, device.MostSets},
		{"samplers", n[hal.SamplerSlot] + n[hal.ImageWithSampler], device.MostSamplers},
		{"sampled images and uniform texel buffers", n[hal.SampledImage] + n[hal.ImageWithSampler] + n[hal.UniformTexels], device.MostSampledImages},
		{"storage images and texel buffers", n[hal.StorageImage] + n[hal.StorageTexels], device.MostStorageImages},
	} {
		if c.need > c.have {
			return fmt.Errorf("it needs %d %s, and the device allows %d", c.need, c.what, c.have)
		}
	}
	return nil
}

func checkSubgroups(workgroup [3]int, size int, l vk.Limits, most int) error {
	switch invocations := workgroup[0] * workgroup[1] * workgroup[2]; {
	case size == 0:
	case l.MinSubgroupSize == l.MaxSubgroupSize && size != l.MinSubgroupSize:
		return fmt.Errorf("it asks for subgroups of %d, and the device has only those of %d", size, l.MinSubgroupSize)
	case size < l.MinSubgroupSize || size > l.MaxSubgroupSize || size&(size-1) != 0:
		return fmt.Errorf("it asks for subgroups of %d, and the device has the powers of two from %d to %d", size, l.MinSubgroupSize, l.MaxSubgroupSize)
	case workgroup[0]%size != 0:
		return fmt.Errorf("it needs full subgroups, so its %d invocations in x must be a multiple of the subgroup size, %d", workgroup[0], size)
	case most > 0 && invocations/size > most:
		return fmt.Errorf("it needs %d subgroups of %d in a workgroup, and the device allows %d", invocations/size, size, most)
	}
	return nil
}
