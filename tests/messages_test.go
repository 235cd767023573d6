package tests

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

func errorOf[T any](_ T, err error) error { return err }

func TestOutOfMemoryNamesWhatTakesTheRoom(t *testing.T) {
	share.To(t, share.LavapipeConda)
	const budget, columns = 64 * units.KiB, 256
	rows := func(count, columns int) cluster.Data { return cluster.DataOf(make([]float32, count*columns), columns) }
	jobs := []struct {
		name string
		run  func(context.Context, *scoria.Device) error
		// paged is the largest holder if the strategy spills, and resident what is refused if it does not.
		paged, resident string
	}{
		{"k-means", func(ctx context.Context, d *scoria.Device) error {
			return errorOf(cluster.KMeans(ctx, d, rows(100, columns), 100, cluster.KMeansOptions{Init: make([]float64, 100*columns)}))
		}, "centroids", `"centroids"`},
		{"k-means from its own seeds", func(ctx context.Context, d *scoria.Device) error {
			return errorOf(cluster.KMeans(ctx, d, rows(100, columns), 100, cluster.KMeansOptions{}))
		}, "centroids", `"centroids"`},
		{"search", func(ctx context.Context, d *scoria.Device) error {
			index := must(cluster.NewIndex(d, rows(4, budget/4+1), cluster.IndexOptions{}))
			return errors.Join(index.Search(ctx, rows(1, budget/4+1), 1, func(cluster.Neighbours) error { return nil }), index.Close())
		}, "queries", `"queries"`},
	}
	for _, strategy := range testrig.Strategies(budget) {
		r := testrig.Open(t, scoria.WithStrategy(strategy), scoria.WithBudget(budget))
		for _, job := range jobs {
			full, ok := errors.AsType[*memory.OutOfMemoryError](job.run(t.Context(), r.Device))
			require.True(t, ok, "%s under %v", job.name, strategy)
			if !slices.Contains(testrig.Spilling(), strategy) {
				assert.Contains(t, full.What, job.resident, "%s under %v: %v", job.name, strategy, full)
				continue
			}
			assert.ErrorContains(t, full, `"`+job.paged+`"`, "%s under %v", job.name, strategy)
			var held int64
			for _, h := range full.Holders {
				held += h.Size
			}
			assert.Equal(t, full.Requested, held, "%s under %v: %v", job.name, strategy, full)
		}
	}
}

func TestOutOfMemoryNamesAModelsWeightsAndCache(t *testing.T) {
	share.To(t, share.LavapipeConda)
	const folder = "../models/testdata/"
	for _, strategy := range testrig.Resident(64 * units.KiB) {
		r := testrig.Open(t, scoria.WithStrategy(strategy), scoria.WithBudget(64*units.KiB))
		assert.ErrorContains(t, errorOf(models.OpenEncoder(t.Context(), r.Device, folder+"encoder/bert", models.EncoderOptions{})),
			`out of memory: the weights buffer "embeddings.word_embeddings.weight" needs 75 KiB`)
	}
	r := testrig.Open(t, scoria.WithStrategy(memory.Aggressive), scoria.WithBudget(512*units.KiB))
	assert.ErrorContains(t, errorOf(models.OpenDecoder(t.Context(), r.Device, folder+"decoder/llama", models.DecoderOptions{Context: 64, Sequences: 32})),
		`out of memory: the state buffer "cache 0"`)

	// Paged, only a step has to fit, and the cache is part of attention's.
	r = testrig.Open(t, scoria.WithBudget(units.KiB))
	decoder := must(models.OpenDecoder(t.Context(), r.Device, folder+"decoder/llama", models.DecoderOptions{Context: 4, Chunk: 1}))
	err := errorOf(decoder.Generate(t.Context(), models.Request{PromptTokens: []int32{7}, MaxTokens: 1}))
	assert.ErrorContains(t, err, "out of memory: the largest step that cannot be split")
	assert.ErrorContains(t, err, `of state "cache 0"`)
	assert.NoError(t, decoder.Close())
}

func TestOutOfPinnedMemoryNamesTheShareOfStaging(t *testing.T) {
	r := testrig.Open(t, scoria.WithPinnedLimit(2*units.MiB))
	assert.ErrorContains(t, errorOf(r.Memory().NewPinned(3*units.MiB/2)), "less the 1 MiB of its 2 MiB that staging keeps")
}

// brittleSource panics once it is armed.
type brittleSource struct {
	io.ReaderAt
	armed atomic.Bool
}

func (s *brittleSource) ReadAt(dst []byte, offset int64) (int, error) {
	if s.armed.Load() {
		panic("the disk is on fire")
	}
	return s.ReaderAt.ReadAt(dst, offset)
}

// Each use opens what it needs, and then arms the source.
func TestASourcesPanicIsAnError(t *testing.T) {
	share.To(t, share.Lavapipe)
	const rows, columns = 1 << 11, 256 // large enough to be read by several goroutines
	const size = 4 * rows * columns
	ctx, content := t.Context(), units.Cast[byte](slices.Repeat([]float32{0.5}, rows*columns))
	type use func(r *testrig.Rig, s *brittleSource) error
	ofBuffer := func(then func(r *testrig.Rig, b *memory.Buffer) error) use {
		return func(r *testrig.Rig, s *brittleSource) error {
			b := must(r.Memory().NewBuffer(size, memory.BufferOptions{Source: s}))
			s.armed.Store(true)
			return errors.Join(then(r, b), b.Close())
		}
	}
	ofWeights := func(dtype ops.DType, op func(*pipeline.Recorder, ops.Tensor) ops.Tensor) use {
		return func(r *testrig.Rig, s *brittleSource) error {
			w := must(ops.NewWeights(r.Memory(), "w", s, dtype, rows, columns))
			s.armed.Store(true)
			out := must(r.Memory().NewBuffer(size, memory.BufferOptions{}))
			return errors.Join(r.Do(ctx, func(rec *pipeline.Recorder) { op(rec, w.Tensor).Into(rec, out) }), w.Close(), out.Close())
		}
	}
	ofData := func(then func(r *testrig.Rig, data cluster.Data) error) use {
		return func(r *testrig.Rig, s *brittleSource) error {
			s.armed.Store(true)
			return then(r, cluster.Data{Source: s, Rows: rows, Columns: columns})
		}
	}
	sound := cluster.DataOf(slices.Repeat([]float32{1}, columns), columns)
	search := func(r *testrig.Rig, data, queries cluster.Data, metric cluster.Metric) error {
		index, err := cluster.NewIndex(r.Device, data, cluster.IndexOptions{Metric: metric})
		if err != nil {
			return err
		}
		return errors.Join(index.Search(ctx, queries, 1, func(cluster.Neighbours) error { return nil }), index.Close())
	}
	uses := map[string]use{
		"Preload": ofBuffer(func(_ *testrig.Rig, b *memory.Buffer) error { return b.Preload(ctx) }),
		"Read":    ofBuffer(func(_ *testrig.Rig, b *memory.Buffer) error { return b.Read(ctx, 0, make([]byte, size)) }),
		"View": ofBuffer(func(_ *testrig.Rig, b *memory.Buffer) error {
			return b.View(ctx, memory.ReadOnly, func([]byte) error { return nil })
		}),
		"Copy": ofBuffer(func(r *testrig.Rig, b *memory.Buffer) error {
			dst := must(r.Memory().NewBuffer(size, memory.BufferOptions{}))
			return errors.Join(memory.Copy(ctx, dst, b), dst.Close())
		}),
		"WriteFrom": func(r *testrig.Rig, s *brittleSource) error {
			s.armed.Store(true)
			b := must(r.Memory().NewBuffer(size, memory.BufferOptions{}))
			return errors.Join(b.WriteFrom(ctx, 0, s, size), b.Close())
		},
		"NewWeights": func(r *testrig.Rig, s *brittleSource) error {
			s.armed.Store(true)
			return errorOf(ops.NewWeights(r.Memory(), "w", s, ops.F32, 16))
		},
		"weights in tiles": ofWeights(ops.F32, func(_ *pipeline.Recorder, w ops.Tensor) ops.Tensor { return w.T() }),
		"quantised weights": ofWeights(ops.Q8_0, func(rec *pipeline.Recorder, w ops.Tensor) ops.Tensor {
			return ops.Cast(rec, w, ops.F32)
		}),
		"a stream": func(r *testrig.Rig, s *brittleSource) error {
			stream := must(r.Runtime().NewStream(pipeline.Rows{Source: s, Count: rows, Bytes: 4 * columns}, pipeline.StreamOptions{}))
			s.armed.Store(true)
			pass := stream.NewPass(4*columns, func(rec *pipeline.Recorder, c pipeline.Chunk) { rec.Copy(c.Output, c.Input) })
			return errors.Join(pass.Run(ctx, io.Discard), stream.Close())
		},
		"k-means": ofData(func(r *testrig.Rig, data cluster.Data) error {
			return errorOf(cluster.KMeans(ctx, r.Device, data, 2, cluster.KMeansOptions{}))
		}),
		"indexed rows":            ofData(func(r *testrig.Rig, data cluster.Data) error { return search(r, data, sound, cluster.Euclidean) }),
		"indexed rows, by cosine": ofData(func(r *testrig.Rig, data cluster.Data) error { return search(r, data, sound, cluster.Cosine) }),
		"queries":                 ofData(func(r *testrig.Rig, data cluster.Data) error { return search(r, sound, data, cluster.Euclidean) }),
		"queries, by cosine":      ofData(func(r *testrig.Rig, data cluster.Data) error { return search(r, sound, data, cluster.Cosine) }),
	}
	for _, budget := range []int64{16 * size, size + size/8} {
		r := testrig.Open(t, scoria.WithBudget(budget))
		for name, use := range uses {
			err := use(r, &brittleSource{ReaderAt: bytes.NewReader(content)})
			assert.ErrorContains(t, err, "panicked", "%s in %d bytes", name, budget)
			assert.ErrorContains(t, err, "the disk is on fire", "%s in %d bytes", name, budget)
			assert.Zero(t, r.Stats().Buffers, name)
		}
		require.NoError(t, transfer(ctx, &trial{Device: r.Device}), "the device still works")
	}
}
