// Package checkpointtest writes small model files for tests.
package checkpointtest

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// Tensor is a tensor to write. Nothing checks that its fields agree, so a test can write a file that lies.
type Tensor struct {
	Name  string
	Type  checkpoint.Type
	Shape []int // row-major
	Data  []byte
}

// Floats returns values stored as F32, F16 or BF16.
func Floats(t testing.TB, name string, kind checkpoint.Type, values []float32, shape ...int) Tensor {
	t.Helper()
	var data []byte
	for _, value := range values {
		switch bits := math.Float32bits(value); kind {
		case checkpoint.F32:
			data = binary.LittleEndian.AppendUint32(data, bits)
		case checkpoint.F16:
			data = binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(value).Bits())
		case checkpoint.BF16:
			data = binary.LittleEndian.AppendUint16(data, uint16((bits+0x7fff+bits>>16&1)>>16))
		default:
			t.Fatalf("%s is not a float type", kind)
		}
	}
	return Tensor{name, kind, shape, data}
}

// blockScales says where a block's f16 scales lie, and by about how much random bytes in its other fields multiply each.
var blockScales = map[checkpoint.Type][]struct {
	offset int
	gain   float32
}{
	checkpoint.Q8_0: {{0, 74}},
	checkpoint.Q4_0: {{0, 4.6}},
	checkpoint.Q4_1: {{0, 4.6}, {2, -4.6 / 7.5}}, // a second scale is for the offsets, and makes the mean zero
	checkpoint.Q5_0: {{0, 9.2}},
	checkpoint.Q5_1: {{0, 9.2}, {2, -9.2 / 15.5}},
	checkpoint.Q4_K: {{0, 260}, {2, 260 / 7.5}},
	checkpoint.Q5_K: {{0, 530}, {2, 530 / 15.5}},
	checkpoint.Q6_K: {{208, 1370}},
}

// Random returns a tensor of any supported type whose values have about the given standard deviation.
func Random(t testing.TB, random *rand.Rand, name string, kind checkpoint.Type, deviation float32, shape ...int) Tensor {
	t.Helper()
	count := 1
	for _, length := range shape {
		count *= length
	}
	blockValues, blockBytes := kind.Block()
	require.NotZero(t, blockValues, "%s is not a supported type", kind)
	if blockValues == 1 {
		values := make([]float32, count)
		for i := range values {
			values[i] = deviation * float32(random.NormFloat64())
		}
		return Floats(t, name, kind, values, shape...)
	}
	data := make([]byte, count/blockValues*blockBytes)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	for block := range slices.Chunk(data, blockBytes) {
		size := deviation * (0.75 + random.Float32()/2)
		for _, scale := range blockScales[kind] {
			binary.LittleEndian.PutUint16(block[scale.offset:], float16.Fromfloat32(size/scale.gain).Bits())
		}
	}
	return Tensor{name, kind, shape, data}
}

// Safetensors returns the bytes of a safetensors file.
func Safetensors(t testing.TB, tensors ...Tensor) []byte {
	t.Helper()
	entries := map[string]any{"__metadata__": map[string]string{"format": "pt"}}
	var data []byte
	for _, tensor := range tensors {
		entries[tensor.Name] = map[string]any{
			"dtype": tensor.Type, "shape": append([]int{}, tensor.Shape...), "data_offsets": []int{len(data), len(data) + len(tensor.Data)},
		}
		data = append(data, tensor.Data...)
	}
	header := pad(marshal(t, entries), 8, ' ')
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, data)
}

// WriteFolder writes a Hugging Face folder with config as its config.json, and returns its path.
// Several shards get an index.
func WriteFolder(t testing.TB, config any, shards ...[]Tensor) string {
	t.Helper()
	files := map[string][]byte{checkpoint.ConfigFile: marshal(t, config)}
	if len(shards) == 1 {
		files[checkpoint.WeightsFile] = Safetensors(t, shards[0]...)
	} else {
		index := checkpoint.Index{}
		for i, shard := range shards {
			name := fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, len(shards))
			files[name] = Safetensors(t, shard...)
			for _, tensor := range shard {
				index[tensor.Name] = name
			}
		}
		files[checkpoint.IndexFile] = marshal(t, map[string]any{"weight_map": index})
	}
	folder := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
	return folder
}

func marshal(t testing.TB, value any) []byte {
	t.Helper()
	content, err := json.Marshal(value)
	require.NoError(t, err)
	return content
}

func pad(data []byte, alignment int, filler byte) []byte {
	for len(data)%alignment != 0 {
		data = append(data, filler)
	}
	return data
}
