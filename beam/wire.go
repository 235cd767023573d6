package scoriabeam

import (
	"encoding/binary"
	"io"
	"math"
)

// wire appends values to its bytes, or takes them from the front. Numbers are
// little-endian and of their type's width, and an int or a length is a varint. The first error ends it.
type wire struct {
	bytes      []byte
	isDecoding bool
	err        error
}

func (w *wire) plain(pointer any) {
	switch v := pointer.(type) {
	case *int:
		w.varint(v)
	case *string:
		text := []byte(*v)
		if numbers(w, &text); w.isDecoding {
			*v = string(text)
		}
	case *[]uint32:
		numbers(w, v)
	case *[]int64:
		numbers(w, v)
	case *[]float32:
		numbers(w, v)
	case *[]float64:
		numbers(w, v)
	default:
		w.fixed(pointer)
	}
}

// fixed takes a pointer to a number, or a slice of numbers.
func (w *wire) fixed(data any) {
	switch {
	case w.err != nil:
	case w.isDecoding:
		var n int
		n, w.err = binary.Decode(w.bytes, binary.LittleEndian, data)
		w.bytes = w.bytes[n:]
	default:
		w.bytes, w.err = binary.Append(w.bytes, binary.LittleEndian, data)
	}
}

func (w *wire) varint(v *int) {
	if !w.isDecoding {
		w.bytes = binary.AppendVarint(w.bytes, int64(*v))
	} else if value, n := binary.Varint(w.bytes); n > 0 && value >= math.MinInt && value <= math.MaxInt {
		*v, w.bytes = int(value), w.bytes[n:]
	} else {
		w.err = io.ErrUnexpectedEOF
	}
}

// length makes the slice when decoding, unless the bytes that are left could not fill it.
func length[T any](w *wire, items *[]T) {
	n := len(*items)
	switch w.varint(&n); {
	case !w.isDecoding || w.err != nil || n == 0:
	case n < 0 || n > len(w.bytes):
		w.err = io.ErrUnexpectedEOF
	default:
		*items = make([]T, n)
	}
}

func numbers[T byte | uint32 | int64 | float32 | float64](w *wire, items *[]T) {
	length(w, items)
	w.fixed(*items)
}

func list[T any](w *wire, items *[]T) {
	length(w, items)
	for i := range *items {
		w.describe(&(*items)[i])
	}
}
