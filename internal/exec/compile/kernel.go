package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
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

// Shader mirrors pipeline.Shader.
type Shader struct {
	Name         string
	SPIRV        []byte
	Entry        string
	Constants    map[uint32]uint32
	SubgroupSize int
}

// Kernel is what pipeline.Kernel is made of.
type Kernel struct {
	compiler     *Compiler
	key, name    string
	module       *spirv.Module
	constants    map[uint32]uint32
	subgroupSize int
	isGenerated  bool
	matching     sync.Map // the parameter types that passed the check

	turn     chan struct{} // with room for the one who compiles
	compiled hal.Pipeline
	ready    atomic.Bool // compiled is set, and will not change

	statistics atomic.Pointer[vk.Statistics]
}

// Load checks a shader against the device. Equal shaders give the same kernel.
func (c *Compiler) Load(s Shader) (*Kernel, error) {
	key := appendKey(make([]byte, 0, 512), c.kernels.digest(s.SPIRV), s)
	if k := c.kernels.find(key); k != nil {
		return k, nil
	}
	k, err := c.newKernel(key, s)
	if err != nil {
		return nil, err
	}
	return c.kernels.add(k), nil
}

func (c *Compiler) newKernel(key []byte, s Shader) (*Kernel, error) {
	k := &Kernel{compiler: c, turn: make(chan struct{}, 1), key: string(key), constants: maps.Clone(s.Constants)}
	k.name = cmp.Or(s.Name, fmt.Sprintf("%.4x", k.key))
	var err error
	if k.module, err = spirv.Reflect(s.SPIRV, s.Entry, s.Constants); err == nil {
		if k.subgroupSize = s.SubgroupSize; s.SubgroupSize == 0 && slices.Contains(k.module.Capabilities, "CooperativeMatrixKHR") {
			k.subgroupSize = c.info.Limits.SubgroupSize
		}
		err = cmp.Or(checkCapabilities(k.module, c.shaders), checkLimits(k.module, c.info.Limits),
			checkSubgroups(k.module.LocalSize, k.subgroupSize, c.info.Limits, c.shaders.MostSubgroups))
	}
	if err != nil {
		return nil, k.Wrap(err)
	}
	return k, nil
}

// CheckLoaded is for what a failed load returns, which a body goes on to use.
func (k *Kernel) CheckLoaded() error {
	if k == nil || k.compiler == nil {
		return errors.New("pipeline: the kernel is nil or did not come from Load")
	}
	return nil
}

// IsOf reports whether a compiler loaded the kernel.
func (k *Kernel) IsOf(c *Compiler) bool { return k != nil && k.compiler == c }

// Name is the shader's, or else the start of its digest.
func (k *Kernel) Name() string { return k.name }

// Module must not be changed.
func (k *Kernel) Module() *spirv.Module { return k.module }

// Pipeline is for a kernel that has been compiled.
func (k *Kernel) Pipeline() hal.Pipeline { return k.compiled }

// Wrap names the kernel in an error.
func (k *Kernel) Wrap(err error) error { return fmt.Errorf("pipeline: kernel %s: %w", k.name, err) }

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
func (k *Kernel) compile(ctx context.Context) error {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil || k.ready.Load() {
		return err
	}
	start := clock.Now()
	if err := k.compiler.useDriver(k.askForPipeline); err != nil {
		return err
	}
	k.compiler.compiled(k.name, start)
	return nil
}

func (k *Kernel) askForPipeline() (err error) {
	c := k.compiler
	spec := hal.PipelineSpec{
		Name: k.name, Code: k.module.Words, Entry: k.module.Entry, PushBytes: k.module.PushBytes, Constants: k.constants,
		SubgroupSize: k.subgroupSize,
	}
	for _, b := range k.module.Bindings {
		spec.Slots = append(spec.Slots, hal.Slot{Binding: b.Number, Uniform: b.Uniform})
	}
	if k.compiled, err = c.driver.NewPipeline(spec); err != nil {
		return k.Wrap(err)
	}
	if k.ready.Store(true); k.isGenerated {
		c.freeWithKernel(k)
	}
	c.cache.noteCompilation()
	return nil
}

// All compiles kernels, one on each processor at a time. If the context ends first, those that were begun are finished unwatched.
func All(ctx context.Context, kernels iter.Seq[*Kernel]) error {
	missing := map[*Kernel]bool{}
	for k := range kernels {
		if !k.ready.Load() {
			missing[k] = true
		}
	}
	results, processors := make(chan error, len(missing)), make(chan struct{}, runtime.GOMAXPROCS(0))
	for k := range missing {
		go func() {
			processors <- struct{}{}
			results <- k.compile(ctx)
			<-processors
		}()
	}
	var first error
	for range missing {
		select {
		case err := <-results:
			first = cmp.Or(first, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return first
}
