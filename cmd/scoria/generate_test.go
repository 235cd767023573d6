package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

const decoderData = "../../models/testdata/decoder/"

func generateArgs(more ...string) []string {
	return slices.Concat([]string{"generate", "--model", decoderData + "llama", "--prompt", "a"}, more)
}

func TestGenerate(t *testing.T) {
	share.To(t, share.LavapipeConda)
	var expected map[string][]map[string]any
	require.NoError(t, json.Unmarshal([]byte(contents(t, decoderData+"transformers.json")), &expected))
	want := expected["untied"][1]

	var report map[string]any
	executeJSON(t, &report, generateArgs("--max-tokens", "8", "--prepare", "startup")...)
	assert.Subset(t, report, map[string]any{"text": want["text"], "tokens": want["tokens"], "stop": "length", "prompt_tokens": 1.0})
	for _, key := range []string{"prompt_tokens_per_second", "tokens_per_second", "device", "memory"} {
		assert.NotEmpty(t, report[key], key)
	}

	// The default of 256 tokens gives way to the context.
	status, stdout, stderr := execute(t.Context(), generateArgs("--context", "9")...)
	assert.Zero(t, status, stderr)
	assert.Equal(t, want["text"].(string)+"\n", stdout)
	assert.Contains(t, stderr, "8 new ones")
}

func TestGenerateNamesWhatIsWrong(t *testing.T) {
	for message, args := range map[string][]string{
		"with --model":              {"generate", "--prompt", "a"},
		"with --prompt":             generateArgs("--prompt", ""),
		"--max-tokens is 0":         generateArgs("--max-tokens", "0"),
		"--temperature is -1":       generateArgs("--temperature", "-1"),
		"write f32, f16 or int8":    generateArgs("--precision", "f8"),
		"exceed the context of 128": generateArgs("--max-tokens", "128"),
	} {
		status, stdout, stderr := execute(t.Context(), args...)
		assert.Equal(t, 1, status, message)
		assert.Empty(t, stdout, message)
		assert.Contains(t, stderr, message)
	}
}

func TestGenerateHintsAtWhatTheModelIsFor(t *testing.T) {
	share.To(t, share.LavapipeConda)
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(decoderData+"llama")))
	for name, content := range map[string]string{"chat_template.jinja": "a", "generation_config.json": `{"do_sample": true, "temperature": 0.5}`} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	status, _, stderr := execute(t.Context(), generateArgs("--model", folder, "--max-tokens", "1", "--top-k", "3")...)
	assert.Zero(t, status, stderr)
	for _, hint := range []string{"scoria chat", "--temperature 0.5", "change nothing"} {
		assert.Contains(t, stderr, hint)
	}
}
