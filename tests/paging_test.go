package tests

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// tensorMaker gives a job its operands. They hold small whole numbers, whose sums are exact in any order.
type tensorMaker func(shape ...int) ops.Tensor

type pagedJob func(*pipeline.Recorder, tensorMaker)

// pagedRun is what the second run of a job moved, and what its operands held afterwards.
type pagedRun struct {
	data, moved int64
	contents    [][]float32
}

func runTwice(t *testing.T, job pagedJob, options ...scoria.Option) (result pagedRun) {
	r := testrig.Open(t, options...)
	var buffers []*scoria.Buffer[float32]
	p := r.Program(func(rec *pipeline.Recorder) {
		job(rec, func(shape ...int) ops.Tensor {
			count := 1
			for _, n := range shape {
				count *= n
			}
			values := make([]float32, count)
			for i, word := range testrig.Words(4*int64(count), len(buffers)) {
				values[i] = float32(word>>28) - 8
			}
			b := must(scoria.From(r.Device, values))
			t.Cleanup(func() { require.NoError(t, b.Close()) })
			buffers, result.data = append(buffers, b), result.data+4*int64(count)
			return ops.NewTensor(b, ops.F32, shape...)
		})
	})
	moved := func() int64 { s := r.Stats(); return s.UploadedBytes + s.DownloadedBytes }
	require.NoError(t, p.Run(t.Context()))
	result.moved = -moved()
	require.NoError(t, p.Run(t.Context()))
	result.moved += moved()
	for _, b := range buffers {
		values := make([]float32, b.Len())
		require.NoError(t, b.Read(t.Context(), values))
		result.contents = append(result.contents, values)
	}
	return result
}

func (got pagedRun) requireSame(t *testing.T, want pagedRun) {
	for i := range want.contents {
		require.True(t, slices.Equal(want.contents[i], got.contents[i]), "operand %d differs from that of a resident run", i)
	}
}

func sumAlong(axis int, shape ...int) pagedJob {
	return func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Sum(r, tensor(shape...), axis).Into(r, tensor(slices.Delete(slices.Clone(shape), axis, axis+1)...))
	}
}

var crossingOnce = map[string]pagedJob{
	"transpose": func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Copy(r, tensor(1024, 1024), tensor(1024, 1024).T())
	},
	"odd transpose": func(r *pipeline.Recorder, tensor tensorMaker) { ops.Copy(r, tensor(1003, 997), tensor(997, 1003).T()) },
	"thin transpose": func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Contiguous(r, tensor(300_001, 3).T()).Into(r, tensor(3, 300_001))
	},
	"permutation": func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Copy(r, tensor(31, 33, 30, 32), tensor(30, 32, 33, 31).Transpose(0, 3).Transpose(1, 2).Transpose(2, 3))
	},
	"sum along rows":    sumAlong(1, 1500, 1201),
	"sum down columns":  sumAlong(0, 1500, 1201),
	"sum of the middle": sumAlong(1, 120, 130, 110),
	"sum of two rows":   sumAlong(0, 2, 700_001),
	"sum of long rows":  sumAlong(1, 2, 900_001),
	"strided sum": func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Add(r, tensor(900, 1000).Slice(1, 7, 907), tensor(900, 900).T()).Into(r, tensor(900, 950).Slice(1, 50, 950))
	},
	"strided update": func(r *pipeline.Recorder, tensor tensorMaker) {
		x := tensor(1000, 2000).Slice(1, 500, 1500)
		ops.Affine(r, x, 1, 1).Into(r, x)
	},
	"every other element": func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Copy(r, tensor(500_000, 2).Slice(1, 1, 2), tensor(500_000, 2).Slice(1, 0, 1))
	},
}

func TestEachByteCrossesAboutOnce(t *testing.T) {
	for _, name := range share.Deal(slices.Sorted(maps.Keys(crossingOnce))...) {
		t.Run(name, func(t *testing.T) {
			job := crossingOnce[name]
			resident := runTwice(t, job)
			for _, times := range []float64{1.03, 4, 16} {
				budget := int64(float64(resident.data) / times)
				got := runTwice(t, job, scoria.WithBudget(budget))
				got.requireSame(t, resident)
				assert.LessOrEqual(t, float64(got.moved)/float64(got.data), 1.25, "at %v times the budget", times)
			}
		})
	}
}

func swappedPairs(t ops.Tensor) ops.Tensor { return t.Transpose(0, 1).Transpose(2, 3).Transpose(4, 5) }

// A dispatch walks four axes, so a tile of more takes several.
func TestTilesOfManyAxesCrossAboutOnce(t *testing.T) {
	share.To(t, share.LavapipeConda)
	chunks := []scoria.Option{scoria.WithStrategy(memory.Streaming(64 * units.KiB))}
	for name, c := range map[string]struct {
		job     pagedJob
		options []scoria.Option
		least   float64 // what is updated must cross both ways
	}{
		"reversed": {func(r *pipeline.Recorder, tensor tensorMaker) {
			ops.Copy(r, tensor(9, 8, 7, 9, 8, 7), tensor(7, 8, 9, 7, 8, 9).Transpose(0, 5).Transpose(1, 4).Transpose(2, 3))
		}, chunks, 1},
		"updated without gaps": {func(r *pipeline.Recorder, tensor tensorMaker) {
			x := tensor(8, 7, 7, 9, 9, 8)
			ops.Add(r, x, swappedPairs(tensor(7, 8, 9, 7, 8, 9))).Into(r, x)
		}, []scoria.Option{scoria.WithStrategy(memory.Conservative), scoria.WithBudget(1926 * units.KiB)}, 1.5},
		"summed": {func(r *pipeline.Recorder, tensor tensorMaker) {
			ops.Sum(r, swappedPairs(tensor(3, 4, 5, 21, 6, 19)), 2).Into(r, tensor(4, 3, 5, 19, 6))
		}, chunks, 1},
	} {
		t.Run(name, func(t *testing.T) {
			got := runTwice(t, c.job, c.options...)
			got.requireSame(t, runTwice(t, c.job))
			assert.LessOrEqual(t, float64(got.moved)/float64(got.data), 1.25*c.least)
		})
	}
}

func TestAPermutedViewIsReducedLikeItsCopy(t *testing.T) {
	for axis := range 6 {
		got := runTwice(t, func(r *pipeline.Recorder, tensor tensorMaker) {
			x := swappedPairs(tensor(2, 3, 4, 5, 6, 7)).Transpose(0, 4)
			for _, y := range []ops.Tensor{ops.Sum(r, x, axis), ops.Sum(r, ops.Contiguous(r, x), axis)} {
				y.Into(r, tensor(slices.Delete(x.Shape(), axis, axis+1)...))
			}
		})
		assert.Equal(t, got.contents[2], got.contents[1], "along axis %d", axis)
	}
}

func TestTilesAreRightOnEveryPath(t *testing.T) {
	share.To(t, share.Lavapipe)
	job := crossingOnce["strided sum"]
	resident := runTwice(t, job)
	for name, options := range map[string][]scoria.Option{
		"a transfer queue":    {scoriatest.Simulate(t, scoriatest.NVIDIA)},
		"ordinary backings":   {scoria.WithPinnedLimit(units.MiB)},
		"memory that flushes": {simulateNonCoherent(t)},
		"Conservative":        {scoria.WithStrategy(memory.Conservative)},
		"Streaming":           {scoria.WithStrategy(memory.Streaming(256 * units.KiB))},
	} {
		t.Run(name, func(t *testing.T) {
			got := runTwice(t, job, append(options, scoria.WithBudget(2*units.MiB))...)
			got.requireSame(t, resident)
			assert.LessOrEqual(t, float64(got.moved)/float64(got.data), 1.25)
		})
	}
}

func product(side int, transposed bool) pagedJob {
	return func(r *pipeline.Recorder, tensor tensorMaker) {
		a, b := tensor(side, side), tensor(side, side)
		if transposed {
			b = b.T()
		}
		ops.MatMul(r, a, b).Into(r, tensor(side, side))
	}
}

func TestAProductIsBlockedToMoveLittle(t *testing.T) {
	share.To(t, share.LavapipeConda)
	for _, transposed := range []bool{false, true} {
		got := runTwice(t, product(1024, transposed), scoria.WithBudget(4*units.MiB))
		got.requireSame(t, runTwice(t, product(1024, transposed)))
		assert.LessOrEqual(t, got.moved, int64(32*units.MiB), "b is transposed: %v", transposed)
	}
}

// A product's traffic must grow with the root of the budget's fall, and each step here takes a fifth off.
func TestTheCostRisesSmoothlyAsTheBudgetFalls(t *testing.T) {
	share.To(t, share.Lavapipe)
	var last int64
	for budget := int64(768 * units.KiB); budget > 100*units.KiB; budget = budget / 5 * 4 {
		got := runTwice(t, product(256, false), scoria.WithBudget(budget))
		assert.LessOrEqual(t, got.moved, last+got.data/2+last/8, "in %s", units.Format(budget))
		last = got.moved
	}
}

func TestAnUpdateInPlaceNeedsNoSecondCopy(t *testing.T) {
	update := func(r *pipeline.Recorder, tensor tensorMaker) {
		x := tensor(1024, 1024)
		ops.Affine(r, x, 1, 1).Into(r, x)
	}
	resident := runTwice(t, update)
	for budget, most := range map[int64]int64{4*units.MiB + 256*units.KiB: 0, 2 * units.MiB: 5 * units.MiB} {
		got := runTwice(t, update, scoria.WithBudget(budget))
		got.requireSame(t, resident)
		assert.LessOrEqual(t, got.moved, most, fmt.Sprint(budget))
	}
}

func recordLargeTranspose(r *testrig.Rig, side int) *pipeline.Program {
	square := func() ops.Tensor {
		return ops.NewTensor(r.New(4*int64(side*side), memory.BufferOptions{}), ops.F32, side, side)
	}
	return r.Program(func(rec *pipeline.Recorder) { ops.Copy(rec, square(), square().T()) })
}

func TestLargeTransposesArePlannedInFewSteps(t *testing.T) {
	for side, budget := range map[int]int64{8192: 16 * units.MiB, 16384: 32 * units.MiB, 4096: 2 * units.MiB} {
		p := recordLargeTranspose(testrig.Open(t, scoria.WithBudget(budget)), side)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		plan, err := p.Plan()
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		assert.Less(t, int64(plan.Steps), 8*(8*int64(side*side)/budget))
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(30*units.MiB))
	}
}

func BenchmarkPlanningATranspose(b *testing.B) {
	r := testrig.Around(b, openForBench(b, scoria.WithBudget(16*units.MiB)))
	for b.Loop() {
		_, err := recordLargeTranspose(r, 8192).Plan()
		require.NoError(b, err)
	}
}
