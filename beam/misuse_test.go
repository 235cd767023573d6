package scoriabeam

import (
	"context"
	"math"
	"os"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/matrix"
)

func errorOf[T any](_ T, err error) error { return err }

func TestMisuseIsRefusedBeforeAnythingRuns(t *testing.T) {
	ctx, shards := t.Context(), newSharded(t, []int{4}, 2).Shards
	_, s := beam.NewPipelineWithRoot()
	texts, queries, centroids := beam.Create(s, Text{}), beam.Create(s, Vector{}), beam.Create(s, Centroids{})
	idle := func(context.Context, *beam.Pipeline) error { return nil }
	kmeans := func(ctx context.Context, k int, change func(*KMeansOptions)) error {
		o := KMeansOptions{Run: idle, Folder: t.TempDir()}
		change(&o)
		return errorOf(KMeans(ctx, shards, k, o))
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for want, err := range map[string]error{
		"no file matches":              errorOf(ListShards(ctx, t.TempDir()+"/*", matrix.Options{})),
		`"nowhere" not registered`:     errorOf(ListShards(ctx, "nowhere://*", matrix.Options{})),
		"scope belongs to no pipeline": errorOf(Embed(beam.Scope{}, texts, "m", EmbedOptions{})),
		"texts belong to no pipeline":  errorOf(Embed(s, beam.PCollection{}, "m", EmbedOptions{})),
		"a collection of string":       errorOf(Embed(s, beam.Create(s, "a"), "m", EmbedOptions{})),
		"model has no name":            errorOf(Embed(s, texts, "", EmbedOptions{})),
		"batch is negative":            errorOf(Embed(s, texts, "m", EmbedOptions{BatchTexts: -1})),
		"budget is -1":                 errorOf(Embed(s, texts, "m", EmbedOptions{Worker: Worker{Budget: -1}})),
		"must come from ListShards":    errorOf(Nearest(s, nil, queries, 1, NearestOptions{})),
		"k is 0":                       errorOf(Nearest(s, shards, queries, 0, NearestOptions{})),
		"Minkowski's p":                errorOf(Nearest(s, shards, queries, 1, NearestOptions{Metric: cluster.Minkowski(-1)})),
		"cannot map windows":           errorOf(Nearest(s, shards, beam.WindowInto(s, window.NewFixedWindows(time.Hour), queries), 1, NearestOptions{})),
		"shards must come":             errorOf(Pass(s, new(Shards), centroids, PassOptions{})),
		"Precision(9)":                 errorOf(Pass(s, shards, centroids, PassOptions{Precision: 9})),
		"one of scoriabeam.Centroids":  errorOf(Assign(s, shards, queries, PassOptions{})),
		"no Run":                       kmeans(ctx, 2, func(o *KMeansOptions) { o.Run = nil }),
		"no Folder":                    kmeans(ctx, 2, func(o *KMeansOptions) { o.Folder = "" }),
		"tolerance is NaN":             kmeans(ctx, 2, func(o *KMeansOptions) { o.Tolerance = math.NaN() }),
		"not 2 whole centroids":        kmeans(ctx, 2, func(o *KMeansOptions) { o.Init = make([]float64, 3) }),
		"k is -1":                      kmeans(ctx, -1, func(o *KMeansOptions) { o.Init = make([]float64, 3) }),
		"left no result":               kmeans(ctx, 2, func(*KMeansOptions) {}),
		context.Canceled.Error():       kmeans(ended, 2, func(*KMeansOptions) {}),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, (*Shards)(nil).Paths())
	assert.NoError(t, Release())
}

func TestBadInputFailsTheJobAndIsNamed(t *testing.T) {
	onPrism(t)
	m := newSharded(t, []int{4, 4}, 2)
	search := func(queries ...Vector) error {
		return errorOf(tryCollect[Neighbours](t, run, func(s beam.Scope) (beam.PCollection, error) {
			return Nearest(s, m.Shards, beam.CreateList(s, queries), 1, NearestOptions{})
		}))
	}
	kmeans := func(k int, init ...float64) error {
		m.list(t)
		return errorOf(KMeans(t.Context(), m.Shards, k, KMeansOptions{Run: run, Folder: t.TempDir(), Init: init}))
	}
	assert.ErrorContains(t, search(Vector{"a", []float32{1, 2}}, Vector{"a", []float32{3, 4}}), `two queries have the ID "a"`)
	assert.ErrorContains(t, search(Vector{"a", []float32{1}}), `the shard has 2 columns, and the query "a" has 1`)
	assert.ErrorContains(t, search(Vector{"a", []float32{1, float32(math.Inf(1))}}), `the query "a" has a value that is not finite`)
	assert.ErrorContains(t, kmeans(9), "k is 9, but the data has only 8 rows")

	writeFvecs(t, m.path(1), []float32{1, 2, 3}, 3)
	assert.ErrorContains(t, kmeans(1), "part-01.fvecs has 3 columns")
	assert.ErrorContains(t, kmeans(1, 0, 0), "part-01.fvecs: the shard has 3 columns")
	require.NoError(t, os.WriteFile(m.path(1), []byte{2, 0, 0, 0, 1}, 0o600))
	damaged := kmeans(1)
	require.ErrorContains(t, damaged, "part-01.fvecs: ")
	assert.NotContains(t, damaged.Error(), "scoria-shard-", "the worker's copy means nothing to the user")

	assert.ErrorContains(t, errorOf(tryCollect[Vector](t, run, func(s beam.Scope) (beam.PCollection, error) {
		return Embed(s, beam.Create(s, Text{}), m.folder, EmbedOptions{})
	})), m.folder)
	assert.ErrorContains(t, errorOf(tryCollect[Vector](t, run, func(s beam.Scope) (beam.PCollection, error) {
		return Embed(s, beam.Create(s, Text{}), tinyEncoder, EmbedOptions{PromptName: "riddle"})
	})), `no prompt named "riddle"`)
}

func TestAWorkerWithoutItsDeviceFails(t *testing.T) {
	openDevice = scoria.Open
	err := Worker{Device: "no such card"}.do(t.Context(), func(*holdings) error { return nil })
	assert.ErrorContains(t, err, "no such card")
}
