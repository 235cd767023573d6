package driver

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// pipeline implements hal.Pipeline.
type pipeline struct {
	device     *device
	slots      []hal.Slot
	setLayouts []vulkan.DescriptorSetLayout // up to the last set with a slot
	layout     vulkan.PipelineLayout
	handle     vulkan.Pipeline
}

func (d *device) NewPipeline(spec hal.PipelineSpec) (hal.Pipeline, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	p := &pipeline{device: d, slots: spec.Slots}
	d.pipelines.Add(1)
	err := p.createLayout(spec)
	if err == nil {
		err = p.compile(spec)
	}
	if err != nil {
		p.Free()
		return nil, err
	}
	p.name(spec.Name)
	return p, nil
}

func (p *pipeline) createLayout(spec hal.PipelineSpec) error {
	d := p.device
	for rest := spec.Slots; len(rest) > 0; {
		var bindings []vulkan.DescriptorSetLayoutBinding
		for ; len(rest) > 0 && int(rest[0].Set) == len(p.setLayouts); rest = rest[1:] {
			bindings = append(bindings, vulkan.DescriptorSetLayoutBinding{
				Binding: rest[0].Binding, DescriptorType: vulkan.DescriptorType(rest[0].Kind), DescriptorCount: uint32(rest[0].Count), StageFlags: vulkan.ShaderStageComputeBit,
			})
		}
		var layout vulkan.DescriptorSetLayout
		set := vulkan.New(vulkan.DescriptorSetLayoutCreateInfo{BindingCount: uint32(len(bindings)), PBindings: unsafe.SliceData(bindings)})
		if err := d.check("vkCreateDescriptorSetLayout", d.CreateDescriptorSetLayout(d.handle, set, nil, &layout)); err != nil {
			return err
		}
		p.setLayouts = append(p.setLayouts, layout)
	}
	layout := vulkan.New(vulkan.PipelineLayoutCreateInfo{SetLayoutCount: uint32(len(p.setLayouts)), PSetLayouts: unsafe.SliceData(p.setLayouts)})
	if spec.PushBytes > 0 {
		layout.PushConstantRangeCount = 1
		layout.PPushConstantRanges = &vulkan.PushConstantRange{StageFlags: vulkan.ShaderStageComputeBit, Size: uint32(spec.PushBytes)}
	}
	return created(&p.layout, d.check("vkCreatePipelineLayout", d.CreatePipelineLayout(d.handle, layout, nil, &p.layout)))
}

func (p *pipeline) compile(spec hal.PipelineSpec) error {
	d := p.device
	stage := vulkan.New(vulkan.PipelineShaderStageCreateInfo{
		Stage: vulkan.ShaderStageComputeBit, PName: vulkan.CString(spec.Entry), PSpecializationInfo: specialization(spec.Constants),
	})
	if d.adapter.ignoresConstants {
		spec.Code = withDefaults(spec.Code, spec.Constants)
	}
	if d.adapter.needsStripping {
		spec.Code = stripped(spec.Code, spec.Entry)
	}
	code := vulkan.New(vulkan.ShaderModuleCreateInfo{CodeSize: uintptr(4 * len(spec.Code)), PCode: &spec.Code[0]})
	if err := d.check("vkCreateShaderModule", d.CreateShaderModule(d.handle, code, nil, &stage.Module)); err != nil {
		return err
	}
	defer d.DestroyShaderModule(d.handle, stage.Module, nil)
	if spec.SubgroupSize > 0 && d.adapter.features["computeFullSubgroups"] {
		stage.Flags = vulkan.PipelineShaderStageCreateRequireFullSubgroupsBit
	}
	// A device that cannot pin is asked only for the size that it has anyway.
	if spec.SubgroupSize > 0 && d.adapter.pinsSubgroups {
		vulkan.Chain(&stage.PNext, vulkan.PipelineShaderStageRequiredSubgroupSizeCreateInfo{RequiredSubgroupSize: uint32(spec.SubgroupSize)})
	}
	create := vulkan.New(vulkan.ComputePipelineCreateInfo{Stage: *stage, Layout: p.layout, BasePipelineIndex: -1})
	// Always, because the flag is part of the key of some drivers' caches, and asking later would mean compiling again.
	if d.adapter.Features.Statistics {
		create.Flags = vulkan.PipelineCreateCaptureStatisticsBitKHR
	}
	d.cache.mu.RLock()
	defer d.cache.mu.RUnlock()
	return created(&p.handle, d.check("vkCreateComputePipelines", d.CreateComputePipelines(d.handle, d.cache.handle, 1, create, nil, &p.handle)))
}

func (p *pipeline) name(name string) {
	if d := p.device; d.instance.takesLabels {
		info := vulkan.DebugUtilsObjectNameInfoEXT{ObjectType: vulkan.ObjectTypePipeline, ObjectHandle: uint64(p.handle), PObjectName: vulkan.CString(name)}
		_ = d.check("vkSetDebugUtilsObjectNameEXT", d.SetDebugUtilsObjectNameEXT(d.handle, vulkan.New(info))) // it runs as well without
	}
}

func specialization(constants map[uint32]uint32) *vulkan.SpecializationInfo {
	if len(constants) == 0 {
		return nil
	}
	var entries []vulkan.SpecializationMapEntry
	var values []uint32
	// In a fixed order, so that the driver's own cache recognises the pipeline.
	for _, id := range slices.Sorted(maps.Keys(constants)) {
		entries = append(entries, vulkan.SpecializationMapEntry{ConstantID: id, Offset: uint32(4 * len(values)), Size: 4})
		values = append(values, constants[id])
	}
	return &vulkan.SpecializationInfo{
		MapEntryCount: uint32(len(entries)), PMapEntries: &entries[0],
		DataSize: uintptr(4 * len(values)), PData: unsafe.Pointer(&values[0]),
	}
}

func (p *pipeline) Free() {
	d := p.device
	d.DestroyPipeline(d.handle, p.handle, nil)
	d.DestroyPipelineLayout(d.handle, p.layout, nil)
	for _, layout := range p.setLayouts {
		d.DestroyDescriptorSetLayout(d.handle, layout, nil)
	}
	d.pipelines.Add(-1)
}
