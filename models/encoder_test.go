package models

import (
	"context"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const (
	encoderData = "testdata/encoder"
	tinyBERT    = encoderData + "/bert"
	miniLM      = "sentence-transformers/all-MiniLM-L6-v2"
)

// embeddingCases returns the texts, and what sentence-transformers makes of them with a model.
func embeddingCases(t *testing.T, model string) (texts []string, vectors [][]float32) {
	t.Helper()
	require.NoError(t, checkpoint.ReadJSON(encoderData+"/texts.json", &texts))
	require.Len(t, texts, 50)
	bytes, err := os.ReadFile(filepath.Join(encoderData, filepath.Base(model)+".f32"))
	require.NoError(t, err)
	values := make([]float32, len(bytes)/4)
	_, err = binary.Decode(bytes, binary.LittleEndian, values)
	require.NoError(t, err)
	return texts, slices.Collect(slices.Chunk(values, len(values)/len(texts)))
}

func openTestEncoder(t *testing.T, device *scoria.Device, model string, mode pipeline.Preparation, buckets ...Bucket) *Encoder {
	t.Helper()
	e, err := OpenEncoder(t.Context(), device, model, EncoderOptions{Options{Preparation: mode}, buckets})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

// assertEmbeds holds each vector's error to 0.002% of its length. That is far stricter than a cosine
// of 0.9999, which allows 1.4% and ignores the length.
func assertEmbeds(t *testing.T, e *Encoder, texts []string, want [][]float32) {
	t.Helper()
	got, err := e.Embed(t.Context(), texts)
	if assert.NoError(t, err) {
		assertVectors(t, texts, want, got)
	}
}

func assertVectors(t *testing.T, texts []string, want, got [][]float32) {
	t.Helper()
	if !assert.Len(t, got, len(want)) {
		return
	}
	for i := range want {
		if !assert.Len(t, got[i], len(want[i])) {
			return
		}
		var distance, length float64
		for j, w := range want[i] {
			distance, length = math.Hypot(distance, float64(got[i][j]-w)), math.Hypot(length, float64(w))
		}
		assert.LessOrEqual(t, distance/length, 2e-5, "%.40q", texts[i])
	}
}

// assertEmbedsInAQuarter runs under each strategy that pages, with a budget of a quarter of the weights.
func assertEmbedsInAQuarter(t *testing.T, device *scoria.Device, e *Encoder, texts []string, want [][]float32) {
	budget := e.Info().WeightBytes / 4
	require.NoError(t, device.Memory().SetBudget(t.Context(), budget))
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(budget / 8)} {
		t.Run(strategy.String(), func(t *testing.T) {
			require.NoError(t, device.Memory().SetStrategy(t.Context(), strategy))
			assertEmbeds(t, e, texts, want)
			assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, budget)
		})
	}
}

// Compiling kernels is most of the cost, so the subtests share a device, and buckets whose products take one kernel.
func TestEncoder(t *testing.T) {
	device := scoriatest.Open(t)
	texts, want := embeddingCases(t, tinyBERT)
	buckets := []Bucket{{2, 16}, {1, 32}}

	// This comes first, because it looks at the device's peak.
	t.Run("in a quarter of its weights", func(t *testing.T) {
		share.To(t, share.Lavapipe)
		e := openTestEncoder(t, device, tinyBERT, pipeline.OnDemand, Bucket{1, 8})
		assertEmbedsInAQuarter(t, device, e, texts[3:4], want[3:4])
	})
	require.NoError(t, device.Memory().SetBudget(t.Context(), 64<<20))
	require.NoError(t, device.Memory().SetStrategy(t.Context(), memory.Adaptive))
	for _, name := range []string{"roberta", "distilbert"} {
		t.Run(name, func(t *testing.T) {
			texts, want := embeddingCases(t, name)
			e := openTestEncoder(t, device, filepath.Join(encoderData, name), pipeline.Auto, buckets...)
			assertEmbeds(t, e, texts[20:30], want[20:30]) // odd spacing, and special tokens
		})
	}
	testEncoderSettings(t, device, buckets[1])
	t.Run("rerankers", func(t *testing.T) { testRerankers(t, device, buckets) })
	t.Run("startup records nothing later", func(t *testing.T) {
		e := openTestEncoder(t, device, tinyBERT, pipeline.Startup, buckets...)
		assert.Equal(t, []int{32, 30}, []int{e.Info().Dimensions, e.Info().MaxTokens})
		assert.EqualValues(t, 2, e.Counters().Captured)
		assertEmbeds(t, e, texts, want)
		c := e.Counters()
		assert.Less(t, c.Replayed, int64(len(texts)), "some share a batch")
		assert.Equal(t, pipeline.Counters{Captured: 2, Programs: 2, Replayed: c.Replayed, Bytes: c.Bytes}, c)
	})
	t.Run("on demand from many goroutines", func(t *testing.T) {
		e := openTestEncoder(t, device, tinyBERT, pipeline.OnDemand, buckets...)
		assert.Zero(t, e.Counters().Captured)
		var group sync.WaitGroup
		for i := 0; i < 20; i += 5 {
			group.Go(func() {
				assertEmbeds(t, e, texts[i:i+1], want[i:i+1])
				assertEmbeds(t, e, texts[i+1:i+5], want[i+1:i+5])
			})
		}
		group.Wait()
		assert.EqualValues(t, 2, e.Counters().Captured)
	})
	t.Run("a text beyond the buckets", func(t *testing.T) {
		e := openTestEncoder(t, device, tinyBERT, pipeline.Auto, buckets[0])
		assertEmbeds(t, e, texts[49:], want[49:])
		assert.EqualValues(t, 1, e.Counters().EagerOutside)
	})
	t.Run("the names of Google's first models", func(t *testing.T) {
		assertEmbeds(t, openTestEncoder(t, device, withOldNames(t), pipeline.Auto, buckets[1]), texts[:1], want[:1])
	})
	t.Run("weights that are not finite", func(t *testing.T) {
		folder := rewriteTensors(t, func(_ *string, data []byte) { copy(data, "\x00\x00\xc0\x7f") })
		_, err := openTestEncoder(t, device, folder, pipeline.Auto, buckets[1]).Embed(t.Context(), texts[:1])
		assert.ErrorContains(t, err, "not finite")
	})
	t.Run("no texts, cancelled, and closed during a call", func(t *testing.T) {
		e := openTestEncoder(t, device, tinyBERT, pipeline.Auto, buckets...)
		assertEmbeds(t, e, nil, nil)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := e.Embed(ctx, texts)
		assert.ErrorIs(t, err, context.Canceled)
		assertEmbeds(t, e, texts[:1], want[:1])

		ended, before := make(chan error, 1), e.Counters()
		go func() { ended <- errorOf(e.Embed(t.Context(), slices.Repeat(texts[:1], 5000))) }()
		for e.Counters() == before && len(ended) == 0 {
			time.Sleep(time.Millisecond)
		}
		require.NoError(t, e.Close())
		assert.ErrorIs(t, <-ended, memory.ErrClosed)
	})
}

func TestRealEncoder(t *testing.T) {
	if os.Getenv("SCORIA_TEST_REAL") != "1" {
		t.Skip("set SCORIA_TEST_REAL=1 to download and run " + miniLM)
	}
	texts, want := embeddingCases(t, miniLM)
	t.Run("resident", func(t *testing.T) {
		e := openTestEncoder(t, scoriatest.Open(t), miniLM, pipeline.Startup)
		t.Run("batched", func(t *testing.T) { assertEmbeds(t, e, texts, want) })
		t.Run("alone", func(t *testing.T) {
			for i := range texts {
				assertEmbeds(t, e, texts[i:i+1], want[i:i+1])
			}
		})
	})
	t.Run("multilingual", func(t *testing.T) {
		const model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
		texts, want := embeddingCases(t, model)
		assertEmbeds(t, openTestEncoder(t, scoriatest.Open(t), model, pipeline.OnDemand), texts, want)
	})
	t.Run("in a quarter of its weights", func(t *testing.T) {
		device := scoriatest.Open(t)
		assertEmbedsInAQuarter(t, device, openTestEncoder(t, device, miniLM, pipeline.OnDemand), texts, want)
	})
}
