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

	"github.com/scoria-gpu/scoria/internal/atomicfile"
)

// output is a file that replaces its path only when it is complete.
type output struct {
	path      string
	extension string
	file      *atomicfile.File
	buffer    *bufio.Writer // keeps its first error, so checking Flush is enough
}

func createOutput(path string, extensions ...string) (output, error) {
	extension := lowerExtension(path)
	if !slices.Contains(extensions, extension) {
		return output{}, fmt.Errorf("%s: the extension chooses the output format; use one of %s",
			path, strings.Join(extensions, ", "))
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return output{}, err
	}
	return output{path, extension, file, bufio.NewWriterSize(file, 64<<10)}, nil
}

func lowerExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func (o output) commit() error {
	if err := o.buffer.Flush(); err != nil {
		return err
	}
	return o.file.Commit()
}

// Labels writes one label for each row of a matrix.
type Labels struct {
	out           output
	rows, written int64
}

// CreateLabels prepares path for rows labels: an int32 vector in .npy, or one
// label a line in .csv, .tsv and .txt. Nothing replaces path until Commit.
func CreateLabels(path string, rows int64) (*Labels, error) {
	out, err := createOutput(path, ".npy", ".csv", ".tsv", ".txt")
	if err != nil {
		return nil, err
	}
	if out.extension == ".npy" {
		_, _ = out.buffer.Write(npyPreamble("<i4", fmt.Sprintf("(%d,)", rows)))
	}
	return &Labels{out: out, rows: rows}, nil
}

// Append writes the labels of the next rows.
func (l *Labels) Append(labels []uint32) error {
	if total := l.written + int64(len(labels)); total > l.rows {
		return l.countError(total)
	}
	isNpy := l.out.extension == ".npy"
	for _, label := range labels {
		encoded := l.out.buffer.AvailableBuffer()
		switch {
		case !isNpy:
			encoded = append(strconv.AppendUint(encoded, uint64(label), 10), '\n')
		case label > math.MaxInt32:
			return fmt.Errorf("%s: label %d does not fit int32", l.out.path, label)
		default:
			encoded = binary.LittleEndian.AppendUint32(encoded, label)
		}
		if _, err := l.out.buffer.Write(encoded); err != nil {
			return err
		}
		l.written++
	}
	return nil
}

// Commit puts the file in place, unless a row has no label.
func (l *Labels) Commit() error {
	defer l.Abort()
	if l.written != l.rows {
		return l.countError(l.written)
	}
	return l.out.commit()
}

// Abort discards the labels. It is harmless after Commit.
func (l *Labels) Abort() { l.out.file.Abort() }

func (l *Labels) countError(labels int64) error {
	return fmt.Errorf("%s: got %s for %s", l.out.path, count(labels, "label"), count(l.rows, "row"))
}

// Floats writes a matrix that fits in memory.
type Floats struct {
	out output
}

// CreateFloats prepares path for a matrix: float64 in .npy, float32 in .fvecs,
// or exact decimals in .csv, .tsv and .txt. Nothing replaces path until Commit.
func CreateFloats(path string) (*Floats, error) {
	out, err := createOutput(path, ".npy", ".csv", ".tsv", ".txt", ".fvecs")
	if err != nil {
		return nil, err
	}
	return &Floats{out}, nil
}

// Commit writes the row-major values and puts the file in place.
func (f *Floats) Commit(values []float64, columns int) error {
	defer f.Abort()
	if columns <= 0 || len(values)%columns != 0 {
		return fmt.Errorf("%s: cannot lay out %s in rows of %d", f.out.path, count(len(values), "value"), columns)
	}
	var appendRow func(dst []byte, row []float64) []byte
	switch f.out.extension {
	case ".npy":
		_, _ = f.out.buffer.Write(npyPreamble("<f8", fmt.Sprintf("(%d, %d)", len(values)/columns, columns)))
		appendRow = appendFloat64s
	case ".fvecs":
		if i := slices.IndexFunc(values, overflowsFloat32); i >= 0 {
			return fmt.Errorf("%s: row %d, column %d (from 0): %g is beyond the range of float32; write .npy instead",
				f.out.path, i/columns, i%columns, values[i])
		}
		appendRow = appendFvecsRecord
	case ".csv":
		appendRow = textRowAppender(',')
	case ".tsv":
		appendRow = textRowAppender('\t')
	default:
		appendRow = textRowAppender(' ')
	}
	for row := range slices.Chunk(values, columns) {
		_, _ = f.out.buffer.Write(appendRow(f.out.buffer.AvailableBuffer(), row))
	}
	return f.out.commit()
}

// Abort discards the file. It is harmless after Commit.
func (f *Floats) Abort() { f.out.file.Abort() }

func overflowsFloat32(v float64) bool { return math.Abs(v) >= float32Overflow }

// npyPreamble is a version 1 header, padded to 64 bytes as the format asks.
func npyPreamble(descr, shape string) []byte {
	const lead = npyMagic + "\x01\x00"
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape)
	header += strings.Repeat(" ", 63-(len(lead)+2+len(header))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(lead), uint16(len(header))), header...)
}

func appendFloat64s(dst []byte, row []float64) []byte {
	for _, v := range row {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
	}
	return dst
}

func appendFvecsRecord(dst []byte, row []float64) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(row)))
	for _, v := range row {
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v)))
	}
	return dst
}

func textRowAppender(separator byte) func([]byte, []float64) []byte {
	return func(dst []byte, row []float64) []byte {
		for _, v := range row {
			dst = append(strconv.AppendFloat(dst, v, 'g', -1, 64), separator)
		}
		dst[len(dst)-1] = '\n'
		return dst
	}
}
