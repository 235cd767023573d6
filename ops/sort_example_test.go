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

func ExampleArgSort() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dev, err := scoria.Open()
	check(err)

	scores, err := scoria.From(dev, []float32{2, 5, 2, 7})
	check(err)
	places, err := scoria.New[uint32](dev, 4)
	check(err)

	check(dev.Do(ctx, func(r *pipeline.Recorder) {
		ops.ArgSort(r, ops.NewTensor(scores, ops.F32, 4), 0, ops.Descending).Into(r, places)
	}))

	best := make([]uint32, 4)
	check(places.Read(ctx, best))
	check(errors.Join(scores.Close(), places.Close(), dev.Close()))
	fmt.Println(best)
	// Output: [3 1 0 2]
}
