package matrixfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	npyMagic         = "\x93NUMPY"
	maxNpyHeaderSize = 1 << 20
)

// The header is a Python dictionary with these three keys.
var (
	npyDescr = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:\[|['"]([<>|=]?)([^'"]+)['"])`)
	npyOrder = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	npyShape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

var npyElements = map[string]element{
	"b1": elementBool,
	"i1": elementInt8, "i2": elementInt16, "i4": elementInt32, "i8": elementInt64,
	"u1": elementUint8, "u2": elementUint16, "u4": elementUint32, "u8": elementUint64,
	"f2": elementFloat16, "f4": elementFloat32, "f8": elementFloat64,
}

func readNpy(in input) (layout, error) {
	header, offset, err := readNpyHeader(in)
	if err != nil {
		return layout{}, err
	}
	descr, order := npyDescr.FindStringSubmatch(header), npyOrder.FindStringSubmatch(header)
	shape, ok := parseNpyShape(header)
	if descr == nil || order == nil || !ok {
		return layout{}, fmt.Errorf("the .npy header is damaged: %s", quote(strings.TrimSpace(header)))
	}
	byteOrder, code := descr[1], descr[2]
	l := layout{source: in.source, offset: offset, bigEndian: byteOrder == ">"}
	if l.element, ok = npyElements[code]; !ok {
		return layout{}, npyTypeError(code)
	}
	if err := l.setShape(shape); err != nil {
		return layout{}, err
	}
	// The two orders are the same for a single row or column.
	l.columnMajor = order[1] == "True" && l.rows > 1 && l.columns > 1
	if expected := offset + l.valueBytes(); expected != in.size {
		return layout{}, sizeError(fmt.Sprintf("%d x %d values of type %s", l.rows, l.columns, code), expected, in.size)
	}
	return l, nil
}

// readNpyHeader returns the dictionary and the offset of the values.
func readNpyHeader(in input) (string, int64, error) {
	const versionAt, lengthAt, longestPrefix = 6, 8, 12
	if in.size < longestPrefix {
		return "", 0, sizeError("the start of a .npy header", longestPrefix, in.size)
	}
	var start, length int64
	switch version := in.head[versionAt]; version {
	case 1:
		start, length = lengthAt+2, int64(binary.LittleEndian.Uint16(in.head[lengthAt:]))
	case 2, 3:
		start, length = lengthAt+4, int64(binary.LittleEndian.Uint32(in.head[lengthAt:]))
	default:
		return "", 0, fmt.Errorf("has .npy format version %d; versions 1 to 3 are supported", version)
	}
	if start+length > in.size {
		return "", 0, sizeError("the .npy header alone", start+length, in.size)
	}
	if length > maxNpyHeaderSize {
		return "", 0, fmt.Errorf("has a .npy header of %d bytes; the limit is %d", length, maxNpyHeaderSize)
	}
	header := make([]byte, length)
	err := readFull(in, header, start)
	return string(header), start + length, err
}

func parseNpyShape(header string) (shape []int64, ok bool) {
	match := npyShape.FindStringSubmatch(header)
	if match == nil {
		return nil, false
	}
	for field := range strings.FieldsSeq(strings.ReplaceAll(match[1], ",", " ")) {
		// Python 2 wrote long integers with an L.
		n, err := strconv.ParseUint(strings.TrimSuffix(field, "L"), 10, 63)
		if err != nil {
			return nil, false
		}
		shape = append(shape, int64(n))
	}
	return shape, true
}

func npyTypeError(code string) error {
	if code == "" {
		return errors.New("holds a structured array; save numpy.lib.recfunctions.structured_to_unstructured(a)")
	}
	switch {
	case code == "f12" || code == "f16":
		// The same code means x87, IEEE quadruple or double-double.
		return errors.New("holds long doubles, whose layout depends on the machine that wrote them; save a.astype('float64')")
	case code[0] == 'c':
		return errors.New("holds complex numbers; save abs(a), or numpy.column_stack([a.real, a.imag])")
	case code[0] == 'O':
		return errors.New("holds pickled Python objects; save numpy.array(a.tolist(), dtype='float64')")
	case code[0] == 'U' || code[0] == 'S':
		return errors.New("holds strings; save a.astype('float64')")
	case code[0] == 'M' || code[0] == 'm':
		return errors.New("holds dates or durations; save a.astype('int64')")
	}
	return fmt.Errorf("holds values of the unsupported type %s; save a.astype('float32')", quote(code))
}
