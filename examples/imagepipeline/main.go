// Imagepipeline finds the edges in a PNG of any size, with 4 MiB of the device's memory.
// The pixels go to the device and come back as bytes, and the library cuts each operation to fit.
//
//	go run ./examples/imagepipeline photo.png edges.png
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"io"
	"log"
	"os"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// filters has a binomial blur of 5 taps, and then Sobel's two filters of 3×3.
var filters = []float32{
	1. / 16, 4. / 16, 6. / 16, 4. / 16, 1. / 16,
	-1, 0, 1, -2, 0, 2, -1, 0, 1,
	-1, -2, -1, 0, 0, 0, 1, 2, 1,
}

// rim is how many pixels along each side lack the neighbours that the filters need. They stay black.
const rim = 3

// edges takes u8 [height, width, 4], and returns the u8 strength of the edges inside the rim.
func edges(r *pipeline.Recorder, rgba, blur, sobel ops.Tensor) ops.Tensor {
	height, width := rgba.Shape()[0], rgba.Shape()[1]
	channel := func(c int, weight float32) ops.Tensor {
		return ops.Affine(r, ops.Cast(r, rgba.Slice(2, c, c+1), ops.F32), weight/255, 0)
	}
	grey := ops.Add(r, ops.Add(r, channel(0, 0.299), channel(1, 0.587)), channel(2, 0.114)).Reshape(1, 1, height, width)

	smooth := ops.Conv(r, grey, blur.Reshape(1, 1, 1, 5), ops.ConvOptions{})
	smooth = ops.Conv(r, smooth, blur.Reshape(1, 1, 5, 1), ops.ConvOptions{})
	slopes := ops.Conv(r, smooth, sobel, ops.ConvOptions{})

	across, down := slopes.Slice(1, 0, 1), slopes.Slice(1, 1, 2)
	strength := ops.Sqrt(r, ops.Add(r, ops.Mul(r, across, across), ops.Mul(r, down, down)))
	// A cast rounds toward zero, and stops at 255.
	return ops.Cast(r, ops.Affine(r, strength, 255, 0.5), ops.U8).Reshape(height-2*rim, width-2*rim)
}

// process runs edges on a picture, and reports what that took.
func process(ctx context.Context, dev *scoria.Device, picture *image.RGBA, report io.Writer) (_ *image.Gray, err error) {
	height, width, result := picture.Rect.Dy(), picture.Rect.Dx(), image.NewGray(picture.Rect)
	if min(height, width) <= 2*rim {
		return nil, fmt.Errorf("the picture has %d×%d pixels, and needs more than %d each way", width, height, 2*rim)
	}
	in, inErr := scoria.From(dev, picture.Pix)
	out, outErr := scoria.New[uint8](dev, len(result.Pix))
	taps, tapsErr := scoria.From(dev, filters)
	defer func() { err = errors.Join(err, in.Close(), out.Close(), taps.Close()) }()
	if err := errors.Join(inErr, outErr, tapsErr); err != nil {
		return nil, err
	}
	program, err := dev.Record(func(r *pipeline.Recorder) {
		blur, sobel := ops.NewTensor(taps.Slice(0, 5), ops.F32, 5), ops.NewTensor(taps.Slice(5, len(filters)), ops.F32, 2, 1, 3, 3)
		inside := ops.NewTensor(out, ops.U8, height, width).Slice(0, rim, height-rim).Slice(1, rim, width-rim)
		edges(r, ops.NewTensor(in, ops.U8, height, width, 4), blur, sobel).Into(r, inside)
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, program.Close()) }()
	if err := program.Run(ctx); err != nil {
		return nil, err
	}
	plan, planErr := program.Plan()
	readErr, memory := out.Read(ctx, result.Pix), dev.Memory().Stats()
	_, err = fmt.Fprintf(report, "%d KiB of pixels, in %d steps and %d submissions\npeak memory %d KiB, of a budget of %d KiB\n",
		len(picture.Pix)>>10, plan.Steps, plan.Submissions, memory.PeakDeviceBytes>>10, memory.Budget>>10)
	return result, errors.Join(planErr, readErr, err)
}

// readPNG keeps the pixels of an ordinary photograph as they are. Other kinds of PNG are drawn on black first.
func readPNG(path string) (*image.RGBA, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	picture, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	rgba, ok := picture.(*image.RGBA)
	if !ok {
		rgba = image.NewRGBA(picture.Bounds())
		draw.Draw(rgba, rgba.Rect, picture, image.Point{}, draw.Src)
	}
	return rgba, nil
}

func run(ctx context.Context, dev *scoria.Device, from, to string, report io.Writer) error {
	picture, err := readPNG(from)
	if err != nil {
		return err
	}
	result, err := process(ctx, dev, picture, report)
	if err != nil {
		return err
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, result), file.Close())
}

func main() {
	budget := flag.Int64("budget", 4<<20, "the bytes of device memory to use")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: imagepipeline [-budget BYTES] IN.png OUT.png")
	}
	dev, err := scoria.Open(scoria.WithBudget(*budget))
	if err == nil {
		err = errors.Join(run(context.Background(), dev, flag.Arg(0), flag.Arg(1), os.Stdout), dev.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}
