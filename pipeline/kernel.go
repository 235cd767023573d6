package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/vk"
)

// Shader is a compute module and its specialization.
type Shader struct {
	// Name appears in errors.
	Name  string
	SPIRV []byte
	// Entry may be empty if the module has one compute entry point.
	Entry string
	// Constants are 32-bit specialization constants, by id.
	Constants map[uint32]uint32
	// SubgroupSize asks for full subgroups of one size, which divides the workgroup's size in x and is
	// among those of [vk.Limits]. Zero leaves it to the driver, or with cooperative matrices means the default size.
	SubgroupSize int
}

// Kernel is a shader that was checked against a device. It is compiled when a
// program first needs it, and lives as long as the device.
type Kernel struct {
	runtime      *Runtime
	key, name    string
	module       *spirv.Module
	constants    map[uint32]uint32
	subgroupSize int
	matching     sync.Map // the parameter types that passed the check

	mu       sync.Mutex
	compiled hal.Pipeline
	ready    atomic.Bool // compiled is set, and will not change

	statistics atomic.Pointer[vk.Statistics]
}

// Load checks a shader against the device. Equal shaders give the same kernel.
func (rt *Runtime) Load(s Shader) (*Kernel, error) {
	if err := rt.Err(); err != nil {
		return nil, err
	}
	key := rt.kernels.appendKey(make([]byte, 0, 512), s)
	if k := rt.kernels.find(key); k != nil {
		return k, nil
	}
	k := &Kernel{runtime: rt, key: string(key), constants: maps.Clone(s.Constants)}
	k.name = cmp.Or(s.Name, fmt.Sprintf("%.4x", k.key))
	var err error
	if k.module, err = spirv.Reflect(s.SPIRV, s.Entry, s.Constants); err == nil {
		if k.subgroupSize = s.SubgroupSize; s.SubgroupSize == 0 && slices.Contains(k.module.Capabilities, "CooperativeMatrixKHR") {
			k.subgroupSize = rt.info.Limits.SubgroupSize
		}
		err = cmp.Or(checkCapabilities(k.module, rt.shaders), checkLimits(k.module, rt.info.Limits),
			checkSubgroups(k.module.LocalSize, k.subgroupSize, rt.info.Limits, rt.shaders.MostSubgroups))
	}
	if err != nil {
		return nil, k.wrap(err)
	}
	return rt.kernels.add(k), nil
}

// checkLoaded is for what a failed [Recorder.Load] returns, which a body goes on to use.
func (k *Kernel) checkLoaded() error {
	if k == nil || k.runtime == nil {
		return errors.New("pipeline: the kernel is nil or did not come from Load")
	}
	return nil
}

func (k *Kernel) wrap(err error) error { return fmt.Errorf("pipeline: kernel %s: %w", k.name, err) }

func checkCapabilities(m *spirv.Module, device hal.Shaders) error {
	if v, newest := m.Version, device.Version; v > newest {
		return fmt.Errorf("it is SPIR-V %d.%d, and the device takes up to %d.%d: compile it with --target-env=vulkan1.2", v>>16, v>>8&0xff, newest>>16, newest>>8&0xff)
	}
	for _, c := range m.Capabilities {
		if c == "PhysicalStorageBufferAddresses" {
			return errors.New("it uses buffer device addresses, which hide what it touches; bind its buffers")
		} else if !device.Capabilities[c] {
			return fmt.Errorf("it needs the SPIR-V capability %s, which is not enabled on this device", c)
		}
	}
	return nil
}

func checkLimits(m *spirv.Module, l vk.Limits) error {
	uniforms := 0
	for _, b := range m.Bindings {
		if b.Uniform {
			uniforms++
		}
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
		{"storage buffers", len(m.Bindings) - uniforms, l.StorageBindings},
		{"uniform buffers", uniforms, l.UniformBindings},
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

// compile does nothing the second time. A failure is not remembered, because it may pass.
func (k *Kernel) compile() (err error) {
	rt := k.runtime
	rt.compiling.RLock()
	defer rt.compiling.RUnlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := rt.Err(); err != nil {
		return err
	}
	if k.compiled != nil {
		return nil
	}
	defer rt.trace("compile "+k.name, clock.Now())
	spec := hal.PipelineSpec{
		Name: k.name, Code: k.module.Words, Entry: k.module.Entry, PushBytes: k.module.PushBytes, Constants: k.constants,
		SubgroupSize: k.subgroupSize,
	}
	for _, b := range k.module.Bindings {
		spec.Slots = append(spec.Slots, hal.Slot{Binding: b.Number, Uniform: b.Uniform})
	}
	if k.compiled, err = rt.driver.NewPipeline(spec); err != nil {
		return k.wrap(err)
	}
	k.ready.Store(true)
	rt.cache.noteCompilation()
	return nil
}

// compileAll compiles the kernels of some steps, one on each processor at a time.
func compileAll(ctx context.Context, steps []step) error {
	missing := map[*Kernel]bool{}
	for _, s := range steps {
		if s.kernel != nil && !s.kernel.ready.Load() {
			missing[s.kernel] = true
		}
	}
	errs := make([]error, len(missing))
	processors := make(chan struct{}, runtime.GOMAXPROCS(0))
	var all sync.WaitGroup
	for i, k := range slices.Collect(maps.Keys(missing)) {
		processors <- struct{}{}
		all.Go(func() {
			if errs[i] = ctx.Err(); errs[i] == nil {
				errs[i] = k.compile()
			}
			<-processors
		})
	}
	all.Wait()
	return cmp.Or(errs...)
}
