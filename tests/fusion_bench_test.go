package tests

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// tenOperations is a gated, clamped update.
func tenOperations(r *pipeline.Recorder, x, y ops.Tensor) ops.Tensor {
	a := ops.Add(r, ops.Affine(r, x, 0.9, 0.1), ops.Mul(r, y, y))
	b := ops.Sub(r, ops.Abs(r, a), ops.Activate(r, x, ops.ReLU))
	return ops.Minimum(r, ops.Mul(r, ops.Neg(r, b), y), ops.Affine(r, a, 0.5, 2))
}

// BenchmarkFusedChain runs the two in turns, so that they meet the same machine.
func BenchmarkFusedChain(b *testing.B) {
	const elements = 1 << 22
	device := openForBench(b)
	var tensors [3]ops.Tensor
	for i := range tensors {
		buffer, err := scoria.New[float32](device, elements)
		require.NoError(b, err)
		defer func() { require.NoError(b, buffer.Close()) }()
		tensors[i] = ops.NewTensor(buffer, ops.F32, elements)
	}
	var programs [2]*pipeline.Program
	for i := range programs {
		p, err := device.Record(func(r *pipeline.Recorder) {
			if i == 1 {
				(*record.Recorder)(r).StopFusing()
			}
			tenOperations(r, tensors[0], tensors[1]).Into(r, tensors[2])
		})
		require.NoError(b, err)
		defer func() { require.NoError(b, p.Close()) }()
		require.NoError(b, p.Run(b.Context()))
		programs[i] = p
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, p := range programs {
			start := clock.Now()
			require.NoError(b, p.Run(b.Context()))
			took[i] += clock.Since(start)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "×unfused")
}

// BenchmarkAHundredOperations records and plans on a new device each time, so that every module is generated.
// It goes round Device.Record, which would wait for the driver's compiler.
func BenchmarkAHundredOperations(b *testing.B) {
	matrix := func() ops.Tensor {
		return ops.NewTensor(memory.Placeholder(4*256*256, memory.State, ""), ops.F32, 256, 256)
	}
	x, y, out := matrix(), matrix(), matrix()
	for name, body := range map[string]func(*pipeline.Recorder){
		"elements": func(r *pipeline.Recorder) {
			z := x
			for range 10 {
				z = tenOperations(r, z, y)
			}
			z.Into(r, out)
		},
		"layers": func(r *pipeline.Recorder) {
			z := x
			for i := range 7 {
				z = tenOperations(r, ops.Add(r, ops.MatMul(r, z, y), y.Slice(0, i, i+1)), z)
				z = ops.Div(r, z, ops.Sum(r, ops.Exp(r, z), 1).Reshape(-1, 1))
			}
			z.Into(r, out)
		},
	} {
		b.Run(name, func(b *testing.B) {
			var took time.Duration
			for b.Loop() {
				device, err := scoria.Open()
				require.NoError(b, err)
				start := clock.Now()
				p, err := record.Program((*run.Engine)(device.Runtime()), func(r *record.Recorder) { body((*pipeline.Recorder)(r)) })
				took += clock.Since(start)
				require.NoError(b, err)
				require.NoError(b, run.Compile(b.Context(), p))
				start = clock.Now()
				_, err = (*pipeline.Program)(p).Plan()
				took += clock.Since(start)
				require.NoError(b, err)
				require.NoError(b, device.Close())
			}
			b.ReportMetric(took.Seconds()*1e3/float64(b.N), "ms/program")
			b.ReportMetric(0, "ns/op")
		})
	}
}
