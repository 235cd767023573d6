package tests

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gpu"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/tests/internal/gokernels"
)

// style returns one of the modules of the tests of users' kernels.
func style(name string) []byte { return must(os.ReadFile("kernels/testdata/" + name + ".spv")) }

// throughImages mirrors one six times, which gives it back, through more images than fit, and samples the last.
func throughImages(ctx context.Context, tr *trial) (err error) {
	const side = 128
	words, got, samples := testrig.Words(4*side*side, 2), make([]uint32, side*side), make([]uint32, 8)
	var images [7]*memory.Image
	for i := 0; i < len(images) && err == nil; i++ {
		images[i], err = scoria.NewImage(tr.Device, memory.RGBA8, side, side)
		defer func() { err = errors.Join(err, images[i].Close()) }()
	}
	return inOrder(
		func() error { return err },
		func() error { return images[0].Write(ctx, words) },
		func() error {
			return tr.Do(ctx, func(r *pipeline.Recorder) {
				for i, to := range images[1:] {
					r.Dispatch(r.Load(pipeline.Shader{SPIRV: style("image_mirror")}), scoria.Items2D(side, side), nil, images[i], to)
				}
				beyond := pipeline.Sampler{Edge: pipeline.ZeroEdge}.Of(images[6])
				r.Dispatch(r.Load(pipeline.Shader{SPIRV: style("image_sample")}), pipeline.Groups(1, 1, 1), nil, beyond, returned.Declare(r, 8))
			}, returned.Into(samples))
		},
		func() error { return answer(images[6].Read(ctx, got), got, words) },
		func() error { return answer(nil, samples[:1], []uint32{0}) },
	)
}

func bindInEveryWay(ctx context.Context, tr *trial) error {
	const count = 64
	words, got := testrig.Words(4*count, 1), make([]uint32, 2*count)
	want := make([]uint32, 2*count)
	for i, word := range words {
		want[i] = 13 * word
		want[count+i] = units.Cast[uint32]([]float32{float32(word&0xff + word>>8&0xff + word>>16&0xff + word>>24)})[0]
	}
	err := tr.Do(ctx, func(r *pipeline.Recorder) {
		x, results := tr.bystander.Range().Section(0, 4*count), returned.Declare(r, 2*count)
		sixfold, sums := scoria.Temporary[uint32](r, count, "sixfold"), results.Section(0, 4*count)
		dispatch := func(name string, params any, views ...memory.View) {
			r.Dispatch(r.Load(pipeline.Shader{SPIRV: style(name)}), scoria.Items(count), params, views...)
		}
		dispatch("bind_array", nil, pipeline.Array(x, x, x), sixfold)
		factor := uint32(2)
		if tr.Info().Features.DeviceAddresses {
			factor = 1
			dispatch("address_pushed", struct {
				X, Y   pipeline.Address
				Factor uint32
			}{pipeline.Reads(x), pipeline.Writes(sixfold), 6})
		}
		dispatch("bind_sets", nil, nil, x, pipeline.At(2, 0, sixfold), pipeline.At(2, 3, sums), pipeline.At(3, 0, pipeline.Value(factor)))
		dispatch("bind_texels", nil, pipeline.Texels(x, memory.RGBA8), results.Section(4*count, 4*count))
	}, returned.Into(got))
	return answer(err, got, want)
}

// failAKernel must never lose the report of an index that is out of range, whether it runs the program or starts it.
func failAKernel(ctx context.Context, tr *trial) (err error) {
	p, err := tr.Record(func(r *pipeline.Recorder) {
		short, long := scoria.Temporary[float32](r, 2, "short"), scoria.Temporary[float32](r, 3, "long")
		r.Zero(short)
		r.Zero(long)
		gokernels.Saxpy.Dispatch(r, scoria.Items(3), 1, short, long)
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	reported := func(err error) error {
		if fault := new(gpu.Fault); errors.As(err, &fault) {
			return nil
		}
		return cmp.Or(err, errWrongAnswer)
	}
	return inOrder(
		func() error { return reported(p.Run(ctx)) },
		func() error {
			pending, err := p.Start(ctx)
			if err != nil {
				return err
			}
			return reported(pending.Wait(ctx))
		},
	)
}
