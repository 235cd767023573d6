package matrixfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fixture(name string) string { return filepath.Join("testdata", name) }

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func littleEndian(values ...any) string {
	var encoded []byte
	for _, v := range values {
		var err error
		if encoded, err = binary.Append(encoded, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return string(encoded)
}

func npyFile(descr string, rows, columns int, values any) string {
	return string(npyPreamble(descr, fmt.Sprintf("(%d, %d)", rows, columns))) + littleEndian(values)
}

// inFortranOrder relabels a file of npyFile without moving its values.
func inFortranOrder(npy string) string { return strings.Replace(npy, "False", "True ", 1) }

func safetensorsFile(header, data string) string {
	return littleEndian(uint64(len(header))) + header + data
}

func open(t testing.TB, path string, o Options) *Matrix {
	t.Helper()
	m, err := Open(t.Context(), path, o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

func readAll(m *Matrix) ([]float32, error) {
	raw := make([]byte, m.Rows()*int64(m.Columns())*float32Size)
	if _, err := m.ReadAt(raw, 0); err != nil {
		return nil, err
	}
	values := make([]float32, len(raw)/float32Size)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(raw[i*float32Size:]))
	}
	return values, nil
}

// assertMatrix checks both ways of reading.
func assertMatrix(t *testing.T, m *Matrix, columns int, want []float64) {
	t.Helper()
	require.Equal(t, columns, m.Columns())
	require.EqualValues(t, len(want)/columns, m.Rows())
	got, err := m.Float64s()
	require.NoError(t, err)
	assert.Equal(t, want, got)
	narrowed, err := readAll(m)
	require.NoError(t, err)
	origin := m.Origin()
	for i, v := range want {
		require.Equal(t, float32(v-origin[i%columns]), narrowed[i], "value %d", i)
	}
}

func assertMessage(t testing.TB, err error, path, want string) {
	t.Helper()
	require.ErrorContains(t, err, want)
	assert.True(t, strings.HasPrefix(err.Error(), path+": "), "%q does not start with the path", err)
	assert.False(t, strings.ContainsAny(err.Error(), "\r\n"), "%q is not one line", err)
}

func assertRefused(t *testing.T, path string, o Options, want string) {
	t.Helper()
	_, err := Open(t.Context(), path, o)
	assertMessage(t, err, path, want)
}

const byteOrderMark = "\ufeff"

var _ io.ReaderAt = (*Matrix)(nil)
