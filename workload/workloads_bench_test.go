package workload_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/workload"
)

type realWorkload struct {
	name          string
	budgetInPeaks float64
	prepare       func(*testing.B) job
}

// ample is a budget with room to spare.
const ample = 3

// job derives its profile without running, and loads itself on any number of devices.
type job struct {
	profile func(*scoria.Device) (workload.Profile, error)
	load    func(*scoria.Device) (run func() error, err error)
}

func workloads(software bool) []realWorkload {
	size := func(onSoftware, onGPU int) int {
		if software {
			return onSoftware
		}
		return onGPU
	}
	points := kMeans(size(1<<14, 1<<21), 64, size(64, 256))
	return []realWorkload{
		{"one tiny step", ample, recorded(tinyChain(1))},
		{"chain of tiny steps", ample, recorded(tinyChain(1000))},
		{"large GEMM", ample, recorded(weightChain(1, size(512, 4096), size(512, 4096)))},
		{"add and row sum", ample, recorded(addAndSum(size(1024, 8192), 4096))},
		{"k-means in budget", ample, points},
		{"k-means out of budget", 0.5, points},
		{"paged weight chain", 0.5, recorded(weightChain(size(12, 24), 1, size(1024, 4096)))},
		{"encoder", ample, encoder(transformer{layers: size(2, 6), width: size(256, 384)}, size(2, 64), size(32, 64))},
		{"decoder", ample, decoder(transformer{layers: size(3, 12), width: size(384, 1024)}, size(2, 32))},
	}
}

// noise returns values whose products over a width stay near one.
func noise(count, width int) []float32 {
	random, values := rand.New(rand.NewPCG(1, uint64(count))), make([]float32, count)
	scale := float32(1)
	for n := 12; n < width; n *= 4 {
		scale /= 2
	}
	for i := range values {
		values[i] = scale * (random.Float32() - 0.5)
	}
	return values
}

// network makes its matrices with a function that gives placeholders or real buffers, and returns its recording.
type network func(matrix func(usage memory.Usage, rows, columns int) ops.Tensor) func(*pipeline.Recorder)

func tinyChain(steps int) network {
	return func(matrix func(memory.Usage, int, int) ops.Tensor) func(*pipeline.Recorder) {
		in, out := matrix(memory.State, 1, 64), matrix(memory.State, 1, 64)
		return func(r *pipeline.Recorder) {
			x := in
			for range steps {
				x = ops.Affine(r, x, 0.5, 1)
			}
			x.Into(r, out)
		}
	}
}

func weightChain(layers, rows, width int) network {
	return func(matrix func(memory.Usage, int, int) ops.Tensor) func(*pipeline.Recorder) {
		in, out, weights := matrix(memory.State, rows, width), matrix(memory.State, rows, width), make([]ops.Tensor, layers)
		for i := range weights {
			weights[i] = matrix(memory.Weights, width, width)
		}
		return func(r *pipeline.Recorder) {
			x := in
			for _, w := range weights {
				x = ops.MatMul(r, x, w.T())
			}
			x.Into(r, out)
		}
	}
}

func addAndSum(rows, columns int) network {
	return func(matrix func(memory.Usage, int, int) ops.Tensor) func(*pipeline.Recorder) {
		a, b, out := matrix(memory.State, rows, columns), matrix(memory.State, rows, columns), matrix(memory.State, rows, 1)
		return func(r *pipeline.Recorder) { ops.Sum(r, ops.Add(r, a, b), 1).Reshape(rows, 1).Into(r, out) }
	}
}

func recorded(n network) func(*testing.B) job {
	return func(b *testing.B) job {
		profile := func(device *scoria.Device) (workload.Profile, error) {
			summary, err := device.Runtime().Summarize(n(func(usage memory.Usage, rows, columns int) ops.Tensor {
				return ops.NewTensor(memory.Placeholder(4*int64(rows*columns), usage, ""), ops.F32, rows, columns)
			}))
			if err != nil {
				return workload.Profile{}, err
			}
			return workload.ProfileOf(summary)
		}
		contents := map[[2]int][]byte{}
		load := func(device *scoria.Device) (func() error, error) {
			var failures error
			body := n(func(usage memory.Usage, rows, columns int) ops.Tensor {
				shape := [2]int{rows, columns}
				if contents[shape] == nil {
					contents[shape] = units.Cast[byte](noise(rows*columns, columns))
				}
				buffer, err := filled(b, device, usage, contents[shape])
				failures = errors.Join(failures, err)
				return ops.NewTensor(buffer, ops.F32, rows, columns)
			})
			if failures != nil {
				return nil, failures
			}
			program, err := device.Record(body)
			return func() error { return program.Run(b.Context()) }, err
		}
		return job{profile, load}
	}
}

// filled gives weights a source, as a model's have.
func filled(b *testing.B, device *scoria.Device, usage memory.Usage, contents []byte) (*memory.Buffer, error) {
	options := memory.BufferOptions{Usage: usage}
	if usage == memory.Weights {
		options.Source = bytes.NewReader(contents)
	}
	buffer, err := device.Memory().NewBuffer(int64(len(contents)), options)
	if err != nil {
		return nil, err
	}
	if closeLater(b, buffer); usage != memory.Weights {
		err = buffer.Write(b.Context(), 0, contents)
	}
	return buffer, err
}

// opened is a job whose subject is opened anew on each device, and has its own profile.
func opened[T interface{ Close() error }](b *testing.B, open func(*scoria.Device) (T, error), profile func(T) (workload.Profile, error), run func(T) error) job {
	return job{
		profile: func(device *scoria.Device) (workload.Profile, error) {
			subject, err := open(device)
			if err != nil {
				return workload.Profile{}, err
			}
			closeLater(b, subject)
			return profile(subject)
		},
		load: func(device *scoria.Device) (func() error, error) {
			subject, err := open(device)
			if err == nil {
				closeLater(b, subject)
			}
			return func() error { return run(subject) }, err
		},
	}
}

// kMeans is one pass.
func kMeans(rows, columns, k int) func(*testing.B) job {
	return func(b *testing.B) job {
		values, centroids := noise(rows*columns, 1), make([]float64, k*columns)
		for i := range centroids {
			centroids[i] = float64(values[i])
		}
		return opened(b, func(device *scoria.Device) (*cluster.Shard, error) {
			return cluster.NewShard(device, cluster.DataOf(values, columns), k, cluster.ShardOptions{})
		}, (*cluster.Shard).Profile, func(s *cluster.Shard) error {
			_, err := s.Pass(b.Context(), centroids)
			return err
		})
	}
}
