package models

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// testEncoderSettings compares with what generate_settings.py recorded. It takes a device that has the kernels for a bucket.
func testEncoderSettings(t *testing.T, device *scoria.Device, bucket Bucket) {
	var cases map[string]struct {
		Files            map[string]json.RawMessage
		Texts            []string
		Vectors, Queries [][]float32
	}
	require.NoError(t, checkpoint.ReadJSON(encoderData+"/settings.json", &cases))
	require.NotEmpty(t, cases)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if len(c.Vectors[0]) != 32 {
				share.To(t, share.Lavapipe)
				needsMoreKernels(t)
			}
			folder := copyEncoder(t, "bert")
			require.NoError(t, os.CopyFS(folder, os.DirFS(encoderData+"/dense")))
			for name, content := range c.Files {
				if string(content) == "null" {
					require.NoError(t, os.Remove(filepath.Join(folder, name)))
				} else {
					require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o644))
				}
			}
			e := openTestEncoder(t, device, folder, pipeline.Auto, bucket)
			assertEmbeds(t, e, c.Texts, c.Vectors)
			queries, err := e.EmbedAs(t.Context(), "query", c.Texts)
			require.NoError(t, err)
			assertVectors(t, c.Texts, c.Queries, queries)
		})
	}
	t.Run("what is cut and dropped is told", func(t *testing.T) {
		e := openTestEncoder(t, device, tinyBERT, pipeline.Auto, bucket)
		texts := []string{strings.Repeat("a ", 28), strings.Repeat("a ", 29), strings.Repeat("a ", 100)}
		for i, want := range []int{30, 31, 102} {
			count, err := e.CountTokens(texts[i])
			require.NoError(t, err)
			assert.Equal(t, want, count)
		}
		require.NoError(t, errorOf(e.EmbedAs(t.Context(), "document", texts)))
		assert.EqualValues(t, 2, e.CutTexts())
		assert.ErrorContains(t, errorOf(e.EmbedAs(t.Context(), "passage", texts)), `no prompt named "passage", only ["document" "query"]`)
		assert.False(t, e.Info().DropsHead)
		assert.True(t, openTestEncoder(t, device, tinyReranker, pipeline.OnDemand, bucket).Info().DropsHead)
	})
}

func TestAnUnsupportedModelIsRefusedBeforeItsWeights(t *testing.T) {
	files := map[string]string{"config.json": `{"model_type": "mpnet"}`, "tokenizer.json": "{}", "model.safetensors": "many bytes"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		assert.NotEqual(t, checkpoint.WeightsFile, name)
		content, isFile := files[name]
		if !isFile {
			content = `{"sha": "` + strings.Repeat("a", 40) + `",
				"siblings": [{"rfilename": "config.json"}, {"rfilename": "tokenizer.json"}, {"rfilename": "model.safetensors"}]}`
		}
		w.Header().Set("Etag", fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
		_, _ = io.WriteString(w, content)
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL, "HF_HUB_CACHE": t.TempDir(), "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
	} {
		t.Setenv(name, value)
	}
	ctx, device := t.Context(), scoriatest.Open(t)
	for _, err := range []error{
		errorOf(OpenEncoder(ctx, device, "owner/name", EncoderOptions{})),
		errorOf(OpenReranker(ctx, device, "owner/name", RerankerOptions{})),
		errorOf(OpenDecoder(ctx, device, "owner/name", DecoderOptions{})),
	} {
		assert.ErrorContains(t, err, `"mpnet"`)
	}
	assert.ErrorContains(t, errorOf(OpenEncoder(ctx, device, "model.onnx", EncoderOptions{})), "docs/gomlx.md")
}
