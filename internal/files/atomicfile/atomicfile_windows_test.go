package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startReplacing returns the new version of a file, and a reader that has the old one open.
func startReplacing(t *testing.T) (f *File, reader *os.File) {
	path := filepath.Join(t.TempDir(), "out.csv")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o644))
	f, err := Create(path)
	require.NoError(t, err)
	_, err = f.Write([]byte("new"))
	require.NoError(t, err)
	require.NoError(t, f.Finish())
	reader, err = os.Open(path)
	require.NoError(t, err)
	return f, reader
}

func assertIsAloneWith(t *testing.T, path, want string) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(text))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestCommitOutwaitsAReader(t *testing.T) {
	f, reader := startReplacing(t)
	time.AfterFunc(20*time.Millisecond, func() { _ = reader.Close() })
	require.NoError(t, f.Commit())
	assertIsAloneWith(t, reader.Name(), "new")
}

func TestCommitSaysThatAFileStaysOpen(t *testing.T) {
	f, reader := startReplacing(t)
	assert.ErrorContains(t, f.Commit(), "out.csv: cannot write: another program may have it open")
	require.NoError(t, reader.Close())
	assertIsAloneWith(t, reader.Name(), "old")
}

func TestNamesThatDifferInCaseAreTheSame(t *testing.T) {
	folder := t.TempDir()
	assert.True(t, Same(filepath.Join(folder, "new.npy"), filepath.Join(folder, "NEW.npy")))
	assert.False(t, Same(filepath.Join(folder, "new.npy"), filepath.Join(folder, "other.npy")))
}

func TestTheNullDeviceIsWrittenDirectly(t *testing.T) {
	f, err := Create(os.DevNull)
	require.NoError(t, err)
	_, err = f.Write([]byte("new"))
	require.NoError(t, err)
	assert.NoError(t, f.Commit())
}
