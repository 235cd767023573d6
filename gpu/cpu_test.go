package gpu

import (
	"context"
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/pipeline"
)

// Kernels are held to their runs on the CPU in tests/internal/gokernels. These tests are of what only the CPU does.

var (
	alone    = Generated(`{"version":1,"name":"alone","workgroup":[3,2]}`, nil)
	together = Generated(`{"version":1,"name":"together","workgroup":[40],"cooperates":true}`, nil)
)

func TestEachInvocationRunsOnce(t *testing.T) {
	var calls [4][9]atomic.Int32
	require.NoError(t, alone.OnCPU(t.Context(), pipeline.Items2D(7, 3), func(t Thread) { calls[t.Y().Item()][t.Item()].Add(1) }))
	for y := range calls {
		for x := range calls[y] {
			assert.EqualValues(t, 1, calls[y][x].Load())
		}
	}
}

func TestABarrierThatSomeMissIsAnError(t *testing.T) {
	err := together.OnCPU(t.Context(), pipeline.Items(80), func(t Thread) {
		if t.Item() != 47 {
			t.Barrier()
		}
	})
	assert.ErrorContains(t, err, "kernel together")
	assert.ErrorContains(t, err, errDiverged.Error())
}

func TestScratchIsNotZero(t *testing.T) {
	require.NoError(t, together.OnCPU(t.Context(), pipeline.Items(1), func(own Thread) {
		assert.True(t, math.IsNaN(float64(*Scratch[float32](own))))
		assert.Zero(t, *Shared[float32](own))
	}))
}

func TestACancelledRunStops(t *testing.T) {
	for k, grid := range map[*Kernel]pipeline.Grid{alone: pipeline.Items2D(1<<20, 1<<10), together: pipeline.Items(1 << 30)} {
		ctx, cancel := context.WithCancel(t.Context())
		assert.ErrorIs(t, k.OnCPU(ctx, grid, func(Thread) { cancel() }), context.Canceled)
	}
}

func TestTheZeroThreadIsAGridOfOne(t *testing.T) {
	var only Thread
	only.Barrier()
	assert.Equal(t, []int{0, 1, 1, 5, 0}, []int{only.Item(), only.Size(), only.Z().Groups(), SubgroupSum(only, 5), *Shared[int](only)})
}
