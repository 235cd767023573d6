package cluster

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/kmeans"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// described is a device that has only a description.
type described struct{ info vk.Info }

func (d *described) Info() vk.Info                       { return d.info }
func (*described) Chosen(string) string                  { return "" }
func (*described) Load(pipeline.Shader) *pipeline.Kernel { return nil }

var leastLimits = vk.Limits{
	SharedBytes: 1 << 14, StorageBindingBytes: 1 << 32, Invocations: 128, WorkgroupSize: [3]int{128}, WorkgroupCount: [3]int{65535, 65535, 65535},
}

// eachVariant forces each kernel of a family in turn. Check returns the one that was taken.
func eachVariant[T catalog.Tile](t *testing.T, device *scoria.Device, f *catalog.Family[T], check func(*testing.T, catalog.Variant[T]) pipeline.Shader) {
	key := catalog.Key(f.Name, "")
	defer device.Runtime().Choose(key, "")
	for i, v := range f.Variants {
		// One driver has the matrix units, so the others share the rest.
		driver := []share.Driver{share.Lavapipe, share.Lavapipe, share.SwiftShader}[i%3]
		if v.RunsOn(device.Info()) && (v.Uses(catalog.CooperativeMatrix) || driver.IsCoveredHere()) {
			device.Runtime().Choose(key, v.String())
			t.Run(v.String(), func(t *testing.T) { assert.Equal(t, v.String(), check(t, v).Name) })
		}
	}
}

func TestEveryKernelOfAPassMatchesFloat64(t *testing.T) {
	device := scoriatest.Open(t)
	// The rows, the centroids and the columns each take several tiles, the last of them in part.
	const rows, columns, k = 300, 36, 261
	values := points(rows, columns, plain)
	eachVariant(t, device, kmeans.Assign, func(t *testing.T, v catalog.Variant[kmeans.Tile]) pipeline.Shader {
		shard := openShard(t, device, values, map[bool]Precision{true: F16}[v.Uses(catalog.CooperativeMatrix)], k, columns)
		checkPass(t, shard, values, nearRows(values, k, columns))
		assert.Less(t, unsureRows(t, shard, values), uint32(rows/4), "kmeans_refine would hide a search that found nothing")
		return shard.stations[0].tiling.search.Shader
	})

	eachVariant(t, device, kmeans.Sum, func(t *testing.T, _ catalog.Variant[kmeans.SumTile]) (taken pipeline.Shader) {
		// Two strips, and slabs of two blocks; then a workgroup with more teams than a block has words.
		for _, shape := range []struct{ rows, columns, k int }{{1500, 131, 150}, {2100, 2, 100}} {
			values := points(shape.rows, shape.columns, plain)
			shard := openShard(t, device, values, F32, shape.k, shape.columns)
			checkPass(t, shard, values, nearRows(values, shape.k, shape.columns))
			taken = shard.stations[0].tiling.summing.Shader
		}
		return taken
	})
}

// unsureRows counts those that the search leaves to kmeans_refine, with the centroids of the last pass.
func unsureRows(t *testing.T, s *Shard, values []float32) uint32 {
	data, err := scoria.New[float32](s.stations[0].device, len(values))
	require.NoError(t, err)
	count, err := scoria.New[uint32](s.stations[0].device, 1)
	require.NoError(t, err)
	defer func() { assert.NoError(t, errors.Join(data.Close(), count.Close())) }()
	require.NoError(t, data.Write(t.Context(), values))
	require.NoError(t, s.stations[0].device.Do(t.Context(), func(r *pipeline.Recorder) {
		_, unsure := s.stations[0].recordSearch(r, pipeline.Chunk{Input: data.Range(), Rows: int(s.data.Rows)})
		r.Copy(count, unsure)
	}))
	var got [1]uint32
	require.NoError(t, count.Read(t.Context(), got[:]))
	return got[0]
}

// searched also returns the sweep that found the neighbours.
func (p problem) searched(t *testing.T, device *scoria.Device, k int) (found *Neighbours, by *sweep) {
	index, err := NewIndex(device, DataOf(p.data, p.columns), IndexOptions{Metric: p.metric})
	require.NoError(t, err)
	defer func() { assert.NoError(t, index.Close()) }()
	found, err = searchAll(t.Context(), index, DataOf(p.queries, p.columns), k)
	require.NoError(t, err)
	return found, index.lastSweep()
}

func (x *Index) lastSweep() *sweep { return x.sweeps[0].idle[len(x.sweeps[0].idle)-1] }

func TestEveryKernelOfASearchGivesTheSameBits(t *testing.T) {
	device := scoriatest.Open(t)
	p := newProblem(135, 131, 36, Euclidean, plain)
	want := p.search(t, device, 135)
	p.check(t, want)
	eachVariant(t, device, neighbours.Measure, func(t *testing.T, _ catalog.Variant[neighbours.Tile]) pipeline.Shader {
		got, by := p.searched(t, device, 135)
		assert.Equal(t, want, got)
		return by.measuring.Shader
	})

	// There are many ties, and each chunk carries on with the lists of the one before.
	p = newProblem(500, 67, 3, Euclidean, whole)
	setStrategy(t, device, memory.Streaming(150*3*4))
	eachVariant(t, device, neighbours.Select, func(t *testing.T, v catalog.Variant[neighbours.ListTile]) (taken pipeline.Shader) {
		for _, k := range map[bool][]int{true: {1, 19, 32}, false: {1, 33, 500}}[v.Tile.Lists > 1] {
			got, by := p.searched(t, device, k)
			p.checkOrder(t, got)
			taken = by.selecting.Shader
		}
		return taken
	})
}

// A workgroup for each query, or a tile that is mostly padding, makes such a search many times slower than its transpose.
func TestManyQueriesOfFewRowsLeaveFewInvocationsIdle(t *testing.T) {
	const rows, queries = 50, 20_000
	for _, class := range []vk.DeviceType{vk.Discrete, vk.Software} {
		device := vk.Info{Type: class, Limits: leastLimits}
		s := sweep{sweepPlan: planSweep(device, demand{rows: rows, queries: queries, columns: 64, k: 10}, 1<<30)}
		require.True(t, s.findKernels(&described{device}))
		assert.Equal(t, queries, s.batch)
		assert.Less(t, s.measuring.Tile.Rows, 2*rows)
		assert.Contains(t, s.selecting.Shader.Name, "neighbours_insert")
	}
}

func TestAPassGivesTheSameBitsEachTime(t *testing.T) {
	values := points(3000, 7, plain)
	shard, centroids := openShard(t, scoriatest.Open(t), values, F32, 17, 7), nearRows(values, 17, 7)
	pass := func(centroids []float64) *Partial {
		p, err := shard.Pass(t.Context(), centroids)
		require.NoError(t, err)
		return p
	}
	first := pass(centroids)
	assert.NotEqual(t, first.checksum, pass(slices.Concat(centroids[7:], centroids[:7])).checksum, "the labels have changed")
	assert.Equal(t, first, pass(centroids))
}
