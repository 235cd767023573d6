// Package matrix reads the files that the scoria command reads, as data for package cluster: .npy, .fvecs, .bvecs,
// safetensors, Parquet and text tables, each also with gzip. A matrix may span many files, and be larger than memory.
//
// Errors and notes start with a file's path, and name an option by its flag: --ignore is [Options.Ignore].
package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
)

// Options settle what a file leaves open. The zero value suits most files.
type Options struct {
	// Tensor names a tensor of a safetensors file that has several matrices.
	Tensor string
	// Columns lists the only columns of a text or Parquet table to read, and Ignore those to leave out,
	// by name or by number from 1.
	Columns, Ignore []string
	// Header says whether a text table starts with the names of its columns: "yes", "no", or "" to find out.
	Header string
	// Decimal is the decimal mark of a text table: "point", "comma", or "" to find out.
	Decimal string
}

// Matrix is the rows of some open files. Any goroutine may use it.
type Matrix struct {
	files *matrixfile.Matrix
	close func() error
}

// Open reads the files as one matrix, with the rows of each after those of the one before. All need the same columns.
//
// Text, Parquet, gzip and pipes are read to their end into a temporary copy, which ctx can cancel.
// The other files are read only as their rows are needed.
func Open(ctx context.Context, o Options, paths ...string) (*Matrix, error) {
	if ctx == nil {
		return nil, errors.New("matrix: the context is nil")
	}
	options := matrixfile.Options{Tensor: o.Tensor, Columns: o.Columns, Ignore: o.Ignore}
	if err := options.Header.Set(cmp.Or(o.Header, "auto")); err != nil {
		return nil, fmt.Errorf("matrix: Header is %q, and %w", o.Header, err)
	}
	if err := options.Decimal.Set(cmp.Or(o.Decimal, "auto")); err != nil {
		return nil, fmt.Errorf("matrix: Decimal is %q, and %w", o.Decimal, err)
	}
	files, err := matrixfile.OpenAll(ctx, paths, options)
	if err != nil {
		return nil, err
	}
	return &Matrix{files: files, close: sync.OnceValue(files.Close)}, nil
}

func (m *Matrix) isOpened() bool { return m != nil && m.files != nil }

// Data returns the values, rounded to float32. It can be read until the matrix is closed.
func (m *Matrix) Data() cluster.Data {
	if !m.isOpened() {
		return cluster.Data{}
	}
	return m.dataFrom(m.files.Plain())
}

// Origin returns a value for each column: a typical one if the column is so far from zero that float32
// would lose its differences, as with timestamps, and otherwise 0. Pass it to [Matrix.RelativeTo].
func (m *Matrix) Origin() []float64 {
	if !m.isOpened() {
		return nil
	}
	return m.files.Origin()
}

// RelativeTo is like [Matrix.Data], but subtracts origin from each row before it rounds.
// Matrices whose rows are compared need the same origin, and centroids come out relative to it.
func (m *Matrix) RelativeTo(origin []float64) cluster.Data {
	if !m.isOpened() {
		return cluster.Data{}
	}
	return m.dataFrom(m.files.RelativeTo(slices.Clone(origin)))
}

func (m *Matrix) dataFrom(source io.ReaderAt) cluster.Data {
	return cluster.Data{Source: source, Rows: m.files.Rows(), Columns: m.files.Columns()}
}

// Notes returns a line for each thing that Open skipped or assumed. Show them to whoever chose the files.
func (m *Matrix) Notes() []string {
	if !m.isOpened() {
		return nil
	}
	return m.files.Notes()
}

// Close closes the files and removes their temporary copies. Closing twice is harmless.
func (m *Matrix) Close() error {
	if !m.isOpened() {
		return nil
	}
	return m.close()
}
