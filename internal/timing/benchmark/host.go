package benchmark

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

var upload = operation{"upload", "elements", nil, func(c Case, n []int) task {
	x := random(1, c.dtype, n...)
	return task{inputs: []array{x}, perform: x.upload, crossesLink: true}
}}

// upload is from a Go slice to a buffer that is on the device already.
func (a array) upload(ctx context.Context, device *scoria.Device, watch stopwatch.Watch) (samples stopwatch.Samples, err error) {
	values := make([]byte, a.bytes())
	if _, err := a.ReadAt(values, 0); err != nil {
		return nil, err
	}
	buffer, err := device.Memory().NewBuffer(a.bytes(), memory.BufferOptions{Label: "benchmark output"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, buffer.Close()) }()
	if err := device.Do(ctx, func(r *pipeline.Recorder) { r.Zero(buffer) }); err != nil {
		return nil, err
	}
	if samples, err = watch.Time(ctx, func() error {
		if err := buffer.Write(ctx, 0, values); err != nil {
			return err
		}
		return buffer.Wait(ctx)
	}); err != nil {
		return nil, err
	}
	return samples, task{output: a, want: func(i int) (float64, float64) { return a.at(i), 0 }}.check(ctx, buffer)
}
