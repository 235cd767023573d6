package ops

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/pipeline"
)

// FFT returns the discrete Fourier transform of complex numbers along an axis of any length n:
// y[k] = Σ x[j]·exp(-2πi·jk/n). The last axis of x and of the F32 result has the real and the
// imaginary part, so -2 is the last axis that can be transformed.
func FFT(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return complexFFT(r, "FFT", x, axis, false)
}

// InverseFFT undoes [FFT]: y[j] = Σ x[k]·exp(2πi·jk/n) / n.
func InverseFFT(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return complexFFT(r, "InverseFFT", x, axis, true)
}

// RealFFT is [FFT] of n real numbers along an axis. It returns frequencies 0 to n/2, since the
// others are their conjugates, and adds a last axis for the real and the imaginary part.
func RealFFT(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return operation(r, "RealFFT", []Tensor{x}, func() (Tensor, error) {
		axis, err := x.axis(axis)
		if err != nil {
			return Tensor{}, err
		}
		n, shape := x.shape[axis], append(x.Shape(), 2)
		shape[axis] = frequenciesOfReals(n)
		return fourier{n: n}.result(r, "RealFFT", x, axis, shape)
	})
}

// InverseRealFFT undoes [RealFFT], and returns n real numbers along an axis where x has n/2+1 complex ones.
// It ignores the imaginary part of frequency 0, and for an even n, that of the last.
func InverseRealFFT(r *pipeline.Recorder, x Tensor, axis, n int) Tensor {
	return operation(r, "InverseRealFFT", []Tensor{x}, func() (Tensor, error) {
		axis, err := x.complexAxis(axis)
		switch {
		case err != nil:
			return Tensor{}, err
		case n < 0:
			return Tensor{}, fmt.Errorf("the length %d is negative", n)
		case x.shape[axis] != frequenciesOfReals(n):
			return Tensor{}, fmt.Errorf("%d real numbers have %d frequencies, and axis %d has %d", n, frequenciesOfReals(n), axis, x.shape[axis])
		}
		shape := x.Shape()[:len(x.shape)-1]
		shape[axis] = n
		return fourier{n: n, inverse: true}.result(r, "InverseRealFFT", x, axis, shape)
	})
}

func complexFFT(r *pipeline.Recorder, name string, x Tensor, axis int, inverse bool) Tensor {
	return operation(r, name, []Tensor{x}, func() (Tensor, error) {
		axis, err := x.complexAxis(axis)
		if err != nil {
			return Tensor{}, err
		}
		return fourier{n: x.shape[axis], inverse: inverse}.result(r, name, x, axis, x.shape)
	})
}

func frequenciesOfReals(n int) int { return min(n, n/2+1) }

// complexAxis resolves an axis of a tensor of complex numbers.
func (t Tensor) complexAxis(axis int) (int, error) {
	last := len(t.shape) - 1
	if last < 1 || t.shape[last] != 2 {
		return 0, errors.New("complex numbers need an axis to transform, and a last axis of length 2 for their real and imaginary parts")
	}
	axis, err := t.axis(axis)
	if err == nil && axis == last {
		err = errors.New("the last axis has the real and imaginary parts, and cannot be transformed; the one before it is -2")
	}
	return axis, err
}

// longestFFT lets the kernel number the points of a convolution of twice the length in 32 bits, and the host in an int.
const longestFFT = min(1<<30, maxElements/8)

// result takes the result's shape. Of that and x, one with fewer axes is real.
func (f fourier) result(r *pipeline.Recorder, name string, x Tensor, axis int, shape []int) (Tensor, error) {
	if !x.dtype.isFloat() {
		return Tensor{}, fmt.Errorf("it computes in %v, and takes only that, %v and %v; Cast first", F32, F16, BF16)
	}
	y, err := newResult(r, name, F32, shape...)
	if err != nil || y.isEmpty() {
		return y, err
	}
	if f.n > longestFFT {
		return Tensor{}, fmt.Errorf("the length is %d, and may be at most %d", f.n, longestFFT)
	}
	axes := max(len(x.shape), len(shape)) - 1
	if signals := x.asSignals(axis, axes); signals.err != nil || !signals.hasAdjacentLines() {
		x = packed(r, x)
	}
	f.record(r, y.asSignals(axis, axes), x.asSignals(axis, axes))
	return y, nil
}

// The axes of a batch of signals. The last has 1 for real numbers, and 2 for complex ones.
const signalsOuter, signalsPoints, signalsInner, signalsParts = 0, 1, 2, 3

// asSignals merges what is before and after one of the first axes. It fails if the strides do not allow that.
func (t Tensor) asSignals(axis, axes int) Tensor {
	var shape []int
	for _, merged := range [][]int{t.shape[:axis], t.shape[axis : axis+1], t.shape[axis+1 : axes], t.shape[axes:]} {
		n, _ := countElements(merged)
		shape = append(shape, int(n))
	}
	return t.Reshape(shape...)
}
