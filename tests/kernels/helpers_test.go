// Package kernels tests users' own shaders, in the styles that people write them in.
package kernels

import (
	"bytes"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
)

type none = struct{}

func module(t *testing.T, name string) []byte {
	t.Helper()
	code, err := os.ReadFile("testdata/" + name + ".spv")
	require.NoError(t, err)
	return code
}

func load[P any](t *testing.T, r *testrig.Rig, name string, options ...scoria.KernelOption) *scoria.Kernel[P] {
	t.Helper()
	k, err := scoria.LoadWith[P](r.Device, module(t, name), append(options, scoria.WithName(name))...)
	require.NoError(t, err)
	return k
}

// loadLeniently is the call without options.
func loadLeniently[P any](t *testing.T, r *testrig.Rig, name string) *scoria.Kernel[P] {
	t.Helper()
	k, err := scoria.Load[P](r.Device, module(t, name))
	require.NoError(t, err)
	return k
}

func refusal[P any](t *testing.T, r *testrig.Rig, name string, options ...scoria.KernelOption) error {
	_, err := scoria.LoadWith[P](r.Device, module(t, name), options...)
	return err
}

func zeroes[T any](t *testing.T, r *testrig.Rig, n int) *scoria.Buffer[T] {
	return testrig.From(t, r, make([]T, n)...)
}

// newImage leaves it zeroed if the texels are nil.
func newImage(t *testing.T, r *testrig.Rig, o memory.ImageOptions, texels any) *memory.Image {
	t.Helper()
	im, err := r.Memory().NewImage(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, im.Close()) })
	if texels != nil {
		require.NoError(t, im.Write(t.Context(), texels))
	}
	return im
}

func wordsOf(t *testing.T, im *memory.Image) []uint32 {
	t.Helper()
	words := make([]uint32, im.Range().Size/4)
	require.NoError(t, im.Read(t.Context(), words))
	return words
}

// openWithWarnings also returns what the device logs of that level.
func openWithWarnings(t *testing.T) (*testrig.Rig, *bytes.Buffer) {
	log := new(bytes.Buffer)
	return testrig.Open(t, scoria.WithLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})))), log
}
