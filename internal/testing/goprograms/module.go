// Package goprograms writes modules with kernels in Go, as users would: given ones, and random ones.
package goprograms

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const scoria = "github.com/scoria-gpu/scoria"

// Need skips a test without the go command or the source of a repository, as under Wine and in the GPU kit.
func Need(t testing.TB, repository string) {
	t.Helper()
	_, commandErr := exec.LookPath("go")
	if _, err := os.Stat(filepath.Join(repository, "device.go")); err != nil || commandErr != nil {
		t.Skip(errors.Join(commandErr, err))
	}
}

// WriteModule makes a folder the module example.com/user, which takes Scoria from a repository, and has some files by their paths.
func WriteModule(folder, repository string, files map[string]string) error {
	repository, err := filepath.Abs(repository)
	if err != nil {
		return err
	}
	own, ownErr := os.ReadFile(filepath.Join(repository, "go.mod"))
	sums, err := os.ReadFile(filepath.Join(repository, "go.sum"))
	write := func(path, text string) {
		path = filepath.Join(folder, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
	}
	write("go.sum", string(sums))
	write("go.mod", strings.Replace(string(own), scoria, "example.com/user", 1)+fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", scoria, repository))
	for path, text := range files {
		write(path, text)
	}
	return errors.Join(ownErr, err)
}
