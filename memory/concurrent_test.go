package memory_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestTransfersSurviveAnotherGoroutineMovingTheirBuffers(t *testing.T) {
	for _, layout := range testrig.Layouts() {
		r, ctx := testrig.Open(t, scoriatest.Simulate(t, layout), scoria.WithBudget(16*link), scoria.WithPinnedLimit(units.MiB)), t.Context()
		var workers sync.WaitGroup
		for worker := range 3 {
			src, dst := r.New(link, memory.BufferOptions{}), r.New(link, memory.BufferOptions{})
			workers.Go(func() {
				for round := range 20 {
					want, got := testrig.Words(link, 20*worker+round), make([]uint32, link/4)
					assert.NoError(t, errors.Join(
						src.Write(ctx, 0, units.Cast[byte](want)), memory.Copy(ctx, dst, src), r.Mix(mix, dst, dst), dst.Read(ctx, 0, units.Cast[byte](got)),
					))
					mix.Apply(want, want)
					assert.True(t, slices.Equal(want, got), "%v, worker %d, round %d", layout, worker, round)
				}
			})
		}
		done := make(chan struct{})
		go func() { workers.Wait(); close(done) }()
		strategies := only(memory.Unified, memory.Conservative, memory.Aggressive, memory.Streaming(link), memory.Adaptive)
		for i := 0; ; i++ {
			select {
			case <-done:
			default:
				m := r.Memory()
				assert.NoError(t, errors.Join(m.SetStrategy(ctx, strategies[i%len(strategies)]), m.SetBudget(ctx, int64(6+i%2*10)*link), m.Trim(ctx)))
				continue
			}
			break
		}
	}
}
