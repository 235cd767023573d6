package pipeline

import (
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/vk"
)

// Shader is a compute module and its specialization.
type Shader struct {
	// Name appears in errors.
	Name  string
	SPIRV []byte
	// Entry may be empty if the module has one compute entry point.
	Entry string
	// Constants are 32-bit specialization constants, by id. One that the module lacks is ignored and logged.
	Constants map[uint32]uint32
	// SubgroupSize asks for full subgroups of one size, which divides the workgroup's size in x and is
	// among those of [vk.Limits]. Zero leaves it to the driver, or with cooperative matrices means the default size.
	SubgroupSize int
}

// Kernel is a shader that was checked against a device. It is compiled when a
// program first needs it, and lives as long as the device.
type Kernel compile.Kernel

func (k *Kernel) engine() *compile.Kernel { return (*compile.Kernel)(k) }

// Load checks a shader against the device. Equal shaders give the same kernel.
func (rt *Runtime) Load(s Shader) (*Kernel, error) {
	if err := rt.Err(); err != nil {
		return nil, err
	}
	k, err := rt.engine().Compiler().Load(compile.Shader(s))
	return (*Kernel)(k), err
}

// CheckParams reports whether a value's type has the layout of the kernel's push
// constants: the same numbers at the same offsets. Arrays stand for vectors, and
// fields named _ are padding. A kernel without push constants takes nil or an empty struct.
func (k *Kernel) CheckParams(params any) error { return k.engine().CheckParams(params) }

// Statistics returns what the driver's compiler made of the kernel. It compiles the kernel, unless
// the disk cache remembers the answer, and may be called while recording.
// The error wraps [errors.ErrUnsupported] on a device without the feature of that name.
func (k *Kernel) Statistics() (vk.Statistics, error) { return k.engine().Statistics() }
