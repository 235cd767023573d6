// Package shapes is a library that knows nothing of GPUs, and that kernels call.
package shapes

import "iter"

// Number is what a side may be.
type Number interface{ ~int32 | ~float32 }

// Box is a rectangle.
type Box[T Number] struct{ Width, Height T }

// Area is that of the box.
func (b Box[T]) Area() T { return b.Width * b.Height }

// Grow adds to both sides.
func (b *Box[T]) Grow(by T) { b.Width, b.Height = b.Width+by, b.Height+by }

// Total adds up the areas of any shapes.
func Total[T Number, S interface{ Area() T }](all []S) (sum T) {
	for _, s := range all {
		sum += s.Area()
	}
	return sum
}

// Primes is a table.
var Primes = [...]int32{2, 3, 5, 7, 11, 13}

// Digits yields the decimal ones of a number, from the last, with their places.
func Digits(n int32) iter.Seq2[int, int32] {
	return func(yield func(int, int32) bool) {
		for place := 0; n != 0 && yield(place, n%10); place++ {
			n /= 10
		}
	}
}
