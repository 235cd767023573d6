package diskcache

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnUntouchedFileOfOnesOwnIsRead(t *testing.T) {
	f := New(filepath.Join(t.TempDir(), "new", "folder"), []byte("ours"))
	assert.Nil(t, f.Read("a"))
	require.NoError(t, f.Write("a", []byte("payload")))
	assert.Equal(t, "payload", string(f.Read("a")))

	file, err := os.ReadFile(f.Path("a"))
	require.NoError(t, err)
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		assert.Nil(t, f.payload("a", flipped), "byte %d is flipped", i)
		assert.Nil(t, f.payload("a", file[:i]), "cut to %d bytes", i)
	}
	assert.Nil(t, f.payload("a", append(slices.Clone(file), 0)))
	assert.Nil(t, f.payload("b", file))
	assert.Nil(t, New("", []byte("theirs")).payload("a", file))
}

func TestReadersNeverSeeHalfOfAWrite(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			f := New(dir, nil)
			for range 10 {
				assert.NoError(t, f.Write("a", bytes.Repeat([]byte{byte(i)}, 100_000)))
				assert.Len(t, f.Read("a"), 100_000)
			}
		})
	}
	writers.Wait()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestFilesAndTheFolderAreBounded(t *testing.T) {
	dir := t.TempDir()
	owner := func(key byte) *Folder {
		f := New(dir, []byte{key})
		f.MaxFileBytes, f.MaxFolderBytes = 1000, 2000
		return f
	}
	foreign := filepath.Join(dir, "notes.txt")
	require.NoError(t, os.WriteFile(foreign, make([]byte, 5000), 0o600))
	for key := range byte(3) {
		require.NoError(t, owner(key).Write("a", make([]byte, 800)))
		age := time.Now().Add(time.Duration(key)*time.Minute - time.Hour)
		require.NoError(t, os.Chtimes(owner(key).Path("a"), age, age))
	}
	assert.NoFileExists(t, owner(0).Path("a"))
	assert.FileExists(t, owner(1).Path("a"))
	assert.FileExists(t, foreign)

	require.NoError(t, New(dir, []byte{1}).Write("a", make([]byte, 1000)))
	assert.Nil(t, owner(1).Read("a"))

	assert.ErrorContains(t, owner(2).Write("a", make([]byte, 1000)), "may have 1000")
	assert.NoFileExists(t, owner(2).Path("a"))
}

func TestAFileOfALaterVersionIsRebuilt(t *testing.T) {
	f := New(t.TempDir(), nil)
	later := append(f.header("a", []byte("later")), "later"...)
	later[len(magic)]++
	require.NoError(t, os.WriteFile(f.Path("a"), later, 0o600))
	assert.Nil(t, f.Read("a"))
	require.NoError(t, f.Write("a", []byte("ours")))
	assert.Equal(t, "ours", string(f.Read("a")))
}

func TestWhatAKilledProcessLeftIsRemoved(t *testing.T) {
	dir := t.TempDir()
	abandoned, inUse := filepath.Join(dir, ".scoria-A.tmp"), filepath.Join(dir, ".scoria-B.tmp")
	require.NoError(t, os.WriteFile(abandoned, nil, 0o600))
	require.NoError(t, os.WriteFile(inUse, nil, 0o600))
	require.NoError(t, os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*time.Hour)))
	require.NoError(t, New(dir, nil).Write("a", nil))
	assert.NoFileExists(t, abandoned)
	assert.FileExists(t, inUse)
}

// FuzzPayload replaces any range of a good file. Only a file that is the same afterwards may be read.
func FuzzPayload(f *testing.F) {
	folder := New("", []byte("ours"))
	for at := range uint16(headerBytes + 8) {
		f.Add([]byte("payload"), at, at%3, []byte{0, 1}[:at%2])
	}
	f.Fuzz(func(t *testing.T, payload []byte, at, length uint16, other []byte) {
		good := append(folder.header("a", payload), payload...)
		start := min(int(at), len(good))
		file := slices.Concat(good[:start], other, good[min(start+int(length), len(good)):])
		if got := folder.payload("a", file); bytes.Equal(file, good) {
			require.Equal(t, string(payload), string(got))
		} else {
			require.Nil(t, got)
		}
	})
}
