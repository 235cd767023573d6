package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/vk"
)

func TestPlansStayWithinTheGuaranteedLimits(t *testing.T) {
	device := vk.Info{Limits: vk.Limits{WorkgroupCount: [3]int{65535, 65535, 65535}}}
	for _, queries := range []int64{1, 33, 70_000, 1 << 40} {
		for _, rows := range []int64{1 << 20, 1 << 31, 1 << 40} {
			for _, k := range []int{0, 1, mostListK, 1 << 20} {
				p := planSweep(device, demand{rows: rows, queries: queries, columns: 3, k: k}, 1<<40)
				tileRows := int64(p.tileRows)
				if p.lanes == 0 {
					tileRows = p.chunkRows
				}
				assert.LessOrEqual(t, max(int64(p.batch), int64(p.lanes), units.DivideUp(tileRows, neighbours.MostTileRows)), int64(65535), p)
				assert.LessOrEqual(t, int64(p.batch)*max(4*tileRows, int64(entryBytes*p.lanes*k)), int64(128*units.MiB), p)
				assert.True(t, p.lanes == 0 || rows < 1<<32, "a list holds 32 bits of a row")
			}
		}
	}
}

func TestChunksCoverAGrowingIndexOnce(t *testing.T) {
	const given, blockRows, chunkRows, columns = 2500, 1000, 384, 1 << 10
	sent, before := int64(0), map[span]bool{}
	for rows := int64(given); rows <= given+2*blockRows; rows++ {
		l := newLayout(&contents{data: Data{Rows: rows, Columns: columns}, given: given}, blockRows)
		var next int64
		for number := range l.chunks(chunkRows) {
			chunk, block := l.chunk(number, chunkRows)
			first, found := l.firstChunk(block, chunkRows)
			require.True(t, found && chunk.first == next && chunk.rows > 0 && chunk.end() <= block.end(), "chunk %d of %d rows", number, rows)
			require.Equal(t, block.first+(number-first)*chunkRows, chunk.first)
			if next = chunk.end(); !before[block] && block.first >= given {
				sent, before[block] = sent+block.rows, true
			}
		}
		require.Equal(t, rows, next)
		require.True(t, l.has(span{2000, 500}) && !l.has(span{2000, 501}))
	}
	assert.Less(t, sent/(2*blockRows), int64(smallBlock/(4*columns)), "times that a row is sent")
}

func TestDirectionsCanBeReadFromAnyByte(t *testing.T) {
	data := DataOf(points(5000, 7, plain), 7)
	f, err := data.findFrame()
	require.NoError(t, err)
	unit := newDirections(nil, f).of(data, zeroMark)
	all, err := unit.read(0, unit.Rows)
	require.NoError(t, err)
	part := make([]byte, 100_001)
	_, err = unit.Source.ReadAt(part, 33)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(units.Cast[byte](all)[33:][:len(part)], part))
}

func TestMetricsParse(t *testing.T) {
	for text, want := range map[string]Metric{" Cosine": Cosine, "squared": SquaredEuclidean, "inner_product": InnerProduct, "minkowski:1.5": Minkowski(1.5), "minkowski:inf": Minkowski(math.Inf(1))} {
		var got, again Metric
		require.NoError(t, errors.Join(got.Set(text), again.Set(want.String())))
		assert.Equal(t, []Metric{want, want}, []Metric{got, again})
	}
	for _, text := range []string{"", "taxi", "minkowski:", "minkowski:0", "minkowski:nan"} {
		m := Cosine
		assert.Error(t, m.Set(text), text)
		assert.Equal(t, Cosine, m)
	}
}

func TestMetricsAndPrecisionsAreText(t *testing.T) {
	type settings struct {
		Metric    Metric
		Precision Precision
	}
	const text = `{"Metric":"minkowski:1.5","Precision":"f16"}`
	var got settings
	require.NoError(t, json.Unmarshal([]byte(text), &got))
	assert.Equal(t, settings{Minkowski(1.5), F16}, got)
	written, err := json.Marshal(got)
	require.NoError(t, err)
	assert.Equal(t, text, string(written))
	for _, bad := range []settings{{Metric: Minkowski(-1)}, {Precision: 2}} {
		assert.Error(t, errorOf(json.Marshal(bad)))
	}
}
