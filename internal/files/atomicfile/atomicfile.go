// Package atomicfile writes a file so that readers see either its old content
// or all of the new, even after a crash.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// maxLinks ends a loop of symbolic links; it is the limit that Linux uses.
const maxLinks = 40

// pending holds the names of the temporary files that exist.
var pending = struct {
	sync.Mutex
	names map[string]bool
}{names: map[string]bool{}}

// Abandon removes every temporary file, for a process that is about to exit while other
// goroutines still write. Any that then creates, commits or aborts a file waits for ever.
func Abandon() {
	pending.Lock()
	for name := range pending.names {
		_ = os.Remove(name)
	}
}

// File is the future content of a path. Its errors start with that path.
type File struct {
	file   *os.File
	path   string // as the caller spelled it
	target string // what the temporary file replaces; empty when writing directly
	// Finish has closed the file, and Commit or Abort has disposed of it.
	finished, ended bool
}

// Create starts a new version of path and fails now if it cannot be written.
// A regular file, or the one that a symbolic link names, is untouched until
// Commit. Anything else, such as a device or a FIFO, is written directly.
func Create(path string) (*File, error) {
	f := &File{path: path}
	if err := whenUnshared(f.path, f.open); err != nil {
		f.Abort()
		return nil, f.describe(err)
	}
	return f, nil
}

func (f *File) open() error {
	existing, err := os.Stat(f.path)
	switch {
	case f.path == "":
		return errors.New("the name is empty")
	case errors.Is(err, fs.ErrNotExist):
		return f.openTemporary(0o666)
	case err != nil:
		return err
	case existing.IsDir():
		return errors.New("it is a directory")
	case existing.Mode().IsRegular() && (IsOpenAs(f.path, os.Stdout) || IsOpenAs(f.path, os.Stderr)):
		return errors.New("standard output or error goes to the same file, and would be lost")
	}
	// A rename ignores the file's own permissions, so opening it is also the
	// check that keeps a read-only file from being replaced.
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if !existing.Mode().IsRegular() {
		f.file = file
		return nil
	}
	if err := file.Close(); err != nil {
		return err
	}
	if err := f.openTemporary(existing.Mode().Perm()); err != nil {
		return err
	}
	// Restore the bits that the umask took. Some file systems have no modes.
	_ = f.file.Chmod(existing.Mode().Perm())
	return nil
}

// IsOpenAs reports whether a path leads to an open file.
func IsOpenAs(path string, file *os.File) bool {
	named, namedErr := os.Stat(path)
	open, openErr := file.Stat()
	return namedErr == nil && openErr == nil && os.SameFile(named, open)
}

// Same reports whether two paths lead to one file, which need not exist yet.
func Same(a, b string) bool {
	a, errA := followLinks(a)
	b, errB := followLinks(b)
	folderA, nameA := filepath.Split(a)
	folderB, nameB := filepath.Split(b)
	return errA == nil && errB == nil && (a == b || existAsOne(a, b) || sameName(nameA, nameB) && existAsOne(folderA+".", folderB+"."))
}

// sameName goes by the system's usual file system.
func sameName(a, b string) bool {
	return a == b || (runtime.GOOS == "windows" || runtime.GOOS == "darwin") && strings.EqualFold(a, b)
}

func existAsOne(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// openTemporary avoids os.CreateTemp, whose fixed mode ignores the umask.
func (f *File) openTemporary(mode fs.FileMode) (err error) {
	if f.target, err = followLinks(f.path); err != nil {
		return err
	}
	dir, _ := filepath.Split(f.target)
	name := dir + ".scoria-" + rand.Text() + ".tmp"
	pending.Lock()
	defer pending.Unlock()
	if f.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil {
		pending.names[name] = true
	}
	return err
}

// dispose renames or removes the temporary file.
func (f *File) dispose(how func(name string) error) error {
	pending.Lock()
	defer pending.Unlock()
	err := how(f.file.Name())
	if err == nil {
		delete(pending.names, f.file.Name())
	}
	return err
}

// followLinks differs from filepath.EvalSymlinks in that the last name need
// not exist. It never cleans a path, since "link/.." is not ".".
func followLinks(path string) (string, error) {
	for range maxLinks {
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, nil
		}
		next, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(next) {
			dir, _ := filepath.Split(path)
			next = dir + next
		}
		path = next
	}
	return "", errors.New("too many levels of symbolic links")
}

// Write appends to the new content. A failure discards it, so that a part can never be committed.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if err != nil {
		f.Abort()
	}
	return n, f.describe(err)
}

// Finish puts the new content on the disk, but not yet in place. Finishing several files
// before committing any keeps a full disk from replacing only some of them.
func (f *File) Finish() (err error) {
	switch {
	case f.ended:
		return f.describe(fs.ErrClosed)
	case f.finished:
		return nil
	case f.target != "":
		err = f.file.Sync()
	}
	if err == nil {
		err = f.file.Close()
	}
	if f.finished = err == nil; !f.finished {
		f.Abort()
	}
	return f.describe(err)
}

// Commit finishes the new content and puts it in place. If it fails, the old content stays.
func (f *File) Commit() error {
	if err := f.Finish(); err != nil {
		return err
	}
	if err := f.replace(); err != nil {
		f.Abort()
		return f.describe(err)
	}
	f.ended = true
	return nil
}

func (f *File) replace() error {
	if f.target == "" {
		return nil
	}
	if err := f.dispose(func(name string) error { return Rename(name, f.target) }); err != nil {
		return err
	}
	// Make the rename durable, on systems that can sync a directory.
	parent, _ := filepath.Split(f.target)
	if dir, err := os.Open(parent + "."); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// Abort discards the new content. It does nothing after Commit or Abort.
func (f *File) Abort() {
	if f.ended || f.file == nil {
		return
	}
	f.ended = true
	_ = f.file.Close()
	if f.target != "" {
		_ = f.dispose(os.Remove)
	}
}

// describe swaps the temporary name in err for the one that the user knows.
func (f *File) describe(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return fmt.Errorf("%s: cannot write: %w", f.path, err)
}
