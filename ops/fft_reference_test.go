package ops

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// fftKind is one of the four transforms.
type fftKind struct{ real, inverse bool }

var (
	forwardFFT, inverseFFT         = fftKind{}, fftKind{inverse: true}
	forwardRealFFT, inverseRealFFT = fftKind{real: true}, fftKind{real: true, inverse: true}
	fftKinds                       = []fftKind{forwardFFT, inverseFFT, forwardRealFFT, inverseRealFFT}
)

func (k fftKind) record(r *pipeline.Recorder, x Tensor, axis, n int) Tensor {
	switch k {
	case forwardFFT:
		return FFT(r, x, axis)
	case inverseFFT:
		return InverseFFT(r, x, axis)
	case forwardRealFFT:
		return RealFFT(r, x, axis)
	}
	return InverseRealFFT(r, x, axis, n)
}

// shapes gives those of the operand and the result, for signals of a shape.
func (k fftKind) shapes(signals []int, axis int) (in, out []int) {
	n := signals[axis]
	in, out = append(slices.Clone(signals), 2), append(slices.Clone(signals), 2)
	if k.real {
		in, out[axis] = signals, (n/2+1)*oneIf(n > 0)
	}
	if k.inverse {
		return out, in
	}
	return in, out
}

// hostFFT splits off one prime at a time, and sums as the definition does.
func hostFFT(x []complex128, stride int, roots []complex128) []complex128 {
	n := len(roots) / stride
	if n <= 1 {
		return slices.Clone(x[:n])
	}
	prime, y := 2, make([]complex128, n)
	for n%prime != 0 {
		prime++
	}
	for j := range prime {
		part, turn := hostFFT(x[j*stride:], stride*prime, roots), 0
		for k := range y {
			y[k] += part[k%len(part)] * roots[turn*stride]
			turn = (turn + j) % n
		}
	}
	return y
}

func (k fftKind) ofLine(line []complex128, n int) []complex128 {
	if k == inverseRealFFT {
		for len(line) < n {
			line = append(line, cmplx.Conj(line[n-len(line)]))
		}
	}
	roots := make([]complex128, n)
	for j := range roots {
		roots[j] = cmplx.Rect(1, 2*math.Pi*float64(j)/float64(n)*float64(2*oneIf(k.inverse)-1))
	}
	y := hostFFT(line, 1, roots)
	for j := range y[:n*oneIf(k.inverse)] {
		y[j] /= complex(float64(n), 0)
	}
	return y
}

// fftError bounds an element's error, as a part of the largest size in its line.
const fftError = 1e-6

func (k fftKind) reference(x array, axis, n int) reference {
	type result struct {
		points  []complex128
		largest float64
	}
	axes, known := len(x.shape)-oneIf(k != forwardRealFFT), map[int]result{}
	return func(index []int) (float64, float64) {
		number := 0
		for a, i := range index[:axes] {
			number = number*x.shape[a] + i*oneIf(a != axis)
		}
		y, ok := known[number]
		if !ok {
			line, at := make([]complex128, x.shape[axis]), slices.Clone(index[:axes])
			for at[axis] = range line {
				if k == forwardRealFFT {
					line[at[axis]] = complex(x.at(at...), 0)
				} else {
					line[at[axis]] = complex(x.at(append(at, 0)...), x.at(append(at, 1)...))
				}
			}
			y.points = k.ofLine(line, n)
			for _, p := range y.points {
				y.largest = max(y.largest, math.Hypot(real(p), imag(p)*float64(oneIf(k != inverseRealFFT))))
			}
			known[number] = y
		}
		p := y.points[index[axis]]
		if len(index) > axes && index[axes] == 1 {
			return imag(p), fftError * y.largest
		}
		return real(p), fftError * y.largest
	}
}

// fftCase is a transform of signals of a shape, which leaves out the axis of a complex number's parts.
type fftCase struct {
	fftKind
	dtype DType
	shape []int
	axis  int
	layout
}

func (c fftCase) check(g rig) {
	g.t.Helper()
	in, _ := c.shapes(c.shape, c.axis)
	g.transforms(c.fftKind, g.array(c.dtype, in, c.layout, random(1, 1)), c.axis, c.shape[c.axis])
}

func (g rig) transforms(k fftKind, x array, axis, n int) {
	g.t.Helper()
	_, out := k.shapes(withLength(x.shape[:len(x.shape)-oneIf(k != forwardRealFFT)], axis, n), axis)
	g.computes(F32, out, func(r *pipeline.Recorder) Tensor { return k.record(r, x.Tensor, axis, n) }, k.reference(x, axis, n))
}
