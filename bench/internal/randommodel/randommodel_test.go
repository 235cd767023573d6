package randommodel

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The vocabulary is odd, so that the first tensor needs padding.
func TestTheDecoderOpensEachFormat(t *testing.T) {
	device := scoriatest.Open(t)
	for name, format := range map[string]Format{"f16": F16, "q8_0": Q8, "q4_0": Q4} {
		m := Model{Format: format, Layers: 2, Width: 64, Hidden: 96, Heads: 2, KVHeads: 1, Vocabulary: 33}
		var file bytes.Buffer
		require.NoError(t, m.Write(&file))
		assert.InDelta(t, m.WeightBytes(), file.Len()-len(m.header()), alignment, name)
		path := filepath.Join(t.TempDir(), name+".gguf")
		require.NoError(t, os.WriteFile(path, file.Bytes(), 0o644))

		decoder, err := models.OpenDecoder(t.Context(), device, path, models.DecoderOptions{Context: 4})
		require.NoError(t, err, name)
		assert.Equal(t, m.Vocabulary, decoder.Info().Vocabulary, name)
		assert.InEpsilon(t, m.WeightBytes(), decoder.Info().WeightBytes, 0.05, name)
		require.NoError(t, decoder.Close())
	}
}
