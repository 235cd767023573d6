package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// No binding reaches so far, and an offset that is cut to 32 bits lands on the first rows.
func TestATensorPastFourGiB(t *testing.T) {
	const columns, rowBytes = 4096, 16 * units.KiB
	const lastLowRow = 4*units.GiB/rowBytes - 1
	const rows, room = lastLowRow + 1000, 6 * units.GiB
	r := testrig.Open(t)
	if r.Info().Type == vk.Software {
		soak.Only(t)
	}
	if budget := r.Stats().Budget; budget < room {
		t.Skipf("the device has %s, and this takes %s", units.Format(budget), units.Format(room))
	}
	down, across := testrig.Words(4*rows, 1), testrig.Words(rowBytes, 2)
	column, row := r.From(down, memory.Weights), r.From(across, memory.Weights)
	table, sums := r.New(rows*rowBytes, memory.BufferOptions{Uninitialized: true}), r.New(4*rows, memory.BufferOptions{})
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		ops.Add(rec, ops.NewTensor(column, ops.U32, rows, 1), ops.NewTensor(row, ops.U32, 1, columns)).Into(rec, table)
		ops.Sum(rec, ops.NewTensor(table, ops.U32, rows, columns), 1).Into(rec, sums)
	}))

	var sumAcross uint32
	for _, word := range across {
		sumAcross += word
	}
	wantSums := make([]uint32, rows)
	for i, word := range down {
		wantSums[i] = columns*word + sumAcross
	}
	r.Holds(sums, wantSums)
	for _, first := range []int64{0, lastLowRow, rows - 2} {
		var want []uint32
		for _, word := range down[first:][:2] {
			for _, other := range across {
				want = append(want, word+other)
			}
		}
		r.Holds(table.Range().Section(first*rowBytes, 2*rowBytes), want)
	}
}
