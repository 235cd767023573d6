package scoria_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// saxpySPIRV is what glslc makes of a shader that does y[i] += a * x[i]. A program would embed its own.
var saxpySPIRV = testkernels.Saxpy

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func closeOrDie(c io.Closer) { check(c.Close()) }

func Example() {
	ctx := context.Background()
	dev, err := scoria.Open()
	check(err)
	defer closeOrDie(dev)

	xs, ys := []float32{1, 2, 3}, []float32{10, 20, 30}
	x, err := scoria.From(dev, xs)
	check(err)
	defer closeOrDie(x)
	y, err := scoria.From(dev, ys)
	check(err)
	defer closeOrDie(y)

	type Params struct{ A float32 }
	saxpy, err := scoria.Load[Params](dev, saxpySPIRV)
	check(err)
	check(saxpy.Run(ctx, scoria.Items(len(xs)), Params{A: 2}, x, y))
	check(y.Read(ctx, ys))
	fmt.Println(ys)
	// Output: [12 24 36]
}

// A program is recorded once, and a Binding carries what changes from run to run.
func ExampleDevice_Record() {
	ctx := context.Background()
	dev, err := scoria.Open(scoria.WithStrategy(memory.Conservative), scoria.WithBudget(64<<20))
	check(err)
	defer closeOrDie(dev)

	type Params struct{ A float32 }
	saxpy, err := scoria.Load[Params](dev, saxpySPIRV)
	check(err)
	total, err := scoria.New[float32](dev, 1)
	check(err)
	defer closeOrDie(total)
	term := pipeline.NewBinding[float32]("term")
	step, err := dev.Record(func(r *pipeline.Recorder) { saxpy.Dispatch(r, scoria.Items(1), Params{A: 1}, term, total) })
	check(err)

	for i := range 101 {
		_, err := step.Start(ctx, term.With(float32(i)))
		check(err)
	}
	result := make([]float32, 1)
	check(total.Read(ctx, result))
	fmt.Println(result)
	// Output: [5050]
}

// Under Unified, the host works on a buffer's own memory.
func ExampleBuffer_View() {
	ctx := context.Background()
	dev, err := scoria.Open(scoria.WithStrategy(memory.Unified))
	check(err)
	defer closeOrDie(dev)

	squares, err := scoria.New[int32](dev, 4)
	check(err)
	defer closeOrDie(squares)
	check(squares.View(ctx, memory.ReadWrite, func(values []int32) error {
		for i := range values {
			values[i] = int32(i * i)
		}
		return nil
	}))
	result := make([]int32, squares.Len())
	check(squares.Read(ctx, result))
	fmt.Println(result, dev.Memory().Stats().StagedBytes)
	// Output: [0 1 4 9] 0
}
