package randommodel

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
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

func TestADecoderUnderHalfItsSizeMovesLittleMoreThanTheOtherHalf(t *testing.T) {
	share.To(t, share.LavapipeConda)
	m := Model{Format: Q4, Layers: 30, Width: 576, Hidden: 1536, Heads: 9, KVHeads: 3, Vocabulary: 49152}
	var file bytes.Buffer
	require.NoError(t, m.Write(&file))
	path := filepath.Join(t.TempDir(), "model.gguf")
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o644))
	budget := m.WeightBytes() / 2
	for _, preload := range []bool{false, true} {
		device := scoriatest.Open(t, scoria.WithBudget(budget), testrig.InLockstep)
		decoder, err := models.OpenDecoder(t.Context(), device, path, models.DecoderOptions{Context: 16, Preload: preload})
		require.NoError(t, err)
		var moved []int64 // up to each token
		_, err = decoder.Generate(t.Context(), models.Request{PromptTokens: []int32{1}, MaxTokens: 5, IgnoreModelEnd: true, Logits: true, OnToken: func(models.Token) bool {
			s := device.Memory().Stats()
			moved = append(moved, s.UploadedBytes+s.DownloadedBytes)
			return true
		}})
		require.NoError(t, err)
		times := float64(moved[4]-moved[3]) / float64(m.WeightBytes()-budget)
		t.Logf("preload %v: %.3f times what does not fit", preload, times)
		assert.LessOrEqual(t, times, 1.15)
		require.NoError(t, decoder.Close())
	}
}
