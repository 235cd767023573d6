package benchmark

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// task is a case at one size.
type task struct {
	inputs []array
	output array
	record func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor
	// want gives an element of the output, and how far from it the device may be.
	want func(i int) (value, bound float64)
	// perform replaces the last three for work that is more than a recording.
	perform func(context.Context, *scoria.Device, stopwatch.Watch) (stopwatch.Samples, error)
	// search is set if the work is that of package cluster.
	search *search

	flops float64
	inF16 bool
	// bytes must move, if that is not every input and the output once.
	bytes       int64
	crossesLink bool
	// steps is set if the work is so many small steps, whose submission counts too.
	steps int
}

func (t task) footprint() int64 {
	total := t.output.bytes()
	for _, in := range t.inputs {
		total += in.bytes()
	}
	return total
}

func (t task) traffic() int64 {
	if t.bytes > 0 {
		return t.bytes
	}
	return t.footprint()
}

// load gives the device the inputs, until release, which is valid even after an error.
func (t task) load(device *scoria.Device) (record func(*pipeline.Recorder) ops.Tensor, release func() error, err error) {
	var loaded []*ops.Weights
	var tensors []ops.Tensor
	release = func() (err error) {
		for _, w := range loaded {
			err = errors.Join(err, w.Close())
		}
		return err
	}
	for _, in := range t.inputs {
		w, err := ops.NewWeights(device.Memory(), "benchmark input", in, in.dtype, in.shape...)
		if err != nil {
			return nil, release, err
		}
		loaded, tensors = append(loaded, w), append(tensors, w.Tensor)
	}
	return func(r *pipeline.Recorder) ops.Tensor { return t.record(r, tensors) }, release, nil
}

func (t task) run(ctx context.Context, device *scoria.Device, watch stopwatch.Watch) (samples stopwatch.Samples, err error) {
	if t.perform != nil {
		return t.perform(ctx, device, watch)
	}
	record, release, err := t.load(device)
	defer func() { err = errors.Join(err, release()) }()
	if err != nil {
		return nil, err
	}
	output, err := device.Memory().NewBuffer(t.output.bytes(), memory.BufferOptions{Label: "benchmark output"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, output.Close()) }()
	if t.steps > 0 {
		watch = watch.ForLatency()
	}
	samples, err = watch.Repeated(ctx, device.Runtime(), func(r *pipeline.Recorder) { record(r).Into(r, output) })
	if err != nil {
		return nil, err
	}
	return samples, t.check(ctx, output)
}

// check compares a sample of a buffer's elements with the host's.
func (t task) check(ctx context.Context, output *memory.Buffer) error {
	size, _ := t.output.dtype.FileBytes(1)
	element := make([]byte, size)
	for _, i := range sampled(t.output.count(), 64) {
		if err := output.Read(ctx, int64(i)*size, element); err != nil {
			return err
		}
		want, bound := t.want(i)
		if err := compare(fmt.Sprint("element ", i), formats[t.output.dtype].decode(element, 0), want, bound); err != nil {
			return err
		}
	}
	return nil
}

func compare(what string, got, want, bound float64) error {
	if math.Abs(got-want) <= bound {
		return nil
	}
	return fmt.Errorf("%w: %s is %g, and should be within %.2g of %g", vk.ErrWrongResults, what, got, bound, want)
}

// sampled returns some indices below n, with the first and the last.
func sampled(n, count int) []int {
	indices := []int{0, n - 1}
	for i := 2; i < count; i++ {
		indices = append(indices, int(scramble(uint64(i))%uint64(n)))
	}
	return indices
}
