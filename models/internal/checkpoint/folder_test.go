package checkpoint_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
)

type shard = []checkpointtest.Tensor

func TestFolder(t *testing.T) {
	a := vector(t, "a", 1, 2)
	b := checkpointtest.Floats(t, "b", checkpoint.BF16, []float32{1.5, -128}, 2, 1)
	assert.Equal(t, "\xc0\x3f\x00\xc3", string(b.Data))
	positions := checkpointtest.Tensor{Name: "positions", Type: "I64", Shape: []int{1}, Data: make([]byte, 8)}
	for _, shards := range [][]shard{{{a, positions, b}}, {{positions, b}, {a}}} {
		c := open(t, checkpointtest.WriteFolder(t, map[string]int{"layers": 2}, shards...))
		assert.JSONEq(t, `{"layers": 2}`, string(c.Config))
		assert.Nil(t, c.Metadata)
		assert.Equal(t, []string{"a", "b", "positions"}, c.Names())
		assertHolds(t, c, a, b, a)

		_, err := c.Tensor("positions")
		assert.ErrorContains(t, err, `tensor "positions" has the unsupported type "I64"`)
		_, err = c.Tensor("c")
		assert.ErrorContains(t, err, `has no tensor "c"`)
		_, err = c.Tensor("b", 1, 2)
		assert.ErrorContains(t, err, `tensor "b" has the shape [2 1], but the model's settings call for [1 2]`)
	}
}

func TestDamagedFolder(t *testing.T) {
	const config, weights, index = checkpoint.ConfigFile, checkpoint.WeightsFile, checkpoint.IndexFile
	type files = map[string]string
	a := string(checkpointtest.Safetensors(t, vector(t, "a", 1, 2)))
	shaped := func(shape ...int) string {
		return string(checkpointtest.Safetensors(t, checkpointtest.Tensor{Name: "a", Type: checkpoint.F16, Shape: shape, Data: make([]byte, 4)}))
	}
	overlapping := `{"a":{"dtype":"F16","shape":[2],"data_offsets":[0,4]},"b":{"dtype":"F16","shape":[1],"data_offsets":[2,4]}}`
	for want, content := range map[string]files{
		"config.json: is damaged":                           {config: "{"},
		"is damaged in line 3":                              {config: "{\n\"a\": 1,\n}"},
		"exceeded max depth":                                {config: strings.Repeat("[", 10_001)},
		"has neither model.safetensors nor":                 {},
		"pytorch_model.bin is not supported":                {"pytorch_model.bin": ""},
		"only as ONNX; Scoria's GoMLX":                      {"model.onnx": ""},
		"adapter_config.json is not supported":              {weights: a, "adapter_config.json": "{}"},
		"quantization_config is not supported":              {weights: a, config: `{"quantization_config": {}}`},
		"transformers_weights is not supported":             {weights: a, config: `{"transformers_weights": "b.safetensors"}`},
		"is a Git LFS pointer":                              {weights: "version https://git-lfs.github.com/spec/v1\n"},
		"it is cut short":                                   {weights: a[:len(a)-1]},
		"expected 90000008 bytes for the safetensors":       {weights: string(fields(90_000_000))},
		"expected 12 bytes for [2 3] values of type F16":    {weights: shaped(2, 3)},
		"impossible shape [-1 -2]":                          {weights: shaped(-1, -2)},
		"has 9 axes":                                        {weights: shaped(1, 1, 1, 1, 1, 1, 1, 1, 2)},
		`tensors "a" and "b" overlap`:                       {weights: string(fields(overlapping, uint32(0)))},
		"its weight_map lists no tensors":                   {index: "{}"},
		`the shard "../1" is outside`:                       {index: `{"weight_map":{"a":"../1"}}`},
		"second.safetensors":                                {index: `{"weight_map":{"a":"1","b":"second.safetensors"}}`, "1": a},
		`has no tensor "b", although model.safetensors.ind`: {index: `{"weight_map":{"a":"1","b":"1"}}`, "1": a},
		`tensor "a" is there twice`:                         {index: `{"weight_map":{"a":"1","b":"2"}}`, "1": a, "2": a},
	} {
		folder := t.TempDir()
		writeFile(t, folder, config, []byte("{}"))
		for name, text := range content {
			writeFile(t, folder, name, []byte(text))
		}
		assertRefused(t, folder, want)
	}

	folder := t.TempDir()
	assertRefused(t, folder, "has no config.json")
	require.NoError(t, os.Truncate(writeFile(t, folder, config, nil), 257<<20))
	assertRefused(t, folder, "has 257 MiB, over the limit of 256 MiB")
	require.NoError(t, os.Remove(filepath.Join(folder, config)))
	require.NoError(t, os.Mkdir(filepath.Join(folder, config), 0o777))
	assertRefused(t, folder, "is not a regular file")
}

func TestSettingsAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{"\ufeff[\r\n7]\r\n", "\xff\xfe[\x007\x00]\x00", "\xfe\xff\x00[\x007\x00]"} {
		var got []int
		require.NoError(t, checkpoint.ReadJSON(writeFile(t, t.TempDir(), "a.json", []byte(text)), &got))
		assert.Equal(t, []int{7}, got)
	}
}

func FuzzFolder(f *testing.F) {
	f.Add(checkpointtest.Safetensors(f, vector(f, "a", 1, 2), vector(f, "b")), `{"weight_map":{"a":"shard"}}`)
	f.Add(fields(`{"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]}}`, true), `{"weight_map":{"a":"shard"}}`)
	folder := f.TempDir()
	writeFile(f, folder, checkpoint.ConfigFile, []byte("{}"))
	f.Fuzz(func(t *testing.T, weights []byte, index string) {
		writeFile(t, folder, "shard", weights)
		writeFile(t, folder, checkpoint.IndexFile, []byte(index))
		checkAnyCheckpoint(t, folder)
	})
}
