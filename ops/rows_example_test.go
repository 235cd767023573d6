package ops_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

func ExampleTopK() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dev, err := scoria.Open()
	check(err)

	logits, err := scoria.From(dev, []float32{1, 3, 0, 2})
	check(err)
	chances, err := scoria.New[float32](dev, 2)
	check(err)
	classes, err := scoria.New[uint32](dev, 2)
	check(err)

	check(dev.Do(ctx, func(r *pipeline.Recorder) {
		values, indices := ops.TopK(r, ops.Softmax(r, ops.NewTensor(logits, ops.F32, 4)), 2)
		values.Into(r, chances)
		indices.Into(r, classes)
	}))

	chance, class := make([]float32, 2), make([]uint32, 2)
	check(errors.Join(chances.Read(ctx, chance), classes.Read(ctx, class)))
	check(errors.Join(logits.Close(), chances.Close(), classes.Close(), dev.Close()))
	fmt.Printf("%v %.2f\n", class, chance)
	// Output: [1 3] [0.64 0.24]
}

func ExampleReduce() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dev, err := scoria.Open()
	check(err)

	// Two rows of two pixels, with three channels each.
	pixels, err := scoria.From(dev, []uint8{200, 0, 10, 200, 1, 20, 200, 2, 30, 200, 3, 40})
	check(err)
	totals, err := scoria.New[uint32](dev, 3)
	check(err)

	check(dev.Do(ctx, func(r *pipeline.Recorder) {
		wide := ops.Cast(r, ops.NewTensor(pixels, ops.U8, 2, 2, 3), ops.U32) // a sum of bytes would wrap round
		ops.Reduce(r, wide, ops.ReduceSum, 0, 1).Into(r, totals)
	}))

	total := make([]uint32, 3)
	check(errors.Join(totals.Read(ctx, total), pixels.Close(), totals.Close(), dev.Close()))
	fmt.Println(total)
	// Output: [800 6 100]
}
