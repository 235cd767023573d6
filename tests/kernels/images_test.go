package kernels

import (
	"errors"
	"image"
	"image/color"
	"math/bits"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// mirrored does on the host what the kernel of that name does.
func mirrored(texels []uint32, width int) []uint32 {
	result := make([]uint32, len(texels))
	for i := range result {
		texel := texels[i/width*width+width-1-i%width]
		result[i] = texel&0xff000000 | bits.RotateLeft32(texel&0xffffff|texel<<24, -8)&0xffffff
	}
	return result
}

func TestImagesCountAgainstTheBudgetAndSpillWhole(t *testing.T) {
	options := memory.ImageOptions{Format: memory.RGBA8, Width: 149, Height: 101}
	const bytes, count = 4 * 149 * 101, 8
	test := func(t *testing.T, r *testrig.Rig) {
		k, want := load[none](t, r, "image_mirror"), [][]uint32{testrig.Words(bytes, 1)}
		source, result := r.From(want[0], memory.State), r.New(bytes, memory.BufferOptions{})
		images := []*memory.Image{newImage(t, r, options, nil)}
		for i := range count - 1 {
			images, want = append(images, newImage(t, r, options, nil)), append(want, mirrored(want[i], options.Width))
		}
		assert.Equal(t, make([]uint32, bytes/4), wordsOf(t, images[1]))
		program := r.Program(func(rec *pipeline.Recorder) {
			rec.Copy(images[0], source)
			for i := range count - 1 {
				k.Dispatch(rec, scoria.Items2D(options.Width, options.Height), none{}, images[i], images[i+1])
			}
			rec.Copy(result, images[count-1])
			rec.Copy(images[1], images[2])
			rec.Zero(images[2])
		})
		for range 2 {
			require.NoError(t, program.Run(t.Context()))
			r.Holds(result, want[count-1])
			for i, im := range images {
				r.Holds(im, slices.Concat(want[:1], want[2:3], [][]uint32{make([]uint32, bytes/4)}, want[3:])[i])
			}
		}
		assert.GreaterOrEqual(t, r.Stats().PeakDeviceBytes, int64(2*bytes))
	}
	testrig.Each(t, testrig.Spilling(), budget, func(t *testing.T, r *testrig.Rig) {
		test(t, r)
		assert.Positive(t, r.Stats().Spills)
	})
	testrig.Each(t, testrig.Resident(2*units.MiB), 2*units.MiB, test)
}

func TestAnImageThatCannotFitIsAnError(t *testing.T) {
	large := memory.ImageOptions{Format: memory.R32UI, Width: 512, Height: 512, Label: "large"}
	_, err := testrig.Open(t, scoria.WithBudget(budget), scoria.WithStrategy(memory.Aggressive)).Memory().NewImage(large)
	assert.ErrorAs(t, err, new(*memory.OutOfMemoryError))
	r := testrig.Open(t, scoria.WithBudget(budget))
	words := testrig.Words(4*512*512, 1)
	im := newImage(t, r, large, words)
	err = load[none](t, r, "image_count").Run(t.Context(), scoria.Items2D(8, 4), none{}, im)
	assert.ErrorAs(t, err, new(*memory.OutOfMemoryError))
	assert.ErrorContains(t, err, "image_count")
	r.Holds(im, words)
}

func TestSamplers(t *testing.T) {
	r := testrig.Open(t)
	k, result := load[none](t, r, "image_sample"), zeroes[float32](t, r, 8)
	picture := newImage(t, r, memory.ImageOptions{Format: memory.R8, Width: 2, Height: 1}, []byte{51, 255})
	for sampler, want := range map[pipeline.Sampler][]float32{
		{}:                          {0.2, 0.2, 0.2, 0.2, 1, 1, 1, 1},
		{Edge: pipeline.RepeatEdge}: {1, 1, 0.2, 0.2, 1, 1, 0.2, 0.2},
		{Edge: pipeline.ZeroEdge}:   {0, 0, 0.2, 0.2, 1, 1, 0, 0},
		{Linear: true}:              {0.2, 0.2, 0.2, 0.4, 0.8, 1, 1, 1},
		{Linear: true, Edge: pipeline.MirrorEdge}: {0.4, 0.2, 0.2, 0.4, 0.8, 1, 1, 0.8},
	} {
		require.NoError(t, k.Run(t.Context(), pipeline.Groups(1, 1, 1), none{}, sampler.Of(picture), result))
		assert.InDeltaSlice(t, want, testrig.Values(t, result), 1.0/255, "%+v", sampler)
	}

	volume := memory.ImageOptions{Format: memory.R8, Width: 1, Height: 1, Depth: 2}
	volumes := pipeline.Array(newImage(t, r, volume, []byte{0, 102}), newImage(t, r, volume, []byte{153, 255}))
	sky := newImage(t, r, memory.ImageOptions{Format: memory.R32F, Width: 1, Height: 1, Layers: 6}, []float32{1, 2, 3, 4, 5, 6})
	require.NoError(t, load[none](t, r, "image_apart").Run(t.Context(), pipeline.Groups(1, 1, 1), none{}, volumes, pipeline.Sampler{Linear: true}, pipeline.Sampler{}.Of(sky), result))
	assert.InDeltaSlice(t, []float32{0.2, 0.8, 4}, testrig.Values(t, result)[:3], 1.0/255)
}

func TestVolumesLayersAndAtomics(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Conservative}, budget, func(t *testing.T, r *testrig.Rig) {
		for name, o := range map[string]memory.ImageOptions{"image_volume": {Depth: 3}, "image_layers": {Layers: 3}} {
			o.Format, o.Width, o.Height = memory.R32UI, 9, 5
			words := testrig.Words(4*9*5*3, 1)
			cells := newImage(t, r, o, words)
			require.NoError(t, load[none](t, r, name).Run(t.Context(), scoria.Items3D(9, 5, 3), none{}, cells))
			for i := range words {
				words[i] += uint32(i%9 + 100*(i/9%5) + 10000*(i/45))
			}
			r.Holds(cells, words)
		}
		counts, k := newImage(t, r, memory.ImageOptions{Format: memory.R32UI, Width: 2, Height: 1}, nil), load[none](t, r, "image_count")
		yes, kept := testrig.From[uint32](t, r, 1), zeroes[uint32](t, r, 2)
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			rec.While(yes, 3, func(rec *pipeline.Recorder) { k.Dispatch(rec, scoria.Items2D(8, 4), none{}, counts) })
			rec.If(yes, func(rec *pipeline.Recorder) { rec.Copy(kept, counts) }, nil)
		}))
		assert.Equal(t, []uint32{48, 48}, testrig.Values(t, kept))
	})
}

func TestAnyTexelsOfAnyImageCanBeCopied(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	rapid.Check(t, func(rt *rapid.T) {
		format, side := rapid.SampledFrom(hal.Formats).Draw(rt, "format"), rapid.IntRange(0, 5)
		o := memory.ImageOptions{Format: memory.Format(format.Name), Width: 1 + side.Draw(rt, "width"), Height: side.Draw(rt, "height")}
		if more := side.Draw(rt, "more"); o.Height > 0 && rapid.Bool().Draw(rt, "is a volume") {
			o.Depth = more
		} else {
			o.Layers = more
		}
		im, err := r.Memory().NewImage(o)
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		require.NoError(rt, err)
		twin, err := r.Memory().NewImage(o)
		require.NoError(rt, err)
		size := im.Range().Size
		buffer, err := r.Memory().NewBuffer(size, memory.BufferOptions{})
		require.NoError(rt, err)
		defer func() { require.NoError(rt, errors.Join(im.Close(), twin.Close(), buffer.Close())) }()

		first := rapid.Int64Range(0, size/format.Bytes-1).Draw(rt, "first") * format.Bytes
		length := rapid.Int64Range(1, (size-first)/format.Bytes).Draw(rt, "count") * format.Bytes
		want, got := make([]byte, size), make([]byte, size)
		for i := range length {
			want[first+i] = byte(1 + i%100) // which is no NaN, and no snorm's second −1
		}
		require.NoError(rt, im.Range().Buffer.Write(t.Context(), first, want[first:][:length]))
		require.NoError(rt, memory.Copy(t.Context(), twin.Range().Section(first, length), im.Range().Section(first, length)))
		require.NoError(rt, memory.Copy(t.Context(), buffer.Range().Section(0, length), twin.Range().Section(first, length)))
		require.NoError(rt, twin.Read(t.Context(), got))
		require.Equal(rt, want, got)
		require.NoError(rt, buffer.Read(t.Context(), 0, got[:length]))
		require.Equal(rt, want[first:][:length], got[:length])
	})
}

func TestATensorGoesToAnImageAndBack(t *testing.T) {
	r := testrig.Open(t)
	im, result := newImage(t, r, memory.ImageOptions{Format: memory.R32F, Width: 3, Height: 2}, nil), zeroes[float32](t, r, 6)
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		ops.Iota(rec, ops.F32, 1, 2, 3).Into(rec, im)
		ops.NewTensor(im, ops.F32, 2, 3).Into(rec, result)
	}))
	assert.Equal(t, []float32{0, 1, 2, 0, 1, 2}, testrig.Values(t, result))
	err := r.Do(t.Context(), func(rec *pipeline.Recorder) { ops.Neg(rec, ops.NewTensor(im, ops.F32, 6)).Into(rec, result) })
	assert.ErrorContains(t, err, "the state image is not a buffer: copy it to one")
}

func TestPictures(t *testing.T) {
	r, area := testrig.Open(t), image.Rect(3, 5, 5, 6)
	faint, deep, grey := image.NewNRGBA(image.Rect(0, 0, 9, 9)), image.NewNRGBA64(area), image.NewGray(area)
	faint.SetNRGBA(4, 5, color.NRGBA{200, 100, 7, 3})
	deep.SetNRGBA64(4, 5, color.NRGBA64{1, 0x1234, 0xfffe, 0x8000})
	grey.SetGray(4, 5, color.Gray{77})
	premultiplied := image.NewRGBA(area)
	premultiplied.SetRGBA(4, 5, color.RGBA{51, 17, 0, 51})
	for _, c := range []struct {
		format  memory.Format
		picture image.Image
		want    color.Color
	}{
		{memory.RGBA8, faint.SubImage(area), color.NRGBA{200, 100, 7, 3}},
		{"bgra8", faint.SubImage(area), color.NRGBA{200, 100, 7, 3}},
		{"rgba8_srgb", grey, color.NRGBA{77, 77, 77, 255}},
		{memory.RGBA8, premultiplied, color.NRGBA{255, 85, 0, 51}},
		{memory.RGBA32F, deep, deep.At(4, 5)},
		{memory.RGBA16F, premultiplied, color.NRGBA64{0xffff, 0x5550, 0, 0x3330}},
		{memory.R8, grey, color.Gray{77}},
		{memory.R32F, grey, color.Gray16{77 * 257}},
	} {
		im, err := scoria.FromPicture(r.Device, c.format, c.picture)
		require.NoError(t, err)
		back, err := im.ReadPicture(t.Context())
		require.NoError(t, errors.Join(err, im.Close()))
		assert.Equal(t, image.Rect(0, 0, 2, 1), back.Bounds())
		assert.Equal(t, c.want, back.At(1, 0), c.format)
	}
	blue := newImage(t, r, memory.ImageOptions{Format: "bgra8", Width: 2, Height: 1}, nil)
	require.NoError(t, blue.WritePicture(t.Context(), faint.SubImage(area)))
	assert.Equal(t, []uint32{0, 0x03c86407}, wordsOf(t, blue))
	assert.ErrorContains(t, blue.WritePicture(t.Context(), faint), "is 2×1 bgra8, and the picture is 9×9")
	_, err := scoria.FromPicture(r.Device, memory.R32UI, grey)
	assert.ErrorContains(t, err, "use Read and Write")
	for _, missing := range []image.Image{nil, (*image.RGBA)(nil)} {
		_, err = scoria.FromPicture(r.Device, memory.RGBA8, missing)
		assert.ErrorContains(t, err, "the picture is nil")
		assert.ErrorContains(t, blue.WritePicture(t.Context(), missing), "the picture is nil")
	}
}

func TestTheStrategyCanChangeWhileAPictureIsRead(t *testing.T) {
	r := testrig.Open(t)
	im, done := newImage(t, r, memory.ImageOptions{Format: memory.RGBA8, Width: 512, Height: 512}, nil), make(chan struct{})
	go func() {
		defer close(done)
		for range 8 {
			_, err := im.ReadPicture(t.Context())
			assert.NoError(t, err)
		}
	}()
	for i := 0; ; i++ {
		select {
		case <-done:
			return
		case <-time.After(time.Millisecond):
			assert.NoError(t, r.Memory().SetStrategy(t.Context(), []memory.Strategy{memory.Conservative, memory.Adaptive}[i%2]))
		}
	}
}

func TestMistakesWithImagesAreNamed(t *testing.T) {
	r, ctx := testrig.Open(t), t.Context()
	for want, o := range map[string]memory.ImageOptions{
		"is not a format":       {Width: 1},
		"the width 0":           {Format: memory.R8},
		"the height 0, the dep": {Format: memory.R8, Width: 1, Depth: 1},
		"has no layers":         {Format: memory.R8, Width: 1, Height: 1, Depth: 1, Layers: 2},
		"is too large":          {Format: memory.R8, Width: 1 << 17, Height: 1},
		"the usage transfer":    {Format: memory.R8, Width: 1, Usage: memory.Transfer},
	} {
		_, err := r.Memory().NewImage(o)
		assert.ErrorContains(t, err, want)
	}
	of := func(format memory.Format, depth int, usage memory.Usage) *memory.Image {
		return newImage(t, r, memory.ImageOptions{Format: format, Width: 4, Height: 4, Depth: depth, Usage: usage}, nil)
	}
	plain, floats, words, x := of(memory.RGBA8, 0, 0), of(memory.R32F, 0, 0), of(memory.R32UI, 0, 0), zeroes[float32](t, r, 16)
	run := func(name string, views ...memory.View) error {
		return load[none](t, r, name).Run(ctx, pipeline.Groups(1, 1, 1), none{}, views...)
	}
	_, lendErr := plain.Lend(ctx)
	placeholder := memory.Placeholder(64, memory.State, "")
	for want, err := range map[string]error{
		"declares the format rgba8, and is given r32f":  run("image_mirror", plain, floats),
		"it takes a 2D image, and the state image is 4": run("image_mirror", plain, of(memory.RGBA8, 2, 0)),
		"it writes the weights image":                   run("image_mirror", plain, of(memory.RGBA8, 0, memory.Weights)),
		"and the state buffer is none":                  run("image_mirror", x, plain),
		"and not a part":                                run("image_mirror", plain.Range().Section(0, 16), plain),
		"an image without a sampler":                    run("image_mirror", pipeline.Sampler{}.Of(plain), plain),
		"it takes an image as it is":                    run("image_mirror", pipeline.Texels(x, memory.RGBA8), plain),
		"HLSL's compilers guess one":                    run("register_image", plain),
		"write pipeline.Sampler{...}.Of(image)":         run("image_sample", plain, x),
		"takes texels of floats":                        run("image_sample", pipeline.Sampler{}.Of(words), x),
		"edge 9":                                        run("image_sample", pipeline.Sampler{Edge: 9}.Of(plain), x),
		"the state image is not a buffer":               run("image_sample", pipeline.Sampler{}.Of(plain), floats),
		"go through a buffer":                           memory.Copy(ctx, plain, floats),
		"are not whole texels":                          plain.Range().Buffer.Write(ctx, 2, []byte{1, 2}),
		"has 64 bytes, and the []uint8 has 3":           plain.Write(ctx, make([]byte, 3)),
		"are a slice, and not a int":                    plain.Read(ctx, 3),
		"can only be zeroed whole":                      r.Do(ctx, func(rec *pipeline.Recorder) { rec.Zero(plain.Range().Section(0, 16)) }),
		"cannot stand for a buffer":                     r.Do(ctx, func(rec *pipeline.Recorder) { rec.Zero(placeholder) }, pipeline.Bind(placeholder, plain)),
		"only a device from scoria.Adopt":               lendErr,
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NoError(t, run("image_mirror", of(memory.RGBA8, 0, memory.Weights), plain), "an image that is only read may be Weights")
}
