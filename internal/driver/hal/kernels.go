package hal

// SlotKind is what a kernel finds at a binding. The values are those of VkDescriptorType.
type SlotKind uint8

// The kinds of slot.
const (
	SamplerSlot SlotKind = iota
	ImageWithSampler
	SampledImage
	StorageImage
	UniformTexels
	StorageTexels
	UniformBuffer
	StorageBuffer
	SlotKinds
)

func (k SlotKind) String() string {
	return [...]string{
		"sampler", "image with a sampler", "sampled image", "storage image", "uniform texel buffer", "storage texel buffer", "uniform buffer", "storage buffer",
	}[k]
}

// HasSampler reports whether its descriptors have one.
func (k SlotKind) HasSampler() bool { return k <= ImageWithSampler }

// HasImage reports whether they are of an image.
func (k SlotKind) HasImage() bool { return k >= ImageWithSampler && k <= StorageImage }

// HasTexels reports whether they are of a buffer that is seen in a format.
func (k SlotKind) HasTexels() bool { return k == UniformTexels || k == StorageTexels }

// Slot is a binding of a kernel.
type Slot struct {
	Set, Binding uint32
	Kind         SlotKind
	Shape        Shape // of an image
	Count        int   // of its descriptors
}

// Descriptor is what one element of a slot is given.
type Descriptor struct {
	Region
	Format  *Format // of texels in a buffer
	Sampler Sampler
}

// Shaders says what modules a device takes.
type Shaders struct {
	Version                  uint32          // the newest of SPIR-V, as in a module's header
	Capabilities, Extensions map[string]bool // by their names in SPIR-V
	// ZeroesShared says that shared memory may have an initial value.
	ZeroesShared bool
	// MostSubgroups bounds those of a workgroup that asks for their size. Zero means no bound.
	MostSubgroups int
	// A texel buffer counts as an image of its kind.
	MostSets, MostSamplers, MostSampledImages, MostStorageImages int
	MostTexels, TexelAlignment                                   int64
}

// PipelineSpec describes a compute pipeline.
type PipelineSpec struct {
	Name         string // for debuggers
	Code         []uint32
	Entry        string
	Slots        []Slot // by set
	PushBytes    int
	Constants    map[uint32]uint32
	SubgroupSize int // if not zero, subgroups are full and of this size, which the device offers
}

// Pipeline is a compiled kernel.
type Pipeline interface {
	// Statistics needs the feature of that name.
	Statistics() (Statistics, error)
	Free()
}

// Statistics converts to vk.Statistics, which describes the fields.
type Statistics struct {
	Spills, Registers, SharedBytes, Instructions, SubgroupSize int
	Figures                                                    map[string]float64
}
