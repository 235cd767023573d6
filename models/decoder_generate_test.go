package models

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testGeneration takes the tiny model with two sequences. Its cases have prompts of 20, 1 and 9 tokens.
func testGeneration(t *testing.T, d *Decoder, cases []greedyCase) {
	short := cases[2]
	t.Run("sequences end in every way, and others take their rows", func(t *testing.T) {
		var streamed []int32
		var text strings.Builder
		requests := []Request{cases[0].request(), cases[1].request(), short.request(), cases[1].request(), short.request()}
		requests[0].MaxTokens = 3
		requests[1].EndTokens = cases[1].Tokens[5:6]
		requests[2].OnToken = func(token Token) bool {
			streamed = append(streamed, token.ID)
			text.WriteString(token.Text)
			return true
		}
		requests[3].MaxTokens = 1
		requests[4].OnToken = func(token Token) bool { return token.ID != short.Tokens[2] }
		g := generate(t, d, requests...)
		for i, want := range []Completion{
			{Tokens: cases[0].Tokens[:3], Stop: StopLength}, {Tokens: cases[1].Tokens[:6], Stop: StopEndToken}, {Tokens: short.Tokens, Stop: StopLength},
			{Tokens: cases[1].Tokens[:1], Stop: StopLength}, {Tokens: short.Tokens[:3], Stop: StopCaller},
		} {
			want.Text = d.tokenizer.Decode(want.Tokens)
			assert.Equal(t, want, g.Completions[i], i)
		}
		assert.Equal(t, short.Tokens, streamed)
		assert.Equal(t, short.Text, text.String())
		assert.Equal(t, []int{20 + 1 + 9 + 1 + 9, 2 + 5 + 7 + 0 + 2}, []int{g.Prompts.Tokens, g.Decoding.Tokens})
		assert.Positive(t, min(g.Prompts.TokensPerSecond(), g.Decoding.TokensPerSecond()))
	})
	t.Run("the model's end token", func(t *testing.T) {
		defer func(ends []int32) { d.defaults.Ends = ends }(d.defaults.Ends)
		assert.EqualValues(t, []int32{2}, d.defaults.Ends)
		d.defaults.Ends = short.Tokens[1:2]
		g := generate(t, d, short.request(), Request{Prompt: short.Prompt, MaxTokens: 3, IgnoreModelEnd: true})
		assert.Equal(t, short.Tokens[:2], g.Completions[0].Tokens)
		assert.Equal(t, short.Tokens[:3], g.Completions[1].Tokens)
	})
	t.Run("a stop string over two tokens, and one that is a special token", func(t *testing.T) {
		q, before := short.request(), d.tokenizer.Decode(short.Tokens[:3])
		q.StopStrings = []string{"never", strings.TrimPrefix(d.tokenizer.Decode(short.Tokens[:5]), before)}
		assert.Equal(t, Completion{Tokens: short.Tokens[:5], Text: before, Stop: StopString}, generate(t, d, q).Completions[0])
		assert.Equal(t, []int32{1}, d.specialAmong([]string{"a", "<s>", "</s>a"}))
	})

	t.Run("draws follow the seed alone", func(t *testing.T) {
		// At this temperature all tokens are about as likely, so equal ones mean equal draws.
		seeded := func(seed uint64) Request { return Request{Prompt: "a", MaxTokens: 4, Temperature: 1000, Seed: seed} }
		got := generate(t, d, seeded(8), seeded(7), seeded(7+1<<32), cases[1].request(), seeded(7)).Completions
		assert.Equal(t, got[1], got[4])
		assert.Equal(t, cases[1].Tokens, got[3].Tokens)
		drawn := slices.Concat(got[0].Tokens, got[1].Tokens, got[2].Tokens)
		slices.Sort(drawn)
		assert.Len(t, slices.Compact(drawn), 12)
		hottest := seeded(7)
		hottest.Temperature = math.MaxFloat32
		assert.Equal(t, got[1], generate(t, d, hottest).Completions[0])
	})
	t.Run("bad requests", func(t *testing.T) {
		for want, q := range map[string]Request{
			"request 1: the prompt has no tokens":         {},
			"both a prompt and tokens":                    {Prompt: "a", PromptTokens: []int32{1}},
			"the token 664, and the model's are 0 to 663": {PromptTokens: []int32{1, 664}},
			"the token -1":                 {PromptTokens: []int32{-1}},
			"the temperature is -1":        {Prompt: "a", Temperature: -1},
			"the temperature is NaN":       {Prompt: "a", Temperature: float32(math.NaN())},
			"top-k is -2":                  {Prompt: "a", TopK: -2},
			"top-p is 2":                   {Prompt: "a", TopP: 2},
			"min-p is NaN":                 {Prompt: "a", MinP: float32(math.NaN())},
			"the repetition penalty is -1": {Prompt: "a", RepetitionPenalty: -1},
			`the stop string "" must`:      {Prompt: "a", StopStrings: []string{""}},
			"new tokens is -1":             {Prompt: "a", MaxTokens: -1},
			"1 tokens and 128 new ones exceed the context of 128":      {Prompt: "a", MaxTokens: 128},
			"a prompt of 128 tokens and 1 new ones exceed the context": {PromptTokens: make([]int32, 128)},
		} {
			_, err := d.Generate(t.Context(), short.request(), q)
			assert.ErrorContains(t, err, want)
		}
	})
	t.Run("cancelled, then used by several goroutines", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		g, err := d.Generate(ctx, Request{Prompt: short.Prompt, OnToken: func(token Token) bool {
			if token.ID == short.Tokens[1] {
				cancel()
			}
			return true
		}})
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, Completion{Tokens: short.Tokens[:2], Text: d.tokenizer.Decode(short.Tokens[:2])}, g.Completions[0])
		var group sync.WaitGroup
		for _, c := range cases[1:] {
			group.Go(func() {
				if g, err := d.Generate(t.Context(), c.request()); assert.NoError(t, err) {
					assert.Equal(t, c.Tokens, g.Completions[0].Tokens)
				}
			})
		}
		group.Wait()
	})
}

func TestDecoderBuckets(t *testing.T) {
	assert.Equal(t, []int{8, 16, 24, 32, 40, 42}, bucketsUpTo(42, 8))
	assert.Equal(t, []int{1, 2, 4, 8}, bucketsUpTo(8, 1, 2, 4))
	assert.Equal(t, []int{3}, bucketsUpTo(3, 8, 16))
}
