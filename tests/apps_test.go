package tests

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"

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

// An application is a main job of cluster or models. Its size counts hundreds of rows, or requests.
type application struct {
	name string
	// driver is the one that checks it, if several share the tests.
	driver  share.Driver
	isModel bool
	open    func(ctx context.Context, device *scoria.Device, size int) (openApplication, error)
	// pagedIn, if it is set, is a budget well below its size.
	pagedIn int64
}

// openApplication does its job any number of times, always with the same answer.
type openApplication struct {
	io.Closer
	answer func(context.Context) (any, error)
}

var applications = []application{
	{"k-means", share.SwiftShader, false, openKMeans, 0}, {"search", "swiftshader", false, openSearch, 0},
	{"embed", share.LavapipeConda, true, openEmbed, 0}, {"generate", share.Lavapipe, true, openGenerate, 0},
}

// The encoder has 170 KiB of weights, the decoder 290 KiB, and each matrix 64 KiB.
var pagedApplications = []application{
	{"embed", share.Lavapipe, true, openEmbed, 64 * units.KiB}, {"generate", share.LavapipeConda, true, openGenerate, 112 * units.KiB},
	{"transposes", share.SwiftShader, false, openTransposes, 56 * units.KiB}, {"product", share.LavapipeConda, false, openProduct, 56 * units.KiB},
}

const applicationColumns = 8

func normalRows(rows int) cluster.Data {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, rows*applicationColumns)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return cluster.DataOf(values, applicationColumns)
}

// openKMeans answers with labels and counts, which unlike sums do not depend on the chunks.
func openKMeans(_ context.Context, device *scoria.Device, size int) (openApplication, error) {
	data := normalRows(100 * size)
	return openApplication{io.NopCloser(nil), func(ctx context.Context) (any, error) {
		var digest int64
		result, err := cluster.KMeans(ctx, device, data, 2, cluster.KMeansOptions{MaxIterations: 1, Labels: func(labels []uint32) error {
			for _, label := range labels {
				digest = 3*digest + int64(label)
			}
			return nil
		}})
		if err != nil {
			return nil, err
		}
		return append(result.Counts, digest), nil
	}}, nil
}

func openSearch(_ context.Context, device *scoria.Device, size int) (openApplication, error) {
	index, err := cluster.NewIndex(device, normalRows(100*size), cluster.IndexOptions{})
	return openApplication{index, func(ctx context.Context) (any, error) {
		var answer []any
		err := index.Search(ctx, normalRows(2), 3, func(n cluster.Neighbours) error {
			answer = append(answer, slices.Clone(n.Indices), slices.Clone(n.Distances))
			return nil
		})
		return answer, err
	}}, err
}

const matrixSide = 128

// openMatrixJob works on two square matrices with the same small whole numbers, whose sums do not depend on the tiles.
// It checks its own answer, element by element.
func openMatrixJob(device *scoria.Device, op func(r *pipeline.Recorder, a, b ops.Tensor) ops.Tensor, element func(at func(i, j int) float32, i, j int) float32) openApplication {
	const n = matrixSide
	values, want := make([]float32, n*n), make([]float32, n*n)
	for i, word := range testrig.Words(4*n*n, 8) {
		values[i] = float32(word >> 29)
	}
	for i := range want {
		want[i] = element(func(i, j int) float32 { return values[i*n+j] }, i/n, i%n)
	}
	return openApplication{io.NopCloser(nil), func(ctx context.Context) (_ any, err error) {
		a, err := scoria.From(device, values)
		b, bErr := device.Memory().NewBuffer(4*n*n, memory.BufferOptions{Source: bytes.NewReader(units.Cast[byte](values))})
		c, cErr := device.Memory().NewBuffer(4*n*n, memory.BufferOptions{})
		defer func() { err = errors.Join(err, a.Close(), b.Close(), c.Close()) }()
		return nil, inOrder(
			func() error { return cmp.Or(err, bErr, cErr) },
			func() error {
				return device.Do(ctx, func(r *pipeline.Recorder) {
					op(r, ops.NewTensor(a, ops.F32, n, n), ops.NewTensor(b, ops.F32, n, n)).Into(r, c)
				})
			},
			func() error { return holds(ctx, c, units.Cast[uint32](want)) },
		)
	}}
}

func openTransposes(_ context.Context, device *scoria.Device, _ int) (openApplication, error) {
	return openMatrixJob(device, func(r *pipeline.Recorder, a, b ops.Tensor) ops.Tensor { return ops.Add(r, a.T(), b.T()) },
		func(at func(i, j int) float32, i, j int) float32 { return 2 * at(j, i) }), nil
}

func openProduct(_ context.Context, device *scoria.Device, _ int) (openApplication, error) {
	return openMatrixJob(device, func(r *pipeline.Recorder, a, b ops.Tensor) ops.Tensor { return ops.MatMul(r, a, b) },
		func(at func(i, j int) float32, i, j int) (sum float32) {
			for k := range matrixSide {
				sum += at(i, k) * at(k, j)
			}
			return sum
		}), nil
}

func openEmbed(ctx context.Context, device *scoria.Device, size int) (openApplication, error) {
	encoder, err := models.OpenEncoder(ctx, device, "../models/testdata/encoder/bert", models.EncoderOptions{Buckets: []models.Bucket{{Texts: 1, Tokens: 8}}})
	texts := slices.Repeat([]string{"a", "the ferry"}, size)[:size]
	return openApplication{encoder, func(ctx context.Context) (any, error) { return encoder.Embed(ctx, texts) }}, err
}

func openGenerate(ctx context.Context, device *scoria.Device, size int) (openApplication, error) {
	decoder, err := models.OpenDecoder(ctx, device, "../models/testdata/decoder/llama", models.DecoderOptions{Context: 4, Chunk: 1})
	requests := slices.Repeat([]models.Request{{PromptTokens: []int32{7, 8}, MaxTokens: 2}, {PromptTokens: []int32{9}, MaxTokens: 2, Logits: true}}, size)[:size]
	return openApplication{decoder, func(ctx context.Context) (any, error) {
		g, err := decoder.Generate(ctx, requests...)
		return g.Completions, err
	}}, err
}
