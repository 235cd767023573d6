package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// outputFlag is the path of an output file, and is empty if that is not wanted.
type outputFlag struct{ name, path string }

func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func checkOutputs(inputs []string, outputs ...outputFlag) error {
	for i, output := range outputs {
		for _, input := range inputs {
			if sameFile(output.path, input) {
				return fmt.Errorf("%s: the output would replace the data; name another file", input)
			}
		}
		for _, other := range outputs[:i] {
			if sameFile(other.path, output.path) {
				return fmt.Errorf("%s: --%s and --%s name the same file", other.path, other.name, output.name)
			}
		}
	}
	return nil
}

// outputFiles replace nothing until each is committed. They are created before the work, so that a bad path costs nothing.
type outputFiles struct {
	created []interface{ Abort() }
	err     error
}

// addOutput returns nil for an empty path, and after an error, which it keeps.
func addOutput[F interface{ Abort() }](files *outputFiles, path string, create func(path string) (F, error)) (file F) {
	if path != "" && files.err == nil {
		if file, files.err = create(path); files.err == nil {
			files.created = append(files.created, file)
		}
	}
	return file
}

// abort discards the files that were not committed.
func (f *outputFiles) abort() {
	for _, file := range f.created {
		file.Abort()
	}
}
