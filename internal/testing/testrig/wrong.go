package testrig

import (
	"sync"
	"unsafe"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
)

// Wrong makes a device that runs no kernel, and instead fills all that a built-in one may write with a word.
// Validation is off, because it would take the fills of overlapping views for a race.
func Wrong(word uint32) scoria.Option { return WrongAfter(0, word) }

// WrongAfter is Wrong for a device whose first few dispatches are sound.
func WrongAfter(dispatches int, word uint32) scoria.Option {
	return func(s *engine.Config) {
		s.Driver.OnMessage = nil
		s.Driver.Layer = &wrongDevice{
			word: word, sound: dispatches, ofModule: map[vulkan.ShaderModule]bindingSet{}, ofPipeline: map[vulkan.Pipeline]bindingSet{},
			views:    map[vulkan.DescriptorSet]map[uint32]vulkan.DescriptorBufferInfo{},
			readOnly: map[vulkan.CommandBuffer]bindingSet{}, sets: map[vulkan.CommandBuffer]vulkan.DescriptorSet{},
		}
	}
}

type bindingSet map[uint32]bool

// wrongDevice follows the bindings that are only read from a module to a command buffer.
type wrongDevice struct {
	word uint32

	mu         sync.Mutex
	sound      int // the dispatches that are still to be so
	ofModule   map[vulkan.ShaderModule]bindingSet
	ofPipeline map[vulkan.Pipeline]bindingSet
	readOnly   map[vulkan.CommandBuffer]bindingSet
	sets       map[vulkan.CommandBuffer]vulkan.DescriptorSet
	views      map[vulkan.DescriptorSet]map[uint32]vulkan.DescriptorBufferInfo
}

func (*wrongDevice) WrapInstance(*vulkan.InstanceCalls) {}

func (w *wrongDevice) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *wrongDevice) WrapDevice(calls *vulkan.DeviceCalls) {
	driver := *calls
	calls.CreateShaderModule = func(d vulkan.Device, info *vulkan.ShaderModuleCreateInfo, a unsafe.Pointer, m *vulkan.ShaderModule) vulkan.Result {
		defer w.locked(func() { w.ofModule[*m] = readOnlyBindings(unsafe.Slice(info.PCode, info.CodeSize/4)) })
		return driver.CreateShaderModule(d, info, a, m)
	}
	calls.CreateComputePipelines = func(d vulkan.Device, c vulkan.PipelineCache, n uint32, info *vulkan.ComputePipelineCreateInfo, a unsafe.Pointer, p *vulkan.Pipeline) vulkan.Result {
		defer w.locked(func() { w.ofPipeline[*p] = w.ofModule[info.Stage.Module] })
		return driver.CreateComputePipelines(d, c, n, info, a, p)
	}
	calls.UpdateDescriptorSets = func(d vulkan.Device, n uint32, writes *vulkan.WriteDescriptorSet, copyCount uint32, copies unsafe.Pointer) {
		driver.UpdateDescriptorSets(d, n, writes, copyCount, copies)
		views := map[uint32]vulkan.DescriptorBufferInfo{}
		for _, write := range unsafe.Slice(writes, n) {
			if write.DescriptorType == vulkan.DescriptorTypeStorageBuffer {
				views[write.DstBinding] = *write.PBufferInfo
			}
		}
		w.locked(func() { w.views[writes.DstSet] = views })
	}
	calls.CmdBindPipeline = func(c vulkan.CommandBuffer, point vulkan.PipelineBindPoint, p vulkan.Pipeline) {
		driver.CmdBindPipeline(c, point, p)
		w.locked(func() { w.readOnly[c] = w.ofPipeline[p] })
	}
	calls.CmdBindDescriptorSets = func(c vulkan.CommandBuffer, point vulkan.PipelineBindPoint, l vulkan.PipelineLayout, first, n uint32, set *vulkan.DescriptorSet, offsetCount uint32, offsets *uint32) {
		driver.CmdBindDescriptorSets(c, point, l, first, n, set, offsetCount, offsets)
		w.locked(func() { w.sets[c] = *set })
	}
	calls.CmdDispatch = func(c vulkan.CommandBuffer, x, y, z uint32) {
		w.locked(func() {
			if w.sound--; w.sound >= 0 {
				driver.CmdDispatch(c, x, y, z)
				return
			}
			for binding, view := range w.views[w.sets[c]] {
				if !w.readOnly[c][binding] && view.Range >= 4 {
					driver.CmdFillBuffer(c, view.Buffer, view.Offset, view.Range&^3, w.word)
				}
			}
		})
	}
	calls.CmdDispatchIndirect = func(vulkan.CommandBuffer, vulkan.Buffer, uint64) {}
}

// readOnlyBindings are those of which every declaration is marked so.
func readOnlyBindings(code []uint32) bindingSet {
	const headerWords, opDecorate, nonWritable, binding = 5, 71, 24, 33
	numbers, isMarked := map[uint32]uint32{}, map[uint32]bool{}
	for rest := code[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch {
		case rest[0]&0xffff != opDecorate:
		case rest[2] == binding:
			numbers[rest[1]] = rest[3]
		case rest[2] == nonWritable:
			isMarked[rest[1]] = true
		}
	}
	readOnly := bindingSet{}
	for variable, number := range numbers {
		soFar, seen := readOnly[number]
		readOnly[number] = isMarked[variable] && (soFar || !seen)
	}
	return readOnly
}
