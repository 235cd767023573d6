package driver

// These types mirror those of package vk, which describes them.

type DeviceType string

const (
	Discrete   DeviceType = "discrete"
	Integrated DeviceType = "integrated"
	Virtual    DeviceType = "virtual"
	Other      DeviceType = "other"
	Software   DeviceType = "software"
)

type Info struct {
	Index        int
	Name         string
	Type         DeviceType
	UUID         string
	Driver       string
	APIVersion   string
	Architecture string
	Unsuitable   string
	Heaps        []Heap
	Limits       Limits
	Features     Features
}
type Heap struct {
	Bytes       int64
	DeviceLocal bool
	HostVisible bool
}
type Limits struct {
	AllocationBytes     int64
	Allocations         int64
	StorageBindingBytes int64
	UniformBindingBytes int64
	StorageAlignment    int64
	UniformAlignment    int64
	StorageBindings     int
	UniformBindings     int
	SharedBytes         int
	PushConstantBytes   int
	Invocations         int
	WorkgroupSize       [3]int
	WorkgroupCount      [3]int
	SubgroupSize        int
	MinSubgroupSize     int
	MaxSubgroupSize     int
	Registers           int
	CoreRegisters       int
	CoreSharedBytes     int
	CoreInvocations     int
	Cores               int
	ImportAlignment     int64
	LoopIterations      int
}
type Features struct {
	Float16            bool
	Float64            bool
	Int8               bool
	Int16              bool
	Int64              bool
	Storage8           bool
	Storage16          bool
	MemoryModel        bool
	DeviceAddresses    bool
	SubgroupArithmetic bool
	SubgroupVote       bool
	SubgroupBallot     bool
	SubgroupShuffle    bool
	SubgroupQuad       bool
	IntegerDot         bool
	FastIntegerDot     bool
	MixedMultiplyAdd   bool
	Timestamps         bool
	MemoryBudget       bool
	TransferQueue      bool
	Statistics         bool
	ExactSubgroups     bool
	MatrixShapes       []MatrixShape
	NoMatrixAttention  bool
}
type MatrixShape struct {
	M int
	N int
	K int
}
