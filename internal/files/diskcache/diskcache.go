// Package diskcache keeps files that belong to one device and driver, and gives
// back either exactly what was written or nothing.
//
// A file is the magic, the format version as 4 bytes, the SHA-256 of the owner's key and
// the kind, the payload's length as 8 bytes, its SHA-256, and the payload. Numbers are little-endian.
package diskcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
)

const (
	magic       = "SCORIA\x00C"
	version     = 1
	headerBytes = len(magic) + 4 + sha256.Size + 8 + sha256.Size
)

// ours matches the files that pruning may delete, and the temporary ones that a crash left of them.
var ours = regexp.MustCompile(`^([0-9a-f]{32}\.[a-z]+\.scoria|\.scoria-[A-Z0-9]+\.tmp)$`)

// Folder is one owner's part of a cache folder.
type Folder struct {
	path string
	key  []byte
	// MaxFileBytes bounds one file, and MaxFolderBytes those of all owners.
	MaxFileBytes, MaxFolderBytes int64
}

// New touches nothing.
func New(path string, key []byte) *Folder {
	return &Folder{path: path, key: key, MaxFileBytes: 128 * units.MiB, MaxFolderBytes: 512 * units.MiB}
}

// Path returns where the file of a kind is. Kinds are lower-case words.
func (f *Folder) Path(kind string) string {
	owner := sha256.Sum256(f.key)
	return filepath.Join(f.path, fmt.Sprintf("%x.%s.scoria", owner[:16], kind))
}

func (f *Folder) header(kind string, payload []byte) []byte {
	owner, sum := sha256.Sum256(slices.Concat(f.key, []byte{0}, []byte(kind))), sha256.Sum256(payload)
	header := append(binary.LittleEndian.AppendUint32([]byte(magic), version), owner[:]...)
	return append(binary.LittleEndian.AppendUint64(header, uint64(len(payload))), sum[:]...)
}

// Read returns nil for a file that is missing, damaged, another's or of another version.
func (f *Folder) Read(kind string) []byte {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(f.Path(kind)); err != nil || !info.Mode().IsRegular() || info.Size() > f.MaxFileBytes {
		return nil
	}
	file, err := atomicfile.ReadFile(f.Path(kind))
	if err != nil {
		return nil
	}
	return f.payload(kind, file)
}

func (f *Folder) payload(kind string, file []byte) []byte {
	if len(file) < headerBytes || !bytes.Equal(file[:headerBytes], f.header(kind, file[headerBytes:])) {
		return nil
	}
	return file[headerBytes:]
}

// Write replaces a file atomically. A payload over the bound removes it instead, so that it starts afresh.
func (f *Folder) Write(kind string, payload []byte) error {
	path := f.Path(kind)
	if size := int64(headerBytes + len(payload)); size > f.MaxFileBytes {
		return errors.Join(fmt.Errorf("%s would have %d bytes, and may have %d", path, size, f.MaxFileBytes), os.Remove(path))
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := file.Write(append(f.header(kind, payload), payload...)); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	f.prune()
	return nil
}

// prune deletes the oldest files, such as those of replaced drivers, and what a killed process left. What it cannot delete stays.
func (f *Folder) prune() {
	entries, _ := os.ReadDir(f.path)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && ours.MatchString(info.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		isAbandoned := filepath.Ext(file.Name()) == ".tmp" && time.Since(file.ModTime()) > time.Hour
		if total += file.Size(); total > f.MaxFolderBytes || isAbandoned {
			_ = os.Remove(filepath.Join(f.path, file.Name()))
		}
	}
}
