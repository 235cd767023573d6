package tests

import (
	"context"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/models"
)

// An application is a main job of cluster or models. Its size counts hundreds of rows, or requests.
type application struct {
	name string
	// driver is the one that checks it, if several share the tests.
	driver  share.Driver
	isModel bool
	open    func(ctx context.Context, device *scoria.Device, size int) (openApplication, error)
}

// openApplication does its job any number of times, always with the same answer.
type openApplication struct {
	io.Closer
	answer func(context.Context) (any, error)
}

var applications = []application{
	{"k-means", share.SwiftShader, false, openKMeans}, {"search", "swiftshader", false, openSearch},
	{"embed", share.LavapipeConda, true, openEmbed}, {"generate", share.Lavapipe, true, openGenerate},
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
