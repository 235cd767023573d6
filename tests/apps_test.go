package tests

import (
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

// The encoder has 170 KiB of weights, the decoder 290 KiB, and each matrix of the product 64 KiB.
var pagedApplications = []application{
	{"embed", share.Lavapipe, true, openEmbed, 64 * units.KiB}, {"generate", share.LavapipeConda, true, openGenerate, 112 * units.KiB},
	{"product", share.LavapipeConda, false, openProduct, 56 * units.KiB},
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

// openProduct multiplies small whole numbers, whose sums do not depend on the blocks, and checks them itself.
func openProduct(_ context.Context, device *scoria.Device, _ int) (openApplication, error) {
	const n = 128
	values, want := make([]float32, n*n), make([]float32, n*n)
	for i, word := range testrig.Words(4*n*n, 8) {
		values[i] = float32(word >> 29)
	}
	for i := range want {
		for k := range n {
			want[i] += values[i/n*n+k] * values[k*n+i%n]
		}
	}
	return openApplication{io.NopCloser(nil), func(ctx context.Context) (_ any, err error) {
		a, err := scoria.From(device, values)
		b, bErr := scoria.From(device, values)
		c, cErr := scoria.New[float32](device, n*n)
		defer func() { err = errors.Join(err, a.Close(), b.Close(), c.Close()) }()
		got := make([]float32, n*n)
		return got, inOrder(
			func() error { return cmp.Or(err, bErr, cErr) },
			func() error {
				return device.Do(ctx, func(r *pipeline.Recorder) {
					ops.MatMul(r, ops.NewTensor(a, ops.F32, n, n), ops.NewTensor(b, ops.F32, n, n)).Into(r, c)
				})
			},
			func() error {
				return answer(c.Range().Buffer.Read(ctx, 0, units.Cast[byte](got)), units.Cast[uint32](got), units.Cast[uint32](want))
			},
		)
	}}, nil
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
