package hal

import (
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Number is what a kernel sees in a texel's channels.
type Number string

// The kinds of number.
const (
	Floats   Number = "floats"
	Signed   Number = "signed integers"
	Unsigned Number = "unsigned integers"
)

// Format is that of a texel.
type Format struct {
	Name   string // as in GLSL
	Bytes  int64
	Number Number
	Vulkan vulkan.Format
}

// Formats start with those that SPIR-V can name, in the order of its numbers from 1.
var Formats = []*Format{
	{"rgba32f", 16, Floats, vulkan.FormatR32g32b32a32Sfloat}, {"rgba16f", 8, Floats, vulkan.FormatR16g16b16a16Sfloat},
	{"r32f", 4, Floats, vulkan.FormatR32Sfloat}, {"rgba8", 4, Floats, vulkan.FormatR8g8b8a8Unorm},
	{"rgba8_snorm", 4, Floats, vulkan.FormatR8g8b8a8Snorm}, {"rg32f", 8, Floats, vulkan.FormatR32g32Sfloat},
	{"rg16f", 4, Floats, vulkan.FormatR16g16Sfloat}, {"r11f_g11f_b10f", 4, Floats, vulkan.FormatB10g11r11UfloatPack32},
	{"r16f", 2, Floats, vulkan.FormatR16Sfloat}, {"rgba16", 8, Floats, vulkan.FormatR16g16b16a16Unorm},
	{"rgb10_a2", 4, Floats, vulkan.FormatA2b10g10r10UnormPack32}, {"rg16", 4, Floats, vulkan.FormatR16g16Unorm},
	{"rg8", 2, Floats, vulkan.FormatR8g8Unorm}, {"r16", 2, Floats, vulkan.FormatR16Unorm},
	{"r8", 1, Floats, vulkan.FormatR8Unorm}, {"rgba16_snorm", 8, Floats, vulkan.FormatR16g16b16a16Snorm},
	{"rg16_snorm", 4, Floats, vulkan.FormatR16g16Snorm}, {"rg8_snorm", 2, Floats, vulkan.FormatR8g8Snorm},
	{"r16_snorm", 2, Floats, vulkan.FormatR16Snorm}, {"r8_snorm", 1, Floats, vulkan.FormatR8Snorm},
	{"rgba32i", 16, Signed, vulkan.FormatR32g32b32a32Sint}, {"rgba16i", 8, Signed, vulkan.FormatR16g16b16a16Sint},
	{"rgba8i", 4, Signed, vulkan.FormatR8g8b8a8Sint}, {"r32i", 4, Signed, vulkan.FormatR32Sint},
	{"rg32i", 8, Signed, vulkan.FormatR32g32Sint}, {"rg16i", 4, Signed, vulkan.FormatR16g16Sint},
	{"rg8i", 2, Signed, vulkan.FormatR8g8Sint}, {"r16i", 2, Signed, vulkan.FormatR16Sint},
	{"r8i", 1, Signed, vulkan.FormatR8Sint}, {"rgba32ui", 16, Unsigned, vulkan.FormatR32g32b32a32Uint},
	{"rgba16ui", 8, Unsigned, vulkan.FormatR16g16b16a16Uint}, {"rgba8ui", 4, Unsigned, vulkan.FormatR8g8b8a8Uint},
	{"r32ui", 4, Unsigned, vulkan.FormatR32Uint}, {"rgb10_a2ui", 4, Unsigned, vulkan.FormatA2b10g10r10UintPack32},
	{"rg32ui", 8, Unsigned, vulkan.FormatR32g32Uint}, {"rg16ui", 4, Unsigned, vulkan.FormatR16g16Uint},
	{"rg8ui", 2, Unsigned, vulkan.FormatR8g8Uint}, {"r16ui", 2, Unsigned, vulkan.FormatR16Uint},
	{"r8ui", 1, Unsigned, vulkan.FormatR8Uint},

	{"bgra8", 4, Floats, vulkan.FormatB8g8r8a8Unorm},
	{"rgba8_srgb", 4, Floats, vulkan.FormatR8g8b8a8Srgb}, {"bgra8_srgb", 4, Floats, vulkan.FormatB8g8r8a8Srgb},
}

// FormatsInSPIRV counts those at the start of Formats.
const FormatsInSPIRV = 39

// FormatNamed finds one of Formats.
func FormatNamed(name string) (*Format, error) {
	if i := slices.IndexFunc(Formats, func(f *Format) bool { return f.Name == name }); i >= 0 {
		return Formats[i], nil
	}
	return nil, fmt.Errorf("%q is not a format: they have GLSL's names, such as rgba8, r32f and rg16ui", name)
}

// Abilities are what a device can do with a format.
type Abilities struct {
	// Binds is by the kind of slot.
	Binds [SlotKinds]bool
	// Filters says that samplers may interpolate.
	Filters bool
}

// Shape is how a kernel sees an image. The values are those of VkImageViewType.
type Shape uint8

// The shapes.
const (
	Line Shape = iota
	Plane
	Volume
	Cube
	Lines
	Planes
	Cubes
)

func (s Shape) String() string {
	return [...]string{"a 1D image", "a 2D image", "a 3D image", "a cube, of six square layers", "layers of 1D", "layers of 2D", "cubes, of six square layers each"}[s]
}

// CubeFaces are the layers in a cube.
const CubeFaces = 6

// ImageSpec describes an image. Its bytes are its texels without gaps: along x, then y, then z or the layers.
type ImageSpec struct {
	Format *Format
	Axes   int
	Size   [3]int // 1 past the axes
	Layers int
}

// Bytes counts those of the texels.
func (s *ImageSpec) Bytes() int64 {
	return s.Format.Bytes * int64(s.Size[0]) * int64(s.Size[1]) * int64(s.Size[2]) * int64(s.Layers)
}

// Has reports whether a kernel may see the image in a shape.
func (s *ImageSpec) Has(shape Shape) bool {
	switch shape {
	case Line, Plane, Volume:
		return s.Axes == int(shape-Line)+1 && s.Layers == 1
	case Lines, Planes:
		return s.Axes == int(shape-Lines)+1
	}
	return s.Axes == 2 && s.Size[0] == s.Size[1] && s.Layers%CubeFaces == 0 && (shape == Cubes || s.Layers == CubeFaces)
}

func (s *ImageSpec) String() string {
	text := fmt.Sprint(s.Size[0])
	for _, n := range s.Size[1:s.Axes] {
		text += fmt.Sprint("×", n)
	}
	if text += " " + s.Format.Name; s.Layers > 1 {
		text += fmt.Sprintf(" in %d layers", s.Layers)
	}
	return text
}

// ImageBlock is an image as a block of its bytes, which is never mapped. Commands of the compute queue copy whole texels
// of it, between images only the same texels of equal specs. They zero only all of it, and that must come first.
type ImageBlock interface {
	Block
	Spec() *ImageSpec
}

// IsImage reports whether the region is of an ImageBlock.
func (r Region) IsImage() bool {
	_, is := r.Block.(ImageBlock)
	return is
}

// Images is what a device does with them.
type Images interface {
	Abilities(*Format) Abilities
	// ImageRoom is the bytes of a block that an image takes, wherever they start. It refuses a spec that the device lacks.
	ImageRoom(*ImageSpec) (int64, error)
	// NewImage makes one in that much of a DeviceLocal block. Freeing it leaves the block.
	NewImage(spec *ImageSpec, in Region) (ImageBlock, error)
}

// Sampler says how a kernel reads between and beyond texels.
type Sampler struct {
	Linear bool
	Edge   Edge
}

// Edge is what lies beyond an image.
type Edge uint8

// The edges.
const (
	Clamped Edge = iota
	Repeated
	Mirrored
	Zeroed
	Edges
)
