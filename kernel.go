package scoria

import (
	"cmp"
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

var errNotLoaded = errors.New("scoria: the kernel did not come from Load")

// Kernel is a compute shader whose push constants are a P.
type Kernel[P any] struct {
	device *Device
	kernel *pipeline.Kernel
}

// Load reads a SPIR-V compute module and checks P against its push constants.
// For a shader that has none, P is struct{}. [LoadWith] has options, and finds more mistakes.
func Load[P any](d *Device, spirv []byte) (*Kernel[P], error) {
	k, err := d.Runtime().Load(pipeline.Shader{SPIRV: spirv})
	return checked[P](d, k, err)
}

// LoadWith is Load with options. Its kernel refuses what one from Load only reports to the logger,
// such as a buffer that the shader would ignore.
func LoadWith[P any](d *Device, spirv []byte, options ...KernelOption) (*Kernel[P], error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	o := kernelOptions{Shader: compile.Shader{SPIRV: spirv}, constants: map[uint32]any{}}
	for _, apply := range options {
		if apply != nil {
			apply(&o)
		}
	}
	k, err := (*run.Engine)(d.runtime).Compiler().LoadStrictly(o.Shader, o.constants)
	return checked[P](d, (*pipeline.Kernel)(k), err)
}

func checked[P any](d *Device, k *pipeline.Kernel, err error) (*Kernel[P], error) {
	if err == nil {
		err = k.CheckParams(*new(P))
	}
	if err != nil {
		return nil, err
	}
	return &Kernel[P]{d, k}, nil
}

// KernelOption is a setting for [LoadWith].
type KernelOption func(*kernelOptions)

type kernelOptions struct {
	compile.Shader
	constants map[uint32]any
}

// WithName names a kernel in errors, plans and profiles.
func WithName(name string) KernelOption { return func(o *kernelOptions) { o.Name = name } }

// WithEntry chooses one of a module's entry points. It is also the kernel's name, unless that has one.
func WithEntry(entry string) KernelOption {
	return func(o *kernelOptions) { o.Entry, o.Name = entry, cmp.Or(o.Name, entry) }
}

// WithConstant sets the specialization constant of an id to a bool or a number. Its type in the shader must be able
// to hold that: an integer exactly, and a float after rounding.
func WithConstant(id uint32, value any) KernelOption {
	return func(o *kernelOptions) { o.constants[id] = value }
}

// WithSubgroupSize asks for full subgroups of one size: see [pipeline.Shader].
func WithSubgroupSize(size int) KernelOption { return func(o *kernelOptions) { o.SubgroupSize = size } }

// Untyped returns the kernel as package pipeline knows it, for its statistics and the counts of an indirect grid.
func (k *Kernel[P]) Untyped() *pipeline.Kernel {
	if k == nil {
		return nil
	}
	return k.kernel
}

// Items is a grid of at least n invocations. The kernel must ignore those past n.
func Items(n int) pipeline.Grid { return pipeline.Items(n) }

// Items2D is a grid of at least so many invocations along x and y.
func Items2D(x, y int) pipeline.Grid { return pipeline.Items2D(x, y) }

// Items3D is a grid of at least so many invocations along x, y and z.
func Items3D(x, y, z int) pipeline.Grid { return pipeline.Items3D(x, y, z) }

// Run runs the kernel with buffers[i] at binding i, and waits for it. See [pipeline.Recorder.Dispatch] for other ways to bind.
func (k *Kernel[P]) Run(ctx context.Context, grid pipeline.Grid, params P, buffers ...memory.View) error {
	if k == nil {
		return errNotLoaded
	}
	return k.device.Do(ctx, func(r *pipeline.Recorder) { k.Dispatch(r, grid, params, buffers...) })
}

// Dispatch records the same as a step of a program.
func (k *Kernel[P]) Dispatch(r *pipeline.Recorder, grid pipeline.Grid, params P, buffers ...memory.View) {
	if k == nil {
		r.Fail(errNotLoaded)
		return
	}
	r.Dispatch(k.kernel, grid, params, buffers...)
}
