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

func ExampleScatterAt() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dev, err := scoria.Open()
	check(err)
	scores, err := ops.FromSlice(dev.Memory(), []float32{1, 2, 3, 4, 5, 6}, 2, 3)
	check(err)
	labels, err := ops.FromSlice(dev.Memory(), []int64{2, 0}, 2, 1)
	check(err)

	// Negate the score of each row's label.
	check(dev.Do(ctx, func(r *pipeline.Recorder) {
		label := ops.Index{Axis: 1, At: labels.Tensor}
		picked := ops.GatherAt(r, scores.Tensor, label)
		ops.ScatterAt(r, scores.Tensor, ops.CombineSet, ops.Neg(r, picked), label)
	}))
	values, err := ops.ToSlice[float32](ctx, scores.Tensor)
	check(errors.Join(err, scores.Close(), labels.Close(), dev.Close()))
	fmt.Println(values)
	// Output: [1 2 -3 -4 5 6]
}
