package tests

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// randomFile returns an open file of float32 values, which it never holds whole.
func randomFile(t testing.TB, size int64) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "values"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	random, out, values := rand.New(rand.NewPCG(1, 2)), bufio.NewWriter(file), make([]float32, 1024)
	for range size / (4 * int64(len(values))) {
		for i := range values {
			values[i] = random.Float32()
		}
		_, err := out.Write(units.Cast[byte](values))
		require.NoError(t, err)
	}
	require.NoError(t, out.Flush())
	return file
}

func TestKMeansOverTenTimesTheBudget(t *testing.T) {
	share.To(t, share.Lavapipe)
	const budget, columns = 256 * units.KiB, 64
	data := cluster.Data{Source: randomFile(t, 10*budget), Rows: 10 * budget / (4 * columns), Columns: columns}
	options := cluster.KMeansOptions{Seed: 3, MaxIterations: 2}
	want, err := cluster.KMeans(t.Context(), testrig.Open(t).Device, data, 10, options)
	require.NoError(t, err)
	testrig.Each(t, testrig.Spilling(), budget, func(t *testing.T, r *testrig.Rig) {
		got, err := cluster.KMeans(t.Context(), r.Device, data, 10, options)
		require.NoError(t, err)
		assert.Equal(t, want.Counts, got.Counts)
		assert.InEpsilon(t, want.Inertia, got.Inertia, 1e-6)
		assert.InDeltaSlice(t, want.Centroids, got.Centroids, 1e-6)
	})
}

const fileSizeVariable = "SCORIA_TEST_FILE_BYTES"

// Each size gets a process of its own, whose peak the kernel reports.
func TestHostMemoryDoesNotGrowWithAFile(t *testing.T) {
	share.To(t, share.Lavapipe)
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("reads /proc, and takes some seconds")
	}
	if size, err := strconv.ParseInt(os.Getenv(fileSizeVariable), 10, 64); err == nil {
		workThroughAFile(t, size)
		status, err := os.ReadFile("/proc/self/status")
		require.NoError(t, err)
		fmt.Printf("%s", status)
		return
	}
	peak := func(size int64) int64 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fmt.Sprint(fileSizeVariable, "=", size))
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Positive(t, statusBytes(output, "VmHWM"), "%s", output)
		return statusBytes(output, "VmHWM")
	}
	small, large := peak(16*units.MiB), peak(160*units.MiB)
	t.Logf("peak resident: %s and %s", units.Format(small), units.Format(large))
	assert.Less(t, large-small, int64(24*units.MiB))
}

// workThroughAFile uses a file as data for k-means, and as the weights of a program.
func workThroughAFile(t *testing.T, size int64) {
	const columns, piece = 64, units.MiB
	device, err := scoria.Open(scoria.WithBudget(8*units.MiB), scoria.WithPinnedLimit(16*units.MiB))
	require.NoError(t, err)
	file := randomFile(t, size)
	data := cluster.Data{Source: file, Rows: size / (4 * columns), Columns: columns}
	_, err = cluster.KMeans(t.Context(), device, data, 1, cluster.KMeansOptions{MaxIterations: -1})
	require.NoError(t, err)

	weights, err := device.Memory().NewBuffer(size, memory.BufferOptions{Source: file})
	require.NoError(t, err)
	out, err := scoria.New[uint32](device, 1)
	require.NoError(t, err)
	require.NoError(t, device.Do(t.Context(), func(r *pipeline.Recorder) {
		for at := int64(0); at < size; at += piece {
			testrig.Mix(r, testkernels.MixParams{Keep: 1, Scale: 1}, weights.Range().Section(at, piece), out)
		}
	}))
	assert.GreaterOrEqual(t, device.Memory().Stats().UploadedBytes, 2*size)
	require.NoError(t, errors.Join(weights.Close(), out.Close(), device.Close()))
}
