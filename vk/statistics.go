package vk

// Statistics are what a driver's compiler says of a kernel. They are counts and not times, and
// can be compared only on one device. A field that the driver does not tell is zero.
type Statistics struct {
	// Spills is not zero if values live in memory for want of registers, or because an array is indexed
	// at run time. It is the compiler's count of spills or, if that is zero, the 32-bit words of such memory.
	Spills int `json:"spills"`
	// Registers are the 32-bit ones of an invocation.
	Registers    int `json:"registers"`
	SharedBytes  int `json:"shared_bytes"` // of a workgroup; what the module declares if the driver does not tell
	Instructions int `json:"instructions"`
	// SubgroupSize is the width that the kernel was compiled for.
	SubgroupSize int `json:"subgroup_size"`
	// Figures are all that the driver gave, under its own names.
	Figures map[string]float64 `json:"figures"`
}
