package pipeline

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/pipeline/internal/spirv"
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
}

// Kernel is a shader that was checked against a device. It is compiled when a
// program first needs it, and lives as long as the device.
type Kernel struct {
	runtime   *Runtime
	name      string
	module    *spirv.Module
	constants map[uint32]uint32
	matching  sync.Map // the parameter types that passed the check

	mu       sync.Mutex
	compiled hal.Pipeline
}

type kernelKey struct {
	code             [sha256.Size]byte
	entry, constants string
}

// Load checks a shader against the device. Equal shaders give the same kernel.
func (rt *Runtime) Load(s Shader) (*Kernel, error) {
	key := kernelKey{sha256.Sum256(s.SPIRV), s.Entry, fmt.Sprint(s.Constants)}
	if k, ok := rt.kernels.Load(key); ok {
		return k.(*Kernel), nil
	}
	k := &Kernel{runtime: rt, name: cmp.Or(s.Name, fmt.Sprintf("%x", key.code[:4])), constants: maps.Clone(s.Constants)}
	var err error
	if k.module, err = spirv.Reflect(s.SPIRV, s.Entry, s.Constants); err == nil {
		err = cmp.Or(checkCapabilities(k.module, rt.info.Features), checkLimits(k.module, rt.info.Limits))
	}
	if err != nil {
		return nil, k.wrap(err)
	}
	first, _ := rt.kernels.LoadOrStore(key, k)
	return first.(*Kernel), nil
}

func (k *Kernel) wrap(err error) error { return fmt.Errorf("pipeline: kernel %s: %w", k.name, err) }

const cooperativeMatrixCapability = 6022

func checkCapabilities(m *spirv.Module, f vk.Features) error {
	type need struct {
		name string
		met  bool
	}
	needs := map[uint32]need{
		0: {"matrices", true}, 1: {"shaders", true}, 61: {"subgroups", true},
		9: {"float16", f.Float16}, 10: {"float64", f.Float64},
		11: {"int64", f.Int64}, 22: {"int16", f.Int16}, 39: {"int8", f.Int8},
		62: {"subgroup votes", f.SubgroupVote}, 63: {"subgroup arithmetic", f.SubgroupArithmetic},
		64: {"subgroup ballots", f.SubgroupBallot}, 65: {"subgroup shuffles", f.SubgroupShuffle},
		4433: {"16-bit storage", f.Storage16}, 4448: {"8-bit storage", f.Storage8},
		5345: {"the Vulkan memory model", f.MemoryModel}, 5346: {"the Vulkan memory model", f.MemoryModel},
		6016: {"integer dot products", f.IntegerDot}, 6017: {"integer dot products", f.IntegerDot},
		6018: {"integer dot products", f.IntegerDot}, 6019: {"integer dot products", f.IntegerDot},
		5347:                        {"buffer device addresses", false},
		cooperativeMatrixCapability: {"cooperative matrices", len(f.MatrixShapes) > 0},
	}
	for _, c := range m.Capabilities {
		if n := needs[c]; !n.met {
			return fmt.Errorf("it needs %s, which is not enabled on this device", cmp.Or(n.name, fmt.Sprint("SPIR-V capability ", c)))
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
		{"storage buffers", len(m.Bindings) - uniforms, l.StorageBindings},
		{"uniform buffers", uniforms, l.UniformBindings},
	} {
		if c.need > c.have {
			return fmt.Errorf("it needs %d %s, and the device allows %d", c.need, c.what, c.have)
		}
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
	if rt.closed {
		return errDeviceClosed
	}
	if k.compiled != nil {
		return nil
	}
	spec := hal.PipelineSpec{
		Name: k.name, Code: k.module.Words, Entry: k.module.Entry, PushBytes: k.module.PushBytes, Constants: k.constants,
		FullSubgroups: slices.Contains(k.module.Capabilities, cooperativeMatrixCapability),
	}
	for _, b := range k.module.Bindings {
		spec.Slots = append(spec.Slots, hal.Slot{Binding: b.Number, Uniform: b.Uniform})
	}
	if k.compiled, err = rt.driver.NewPipeline(spec); err != nil {
		return k.wrap(err)
	}
	return nil
}

// compileAll compiles the kernels of some steps in parallel.
func compileAll(steps []step) error {
	var kernels []*Kernel
	for _, s := range steps {
		if s.kernel != nil && !slices.Contains(kernels, s.kernel) {
			kernels = append(kernels, s.kernel)
		}
	}
	errs := make([]error, len(kernels))
	var all sync.WaitGroup
	for i, k := range kernels {
		if i == len(kernels)-1 {
			errs[i] = k.compile()
		} else {
			all.Go(func() { errs[i] = k.compile() })
		}
	}
	all.Wait()
	return cmp.Or(errs...)
}
