// Conjugategradient finds how far a square membrane sags under an even load: -∇²u = 1, with u = 0 at the rim.
// The loop ends on the device, when the residual is small enough, so the host does not wait for each iteration.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

const (
	n              = 63   // points along a side, without the rim
	tolerance      = 1e-4 // of the residual's length, as a part of the load's
	mostIterations = 10_000
)

// solve records the whole method. The residual that it returns is squared.
func solve(r *pipeline.Recorder, load ops.Tensor) (u, residual, iterations ops.Tensor) {
	dot := func(a, b ops.Tensor) ops.Tensor { return ops.Sum(r, ops.Mul(r, a, b).Reshape(-1), 0) }

	// What one iteration hands to the next is made before the loop, and updated in it with Into.
	u, iterations = ops.Full(r, ops.F32, 0, n, n), ops.Full(r, ops.U32, 0)
	rest, withRim := ops.Affine(r, load, 1, 0), ops.Full(r, ops.F32, 0, n+2, n+2)
	shifted := func(down, right int) ops.Tensor {
		return withRim.Slice(0, 1+down, 1+down+n).Slice(1, 1+right, 1+right+n)
	}
	direction := shifted(0, 0)
	rest.Into(r, direction)
	residual = dot(rest, rest)
	enough := ops.Affine(r, residual, tolerance*tolerance, 0)

	ops.While(r, mostIterations, func() ops.Tensor { return ops.Greater(r, residual, enough) }, func() {
		neighbours := ops.Add(r, ops.Add(r, shifted(-1, 0), shifted(1, 0)), ops.Add(r, shifted(0, -1), shifted(0, 1)))
		applied := ops.Sub(r, ops.Affine(r, direction, 4, 0), neighbours)
		step := ops.Div(r, residual, dot(direction, applied))
		ops.Add(r, u, ops.Mul(r, step, direction)).Into(r, u)
		ops.Sub(r, rest, ops.Mul(r, step, applied)).Into(r, rest)
		next := dot(rest, rest)
		ops.Add(r, rest, ops.Mul(r, ops.Div(r, next, residual), direction)).Into(r, direction)
		next.Into(r, residual)
		ops.Add(r, iterations, ops.Full(r, ops.U32, 1)).Into(r, iterations)
	})
	return u, residual, iterations
}

type report struct {
	sag                     []float32
	residual                float64
	iterations, submissions int64
}

func run(ctx context.Context, dev *scoria.Device) (report, error) {
	const load = 1.0 / ((n + 1) * (n + 1)) // on each point
	sagOut, residualOut, iterationsOut := pipeline.NewOutput[float32]("sag"), pipeline.NewOutput[float32]("residual"), pipeline.NewOutput[uint32]("iterations")
	sag, residual, iterations := make([]float32, n*n), make([]float32, 1), make([]uint32, 1)
	err := dev.Do(ctx, func(r *pipeline.Recorder) {
		u, squared, count := solve(r, ops.Full(r, ops.F32, load, n, n))
		u.Into(r, sagOut.Declare(r, n*n))
		squared.Into(r, residualOut.Declare(r, 1))
		count.Into(r, iterationsOut.Declare(r, 1))
	}, sagOut.Into(sag), residualOut.Into(residual), iterationsOut.Into(iterations))
	return report{sag, math.Sqrt(float64(residual[0])) / (n * load), int64(iterations[0]), dev.Runtime().Stats().Submissions}, err
}

func main() {
	dev, err := scoria.Open()
	check(err)
	result, err := run(context.Background(), dev)
	check(err)
	check(dev.Close())
	fmt.Printf("the middle sags by %.4f\n", slices.Max(result.sag))
	fmt.Printf("%d iterations, residual %.1e, %d submissions\n", result.iterations, result.residual, result.submissions)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
