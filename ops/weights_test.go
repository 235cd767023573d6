package ops

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/pipeline"
)

var quantisedTypes = []DType{Q8_0, Q4_0, Q4_K, Q6_K, Q4_1, Q5_0, Q5_1, Q5_K}

// storedWeights is a matrix of weights with its file.
type storedWeights struct {
	Tensor
	file []byte
}

// weightsFile has random quants, and scales that keep the values near 1.
func weightsFile(dtype DType, rows, columns int, seed uint64) []byte {
	size, _ := dtype.FileBytes(rows, columns)
	file := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(file)
	scales := map[DType][]int{Q8_0: {0}, Q4_0: {0}, Q4_1: {0, 2}, Q5_0: {0}, Q5_1: {0, 2}, Q4_K: {0, 2}, Q5_K: {0, 2}, Q6_K: {208}}[dtype]
	value := random(seed, map[DType]float64{
		F32: 1, F16: 1, BF16: 1, Q8_0: 0.01, Q4_0: 0.1, Q4_1: 0.1, Q5_0: 0.05, Q5_1: 0.05, Q4_K: 0.002, Q5_K: 0.001, Q6_K: 0.0005,
	}[dtype])
	for block := range slices.Chunk(file, int(blockBytesOf(dtype))) {
		if !dtype.isQuantised() {
			encode(dtype, block, value(nil))
		}
		for _, at := range scales {
			encode(F16, block[at:], value(nil))
		}
	}
	return file
}

func (g rig) weightsOf(file []byte, dtype DType, rows, columns int) storedWeights {
	g.t.Helper()
	w, err := NewWeights(g.Memory(), "w", bytes.NewReader(file), dtype, rows, columns)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { require.NoError(g.t, w.Close()) })
	return storedWeights{w.Tensor, file}
}

func (g rig) weights(dtype DType, rows, columns int, seed uint64) storedWeights {
	return g.weightsOf(weightsFile(dtype, rows, columns, seed), dtype, rows, columns)
}

// at decodes the file as GGUF defines it. Size is the magnitude of the terms that make the value.
func (w storedWeights) at(row, column int) (value, size float64) {
	i := row*w.shape[1] + column
	b, e := w.file[int64(i/w.dtype.block())*blockBytesOf(w.dtype):], i%w.dtype.block()
	var offset float64
	nibble, fifth := func(at int) byte { return b[at+e%16] >> (e / 16 * 4) & 15 }, func(at int) byte { return b[at+e/8] >> (e % 8) & 1 << 4 }
	switch w.dtype {
	case Q8_0:
		value = decode(F16, b) * float64(int8(b[2+e]))
	case Q4_0:
		value = decode(F16, b) * (float64(nibble(2)) - 8)
	case Q4_1:
		value, offset = decode(F16, b)*float64(nibble(4)), -decode(F16, b[2:])
	case Q5_0:
		value = decode(F16, b) * (float64(fifth(2)|nibble(6)) - 16)
	case Q5_1:
		value, offset = decode(F16, b)*float64(fifth(4)|nibble(8)), -decode(F16, b[2:])
	case Q4_K, Q5_K:
		s, j := b[4:], e/32
		scale, least := s[j]&63, s[j+4]&63
		if j >= 4 {
			scale, least = s[j+4]&15|s[j-4]>>6<<4, s[j+4]>>4|s[j]>>6<<4
		}
		quant := b[int(blockBytesOf(w.dtype))-128+j/2*32+e%32] >> (j % 2 * 4) & 15
		if w.dtype == Q5_K {
			quant |= b[16+e%32] >> j & 1 << 4
		}
		value, offset = decode(F16, b)*float64(scale)*float64(quant), decode(F16, b[2:])*float64(least)
	case Q6_K:
		half, group := e/128, e/32%4
		quant := b[64*half+group%2*32+e%32]>>(group/2*4)&15 | b[128+32*half+e%32]>>(2*group)&3<<4
		value = decode(F16, b[208:]) * float64(int8(b[192+e/16])) * (float64(quant) - 32)
	default:
		value = decode(w.dtype, b)
	}
	return value - offset, math.Abs(value) + math.Abs(offset)
}

func weightsFixture(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + ".bin")
	require.NoError(t, err)
	return data
}

func TestWeightsDecodeAsInGGUF(t *testing.T) {
	g := newRig(t)
	for _, dtype := range quantisedTypes {
		const rows = 2
		data, columns := weightsFixture(t, dtype.String()), 3*dtype.block()
		w, values := g.weightsOf(data, dtype, rows, columns), data[len(data)-4*rows*columns:]
		g.computes(F32, w.shape, func(r *pipeline.Recorder) Tensor { return Cast(r, w.Tensor, F32) }, func(i []int) (float64, float64) {
			want := decode(F32, values[4*(i[0]*columns+i[1]):])
			onHost, _ := w.at(i[0], i[1])
			require.Equal(t, float32(want), float32(onHost), "the other tests' reference")
			return want, 0
		})
	}
}

func TestWeightsViews(t *testing.T) {
	g := newRig(t)
	w := g.weights(Q4_0, 9, 96, 1)
	g.computes(F16, []int{96, 4}, func(r *pipeline.Recorder) Tensor {
		return Cast(r, w.Slice(0, 1, 8).T().Slice(1, 2, 6).Slice(0, 0, 96), F16)
	}, func(i []int) (float64, float64) {
		value, size := w.at(i[1]+3, i[0])
		return value, size * roundoff(F16)
	})
	large := g.weights(Q8_0, 2, 64, 2)
	g.computes(I32, large.shape, func(r *pipeline.Recorder) Tensor { return Cast(r, large.Tensor, I32) }, func(i []int) (float64, float64) {
		value, _ := large.at(i[0], i[1])
		return math.Trunc(value), 0
	})
	for want, view := range map[string]Tensor{
		"only into whole rows, along axis 0":   w.Slice(1, 0, 32),
		"only into whole rows, along axis 1":   w.T().Slice(0, 32, 96),
		"cannot be viewed as [27 32]":          w.Reshape(-1, 32),
		"cannot be viewed as [2 9 96]":         w.Broadcast(2, 9, 96),
		"q4_0 is only for weights":             NewTensor(w.Range(), Q4_0, 9, 96),
		"q4_0[1 96] with strides [64 1] is no": NewTensor(w.Slice(0, 0, 1), U32, 16),
	} {
		assert.ErrorContains(t, view.check(nil), want)
	}
	g.refuses("ScatterAdd of q4_0[9 96], u32[1] and f32[96]: it does not take the quantised type q4_0", func(r *pipeline.Recorder) {
		ScatterAdd(r, w.Tensor, placeholder(U32, 1), placeholder(F32, 96))
	})
	g.refuses("q4_0 is only for weights", func(r *pipeline.Recorder) { Cast(r, w.T(), Q4_0) })
}

type weightsFailingReader struct{}

func (weightsFailingReader) ReadAt([]byte, int64) (int, error) { return 0, errors.New("unplugged") }

func TestWeightsRefuseBadFiles(t *testing.T) {
	g, file := newRig(t), bytes.NewReader(make([]byte, 100))
	refused := func(want string, source io.ReaderAt, dtype DType, shape ...int) {
		_, err := NewWeights(g.Memory(), "up", source, dtype, shape...)
		assert.ErrorContains(t, err, want)
	}
	refused(`weights "up" of q8_0[3 32]: the source is too short: it has no byte 101`, file, Q8_0, 3, 32)
	refused("too short", file, F32, 1<<20, 1<<20)
	refused("q4_k needs two axes, and a multiple of 256 columns", file, Q4_K, 1, 32)
	refused("two axes", file, Q4_0, 32)
	refused("negative", file, Q4_0, -1, 32)
	refused("unknown", file, 77, 1)
	refused("nil", nil, F32, 1)
	refused("unplugged", weightsFailingReader{}, F32, 1)

	empty := g.weights(Q6_K, 0, 256, 1)
	g.run(func(r *pipeline.Recorder) { assert.Equal(t, "f32[0 256]", Cast(r, empty.Tensor, F32).String()) })
}

func TestWeightsAreRepackedAtAnyOffset(t *testing.T) {
	for _, dtype := range quantisedTypes {
		const rows = 3000 // several batches
		columns := 3 * dtype.block()
		file := weightsFile(dtype, rows, columns, 1)
		p := newRepacker(bytes.NewReader(file), dtype, rows, columns)
		require.Less(t, p.size()-int64(len(file)), int64(rows*packBytes))
		whole := make([]byte, p.size())
		for row := range p.rows {
			p.repack(whole[row*p.rowBytes:], file[row*p.fileRowBytes:][:p.fileRowBytes])
		}
		var readers sync.WaitGroup
		for _, length := range []int64{1, 17, 1000, p.size()} {
			readers.Go(func() {
				for offset := int64(0); offset < p.size(); offset += p.size()/7 + 1 {
					got, want := bytes.Repeat([]byte{filler}, int(length)), whole[offset:min(offset+length, p.size())]
					n, err := p.ReadAt(got, offset)
					assert.True(t, bytes.Equal(want, got[:n]), "%d bytes of %v from %d", length, dtype, offset)
					assert.Equal(t, n < len(got), errors.Is(err, io.EOF))
				}
			})
		}
		readers.Wait()

		p.source = bytes.NewReader(file[:len(file)-1])
		_, err := p.ReadAt(whole, 0)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

func TestQuantizeAsGGML(t *testing.T) {
	data, values := weightsFixture(t, "quantize"), make([]float32, 256)
	n, err := binary.Decode(data, binary.LittleEndian, values)
	require.NoError(t, err)
	var got []byte
	for _, dtype := range []DType{Q8_0, Q4_0} {
		blocks, err := Quantize(dtype, values)
		require.NoError(t, err)
		got = append(got, blocks...)
	}
	assert.Equal(t, data[n:], got)

	_, err = Quantize(Q4_K, values)
	assert.ErrorContains(t, err, "not q4_k")
	_, err = Quantize(Q4_0, values[:33])
	assert.ErrorContains(t, err, "multiple of 32")
	for _, values[5] = range []float32{float32(math.NaN()), float32(math.Inf(-1)), 1e9} {
		_, err = Quantize(Q8_0, values)
		assert.ErrorContains(t, err, "cannot hold the value")
	}
}

func blockBytesOf(dtype DType) int64 {
	_, bytes := dtype.row().Block()
	return bytes
}
