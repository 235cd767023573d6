package matrixfile

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
)

// Table writes a matrix of a known shape, some rows at a time.
type Table[T int64 | float64] struct {
	out           output
	appendRow     func(dst []byte, row []T) []byte
	columns       int
	rows, written int64
}

var textSeparators = map[string]byte{".csv": ',', ".tsv": '\t', ".txt": ' '}

// CreateIntTable prepares path for int64 in .npy, or for .csv, .tsv or .txt. Nothing replaces path until Commit.
func CreateIntTable(path string, rows int64, columns int) (*Table[int64], error) {
	return createTable(path, rows, columns, "<i8", appendInt64s, intRowAppender)
}

// CreateFloatTable is CreateIntTable for float64.
func CreateFloatTable(path string, rows int64, columns int) (*Table[float64], error) {
	return createTable(path, rows, columns, "<f8", appendFloat64s, textRowAppender)
}

func createTable[T int64 | float64](path string, rows int64, columns int, descr string,
	asBinary func([]byte, []T) []byte, asText func(separator byte) func([]byte, []T) []byte,
) (*Table[T], error) {
	out, err := createOutput(path, ".npy", ".csv", ".tsv", ".txt")
	if err != nil {
		return nil, err
	}
	t := &Table[T]{out: out, appendRow: asBinary, columns: columns, rows: rows}
	if separator, isText := textSeparators[out.extension]; isText {
		t.appendRow = asText(separator)
	} else {
		_, _ = out.buffer.Write(npyPreamble(descr, fmt.Sprintf("(%d, %d)", rows, columns)))
	}
	return t, nil
}

// Append writes the next rows.
func (t *Table[T]) Append(values []T) error {
	if t.columns <= 0 || len(values)%t.columns != 0 {
		return fmt.Errorf("%s: cannot lay out %s in rows of %d", t.out.path, count(len(values), "value"), t.columns)
	}
	for row := range slices.Chunk(values, t.columns) {
		if _, err := t.out.buffer.Write(t.appendRow(t.out.buffer.AvailableBuffer(), row)); err != nil {
			return err
		}
		t.written++
	}
	return nil
}

// Commit puts the file in place, if it has the rows that were promised.
func (t *Table[T]) Commit() error {
	defer t.Abort()
	if t.written != t.rows {
		return fmt.Errorf("%s: got %s of %d", t.out.path, count(t.written, "row"), t.rows)
	}
	return t.out.commit()
}

// Abort discards the file. It is harmless after Commit.
func (t *Table[T]) Abort() { t.out.file.Abort() }

func appendInt64s(dst []byte, row []int64) []byte {
	for _, v := range row {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v))
	}
	return dst
}

func intRowAppender(separator byte) func([]byte, []int64) []byte {
	return func(dst []byte, row []int64) []byte {
		for _, v := range row {
			dst = append(strconv.AppendInt(dst, v, 10), separator)
		}
		dst[len(dst)-1] = '\n'
		return dst
	}
}
