package matrix_test

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/matrix"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "table.csv")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func valuesOf(t *testing.T, data cluster.Data) []float32 {
	values := make([]float32, data.Rows*int64(data.Columns))
	require.NoError(t, binary.Read(io.NewSectionReader(data.Source, 0, 4*int64(len(values))), binary.LittleEndian, values))
	return values
}

func TestDataHasTheValuesOfAllFiles(t *testing.T) {
	options := matrix.Options{Ignore: []string{"1"}, Header: "yes", Decimal: "comma"}
	m, err := matrix.Open(t.Context(), options, file(t, "0;1;2\na;1073741824,5;1,250\nb;1073741826,5;2\n"), file(t, "0;1;2\nc;1073741824;7\n"))
	require.NoError(t, err)
	assert.Equal(t, 2, m.Data().Columns)
	assert.Equal(t, []float32{1 << 30, 1.25, 1 << 30, 2, 1 << 30, 7}, valuesOf(t, m.Data()))
	assert.Equal(t, []float64{1073741824.5, 0}, m.Origin())
	assert.Equal(t, []float32{0, 1.25, 2, 2, -0.5, 7}, valuesOf(t, m.RelativeTo(m.Origin())))
	assert.Contains(t, m.Notes()[0], "table.csv and 1 more: Took line 1 as the header")

	_, err = m.RelativeTo(nil).Source.ReadAt(make([]byte, 8), 0)
	assert.ErrorContains(t, err, "the origin has 0 values for 2 columns")
	assert.NoError(t, m.Close())
	assert.NoError(t, m.Close())
}

func TestMisuse(t *testing.T) {
	_, err := matrix.Open(t.Context(), matrix.Options{})
	assert.ErrorContains(t, err, "no matrix file is named")
	_, err = matrix.Open(t.Context(), matrix.Options{}, "-")
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = matrix.Open(t.Context(), matrix.Options{Header: "true"}, "a.csv")
	assert.EqualError(t, err, `matrix: Header is "true", and must be auto, yes or no`)
	_, err = matrix.Open(t.Context(), matrix.Options{Decimal: ","}, "a.csv")
	assert.EqualError(t, err, `matrix: Decimal is ",", and must be auto, point or comma`)
	for _, m := range []*matrix.Matrix{nil, {}} {
		assert.Zero(t, m.Data())
		assert.Zero(t, m.RelativeTo(m.Origin()))
		assert.Empty(t, m.Notes())
		assert.NoError(t, m.Close())
	}
}
