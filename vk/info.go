// Package vk finds Vulkan devices and describes what each can do. Importing it loads nothing.
//
// Programs open a device with scoria.Open, and come here to list devices with [Devices],
// to tell errors apart, and to describe an [App] whose device Scoria is to share.
package vk

// DeviceType tells hardware from software.
type DeviceType string

// The device types, best first.
const (
	Discrete   DeviceType = "discrete"
	Integrated DeviceType = "integrated"
	Virtual    DeviceType = "virtual"
	Other      DeviceType = "other"
	Software   DeviceType = "software" // runs on the CPU
)

// Info describes a device.
type Info struct {
	Index      int        `json:"index"` // in the order of Devices, which is best first
	Name       string     `json:"name"`
	Type       DeviceType `json:"type"`
	UUID       string     `json:"uuid"`
	Driver     string     `json:"driver"`
	APIVersion string     `json:"api_version"`
	// Architecture is a short name for the chip's generation, such as rdna3, xe2 or ampere. It is empty if that is not known.
	Architecture string `json:"architecture,omitempty"`
	// Unsuitable says why the device cannot be opened, and other fields may then be missing. It is empty if it can.
	Unsuitable string   `json:"unsuitable,omitempty"`
	Heaps      []Heap   `json:"heaps"`
	Limits     Limits   `json:"limits"`
	Features   Features `json:"features"`
}

// Heap is a pool of physical memory.
type Heap struct {
	Bytes       int64 `json:"bytes"`
	DeviceLocal bool  `json:"device_local"`
	HostVisible bool  `json:"host_visible"`
}

// Limits bound kernels and buffers. Sizes are in bytes.
type Limits struct {
	AllocationBytes     int64  `json:"allocation_bytes"`
	Allocations         int64  `json:"allocations"`
	StorageBindingBytes int64  `json:"storage_binding_bytes"`
	UniformBindingBytes int64  `json:"uniform_binding_bytes"`
	StorageAlignment    int64  `json:"storage_alignment"`
	UniformAlignment    int64  `json:"uniform_alignment"`
	StorageBindings     int    `json:"storage_bindings"`
	UniformBindings     int    `json:"uniform_bindings"`
	SharedBytes         int    `json:"shared_bytes"`
	PushConstantBytes   int    `json:"push_constant_bytes"`
	Invocations         int    `json:"invocations"` // in one workgroup
	WorkgroupSize       [3]int `json:"workgroup_size"`
	WorkgroupCount      [3]int `json:"workgroup_count"`
	SubgroupSize        int    `json:"subgroup_size"`
	// A kernel may ask for any power of two between these. Both are SubgroupSize where there is no choice.
	MinSubgroupSize int `json:"min_subgroup_size"`
	MaxSubgroupSize int `json:"max_subgroup_size"`
	// Registers are the 32-bit ones that an invocation may use in the narrowest subgroup. On Intel's
	// chips a subgroup's total is fixed, so one of twice the width has half. Zero means unknown.
	Registers int `json:"registers"`
	// The workgroups that are resident on one core share these. CoreInvocations is
	// for subgroups of SubgroupSize: narrower ones take a whole place. Zero means unknown.
	CoreRegisters   int `json:"core_registers"`
	CoreSharedBytes int `json:"core_shared_bytes"`
	CoreInvocations int `json:"core_invocations"`
	// Cores counts multiprocessors or compute units. Zero means that the driver does not tell.
	Cores int `json:"cores"`
	// ImportAlignment divides the address and length of host memory that the device
	// can use in place. Zero means that it can use none.
	ImportAlignment int64 `json:"import_alignment"`
	// LoopIterations bounds the iterations of all loops of one invocation together,
	// on drivers that silently end longer ones. Zero means no bound.
	LoopIterations int `json:"loop_iterations"`
}

// Features are the optional abilities that are enabled on a device. One that the
// driver offers but runs badly is left out.
type Features struct {
	Float16            bool `json:"float16"`
	Float64            bool `json:"float64"`
	Int8               bool `json:"int8"`
	Int16              bool `json:"int16"`
	Int64              bool `json:"int64"`
	Storage8           bool `json:"storage8"`
	Storage16          bool `json:"storage16"`
	MemoryModel        bool `json:"memory_model"`
	DeviceAddresses    bool `json:"device_addresses"` // kernels may reach buffers through pointers
	SubgroupArithmetic bool `json:"subgroup_arithmetic"`
	SubgroupVote       bool `json:"subgroup_vote"`
	SubgroupBallot     bool `json:"subgroup_ballot"`
	SubgroupShuffle    bool `json:"subgroup_shuffle"`
	SubgroupQuad       bool `json:"subgroup_quad"`
	IntegerDot         bool `json:"integer_dot"`
	FastIntegerDot     bool `json:"fast_integer_dot"`   // of four packed signed bytes
	MixedMultiplyAdd   bool `json:"mixed_multiply_add"` // f16 factors join an f32 sum without being converted
	Timestamps         bool `json:"timestamps"`
	MemoryBudget       bool `json:"memory_budget"`  // the driver reports how much may be used
	TransferQueue      bool `json:"transfer_queue"` // copies run beside kernels
	Statistics         bool `json:"statistics"`     // the driver tells what its compiler made of a kernel
	// ExactSubgroups tells that a kernel which asks for a subgroup size is sure to get full subgroups of that size.
	ExactSubgroups bool `json:"exact_subgroups"`
	// MatrixShapes are the cooperative-matrix products of f16 with f32 sums, best first.
	MatrixShapes []MatrixShape `json:"matrix_shapes"`
	// NoMatrixAttention marks a driver that is known to miscompile attention on them, but not plain products.
	NoMatrixAttention bool `json:"no_matrix_attention,omitempty"`
}

// MatrixShape is the size of an M×K by K×N product that one subgroup computes at once.
type MatrixShape struct {
	M int `json:"m"`
	N int `json:"n"`
	K int `json:"k"`
}
