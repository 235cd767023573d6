package checkpointtest

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// The reader has its own tables, so that a slip in either shows. IQ4_NL is here to be refused.
var (
	tensorTypes = map[checkpoint.Type]uint32{
		checkpoint.F32: 0, checkpoint.F16: 1, checkpoint.Q4_0: 2, checkpoint.Q4_1: 3, checkpoint.Q5_0: 6, checkpoint.Q5_1: 7,
		checkpoint.Q8_0: 8, checkpoint.Q4_K: 12, checkpoint.Q5_K: 13, checkpoint.Q6_K: 14, "IQ4_NL": 20, checkpoint.BF16: 30,
	}
	valueTypes = map[reflect.Kind]uint32{
		reflect.Uint8: 0, reflect.Int8: 1, reflect.Uint16: 2, reflect.Int16: 3, reflect.Uint32: 4, reflect.Int: 4,
		reflect.Int32: 5, reflect.Float32: 6, reflect.Bool: 7, reflect.String: 8, reflect.Slice: 9,
		reflect.Uint64: 10, reflect.Int64: 11, reflect.Float64: 12,
	}
)

// GGUF returns the bytes of a GGUF file of version 3. A value in metadata is a number, a bool, a string or a slice
// of these, and keeps its width; an int is written as uint32. llama.cpp expects float32 and []int32.
func GGUF(t testing.TB, metadata map[string]any, tensors ...Tensor) []byte {
	t.Helper()
	alignment, ok := metadata["general.alignment"].(int)
	if !ok {
		alignment = 32
	}
	header := appendFields(t, []byte("GGUF"), 3, uint64(len(tensors)), uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		header = appendFields(t, header, key, valueTypes[reflect.TypeOf(metadata[key]).Kind()], metadata[key])
	}
	var data []byte
	for _, tensor := range tensors {
		require.Contains(t, tensorTypes, tensor.Type)
		header = appendFields(t, header, tensor.Name, len(tensor.Shape))
		for _, length := range slices.Backward(tensor.Shape) {
			header = appendFields(t, header, uint64(length))
		}
		header = appendFields(t, header, tensorTypes[tensor.Type], uint64(len(data)))
		data = pad(append(data, tensor.Data...), alignment, 0)
	}
	return append(pad(header, alignment, 0), data...)
}

// WriteGGUF writes what [GGUF] returns, and returns the file's path.
func WriteGGUF(t testing.TB, metadata map[string]any, tensors ...Tensor) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.gguf")
	require.NoError(t, os.WriteFile(path, GGUF(t, metadata, tensors...), 0o644))
	return path
}

func appendFields(t testing.TB, out []byte, fields ...any) []byte {
	for _, field := range fields {
		switch value := reflect.ValueOf(field); value.Kind() {
		case reflect.Int:
			out = binary.LittleEndian.AppendUint32(out, uint32(value.Int()))
		case reflect.String:
			out = append(binary.LittleEndian.AppendUint64(out, uint64(value.Len())), value.String()...)
		case reflect.Slice:
			out = appendFields(t, out, valueTypes[value.Type().Elem().Kind()], uint64(value.Len()))
			for i := range value.Len() {
				out = appendFields(t, out, value.Index(i).Interface())
			}
		default:
			var err error
			out, err = binary.Append(out, binary.LittleEndian, field)
			require.NoError(t, err)
		}
	}
	return out
}
