package ops

import "github.com/scoria-gpu/scoria/vk"

// MatMulOption fuses more work into a product, or lets it trade precision for speed.
// With all of them, the result is activation(norm(a)×gate) ⊙ (norm(a)×b + bias) + residual.
// Without a gate it is activation(norm(a)×b + bias) + residual.
type MatMulOption func(*matMulOptions)

type matMulOptions struct {
	gain, gate, bias, residual *Tensor
	epsilon                    float32
	activation                 Activation
	result                     DType
	mayRoundToF16              bool
	mayRoundToInt8             bool
	hook                       *hook
}

func (o matMulOptions) takesMatrixUnits(device vk.Info) bool {
	return o.mayRoundToF16 && len(device.Features.MatrixShapes) > 0 && device.Type != vk.Software
}

// WithRMSNorm applies [RMSNorm] to the rows of the first factor.
func WithRMSNorm(gain Tensor, epsilon float32) MatMulOption {
	return func(o *matMulOptions) { o.gain, o.epsilon = &gain, epsilon }
}

// WithGate multiplies the result by the activation of a second product, as in SwiGLU.
// The gate has the shape and type of the second factor.
func WithGate(gate Tensor) MatMulOption { return func(o *matMulOptions) { o.gate = &gate } }

// WithBias adds a vector to each row of the product.
func WithBias(bias Tensor) MatMulOption { return func(o *matMulOptions) { o.bias = &bias } }

// WithActivation applies a function to each element.
func WithActivation(a Activation) MatMulOption { return func(o *matMulOptions) { o.activation = a } }

// WithResidual adds a tensor that broadcasts to the result, last of all.
func WithResidual(residual Tensor) MatMulOption {
	return func(o *matMulOptions) { o.residual = &residual }
}

// WithResult rounds the result to a float type. The default is F32.
func WithResult(dtype DType) MatMulOption { return func(o *matMulOptions) { o.result = dtype } }

// AllowF16 lets the factors be rounded to f16 where that is faster, as on matrix units. Sums stay f32.
func AllowF16() MatMulOption { return func(o *matMulOptions) { o.mayRoundToF16 = true } }

// AllowInt8 lets the first factor be rounded to 8 bits, in blocks of 32, where the
// second is quantised and integer dot products make that faster.
func AllowInt8() MatMulOption { return func(o *matMulOptions) { o.mayRoundToInt8 = true } }
