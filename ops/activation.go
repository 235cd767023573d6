package ops

// Activation is a function of one element that a product can apply to its result.
type Activation uint8

// The activations.
const (
	Identity Activation = iota
	ReLU
	GELU     // x·Φ(x)
	GELUTanh // its approximation by tanh
	SiLU
)
