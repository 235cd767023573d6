package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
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
	compiler               *Compiler
	key, name              string
	module                 *spirv.Module
	constants              map[uint32]uint32
	subgroupSize           int
	isGenerated, isBuiltIn bool
	checking               checking
	doubts                 sync.Map // that were logged
	matching               sync.Map // the types of parameters and blocks that passed the check

	turn     chan struct{} // with room for the one who compiles
	compiled hal.Pipeline
	ready    atomic.Bool // compiled is set, and will not change

	statistics atomic.Pointer[vk.Statistics]
}

// Load checks a shader against the device. Equal shaders give the same kernel.
func (c *Compiler) Load(s Shader) (*Kernel, error) { return c.load(s, lenient) }

// LoadFromGo is Load for a kernel that scoria gen made, whose wrapper has checked what it is given.
func (c *Compiler) LoadFromGo(s Shader) (*Kernel, error) { return c.load(s, trusted) }

// LoadStrictly is Load for a kernel that refuses what it would doubt. It has its own name, and its constants are any Go numbers.
func (c *Compiler) LoadStrictly(s Shader, constants map[uint32]any) (_ *Kernel, err error) {
	if len(constants) > 0 {
		name := cmp.Or(s.Name, fmt.Sprintf("%.4x", c.kernels.digest(s.SPIRV)))
		if s.SPIRV, err = spirv.Specialize(s.SPIRV, constants); err != nil {
			return nil, (&Kernel{name: name}).Wrap(err)
		}
	}
	return c.load(s, strict)
}

func (c *Compiler) load(s Shader, checking checking) (*Kernel, error) {
	key := appendKey(make([]byte, 0, 512), c.kernels.digest(s.SPIRV), s)
	if checking != lenient {
		key = append(append(key, 0, byte(checking)), s.Name...)
	}
	if k := c.kernels.find(key); k != nil {
		return k, nil
	}
	k, err := c.newKernel(key, s)
	if err != nil {
		return nil, err
	}
	if k.isBuiltIn, k.checking = shaders.IsBuiltIn(s.SPIRV), checking; k.isBuiltIn && checking == lenient {
		k.checking = trusted
	}
	if err := k.doubtModule(); err != nil {
		return nil, k.Wrap(err)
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
		err = cmp.Or(checkCapabilities(k.module, c.shaders), checkLimits(k.module, c.info.Limits, c.shaders),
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

// IsBuiltIn is true of the kernels of operations.
func (k *Kernel) IsBuiltIn() bool { return k.isBuiltIn }

// Name is the shader's, or else the start of its digest.
func (k *Kernel) Name() string { return k.name }

// Module must not be changed.
func (k *Kernel) Module() *spirv.Module { return k.module }

// Pipeline is for a kernel that has been compiled.
func (k *Kernel) Pipeline() hal.Pipeline { return k.compiled }

// Wrap names the kernel in an error.
func (k *Kernel) Wrap(err error) error { return fmt.Errorf("pipeline: kernel %s: %w", k.name, err) }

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
		spec.Slots = append(spec.Slots, b.Slot)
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
