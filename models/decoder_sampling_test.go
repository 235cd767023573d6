package models

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// choiceCases are what transformers' generate made of one prompt.
type choiceCases struct {
	Prompt []int32
	Limits []struct {
		TopK        int     `json:"top_k"`
		TopP        float32 `json:"top_p"`
		MinP        float32 `json:"min_p"`
		Temperature float32
		Allowed     []int32
	}
	// The first has no penalty.
	Penalised []struct {
		Penalty float32 `json:"repetition_penalty"`
		Tokens  []int32
	}
}

// llamaWith copies the tiny folder, and adds or replaces some of its files.
func llamaWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(tinyLlama)))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder
}

// drawn returns the distinct first tokens that many seeds give.
func drawn(t *testing.T, d *Decoder, q Request) (tokens []int32) {
	requests := make([]Request, 64)
	for i := range requests {
		q.Seed, q.MaxTokens = uint64(i), 1
		requests[i] = q
	}
	for _, c := range generate(t, d, requests...).Completions {
		tokens = append(tokens, c.Tokens...)
	}
	slices.Sort(tokens)
	return slices.Compact(tokens)
}

func TestChoicesEqualTransformers(t *testing.T) {
	share.To(t, share.LavapipeConda)
	device, want := scoriatest.Open(t), readExpected[choiceCases](t, "choices.json")
	d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Chunk: 4, Sequences: 2})
	long := Request{PromptTokens: want.Prompt, MaxTokens: len(want.Penalised[0].Tokens)}

	t.Run("top-k, top-p and min-p", func(t *testing.T) {
		for _, c := range want.Limits {
			assert.Equal(t, c.Allowed, drawn(t, d, Request{PromptTokens: want.Prompt, Temperature: c.Temperature, TopK: c.TopK, TopP: c.TopP, MinP: c.MinP}), "%+v", c)
		}
	})
	t.Run("penalties, side by side and in a row that had another", func(t *testing.T) {
		var requests []Request
		for _, c := range slices.Backward(want.Penalised) {
			requests = append(requests, long)
			requests[len(requests)-1].RepetitionPenalty = c.Penalty
		}
		for i, got := range generate(t, d, slices.Repeat(requests, 2)...).Completions {
			assert.Equal(t, want.Penalised[2-i%3].Tokens, got.Tokens, i)
		}
		assert.NotEqual(t, want.Penalised[0].Tokens, want.Penalised[1].Tokens)
	})
	t.Run("a limit leaves the request beside it alone", func(t *testing.T) {
		free, narrow := long, long
		free.Temperature, narrow.Temperature, narrow.TopK, narrow.RepetitionPenalty = 2, 2, 1, want.Penalised[1].Penalty
		got := generate(t, d, free, narrow, long, narrow).Completions
		assert.Equal(t, generate(t, d, free).Completions[0], got[0])
		assert.Equal(t, want.Penalised[1].Tokens, got[1].Tokens)
		assert.Equal(t, want.Penalised[0].Tokens, got[2].Tokens)
	})
	t.Run("the model's own settings hold until a request has others", func(t *testing.T) {
		folder := llamaWith(t, map[string]string{generationFile: `{"do_sample": true, "temperature": 0.5, "top_k": 3, "repetition_penalty": 1.8, "num_beams": 1}`})
		d, none := openTestDecoder(t, device, folder, DecoderOptions{Chunk: 4}), long
		assert.EqualValues(t, 0.5, d.Info().Temperature)
		none.RepetitionPenalty = 1
		got := generate(t, d, long, none).Completions
		assert.Equal(t, want.Penalised[1].Tokens, got[0].Tokens)
		assert.Equal(t, want.Penalised[0].Tokens, got[1].Tokens)
		none.Temperature = 1
		assert.Equal(t, want.Limits[0].Allowed, drawn(t, d, none))
		none.TopK = -1
		assert.Greater(t, len(drawn(t, d, none)), 30)
	})
}

func TestGenerationSettingsAreAppliedOrRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"num_beams": 4}`:            "num_beams is 4, which",
		`{"suppress_tokens": [1, 2]}`: "suppress_tokens is [1 2]",
		`{"top_p": 1.5}`:              "top-p is 1.5",
		`{"top_k": "all"}`:            "top_k",
		`{"stop_strings": [""]}`:      "not empty",
	} {
		_, err := readGenerationDefaults(llamaWith(t, map[string]string{generationFile: content}))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, generationFile)
	}
	g, err := readGenerationDefaults(llamaWith(t, map[string]string{generationFile: `{"eos_token_id": [7, 8], "stop_strings": "end", "temperature": 0.3}`}))
	require.NoError(t, err)
	assert.EqualValues(t, []int32{7, 8}, g.Ends, "config.json's end token gives way")
	assert.Equal(t, []string{"end"}, g.fillIn(Request{}).StopStrings)
	assert.Zero(t, g.temperature(), "without do_sample")
	for content, want := range map[string]Request{
		`{"do_sample": true}`: {TopK: 50}, `{"do_sample": true, "top_k": 0}`: {}, `{"top_p": 0.0}`: {TopP: 1e-30},
	} {
		g, err = readGenerationDefaults(llamaWith(t, map[string]string{generationFile: content}))
		require.NoError(t, err)
		want.RepetitionPenalty = 1
		assert.Equal(t, want, g.fillIn(Request{}), content)
	}
	g, err = readGenerationDefaults(rewriteLlama(t, map[string]any{"repetition_penalty": 2}, nil))
	require.NoError(t, err)
	assert.EqualValues(t, 2, g.RepetitionPenalty, "from config.json, in a folder with no other")
}
