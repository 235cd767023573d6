package models

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestMixedTypesEqualLlamaCpp(t *testing.T) {
	share.To(t, share.LavapipeConda)
	files, err := checkpoint.Open(filepath.Join(decoderData, "mixed.gguf"))
	require.NoError(t, err)
	defer func() { assert.NoError(t, files.Close()) }()
	types := map[checkpoint.Type]bool{}
	for _, name := range files.Names() {
		tensor, err := files.Tensor(name)
		require.NoError(t, err)
		types[tensor.Type] = true
	}
	require.Equal(t, map[checkpoint.Type]bool{"F32": true, "Q4_1": true, "Q5_0": true, "Q5_1": true, "Q5_K": true}, types)

	want := readExpected[llamaCppCase](t, "mixed.json")
	logits := want.ourLogits(t, scoriatest.Open(t), "mixed", F32)
	assert.Less(t, distance(want.F32Logits, logits), tinyTolerance)
	assert.Less(t, distance(want.Logits, logits), 0.15, "llama.cpp rounds activations to 8 bits")
}
