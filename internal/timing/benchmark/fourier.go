package benchmark

import (
	"math"
	"math/cmplx"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

var (
	complexFFT = operation{"fft", "rows columns", []string{"fft"}, func(c Case, n []int) task {
		x := random(1, c.dtype, n[0], n[1], 2)
		return task{
			inputs: []array{x}, output: x,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.FFT(r, in[0], 1) },
			want: func(i int) (float64, float64) {
				row := x.values(i/2/n[1]*2*n[1], 2*n[1])
				return frequency(n[1], i/2%n[1], i%2, func(j int) complex128 { return complex(row[2*j], row[2*j+1]) })
			},
		}
	}}
	columnFFT = operation{"column_fft", "rows columns", nil, func(c Case, n []int) task {
		x := random(1, c.dtype, n[0], n[1], 2)
		return task{
			inputs: []array{x}, output: x,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.FFT(r, in[0], 0) },
			want: func(i int) (float64, float64) {
				return frequency(n[0], i/2/n[1], i%2, func(j int) complex128 {
					parts := x.row(j*n[1] + i/2%n[1])
					return complex(parts[0], parts[1])
				})
			},
		}
	}}
	realFFT = operation{"real_fft", "rows columns", nil, func(c Case, n []int) task {
		return alongRows(c, n, ops.F32, []int{n[1]/2 + 1, 2},
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.RealFFT(r, x, 1) },
			func(row []float64, i int) (float64, float64) {
				return frequency(n[1], i/2, i%2, func(j int) complex128 { return complex(row[j], 0) })
			})
	}}
)

// frequency gives the real or the imaginary part of frequency k of n points below 1, whose spectrum has a size of about √n.
func frequency(n, k, part int, point func(j int) complex128) (value, bound float64) {
	const stepsFromExact = 1024 // a sine for each point would take seconds
	angle := -2 * math.Pi / float64(n)
	var total, root complex128
	step := cmplx.Rect(1, angle*float64(k))
	for j := range n {
		if root *= step; j%stepsFromExact == 0 {
			root = cmplx.Rect(1, angle*float64(int64(j)*int64(k)%int64(n)))
		}
		total += point(j) * root
	}
	return []float64{real(total), imag(total)}[part], elementError * math.Sqrt(float64(n))
}
