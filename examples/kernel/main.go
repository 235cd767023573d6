// Kernel runs a GLSL kernel of its own, y += a·x, on ten million numbers.
//
// After changing saxpy.comp, compile it with scoria_index.glsl on the include path:
//
//	glslc --target-env=vulkan1.2 -I ../../shaders saxpy.comp -o saxpy.spv
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/scoria-gpu/scoria"
)

//go:embed saxpy.spv
var spirv []byte

// params is checked against the shader's push constants.
type params struct{ A float32 }

func main() {
	const n = 10_000_000
	ctx := context.Background()
	xs, ys := slices.Repeat([]float32{3}, n), slices.Repeat([]float32{1}, n)

	dev := must(scoria.Open())
	x, y := must(scoria.From(dev, xs)), must(scoria.From(dev, ys))
	saxpy := must(scoria.LoadWith[params](dev, spirv, scoria.WithName("saxpy")))
	check(saxpy.Run(ctx, scoria.Items(n), params{A: 2}, x, y))
	check(y.Read(ctx, ys))
	check(errors.Join(x.Close(), y.Close(), dev.Close()))

	fmt.Println("least", slices.Min(ys), "greatest", slices.Max(ys))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
