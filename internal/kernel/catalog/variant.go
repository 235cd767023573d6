// Package catalog chooses among the built-in kernels that can do one job, and finds the fastest by measuring.
//
// Each family of kernels has a package beside this one, with its table and a tile type of its own.
package catalog

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Tile is how a kernel shares out its work: a struct of ints. Those that are not zero go into the kernel's name, in order.
type Tile interface {
	comparable
	// Workgroup is the invocations in one, or zero if they depend on the device or the problem.
	Workgroup() int
}

// Variant is one kernel of a family: a shader and its tile.
type Variant[T Tile] struct {
	// Shader names its module. In a family whose kernels are generated, it is only a name.
	Shader string
	Needs  Ability
	// Only is the kind of device that takes it unasked, if not both. Any device that can may run it.
	Only Kind
	Tile T
	// Formerly has the names, between spaces, of released kernels that this one replaces. Users' saved choices hold them.
	Formerly string

	sizes string // of the tile, as text
}

// Ability is a set of optional features.
type Ability uint8

// The abilities.
const (
	SubgroupArithmetic Ability = 1 << iota
	SubgroupShuffle
	IntegerDot
	CooperativeMatrix
	Float16
	SubgroupVote
	SubgroupQuad
)

func abilitiesOf(f vk.Features) (all Ability) {
	for bit, has := range [...]bool{f.SubgroupArithmetic, f.SubgroupShuffle, f.IntegerDot, len(f.MatrixShapes) > 0, f.Float16, f.SubgroupVote, f.SubgroupQuad} {
		if has {
			all |= 1 << bit
		}
	}
	return all
}

// Kind tells real GPUs from drivers that run on the CPU.
type Kind uint8

// The kinds.
const (
	GPU Kind = iota + 1
	CPU
)

// Uses tells whether the kernel needs an ability.
func (v Variant[T]) Uses(a Ability) bool { return v.Needs&a != 0 }

// Suits tells whether a device takes the kernel unasked.
func (v Variant[T]) Suits(device vk.Info) bool {
	return v.Only == 0 || (v.Only == CPU) == (device.Type == vk.Software)
}

// RunsOn tells whether a device has the kernel's features, and room for its workgroup.
func (v Variant[T]) RunsOn(device vk.Info) bool {
	return v.Needs&^abilitiesOf(device.Features) == 0 && v.Tile.Workgroup() <= MostInvocations(device)
}

// String names the variant in profiles and in saved choices.
func (v Variant[T]) String() string {
	if v.sizes == "" {
		v.sizes = sizesOf(v.Tile)
	}
	return v.Shader + "/" + v.sizes
}

func sizesOf[T Tile](tile T) string {
	var sizes []string
	for _, field := range reflect.ValueOf(tile).Fields() {
		if n := field.Int(); n != 0 {
			sizes = append(sizes, strconv.FormatInt(n, 10))
		}
	}
	return strings.Join(sizes, "x")
}

// IsNamed tells whether a name is the variant's, or was that of a kernel which it replaces.
func (v Variant[T]) IsNamed(name string) bool {
	return name != "" && (v.String() == name || slices.Contains(strings.Fields(v.Formerly), name))
}

// Specialized takes the constants in the order of their ids.
func (v Variant[T]) Specialized(values ...int) pipeline.Shader {
	constants := make(map[uint32]uint32, len(values))
	for id, value := range values {
		constants[uint32(id)] = uint32(value)
	}
	return pipeline.Shader{Name: v.String(), SPIRV: shaders.SPIRV(v.Shader), Constants: constants}
}

// Load loads what Specialized gives.
func (v Variant[T]) Load(r *pipeline.Recorder, values ...int) *pipeline.Kernel {
	return r.Load(v.Specialized(values...))
}

// Flat is the tile of a kernel whose invocations each take one item.
type Flat struct{ Invocations int }

// Workgroup implements [Tile].
func (t Flat) Workgroup() int { return t.Invocations }
