package tokenizer

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// TestEqualsHuggingFace compares every form of a tokenizer with what testdata/generate.py recorded.
// That script also writes longer files of cases, for any tokenizers, that SCORIA_TEST_TOKENIZER_CASES can name.
func TestEqualsHuggingFace(t *testing.T) {
	t.Chdir("testdata")
	file, err := os.Open(cmp.Or(os.Getenv("SCORIA_TEST_TOKENIZER_CASES"), "expected.jsonl"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	for lines, first := json.NewDecoder(file), true; first || lines.More(); first = false {
		var want struct {
			Folder         string
			Texts, Decoded []string
			IDs            [][]int32
		}
		require.NoError(t, lines.Decode(&want))
		require.NotEmpty(t, want.Texts)
		for form, tokenizer := range forms(t, want.Folder) {
			t.Run(filepath.Base(want.Folder)+"/"+form, func(t *testing.T) {
				for i, text := range want.Texts {
					assert.Equal(t, want.IDs[i], append([]int32{}, tokenizer.Encode(text)...), "%+q", text)
					assert.Equal(t, want.Decoded[i], tokenizer.Decode(want.IDs[i]), "decoding %+q", text)
				}
			})
		}
	}
}

// forms opens each file in a folder that describes its tokenizer.
func forms(t *testing.T, folder string) map[string]*Tokenizer {
	all := map[string]*Tokenizer{"tokenizer.json": open(t, folder)}
	if vocabulary, err := os.ReadFile(filepath.Join(folder, "vocab.txt")); err == nil {
		all["vocab.txt"] = open(t, writeFolder(t, files{"vocab.txt": string(vocabulary)}))
	}
	if path := filepath.Join(folder, "tokenizer.gguf"); exists(path) {
		tokenizer, err := FromGGUF(readMetadata(t, path))
		require.NoError(t, err)
		all["gguf"] = tokenizer
	}
	return all
}

type files map[string]string

func writeFolder(t testing.TB, content files) string {
	folder := t.TempDir()
	for name, text := range content {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	return folder
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func open(t testing.TB, folder string) *Tokenizer {
	t.Helper()
	tokenizer, err := FromFolder(folder)
	require.NoError(t, err)
	return tokenizer
}

func readMetadata(t testing.TB, path string) checkpoint.Metadata {
	c, err := checkpoint.Open(path)
	require.NoError(t, err)
	require.NoError(t, c.Close())
	return c.Metadata
}
