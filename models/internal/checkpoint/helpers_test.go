package checkpoint_test

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
)

func vector(t testing.TB, name string, values ...float32) checkpointtest.Tensor {
	return checkpointtest.Floats(t, name, checkpoint.F32, values, len(values))
}

func writeFile(t testing.TB, folder, name string, content []byte) string {
	path := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(path, content, 0o644))
	return path
}

func open(t *testing.T, path string) *checkpoint.Checkpoint {
	t.Helper()
	c, err := checkpoint.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func assertHolds(t *testing.T, c *checkpoint.Checkpoint, tensors ...checkpointtest.Tensor) {
	t.Helper()
	for _, want := range tensors {
		got, err := c.Tensor(want.Name, want.Shape...)
		require.NoError(t, err)
		data, err := io.ReadAll(got.Data)
		require.NoError(t, err)
		assert.Equal(t, want, checkpointtest.Tensor{Name: got.Name, Type: got.Type, Shape: got.Shape, Data: data})
	}
}

// assertRefused also checks that the error names the path, and came without a large allocation.
func assertRefused(t *testing.T, path, want string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := checkpoint.Open(path)
	runtime.ReadMemStats(&after)
	assert.ErrorContains(t, err, want)
	assert.ErrorContains(t, err, path)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(units.MiB), want)
}

// checkAnyCheckpoint requires an error, or tensors that have as many bytes as their shapes say.
func checkAnyCheckpoint(t *testing.T, path string) {
	c, err := checkpoint.Open(path)
	if err != nil {
		return
	}
	defer func() { assert.NoError(t, c.Close()) }()
	for _, name := range c.Names() {
		tensor, err := c.Tensor(name)
		if err != nil {
			require.ErrorContains(t, err, "unsupported type")
			continue
		}
		values := int64(1)
		for _, length := range tensor.Shape {
			values *= int64(length)
		}
		size, err := io.Copy(io.Discard, tensor.Data)
		require.NoError(t, err)
		blockValues, blockBytes := tensor.Type.Block()
		require.Equal(t, values*int64(blockBytes), size*int64(blockValues))
	}
}
