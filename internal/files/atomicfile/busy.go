package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

const accessDenied, sharingViolation = 5, 32

// Rename is [os.Rename], and on Windows waits a little for others to close the files.
func Rename(from, to string) error {
	return whenFree(to, func() error { return os.Rename(from, to) })
}

// ReadFile is [os.ReadFile], and on Windows waits a little for a file that is being replaced.
func ReadFile(path string) (content []byte, err error) {
	err = whenFree(path, func() (err error) {
		content, err = os.ReadFile(path)
		return err
	})
	return content, err
}

// whenFree tries for about two seconds. Windows will not move or replace an open file,
// and a virus scanner opens each new one for a moment.
func whenFree(path string, act func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := act()
		code, _ := errors.AsType[syscall.Errno](err)
		if runtime.GOOS != "windows" || code != accessDenied && code != sharingViolation {
			return err
		}
		if pause > 1024*time.Millisecond {
			return &os.PathError{Op: "wait for", Path: path, Err: fmt.Errorf("another program may have it open: %w", code)}
		}
		time.Sleep(pause)
	}
}

// whenUnshared is whenFree for opening, where denied access means that the file is read-only.
func whenUnshared(path string, act func() error) (err error) {
	busy := whenFree(path, func() error {
		if err = act(); errors.Is(err, syscall.Errno(sharingViolation)) {
			return err
		}
		return nil
	})
	return cmp.Or(busy, err)
}
