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

// This finds the steepest rise in each half of a signal.
func ExampleConv() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dev, err := scoria.Open()
	check(err)

	signal, err := scoria.From(dev, []float32{0, 1, 4, 4, 2, 9})
	check(err)
	difference, err := scoria.From(dev, []float32{-1, 1})
	check(err)
	steepest, err := scoria.New[float32](dev, 2)
	check(err)

	check(dev.Do(ctx, func(r *pipeline.Recorder) {
		x, filter := ops.NewTensor(signal, ops.F32, 1, 1, 6), ops.NewTensor(difference, ops.F32, 1, 1, 2)
		rises := ops.Conv(r, x, filter, ops.ConvOptions{Padding: [][2]int{{1, 0}}})
		ops.MaxPool(r, rises, ops.PoolOptions{Window: []int{3}, Stride: []int{3}}).Into(r, steepest)
	}))

	values := make([]float32, 2)
	check(steepest.Read(ctx, values))
	check(errors.Join(signal.Close(), difference.Close(), steepest.Close(), dev.Close()))
	fmt.Println(values)
	// Output: [3 7]
}
