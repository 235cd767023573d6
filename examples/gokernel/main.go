// Gokernel runs a Go function on the GPU. After a change to the kernel, run go generate.
package main

import (
	"context"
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
	y, err := compute(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y)
}

func compute(ctx context.Context) ([]float32, error) {
	dev, err := scoria.Open()
	if err != nil {
		return nil, err
	}
	defer dev.Close() // and its buffers with it
	x, err := scoria.From(dev, []float32{1, 2, 3})
	if err != nil {
		return nil, err
	}
	y, err := scoria.From(dev, []float32{10, 20, 30})
	if err != nil {
		return nil, err
	}
	if err := Saxpy.Run(ctx, dev, scoria.Items(y.Len()), 2, x, y); err != nil {
		return nil, err
	}
	result := make([]float32, y.Len())
	return result, y.Read(ctx, result)
}
