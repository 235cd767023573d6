package matrixfile

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeFloats(t *testing.T, path string, values []float64, columns int) error {
	t.Helper()
	w, err := Create[float64](path, int64(len(values)/columns), columns)
	require.NoError(t, err)
	defer w.Abort()
	if err := w.Append(values); err != nil {
		return err
	}
	return w.Commit()
}

func TestLabels(t *testing.T) {
	for name, want := range map[string]string{"a.npy": readFile(t, fixture("vector.npy")), "a.TXT": "3\n0\n70000\n"} {
		path := writeFile(t, name, "old")
		l, err := CreateVector[uint32](path, 3)
		require.NoError(t, err)
		require.NoError(t, l.Append([]uint32{3, 0}))
		require.NoError(t, l.Append([]uint32{70000}))
		assert.Equal(t, "old", readFile(t, path))
		require.NoError(t, l.Commit())
		l.Abort()
		assert.Equal(t, want, readFile(t, path))
	}
}

func TestFailedLabelsKeepTheOldFile(t *testing.T) {
	path := writeFile(t, "a.npy", "old")
	l, err := CreateVector[uint32](path, 2)
	require.NoError(t, err)
	assertMessage(t, l.Append([]uint32{1, math.MaxUint32}), path, "row 1, column 0 (from 0): 4294967295 does not fit int32")
	assertMessage(t, l.Commit(), path, "got 1 row of 2")
	assert.Equal(t, "old", readFile(t, path))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestFloats(t *testing.T) {
	for name, want := range map[string]string{
		"a.npy":   readFile(t, fixture("f8.npy")),
		"a.csv":   "0,1.5,-2\n100,0.25,-128\n",
		"a.tsv":   "0\t1.5\t-2\n100\t0.25\t-128\n",
		"a.txt":   "0 1.5 -2\n100 0.25 -128\n",
		"a.fvecs": fvecsRecord(0, 1.5, -2) + fvecsRecord(100, 0.25, -128),
	} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, writeFloats(t, path, generated['f'], 3))
		assert.Equal(t, want, readFile(t, path))
	}
}

func TestTextFloatsRoundTrip(t *testing.T) {
	values := []float64{math.Pi, 1e9 + 1.0/3, -1e-300, 1.234}
	path := filepath.Join(t.TempDir(), "a.csv")
	require.NoError(t, writeFloats(t, path, values, 2))
	assertMatrix(t, open(t, path, Options{}), 2, values)
}

func TestWriteErrors(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.fvecs")
	_, err := CreateVector[uint32](path, 1)
	assertMessage(t, err, path, "use one of .npy, .csv, .tsv, .txt")
	assertMessage(t, writeFloats(t, path, []float64{1, 2, 3}, 2), path, "cannot lay out 3 values in rows of 2")
	assertMessage(t, writeFloats(t, path, []float64{1, 1e39}, 2), path, "row 0, column 1 (from 0): 1e+39 is beyond the range of float32")
	assert.NoFileExists(t, path)

	for name, want := range map[string]string{"a.json": ".txt, .fvecs", "absent/a.npy": "cannot write"} {
		path = filepath.Join(dir, name)
		_, err = Create[float64](path, 1, 1)
		assertMessage(t, err, path, want)
	}
}
