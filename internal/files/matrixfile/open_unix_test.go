//go:build unix

package matrixfile

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scoria-gpu/scoria/internal/files/spool"
)

func makePipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	return path
}

func TestPipe(t *testing.T) {
	path, content := makePipe(t), readFile(t, fixture("f8.npy"))
	written := make(chan error)
	go func() { written <- os.WriteFile(path, []byte(content), 0) }()
	assertMatrix(t, open(t, path, Options{}), 3, generated['f'])
	assert.NoError(t, <-written)
}

func TestStalledPipeIsCancelled(t *testing.T) {
	path := makePipe(t)
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	// Some systems cannot interrupt a read from a FIFO.
	time.AfterFunc(time.Second, func() { _ = writer.Close() })
	_, err = Open(ctx, path, Options{})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestDevice(t *testing.T) {
	assertRefused(t, os.DevNull, Options{}, "is a device")
}

func TestLargeTextIsSpooled(t *testing.T) {
	const rows = spool.MemoryLimit/(8*8) + 1000
	path := writeFile(t, "a.csv", strings.Repeat("3,1,4,1,5,9,2,6\n", rows-1)+"8,7,6,5,4,3,2,1\n")
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	m := open(t, path, Options{})
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
	values, err := readAll(m)
	require.NoError(t, err)
	assert.Equal(t, []float32{3, 1, 4, 1, 5, 9, 2, 6}, values[:8])
	assert.Equal(t, []float32{2, 6, 8, 7, 6, 5, 4, 3, 2, 1}, values[rows*8-10:])

	t.Setenv("TMPDIR", filepath.Join(temporary, "absent"))
	assertRefused(t, path, Options{}, "set TMPDIR to a directory with room")
}
