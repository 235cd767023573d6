package diskcache

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAFullDiskKeepsTheOldFile(t *testing.T) {
	f := New(t.TempDir(), nil)
	require.NoError(t, f.Write("a", []byte("old")))
	// The limit binds the whole process, so it is far above the size of the test's own log.
	const room = 1 << 20
	var usual unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: room, Max: usual.Max}))
	err := f.Write("a", make([]byte, 2*room))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &usual))
	assert.ErrorIs(t, err, unix.EFBIG)
	assert.Equal(t, "old", string(f.Read("a")))
	entries, err := os.ReadDir(f.path)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestAPipeIsNeitherReadNorWritten(t *testing.T) {
	f := New(t.TempDir(), nil)
	require.NoError(t, unix.Mkfifo(f.Path("a"), 0o600))
	assert.Nil(t, f.Read("a"))
	assert.ErrorContains(t, f.Write("a", nil), "not a regular file")
}
