package benchmark

import (
	"encoding/binary"
	"io"

	"github.com/scoria-gpu/scoria/ops"
)

// array is random values that follow from their index, so that the host never holds them.
// It reads as the bytes that a GGUF file would have.
type array struct {
	dtype ops.DType
	shape []int
	seed  uint64
	// Floats lie within half of spread from zero, and integers below it.
	spread int
}

func random(seed uint64, dtype ops.DType, shape ...int) array { return array{dtype, shape, seed, 1} }

func (a array) spreadOver(spread int) array {
	a.spread = spread
	return a
}

func shaped(dtype ops.DType, shape ...int) array { return array{dtype: dtype, shape: shape} }

// scramble mixes the bits of a number, as SplitMix64 does.
func scramble(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (a array) count() int {
	count := 1
	for _, n := range a.shape {
		count *= n
	}
	return count
}

func (a array) bytes() int64 {
	size, _ := a.dtype.FileBytes(a.shape...) // zero for the zero array
	return size
}

// fill writes one block of the array's format.
func (a array) fill(f *format, block []byte, number int64) {
	bits := scramble(a.seed<<40 + uint64(number))
	if f.encode != nil {
		f.encode(block, bits, a.spread)
		return
	}
	var word [8]byte
	for at := 0; at < len(block); at += len(word) {
		bits = scramble(bits)
		binary.LittleEndian.PutUint64(word[:], bits)
		copy(block[at:], word[:])
	}
	for _, at := range f.scales {
		putHalf(block[at:], f.scale*(1+unit(scramble(bits+uint64(at)))))
	}
}

func (a array) ReadAt(dst []byte, offset int64) (n int, err error) {
	f := formats[a.dtype]
	size, block := int64(f.bytes), make([]byte, f.bytes)
	if left := max(a.bytes()-offset, 0); left < int64(len(dst)) {
		dst, err = dst[:left], io.EOF
	}
	for number, skip := offset/size, offset%size; n < len(dst); number, skip = number+1, 0 {
		if skip == 0 && len(dst)-n >= f.bytes {
			a.fill(f, dst[n:][:f.bytes], number)
			n += f.bytes
		} else {
			a.fill(f, block, number)
			n += copy(dst[n:], block[skip:])
		}
	}
	return n, err
}

// values returns n elements from an index on.
func (a array) values(first, n int) []float64 {
	f := formats[a.dtype]
	values, block := make([]float64, n), make([]byte, f.bytes)
	for i := range values {
		if at := first + i; i == 0 || at%f.values == 0 {
			a.fill(f, block, int64(at/f.values))
		}
		values[i] = f.decode(block, (first+i)%f.values)
	}
	return values
}

func (a array) at(i int) float64 { return a.values(i, 1)[0] }

// row counts through all axes but the last.
func (a array) row(i int) []float64 {
	length := a.shape[len(a.shape)-1]
	return a.values(i*length, length)
}
