package gokernels

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
)

func twin[P any](b *testing.B, dev *scoria.Device, name string) *scoria.Kernel[P] {
	code, err := os.ReadFile("testdata/" + name + ".spv")
	require.NoError(b, err)
	k, err := scoria.LoadWith[P](dev, code)
	require.NoError(b, err)
	return k
}

// BenchmarkBesideGLSL runs three forms of a kernel in turn, and reports the median ratios of their times.
func BenchmarkBesideGLSL(b *testing.B) {
	const n, side = 1 << 22, 256
	dev, err := scoria.Open()
	require.NoError(b, err)
	defer func() { require.NoError(b, dev.Close()) }()
	var x, y, z *scoria.Buffer[float32]
	for _, each := range []**scoria.Buffer[float32]{&x, &y, &z} {
		*each, err = scoria.From(dev, slices.Repeat([]float32{1}, n))
		require.NoError(b, err)
	}
	type scaling struct {
		A float32
		N int32
	}
	saxpy, product, reduce := twin[scaling](b, dev, "saxpy"), twin[struct{ M, N, K int32 }](b, dev, "product"), twin[struct{ N int32 }](b, dev, "reduce")
	line, square, some := scoria.Items(n), scoria.Items2D(side, side), pipeline.Groups(n>>10, 1, 1)
	for name, forms := range map[string][3]func(*pipeline.Recorder){
		"saxpy": {
			func(r *pipeline.Recorder) { saxpy.Dispatch(r, line, scaling{2, n}, x, z) },
			func(r *pipeline.Recorder) { UncheckedSaxpy.Dispatch(r, line, 2, x, z) },
			func(r *pipeline.Recorder) { Saxpy.Dispatch(r, line, 2, x, z) },
		},
		"product": {
			func(r *pipeline.Recorder) {
				product.Dispatch(r, square, struct{ M, N, K int32 }{side, side, side}, x, y, z)
			},
			func(r *pipeline.Recorder) { UncheckedProduct.Dispatch(r, square, side, side, side, x, y, z) },
			func(r *pipeline.Recorder) { Product.Dispatch(r, square, side, side, side, x, y, z) },
		},
		"reduce": {
			func(r *pipeline.Recorder) { reduce.Dispatch(r, some, struct{ N int32 }{n}, x, z) },
			func(r *pipeline.Recorder) { UncheckedReduce.Dispatch(r, some, x, z) },
			func(r *pipeline.Recorder) { Reduce.Dispatch(r, some, x, z) },
		},
	} {
		b.Run(name, func(b *testing.B) { compareTimes(b, dev, forms) })
	}
}

func compareTimes(b *testing.B, dev *scoria.Device, forms [3]func(*pipeline.Recorder)) {
	var programs [3]*pipeline.Program
	for i, form := range forms {
		var err error
		programs[i], err = dev.Record(form)
		require.NoError(b, err)
		require.NoError(b, programs[i].Run(b.Context()))
	}
	var unchecked, checked []float64
	for b.Loop() {
		var times [3]float64
		for turn := range programs {
			i, start := (turn+len(checked))%len(programs), time.Now()
			require.NoError(b, programs[i].Run(b.Context()))
			times[i] = time.Since(start).Seconds()
		}
		unchecked, checked = append(unchecked, times[1]/times[0]), append(checked, times[2]/times[0])
	}
	b.ReportMetric(slices.Sorted(slices.Values(unchecked))[len(unchecked)/2], "unchecked/GLSL")
	b.ReportMetric(slices.Sorted(slices.Values(checked))[len(checked)/2], "checked/GLSL")
}
