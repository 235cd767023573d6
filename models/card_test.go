package models

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
)

// These are the real models on a simulated card, whose kernels are slow to compile and to run on a CPU.

func openCardFor(t *testing.T, model string) *testrig.Rig {
	t.Helper()
	if os.Getenv("SCORIA_TEST_REAL") != "1" {
		t.Skip("set SCORIA_TEST_REAL=1 to download and run " + model)
	}
	return testrig.OpenCard(t)
}

func TestMainJobEncoder(t *testing.T) {
	card := openCardFor(t, miniLM)
	texts, want := embeddingCases(t, miniLM)
	const first, end = 30, 46 // which fill one batch, with from 1 to 40 words each
	assertEmbeds(t, openTestEncoder(t, card.Device, miniLM, pipeline.OnDemand, Bucket{end - first, 64}), texts[first:end], want[first:end])
	card.RanInSubgroups("attention")
}

func TestMainJobDecoder(t *testing.T) {
	const few = 4
	card, cases := openCardFor(t, smolLM2), readExpected[[]greedyCase](t, "smollm2.json")
	open := func(t *testing.T, precision Precision) *Decoder {
		return openTestDecoder(t, card.Device, smolLM2, DecoderOptions{Options: Options{Preparation: pipeline.OnDemand}, Context: 80, Precision: precision})
	}
	assertFirstTokens := func(t *testing.T, d *Decoder, c greedyCase) {
		assert.Equal(t, c.Tokens[:few], generate(t, d, Request{Prompt: c.Prompt, MaxTokens: few}).Completions[0].Tokens)
	}
	t.Run("f32", func(t *testing.T) {
		d, c := open(t, F32), cases[0]
		assertFirstTokens(t, d, c)
		// The reference has the logits of its last token, so all but two of its tokens join the prompt.
		var logits []float32
		given := len(c.Tokens) - 2
		rest := Request{PromptTokens: slices.Concat(c.PromptTokens, c.Tokens[:given]), MaxTokens: 2}
		assert.Equal(t, c.Tokens[given:], generate(t, d, keepingLogits(rest, &logits)).Completions[0].Tokens)
		assert.Less(t, distance(c.LastLogits, logits), realTolerance)
	})
	t.Run("f16, on the prompt whose tokens lead by most", func(t *testing.T) { assertFirstTokens(t, open(t, F16), cases[3]) })
	card.RanOnMatrices("matmul")
	card.RanOnMatrices("attention")
	card.RanInSubgroups("matvec")
}
