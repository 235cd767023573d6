//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func modeOf(t *testing.T, path string) fs.FileMode {
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info.Mode()
}

func TestModes(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	path := filepath.Join(t.TempDir(), "out")
	require.NoError(t, startWriting(t, path).Commit())
	assert.Equal(t, fs.FileMode(0o640), modeOf(t, path))

	require.NoError(t, os.Chmod(path, 0o606))
	require.NoError(t, startWriting(t, path).Commit())
	assert.Equal(t, fs.FileMode(0o606), modeOf(t, path))
}

func TestReadOnlyFileIsRefused(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write any file")
	}
	path := oldFile(t)
	require.NoError(t, os.Chmod(path, 0o400))
	_, err := Create(path)
	assert.ErrorIs(t, err, fs.ErrPermission)
}

func TestLinksAreFollowed(t *testing.T) {
	existing, dir := oldFile(t), t.TempDir()
	for target, resolved := range map[string]string{existing: existing, "dangling": filepath.Join(dir, "dangling")} {
		link := filepath.Join(dir, "to-"+filepath.Base(target))
		require.NoError(t, os.Symlink(target, link))
		require.NoError(t, startWriting(t, link).Commit())
		assertContent(t, resolved, "new")
		assert.Equal(t, fs.ModeSymlink, modeOf(t, link).Type())
	}
}

func TestPipeIsWrittenDirectly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	received := make(chan []byte)
	go func() {
		content, _ := os.ReadFile(path)
		received <- content
	}()
	require.NoError(t, startWriting(t, path).Commit())
	assert.Equal(t, "new", string(<-received))
	assert.Equal(t, fs.ModeNamedPipe, modeOf(t, path).Type())
}
