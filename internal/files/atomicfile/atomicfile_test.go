package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func oldFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "out")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

func startWriting(t *testing.T, path string) *File {
	f, err := Create(path)
	require.NoError(t, err)
	t.Cleanup(f.Abort)
	_, err = f.Write([]byte("new"))
	require.NoError(t, err)
	return f
}

func assertContent(t *testing.T, path, want string) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(content))
}

func assertAlone(t *testing.T, path string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestCommitReplaces(t *testing.T) {
	path := oldFile(t)
	f := startWriting(t, path)
	require.NoError(t, f.Finish())
	assertContent(t, path, "old")
	require.NoError(t, f.Commit())
	f.Abort()
	assertContent(t, path, "new")
	assertAlone(t, path)
}

func TestAbortKeepsTheOldFile(t *testing.T) {
	path := oldFile(t)
	f := startWriting(t, path)
	f.Abort()
	assert.ErrorIs(t, f.Commit(), fs.ErrClosed)
	assertContent(t, path, "old")
	assertAlone(t, path)
}

func TestFailedCommitCleansUp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	f := startWriting(t, path)
	require.NoError(t, os.Mkdir(path, 0o700))
	err := f.Commit()
	require.ErrorContains(t, err, path+": cannot write: ")
	assert.NotContains(t, err.Error(), ".tmp")
	assertAlone(t, path)
}

func TestBadPathsFailEarly(t *testing.T) {
	dir := t.TempDir()
	_, err := Create(dir)
	assert.EqualError(t, err, dir+": cannot write: it is a directory")
	_, err = Create(filepath.Join(dir, "absent", "out"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Create("")
	assert.ErrorContains(t, err, "the name is empty")
}
