package gpu

import "github.com/x448/float16"

// F16 is the bits of a half-precision float. It is for storage: compute in float32.
type F16 uint16

// ToF16 rounds to the nearest, ties to even.
func ToF16(x float32) F16 { return F16(float16.Fromfloat32(x)) }

// Float32 is exact.
func (h F16) Float32() float32 { return float16.Float16(h).Float32() }

// Vec4 is four numbers that come from a slice in one wide load, as any array or struct of 16 bytes does.
type Vec4[T Word] [4]T

// Add returns v + w.
func (v Vec4[T]) Add(w Vec4[T]) Vec4[T] {
	return Vec4[T]{v[0] + w[0], v[1] + w[1], v[2] + w[2], v[3] + w[3]}
}

// Sub returns v - w.
func (v Vec4[T]) Sub(w Vec4[T]) Vec4[T] {
	return Vec4[T]{v[0] - w[0], v[1] - w[1], v[2] - w[2], v[3] - w[3]}
}

// Mul multiplies each by each.
func (v Vec4[T]) Mul(w Vec4[T]) Vec4[T] {
	return Vec4[T]{v[0] * w[0], v[1] * w[1], v[2] * w[2], v[3] * w[3]}
}

// Scale multiplies all by a.
func (v Vec4[T]) Scale(a T) Vec4[T] { return v.Mul(Vec4[T]{a, a, a, a}) }

// Dot returns the sum of the products.
func (v Vec4[T]) Dot(w Vec4[T]) T { return v[0]*w[0] + v[1]*w[1] + v[2]*w[2] + v[3]*w[3] }
