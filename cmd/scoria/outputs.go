package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/scoria-gpu/scoria/internal/matrixfile"
)

// outputPaths are empty for what is not wanted.
type outputPaths struct{ labels, centroids string }

func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (p outputPaths) check(input string) error {
	switch {
	case sameFile(p.labels, input), sameFile(p.centroids, input):
		return fmt.Errorf("%s: the output would replace the data; name another file", input)
	case sameFile(p.labels, p.centroids):
		return fmt.Errorf("%s: --labels and --centroids name the same file", p.labels)
	}
	return nil
}

// outputFiles replace nothing until they are committed.
type outputFiles struct {
	labels    *matrixfile.Labels
	centroids *matrixfile.Floats
}

// create comes before the work, so that a bad path costs nothing.
func (p outputPaths) create(rows int64) (files outputFiles, err error) {
	if p.labels != "" {
		files.labels, err = matrixfile.CreateLabels(p.labels, rows)
	}
	if p.centroids != "" && err == nil {
		files.centroids, err = matrixfile.CreateFloats(p.centroids)
	}
	if err != nil {
		files.abort()
	}
	return files, err
}

func (f outputFiles) labelWriter() func([]uint32) error {
	if f.labels == nil {
		return nil
	}
	return f.labels.Append
}

func (f outputFiles) commit(centroids []float64, columns int) (err error) {
	if f.centroids != nil {
		err = f.centroids.Commit(centroids, columns)
	}
	if f.labels != nil && err == nil {
		err = f.labels.Commit()
	}
	return err
}

func (f outputFiles) abort() {
	if f.labels != nil {
		f.labels.Abort()
	}
	if f.centroids != nil {
		f.centroids.Abort()
	}
}
