package kernels

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestItemsInTwoAndThreeDimensions(t *testing.T) {
	r, log := openWithWarnings(t)
	k, visits := loadLeniently[[3]uint32](t, r, "grid_plane"), zeroes[uint32](t, r, 50*37*3)
	assert.ErrorContains(t, k.Run(t.Context(), scoria.Items(50*37), [3]uint32{50, 37, 1}, visits), "its workgroup is 8×4×2, and Items covers only x: use Items2D")
	require.NoError(t, k.Run(t.Context(), scoria.Items2D(50, 37*3), [3]uint32{50, 37 * 3, 1}, visits))
	require.NoError(t, k.Run(t.Context(), scoria.Items3D(50, 37, 3), [3]uint32{50, 37, 3}, visits))
	assert.Equal(t, slices.Repeat([]uint32{2}, visits.Len()), testrig.Values(t, visits))

	require.NoError(t, loadLeniently[none](t, r, "grid_lanes").Run(t.Context(), scoria.Items(16), none{}, visits))
	assert.Equal(t, append(slices.Repeat([]uint32{5}, 16), 2), testrig.Values(t, visits)[:17])
	assert.Contains(t, log.String(), "Items covers only x")
	assert.ErrorContains(t, load[none](t, r, "grid_lanes").Run(t.Context(), scoria.Items(16), none{}, visits), "Items covers only x")
}

func TestItemsIsOnlyLoggedWhereNoRowIsMissed(t *testing.T) {
	r, log := openWithWarnings(t)
	numbers := zeroes[uint32](t, r, 11)
	require.NoError(t, loadLeniently[none](t, r, "grid_numbered").Run(t.Context(), scoria.Items(11), none{}, numbers))
	assert.Equal(t, []uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, testrig.Values(t, numbers))
	assert.Contains(t, log.String(), "Items covers only x")

	beside, err := r.Runtime().Load(pipeline.Shader{SPIRV: withIdleEntry(module(t, "grid_plane")), Entry: "nop"})
	require.NoError(t, err)
	_, err = beside.Workgroups(scoria.Items(8))
	assert.NoError(t, err, "only the other entry point reads its row")
}

func TestNoNameMakesAKernelStandForAnother(t *testing.T) {
	tiny := simulate.Minimal()
	tiny.Limits.WorkgroupCount = [3]uint32{2, 2, 2}
	r := testrig.Open(t, testrig.Simulate(t, tiny))
	_, err := scoria.LoadWith[none](r.Device, module(t, "grid_place"), scoria.WithName("shifted"))
	require.NoError(t, err)
	places := zeroes[uint32](t, r, 6)
	require.NoError(t, loadLeniently[none](t, r, "grid_place").Run(t.Context(), pipeline.Groups(3, 1, 1), none{}, places))
	assert.Equal(t, []uint32{3, 3, 5, 3, 7, 3}, testrig.Values(t, places))
}

func TestAGridPastTheDevicesLimitsRunsInParts(t *testing.T) {
	tiny := simulate.Minimal()
	tiny.Limits.WorkgroupCount = [3]uint32{5, 3, 2}
	for name, c := range map[string]struct {
		layout  scoria.Option
		x, y, z int
	}{
		"past 65,535":  {scoriatest.Simulate(t, scoriatest.Minimal), 140000, 1, 1},
		"on each axis": {testrig.Simulate(t, tiny), 11, 7, 3},
	} {
		r := testrig.Open(t, c.layout)
		k, places := loadLeniently[none](t, r, "grid_place"), zeroes[uint32](t, r, 2*c.x*c.y*c.z)
		require.NoError(t, k.Run(t.Context(), pipeline.Groups(c.x, c.y, c.z), none{}, places))
		var want []uint32
		for group := range c.x * c.y * c.z {
			want = append(want, uint32(2*(group%c.x)+c.x), uint32(group/c.x%c.y+c.x))
		}
		assert.True(t, slices.Equal(want, testrig.Values(t, places)), name)
		assert.ErrorContains(t, k.Run(t.Context(), pipeline.Groups(1<<30, 1<<30, 1), none{}, places), "too many even in parts, so record the kernel with SplitRows")
	}
}

// The rows are no multiple of any alignment.
const width, height, radius = 1001, 90, 2

type stencil struct{ Width, Before, Rows, After, Radius int32 }

func stencilOf(before, rows, after int) (pipeline.Grid, stencil) {
	return scoria.Items(rows * width), stencil{width, int32(before), int32(rows), int32(after), radius}
}

func cellsAndSums() (cells, sums []uint32) {
	cells, sums = testrig.Words(4*width*height, 1), make([]uint32, width*height)
	for i := range sums {
		sums[i] = cells[max(i/width-radius, 0)*width+i%width] + cells[min(i/width+radius, height-1)*width+i%width]
	}
	return cells, sums
}

func TestAStencilWorksUnderEveryBudget(t *testing.T) {
	cells, sums := cellsAndSums()
	test := func(t *testing.T, r *testrig.Rig) {
		k, x, y := load[stencil](t, r, "grid_stencil"), r.From(cells, memory.State), r.New(4*width*height, memory.BufferOptions{})
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			rec.SplitStencil(height, radius, []int64{4 * width, 4 * width}, func(rec *pipeline.Recorder, p pipeline.Part) {
				grid, params := stencilOf(p.Before, p.Count, p.After)
				k.Dispatch(rec, grid, params, p.Rows(y), p.WithHalo(x))
			})
		}))
		r.Holds(y, sums)

		stream, err := r.Runtime().NewStream(pipeline.RowsOf(cells, width), pipeline.StreamOptions{Halo: radius, MaxChunkRows: 11})
		require.NoError(t, err)
		pass := stream.NewPass(4*width, func(rec *pipeline.Recorder, c pipeline.Chunk) {
			grid, params := stencilOf(c.Before, c.Rows, c.After)
			k.Dispatch(rec, grid, params, c.Output, c.Input)
		})
		for range 2 { // the second finds chunks that were kept
			got := make([]uint32, len(sums))
			require.NoError(t, pass.Run(t.Context(), pipeline.SliceWriter(got)))
			assert.True(t, slices.Equal(sums, got))
		}
		require.NoError(t, stream.Close())
	}
	for _, budget := range []int64{28 * units.KiB, 600 * units.KiB} { // the first has room for one row with its halo, and its result
		testrig.Each(t, testrig.Spilling(), budget, test)
	}
	testrig.Each(t, testrig.Resident(4*units.MiB), 0, test)
}

func TestAHaloOfOnesOwnNeedsNoAlignment(t *testing.T) {
	cells, sums := cellsAndSums()
	for _, budget := range []int64{0, 600 * units.KiB} {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			r := testrig.Open(t, scoria.WithBudget(budget))
			k, x, y := loadLeniently[stencil](t, r, "grid_stencil"), testrig.From(t, r, cells...), zeroes[uint32](t, r, len(cells))
			require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
				rec.SplitRows(height, []int64{4 * width, 4 * width}, func(rec *pipeline.Recorder, first, count int) {
					start, end := max(first-radius, 0), min(first+count+radius, height)
					grid, params := stencilOf(first-start, count, end-first-count)
					k.Dispatch(rec, grid, params, y.Slice(first*width, (first+count)*width), x.Slice(start*width, end*width))
				})
			}))
			r.Holds(y, sums)
		})
	}
}

func TestAViewMayStartAnywhere(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	k, x, four := load[none](t, r, "layout_turn"), testrig.From[complex64](t, r, 9, 1, 2, 3, 4, 9, 9, 9, 9, 9), scoria.Items(4)
	require.NoError(t, k.Run(t.Context(), four, none{}, x.Slice(1, 5), x.Slice(1, 5)))
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		between := scoria.Temporary[complex64](rec, 5, "between").Slice(1, 5)
		k.Dispatch(rec, four, none{}, x.Slice(1, 5), between)
		k.Dispatch(rec, four, none{}, between, x.Slice(5, 9))
	}))
	assert.Equal(t, []complex64{9, 1i, 2i, 3i, 4i, -1i, -2i, -3i, -4i, 9}, testrig.Values(t, x))
	assert.ErrorContains(t, k.Run(t.Context(), four, none{}, x.Slice(0, 4), x.Slice(1, 5)), "starts at byte 8, and the device needs a multiple of 256")
}
