package models

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func errorOf[T any](_ T, err error) error { return err }

// everyCall returns the errors of all methods that have one, but Close.
func everyCall(ctx context.Context, e *Encoder, d *Decoder) []error {
	return []error{
		errorOf(e.Embed(ctx, []string{"a"})), errorOf(e.EmbedAs(ctx, "query", nil)), errorOf(e.CountTokens("a")), errorOf(e.Profile(Bucket{1, 1})),
		errorOf(d.Generate(ctx, Request{Prompt: "a"})), errorOf(d.Tokenize("a")), errorOf(d.Profile()),
	}
}

func TestModelsThatAreNotOpenGiveErrors(t *testing.T) {
	ctx, device := t.Context(), scoriatest.Open(t)
	for e, d := range map[*Encoder]*Decoder{nil: nil, {}: {}} {
		for _, err := range everyCall(ctx, e, d) {
			assert.ErrorIs(t, err, errNotOpened)
		}
		for _, answer := range []any{e.Info(), e.Counters(), e.CutTexts(), e.Close(), d.Info(), d.Close()} {
			assert.Zero(t, answer)
		}
	}

	e, d := openTestEncoder(t, device, tinyBERT, pipeline.Auto), openTestDecoder(t, device, tinyLlama, DecoderOptions{})
	require.NoError(t, e.Close())
	require.NoError(t, d.Close())
	for _, err := range everyCall(ctx, e, d) {
		assert.ErrorIs(t, err, memory.ErrClosed)
	}

	e, d = openTestEncoder(t, device, tinyBERT, pipeline.Auto), openTestDecoder(t, device, tinyLlama, DecoderOptions{})
	require.ErrorAs(t, device.Close(), new(*memory.LeakError))
	for _, err := range []error{
		errorOf(e.Embed(ctx, []string{"a"})), errorOf(d.Generate(ctx, Request{Prompt: "a"})),
		errorOf(OpenEncoder(ctx, device, tinyBERT, EncoderOptions{})), errorOf(OpenDecoder(ctx, device, tinyLlama, DecoderOptions{})),
	} {
		assert.ErrorIs(t, err, memory.ErrClosed, "the device was closed first")
	}
}

func TestOpeningRefusesMisuse(t *testing.T) {
	ctx, device := t.Context(), scoriatest.Open(t)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	vast := EncoderOptions{Options{Preparation: pipeline.Startup}, []Bucket{{math.MaxInt, 16}}}
	endless := rewriteGGUF(t, map[string]any{"llama.context_length": mostPositions})
	for want, err := range map[string]error{
		"did not come from":          errorOf(OpenDecoder(ctx, new(scoria.Device), tinyLlama, DecoderOptions{})),
		"canceled":                   errorOf(OpenEncoder(cancelled, device, tinyBERT, EncoderOptions{})),
		"models: " + tinyLlama:       errorOf(OpenEncoder(ctx, device, tinyLlama, EncoderOptions{})),
		"models: " + tinyBERT:        errorOf(OpenDecoder(ctx, device, tinyBERT, DecoderOptions{})),
		"tokens in all":              errorOf(OpenEncoder(ctx, device, tinyBERT, vast)),
		"the cache for 32 sequences": errorOf(OpenDecoder(ctx, device, endless, DecoderOptions{Context: math.MaxInt, Chunk: math.MaxInt, Sequences: 32})),
		"preparation":                errorOf(OpenDecoder(ctx, device, tinyLlama, DecoderOptions{Options: Options{Preparation: 9}})),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestPrecisionIsText(t *testing.T) {
	var p Precision
	require.NoError(t, json.Unmarshal([]byte(`"int8"`), &p))
	text, err := json.Marshal(p)
	require.NoError(t, err)
	assert.Equal(t, `"int8"`, string(text))
	assert.Error(t, errorOf(json.Marshal(Int8+1)))
}

// testDecoderMisuse takes a device that has the kernels for chunks of one token.
func testDecoderMisuse(t *testing.T, device *scoria.Device, c greedyCase) {
	options, before := DecoderOptions{Chunk: 1}, device.Memory().Stats().Buffers
	request := func(onToken func()) Request {
		return Request{PromptTokens: c.PromptTokens, IgnoreModelEnd: true, OnToken: func(Token) bool { onToken(); return true }}
	}
	isUsable := func(t *testing.T, d *Decoder) {
		assert.Equal(t, c.Tokens[:3], generate(t, d, Request{PromptTokens: c.PromptTokens, MaxTokens: 3}).Completions[0].Tokens)
	}
	t.Run("OnToken panics, then closes", func(t *testing.T) {
		d := openTestDecoder(t, device, tinyLlama, options)
		assert.PanicsWithValue(t, "broken", func() { _, _ = d.Generate(t.Context(), request(func() { panic("broken") })) })
		isUsable(t, d)
		tokens := 0
		g, err := d.Generate(t.Context(), request(func() {
			if tokens++; tokens == 2 { // the next step is on its way
				assert.NoError(t, d.Close())
			}
		}))
		assert.ErrorIs(t, err, memory.ErrClosed)
		assert.Equal(t, c.Tokens[:2], g.Completions[0].Tokens)
		assert.Equal(t, before, device.Memory().Stats().Buffers)
	})
	t.Run("closed while one call runs and another waits", func(t *testing.T) {
		d, started := openTestDecoder(t, device, tinyLlama, options), make(chan struct{})
		endless := slices.Repeat([]Request{request(sync.OnceFunc(func() { close(started) }))}, 1000)
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() { assert.ErrorIs(t, errorOf(d.Generate(t.Context(), endless...)), memory.ErrClosed) })
		}
		<-started
		assert.NoError(t, d.Close())
		group.Wait()
	})
	t.Run("a token whose embedding is NaN", func(t *testing.T) {
		const poisoned, name = 5, "model.embed_tokens.weight"
		_, tensors := readLlama(t, tinyLlama)
		table := tensors[slices.IndexFunc(tensors, func(t checkpointtest.Tensor) bool { return t.Name == name })]
		copy(table.Data[poisoned*2*table.Shape[1]:], "\xc0\x7f")
		d := openTestDecoder(t, device, rewriteLlama(t, nil, map[string]checkpoint.Type{name: ""}, table), options)
		g, err := d.Generate(t.Context(), Request{PromptTokens: []int32{1, 1, poisoned}, MaxTokens: 2})
		assert.ErrorContains(t, err, "a logit is NaN")
		assert.Empty(t, g.Completions[0].Tokens)
		isUsable(t, d) // although the cache holds NaN past the sequence's end
	})
}
