// Package matrixfile reads and writes matrices of numbers.
package matrixfile

import (
	"context"
	"errors"
)

const (
	npyMagic        = "\x93NUMPY"
	float32Overflow = 0x1p128 - 0x1p103
)

// Matrix is an open matrix file.
type Matrix struct{}

// Open reads the shape of the matrix in path.
func Open(ctx context.Context, path string, o Options) (*Matrix, error) {
	return nil, withPath(path, errors.ErrUnsupported)
}

func (m *Matrix) Rows() int64                             { return 0 }
func (m *Matrix) Columns() int                            { return 0 }
func (m *Matrix) Origin() []float64                       { return nil }
func (m *Matrix) ReadAt(p []byte, off int64) (int, error) { return 0, errors.ErrUnsupported }
func (m *Matrix) Float64s() ([]float64, error)            { return nil, errors.ErrUnsupported }
func (m *Matrix) Notes() []string                         { return nil }
func (m *Matrix) Close() error                            { return nil }
