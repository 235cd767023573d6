package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/simulate/standin"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Kernel is how a pipeline ran on a layout with a chip.
type Kernel struct {
	Name    string
	Lanes   int           // in a subgroup, if it uses them
	Product standin.Shape // of its cooperative matrices, if it multiplies any
}

func (k Kernel) String() string {
	switch {
	case k.Product != standin.Shape{}:
		return fmt.Sprintf("%s(%v in %d lanes)", k.Name, k.Product, k.Lanes)
	case k.Lanes > 0:
		return fmt.Sprintf("%s(%d lanes)", k.Name, k.Lanes)
	}
	return k.Name
}

// kernel is a pipeline that the stand-in has been through.
type kernel struct {
	Kernel
	// fault is written by the kernel itself. On lavapipe a device address is the host's, and Go's heap does not move.
	fault  atomic.Uint32
	isUsed bool
}

// Kernels lists those that were bound to run, each once. It is empty on a layout without a chip.
func (l *Layer) Kernels() []Kernel {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.used)
}

// canRunChip is true of the lavapipes that have cooperative matrices. The stand-in rests on how they run a workgroup.
func (l *Layer) canRunChip(physical vulkan.PhysicalDevice) bool {
	p := vulkan.New(vulkan.PhysicalDeviceProperties2{})
	p11, p12 := vulkan.Chain(&p.PNext, vulkan.PhysicalDeviceVulkan11Properties{}), vulkan.Chain(&p.PNext, vulkan.PhysicalDeviceVulkan12Properties{})
	l.instance.GetPhysicalDeviceProperties2(physical, p)
	all, _ := l.realExtensions(physical, nil)
	return p12.DriverID == vulkan.DriverIDMesaLlvmpipe && p11.SubgroupSize == standin.Octet &&
		slices.ContainsFunc(all, func(e vulkan.ExtensionProperties) bool { return vulkan.GoString(e.ExtensionName[:]) == matrixExtension })
}

func (l *Layer) wrapKernels(calls *vulkan.DeviceCalls) {
	calls.CreateShaderModule = l.createModule
	calls.DestroyShaderModule = l.destroyModule
	calls.CreateComputePipelines = l.createPipelines
	if calls.SetDebugUtilsObjectNameEXT != nil {
		calls.SetDebugUtilsObjectNameEXT = l.name
	}
}

// createModule passes the module on as it is, for the validation layer to see.
func (l *Layer) createModule(device vulkan.Device, info *vulkan.ShaderModuleCreateInfo, allocator unsafe.Pointer, module *vulkan.ShaderModule) vulkan.Result {
	if r := l.driver.CreateShaderModule(device, info, allocator, module); r != vulkan.Success {
		return r
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.modules[*module] = clone(info.PCode, uint32(info.CodeSize/4))
	return vulkan.Success
}

func (l *Layer) destroyModule(device vulkan.Device, module vulkan.ShaderModule, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.modules, module)
	l.driver.DestroyShaderModule(device, module, allocator)
}

// createPipelines makes one, as vk does.
func (l *Layer) createPipelines(device vulkan.Device, cache vulkan.PipelineCache, _ uint32, info *vulkan.ComputePipelineCreateInfo, allocator unsafe.Pointer, pipeline *vulkan.Pipeline) vulkan.Result {
	l.mu.Lock()
	code := l.modules[info.Stage.Module]
	l.mu.Unlock()
	k, target := new(kernel), l.targetOf(&info.Stage)
	target.FaultAddress = uint64(uintptr(unsafe.Pointer(&k.fault)))
	rewritten, err := standin.Rewrite(code, target)
	if err != nil {
		l.misuse("%v", err)
		return vulkan.ErrorValidationFailed
	}
	create := *info
	create.Stage.Flags, create.Stage.PNext = 0, nil
	module := vulkan.New(vulkan.ShaderModuleCreateInfo{CodeSize: uintptr(4 * len(rewritten.Code)), PCode: &rewritten.Code[0]})
	if r := l.driver.CreateShaderModule(device, module, nil, &create.Stage.Module); r != vulkan.Success {
		return r
	}
	defer l.driver.DestroyShaderModule(device, create.Stage.Module, nil)
	if r := l.driver.CreateComputePipelines(device, cache, 1, &create, allocator, pipeline); r != vulkan.Success {
		return r
	}
	k.Lanes, k.Product = int(rewritten.Lanes), rewritten.Product
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kernels[*pipeline] = k
	return vulkan.Success
}

func (l *Layer) targetOf(stage *vulkan.PipelineShaderStageCreateInfo) standin.Target {
	chip := l.layout.Chip
	t := standin.Target{
		Entry: goString(stage.PName), Constants: map[uint32]uint32{}, Shapes: chip.Shapes, Lanes: chip.UnpinnedLanes, Reported: chip.SubgroupSize,
		Full: stage.Flags&vulkan.PipelineShaderStageCreateRequireFullSubgroupsBit != 0,
	}
	if t.Full {
		t.Lanes = t.Reported
	}
	if pin := vulkan.Find[vulkan.PipelineShaderStageRequiredSubgroupSizeCreateInfo](stage.PNext); pin != nil {
		if size := pin.RequiredSubgroupSize; chip.canPin() && size >= chip.Narrowest && size <= chip.Widest {
			t.Lanes, t.Reported = size, size
		} else {
			l.misuse("a pipeline cannot ask for subgroups of %d", size)
		}
	}
	if special := stage.PSpecializationInfo; special != nil {
		for _, entry := range unsafe.Slice(special.PMapEntries, special.MapEntryCount) {
			t.Constants[entry.ConstantID] = *(*uint32)(unsafe.Add(special.PData, entry.Offset))
		}
	}
	return t
}

func (l *Layer) name(device vulkan.Device, info *vulkan.DebugUtilsObjectNameInfoEXT) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	if k := l.kernels[vulkan.Pipeline(info.ObjectHandle)]; k != nil && info.ObjectType == vulkan.ObjectTypePipeline {
		k.Name = goString(info.PObjectName)
	}
	return l.driver.SetDebugUtilsObjectNameEXT(device, info)
}

func (l *Layer) useKernelLocked(pipeline vulkan.Pipeline) {
	if k := l.kernels[pipeline]; k != nil && !k.isUsed {
		k.isUsed, l.used = true, append(l.used, k.Kernel)
	}
}

func (l *Layer) forgetKernelLocked(pipeline vulkan.Pipeline) {
	if k := l.kernels[pipeline]; k != nil {
		l.reportFault(k)
		delete(l.kernels, pipeline)
	}
}

// reportFaults follows a wait, so that the test that ran a kernel hears of it.
func (l *Layer) reportFaults() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, k := range l.kernels {
		l.reportFault(k)
	}
}

func (l *Layer) reportFault(k *kernel) {
	if fault := k.fault.Swap(0); fault != 0 {
		l.misuse("in %s, %v", cmp.Or(k.Name, "a kernel"), standin.Fault(fault))
	}
}
