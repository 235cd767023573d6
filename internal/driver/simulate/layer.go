// Package simulate makes a real driver look like another device, for tests.
//
// A software driver has one memory type and one queue, so alone it forgives a
// missing copy, flush or semaphore. Under this layer kernels still really run,
// but such mistakes give wrong answers or are reported. It covers the part of
// Vulkan that package vk uses: timeline semaphores, and no fences.
package simulate

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const maxHeaps = 16

// Counts are measured at the driver's boundary, since the device was opened.
type Counts struct {
	LiveObjects     int // of every sort, from the instance down; zero once the device is closed
	Allocations     int // that succeeded, whether freed since or not
	LiveAllocations int
	Imports         int // that succeeded; they count as allocations, but in no heap
	HeapBytes       [maxHeaps]int64
	PeakHeapBytes   [maxHeaps]int64
	ComputeSubmits  int
	HeldSubmits     int // that have not run yet
	TransferSubmits int // to a family that cannot compute
}

// Layer implements hal.Layer for one opened device. Its methods may be called from any goroutine.
type Layer struct {
	layout Layout
	report func(misuse string)
	decide atomic.Pointer[func(call string) vulkan.Result]
	live   atomic.Int64

	// What lies below the layer. These are constant once the device is open.
	instance   vulkan.InstanceCalls
	driver     vulkan.DeviceCalls
	device     vulkan.Device
	realFamily uint32
	realTypes  uint32                      // a bit for each coherent one
	limits     vulkan.PhysicalDeviceLimits // as presented

	mu          sync.Mutex // also guards the one real queue
	counts      Counts
	budgets     [maxHeaps]int64
	overstated  [maxHeaps]int64
	occupied    [maxHeaps]int64
	allocations map[vulkan.DeviceMemory]*allocation
	buffers     map[any]*sharing // and images
	views       map[any]any      // what each is of
	sets        map[vulkan.DescriptorSet][]any
	setLayouts  map[vulkan.DescriptorSetLayout]descriptors
	setPools    map[vulkan.DescriptorPool]*descriptorPool
	pools       map[vulkan.CommandPool]*commandPool
	recordings  map[vulkan.CommandBuffer]*recording
	held        []*submission // oldest first
	timelines   map[vulkan.Semaphore]*timeline
	modules     map[vulkan.ShaderModule][]uint32
	kernels     map[vulkan.Pipeline]*kernel
	used        []Kernel
	lost        bool
}

// New returns a layer that presents the layout. It calls report, which must not
// call the device or the layer, for each use that such a device would not allow.
func New(layout Layout, report func(misuse string)) *Layer {
	l := &Layer{
		layout:      layout,
		report:      report,
		allocations: map[vulkan.DeviceMemory]*allocation{},
		buffers:     map[any]*sharing{},
		views:       map[any]any{},
		sets:        map[vulkan.DescriptorSet][]any{},
		setLayouts:  map[vulkan.DescriptorSetLayout]descriptors{},
		setPools:    map[vulkan.DescriptorPool]*descriptorPool{},
		pools:       map[vulkan.CommandPool]*commandPool{},
		recordings:  map[vulkan.CommandBuffer]*recording{},
		timelines:   map[vulkan.Semaphore]*timeline{},
		modules:     map[vulkan.ShaderModule][]uint32{},
		kernels:     map[vulkan.Pipeline]*kernel{},
	}
	for i, heap := range layout.Heaps {
		l.budgets[i] = heap.Bytes
	}
	return l
}

// Install puts the layer between vk and the driver.
func (l *Layer) Install(config *hal.Config) {
	config.Layer = l
	// Lavapipe takes shared memory from the heap, and so has as much as any card, whatever it reports.
	if receive := config.OnMessage; receive != nil && l.layout.Chip != nil {
		config.OnMessage = func(message string) {
			if !strings.Contains(message, "maxComputeSharedMemorySize") {
				receive(message)
			}
		}
	}
}

// WrapLoader implements hal.LoaderLayer.
func (l *Layer) WrapLoader(calls *vulkan.GlobalCalls) {
	calls.Tally(&l.live)
	calls.Intercept(l.injectFailure)
}

// WrapInstance implements hal.Layer.
func (l *Layer) WrapInstance(calls *vulkan.InstanceCalls) {
	l.instance = *calls
	l.wrapDescription(calls)
	calls.CreateDevice = l.createDevice
	calls.Tally(&l.live)
	calls.Intercept(l.injectFailure)
}

// WrapDevice implements hal.Layer.
func (l *Layer) WrapDevice(calls *vulkan.DeviceCalls) {
	l.driver = *calls
	l.wrapMemory(calls)
	l.wrapBuffers(calls)
	l.wrapImages(calls)
	l.wrapDescriptors(calls)
	l.wrapCommands(calls)
	l.wrapQueues(calls)
	if l.layout.Chip != nil {
		l.wrapKernels(calls)
	}
	calls.Tally(&l.live)
	calls.Intercept(l.injectFailure)
}

// SetBudget moves what VK_EXT_memory_budget reports for a heap, at first its size.
// As on a real device, allocations beyond the budget still succeed.
func (l *Layer) SetBudget(heap int, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.budgets[heap] = bytes
}

// OverstateUsage sets how much VK_EXT_memory_budget adds to the true usage of a heap. That room is still free.
func (l *Layer) OverstateUsage(heap int, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.overstated[heap] = bytes
}

// Occupy sets how much of a heap another process holds. The budget does not show it.
func (l *Layer) Occupy(heap int, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.occupied[heap] = bytes
}

// Counts returns a snapshot.
func (l *Layer) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts
	counts.HeldSubmits, counts.LiveObjects = len(l.held), int(l.live.Load())
	return counts
}

// FailCalls asks decide, on the caller's goroutine, before every call that can fail, those that
// make the instance included. Any answer but Success replaces the call, and nil stops the asking.
// After ErrorDeviceLost no submission ever succeeds.
func (l *Layer) FailCalls(decide func(call string) vulkan.Result) { l.decide.Store(&decide) }

func (l *Layer) injectFailure(call string) vulkan.Result {
	decide := l.decide.Load()
	if decide == nil || *decide == nil {
		return vulkan.Success
	}
	r := (*decide)(call)
	// The caller may now destroy everything, which the healthy driver below allows only when idle.
	if r == vulkan.ErrorDeviceLost || r != vulkan.Success && strings.HasSuffix(call, "WaitIdle") {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lost = l.lost || r == vulkan.ErrorDeviceLost
		l.drainLocked()
	}
	return r
}

func (l *Layer) misuse(format string, arguments ...any) {
	l.report("simulate: " + fmt.Sprintf(format, arguments...))
}
