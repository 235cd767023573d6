package models

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const tinyReranker = encoderData + "/rerank-bert"

func openTestReranker(t *testing.T, device *scoria.Device, model string, buckets ...Bucket) *Reranker {
	t.Helper()
	r, err := OpenReranker(t.Context(), device, model, RerankerOptions{Buckets: buckets})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

// assertScores compares the first so many texts with CrossEncoder, for a short query and one that is cut.
func assertScores(t *testing.T, r *Reranker, model string, count int, tolerance float64) {
	t.Helper()
	texts, _ := embeddingCases(t, tinyBERT)
	var expected map[string]map[string][]float32
	require.NoError(t, checkpoint.ReadJSON(encoderData+"/scores.json", &expected))
	require.Len(t, expected[filepath.Base(model)], 2)
	for query, want := range expected[filepath.Base(model)] {
		got, err := r.Score(t.Context(), query, texts[:count])
		require.NoError(t, err)
		assert.InDeltaSlice(t, want[:count], got, tolerance, query)
	}
}

// testRerankers takes a device that has the kernels for some buckets.
func testRerankers(t *testing.T, device *scoria.Device, buckets []Bucket) {
	share.To(t, share.Lavapipe)
	needsMoreKernels(t)
	for _, name := range []string{"rerank-bert", "rerank-xlm-roberta", "rerank-distilbert"} {
		t.Run(name, func(t *testing.T) {
			assertScores(t, openTestReranker(t, device, filepath.Join(encoderData, name), buckets...), name, 7, 2e-5)
		})
	}
	t.Run("a reranker counts what it cuts, and closes", func(t *testing.T) {
		r := openTestReranker(t, device, tinyReranker, buckets...)
		texts, _ := embeddingCases(t, tinyBERT)
		for _, texts := range [][]string{nil, {"a", texts[49], "the ferry"}} {
			scores, err := r.Score(t.Context(), "a", texts)
			require.NoError(t, err)
			assert.Len(t, scores, len(texts))
		}
		assert.EqualValues(t, 1, r.CutTexts())
		assert.Equal(t, 32, r.Info().MaxTokens)
		require.NoError(t, r.Close())
		assert.ErrorIs(t, errorOf(r.Score(t.Context(), "a", nil)), memory.ErrClosed)
	})
}

func TestRerankersThatAreNotOpenGiveErrors(t *testing.T) {
	for _, r := range []*Reranker{nil, {}} {
		assert.ErrorIs(t, errorOf(r.Score(t.Context(), "a", nil)), errNotOpened)
		for _, answer := range []any{r.Info(), r.CutTexts(), r.Close()} {
			assert.Zero(t, answer)
		}
	}
}

func TestOpenRerankerNamesWhatIsWrong(t *testing.T) {
	device := scoriatest.Open(t)
	for _, c := range []fileEdit{
		{"bert/config.json", "{", "{", `["BertModel"], and a reranker needs a classifier's head`},
		{"bert/config.json", `"architectures"`, `"was"`, "puts no token such as [CLS] around two texts"},
		{"rerank-bert/config.json", `"LABEL_0"`, `"no", "1": "yes"`, "the classifier has 2 labels"},
		{"rerank-bert/config.json", `"type_vocab_size": 2`, `"type_vocab_size": 1`, "type_vocab_size is 1"},
		{"rerank-bert/config.json", "torch.nn.Identity", "my.Function", `the activation_fn "my.Function" is not supported`},
		{"rerank-bert/tokenizer_config.json", "{", `{"model_max_length": 3,`, "leaves no room"},
		{"rerank-distilbert/modules.json", "}", `}, {"type": "sentence_transformers.models.Pooling"}`, "a reranker has only a Transformer"},
		{"rerank-distilbert/sentence_bert_config.json", "sequence-classification", "text-generation", "transformer_task: text-generation is not"},
	} {
		assert.ErrorContains(t, errorOf(OpenReranker(t.Context(), device, c.apply(t), RerankerOptions{})), c.want)
	}
}

func TestRealReranker(t *testing.T) {
	const model = "cross-encoder/ms-marco-MiniLM-L6-v2"
	if os.Getenv("SCORIA_TEST_REAL") != "1" {
		t.Skip("set SCORIA_TEST_REAL=1 to download and run " + model)
	}
	assertScores(t, openTestReranker(t, scoriatest.Open(t), model), model, 50, 1e-3)
}
