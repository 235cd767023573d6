package matrixfile

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
)

// Number is a type that can be written. A uint32 is a label, which .npy holds as int32.
type Number interface {
	uint32 | int64 | float32 | float64
}

// Writer writes a matrix of a known shape, some rows at a time. Nothing replaces its path until Commit.
type Writer[T Number] struct {
	path          string
	file          *atomicfile.File
	buffer        *bufio.Writer
	appendRow     func(dst []byte, row []T) ([]byte, error)
	columns       int
	rows, written int64
}

// Create prepares path for a matrix. The extension chooses the format: .npy of type T; the shortest decimals
// that read back exactly, in .csv, .tsv or .txt; or for floats, float32 in .fvecs.
func Create[T Number](path string, rows int64, columns int) (*Writer[T], error) {
	return create[T](path, rows, columns, fmt.Sprintf("(%d, %d)", rows, columns))
}

// CreateVector is Create for one value a row, which has one axis in .npy.
func CreateVector[T Number](path string, rows int64) (*Writer[T], error) {
	return create[T](path, rows, 1, fmt.Sprintf("(%d,)", rows))
}

var textSeparators = map[string]byte{".csv": ',', ".tsv": '\t', ".txt": ' '}

func create[T Number](path string, rows int64, columns int, shape string) (_ *Writer[T], err error) {
	w := &Writer[T]{path: path, columns: columns, rows: rows}
	descr, extension, extensions := npyDescrOf[T](), lowerExtension(path), []string{".npy", ".csv", ".tsv", ".txt"}
	if strings.HasPrefix(descr, "<f") {
		extensions = append(extensions, ".fvecs")
	}
	if !slices.Contains(extensions, extension) {
		return nil, fmt.Errorf("%s: the extension chooses the output format; use one of %s", path, strings.Join(extensions, ", "))
	}
	if w.file, err = atomicfile.Create(path); err != nil {
		return nil, err
	}
	w.buffer = bufio.NewWriterSize(w.file, 64<<10)
	switch extension {
	case ".npy":
		_, _ = w.buffer.Write(npyPreamble(descr, shape)) // the buffer keeps an error for Flush
		w.appendRow = appendNpyRow[T]
	case ".fvecs":
		w.appendRow = appendFvecsRecord[T]
	default:
		separator := textSeparators[extension]
		w.appendRow = func(dst []byte, row []T) ([]byte, error) { return append(AppendText(dst, row, separator), '\n'), nil }
	}
	return w, nil
}

func lowerExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Append writes the next rows. A nil writer, which stands for an output that is not wanted, drops them.
func (w *Writer[T]) Append(values []T) error {
	if w == nil {
		return nil
	}
	if w.columns <= 0 || len(values)%w.columns != 0 {
		return fmt.Errorf("%s: cannot lay out %s in rows of %d", w.path, count(len(values), "value"), w.columns)
	}
	for row := range slices.Chunk(values, w.columns) {
		encoded, err := w.appendRow(w.buffer.AvailableBuffer(), row)
		if err != nil {
			return fmt.Errorf("%s: row %d, %w", w.path, w.written, err)
		}
		if _, err := w.buffer.Write(encoded); err != nil {
			return err
		}
		w.written++
	}
	return nil
}

// Finish puts all of the content on the disk, if it has the rows that were promised.
func (w *Writer[T]) Finish() error {
	if w.written != w.rows {
		return fmt.Errorf("%s: got %s of %d", w.path, count(w.written, "row"), w.rows)
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	return w.file.Finish()
}

// Commit finishes the file and puts it in place.
func (w *Writer[T]) Commit() error {
	defer w.Abort()
	if err := w.Finish(); err != nil {
		return err
	}
	return w.file.Commit()
}

// Abort discards the file. It is harmless after Commit.
func (w *Writer[T]) Abort() { w.file.Abort() }

func npyDescrOf[T Number]() string {
	switch any(T(0)).(type) {
	case uint32:
		return "<i4"
	case int64:
		return "<i8"
	case float32:
		return "<f4"
	}
	return "<f8"
}

// npyPreamble is a version 1 header, padded to 64 bytes as the format asks.
func npyPreamble(descr, shape string) []byte {
	const lead = npyMagic + "\x01\x00"
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape)
	header += strings.Repeat(" ", 63-(len(lead)+2+len(header))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(lead), uint16(len(header))), header...)
}

func appendNpyRow[T Number](dst []byte, row []T) ([]byte, error) {
	for column, v := range row {
		if label, ok := any(v).(uint32); ok && label > math.MaxInt32 {
			return nil, fmt.Errorf("column %d (from 0): %d does not fit int32", column, label)
		}
	}
	return appendLittleEndian(dst, row), nil
}

func appendLittleEndian[T Number](dst []byte, row []T) []byte {
	for _, v := range row {
		switch v := any(v).(type) {
		case uint32:
			dst = binary.LittleEndian.AppendUint32(dst, v)
		case int64:
			dst = binary.LittleEndian.AppendUint64(dst, uint64(v))
		case float32:
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(v))
		case float64:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
		}
	}
	return dst
}

func appendFvecsRecord[T Number](dst []byte, row []T) ([]byte, error) {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(row)))
	for column, v := range row {
		if overflowsFloat32(float64(v)) {
			return nil, fmt.Errorf("column %d (from 0): %g is beyond the range of float32; write .npy instead", column, float64(v))
		}
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v)))
	}
	return dst, nil
}

// AppendText appends a row as the shortest decimals that read back exactly, with no line end.
func AppendText[T Number](dst []byte, row []T, separator byte) []byte {
	for column, v := range row {
		if column > 0 {
			dst = append(dst, separator)
		}
		switch float := any(v).(type) {
		case float32:
			dst = strconv.AppendFloat(dst, float64(float), 'g', -1, 32)
		case float64:
			dst = strconv.AppendFloat(dst, float, 'g', -1, 64)
		default:
			dst = strconv.AppendInt(dst, int64(v), 10)
		}
	}
	return dst
}
