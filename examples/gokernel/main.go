// Gokernel runs a Go function on the GPU. After a change to this file, run go generate.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gpu"
)

//go:generate go tool scoria gen

//scoria:kernel
//scoria:rows x y
func saxpy(t gpu.Thread, a float32, x, y []float32) {
	if i := t.Item(); i < len(y) {
		y[i] += a * x[i]
	}
}

func main() {
	ctx, dev := context.Background(), must(scoria.Open())
	x, y := must(scoria.From(dev, []float32{1, 2, 3})), must(scoria.From(dev, []float32{10, 20, 30}))
	result := make([]float32, y.Len())
	err := Saxpy.Run(ctx, dev, scoria.Items(y.Len()), 2, x, y) // Saxpy is generated
	if err := errors.Join(err, y.Read(ctx, result), x.Close(), y.Close(), dev.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result) // Output: [12 24 36]
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
