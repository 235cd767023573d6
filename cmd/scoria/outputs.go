package main

import (
	"fmt"
	"os"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
)

// outputFlag is the path of an output file, and is empty if that is not wanted.
type outputFlag struct{ name, path string }

func sameFile(a, b string) bool { return a != "" && b != "" && atomicfile.Same(a, b) }

func checkOutputs(inputs []string, outputs ...outputFlag) error {
	for i, output := range outputs {
		for _, input := range inputs {
			if input == standardInput && atomicfile.IsOpenAs(output.path, os.Stdin) {
				input = output.path
			}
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

type outputFile interface {
	Finish() error
	Commit() error
	Abort()
}

// outputFiles replace nothing until all are complete. They are created before the work, so that a bad path costs nothing.
type outputFiles struct {
	created []outputFile
	err     error
	// areWritten says that a run has finished. Those under the other strategies write nothing.
	areWritten bool
}

// addOutput returns nil for a file that is not wanted, and after an error, which it keeps.
func addOutput[F outputFile](files *outputFiles, path string, create func(path string) (F, error)) (file F) {
	if path != "" && files.err == nil && !files.areWritten {
		if file, files.err = create(path); files.err == nil {
			files.created = append(files.created, file)
		}
	}
	return file
}

func addMatrix[T matrixfile.Number](files *outputFiles, path string, rows int64, columns int) *matrixfile.Writer[T] {
	return addOutput(files, path, func(path string) (*matrixfile.Writer[T], error) { return matrixfile.Create[T](path, rows, columns) })
}

func (f *outputFiles) each(step func(outputFile) error) error {
	for _, file := range f.created {
		if err := step(file); err != nil {
			return err
		}
	}
	return nil
}

// endRun puts the files of a run that succeeded on the disk, and discards those of one that failed.
func (f *outputFiles) endRun(err error) error {
	if f.areWritten {
		return err
	}
	if err == nil {
		err = f.each(outputFile.Finish)
	}
	if err != nil {
		f.abort()
	}
	f.areWritten = len(f.created) > 0
	return err
}

func (f *outputFiles) commit() error { return f.each(outputFile.Commit) }

// abort discards the files that were not committed.
func (f *outputFiles) abort() {
	for _, file := range f.created {
		file.Abort()
	}
	f.created = nil
}
