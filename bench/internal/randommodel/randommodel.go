// Package randommodel writes Llama-shaped GGUF files with random weights, which are good for timing and nothing else.
package randommodel

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/x448/float16"
)

// Format is a way to store weights.
type Format struct {
	id                      uint32
	blockValues, blockBytes int
	fill                    func(block []byte, random *rand.ChaCha8)
}

// The formats. Weights spread by about 0.02, as trained ones do, so that no activation overflows.
var (
	F16 = Format{1, 1, 2, func(block []byte, random *rand.ChaCha8) {
		putHalf(block, 0.035*float32(int32(random.Uint64()))/(1<<31))
	}}
	Q8 = Format{8, 32, 34, scaledBy(0.0003)}
	Q4 = Format{2, 32, 18, scaledBy(0.004)}

	ones = Format{0, 1, 4, func(block []byte, _ *rand.ChaCha8) { binary.LittleEndian.PutUint32(block, 0x3f800000) }}
)

func putHalf(to []byte, value float32) {
	binary.LittleEndian.PutUint16(to, float16.Fromfloat32(value).Bits())
}

func scaledBy(scale float32) func([]byte, *rand.ChaCha8) {
	return func(block []byte, random *rand.ChaCha8) {
		_, _ = random.Read(block)
		// Random integers have a mean of -0.5, which would add up over the layers if every scale had one sign.
		putHalf(block, scale*(1-2*float32(block[0]&1)))
	}
}

// Model is a decoder with no tokenizer, whose output layer is its embedding. Width and Hidden are multiples of 32.
type Model struct {
	Name                                              string
	Format                                            Format
	Layers, Width, Hidden, Heads, KVHeads, Vocabulary int
}

const alignment = 32

type tensor struct {
	name   string
	format Format
	shape  []uint64 // the length of a row first
}

func (t tensor) bytes() int64 {
	values := int64(1)
	for _, length := range t.shape {
		values *= int64(length)
	}
	return values / int64(t.format.blockValues) * int64(t.format.blockBytes)
}

func padding(size int64) int64 { return -size & (alignment - 1) }

func (m Model) tensors() []tensor {
	width, hidden, kv := uint64(m.Width), uint64(m.Hidden), uint64(m.Width/m.Heads*m.KVHeads)
	norm := func(name string) tensor { return tensor{name, ones, []uint64{width}} }
	matrix := func(name string, in, out uint64) tensor { return tensor{name, m.Format, []uint64{in, out}} }
	all := []tensor{matrix("token_embd", width, uint64(m.Vocabulary)), norm("output_norm")}
	for layer := range m.Layers {
		for _, t := range []tensor{
			norm("attn_norm"), matrix("attn_q", width, width), matrix("attn_k", width, kv), matrix("attn_v", width, kv), matrix("attn_output", width, width),
			norm("ffn_norm"), matrix("ffn_gate", width, hidden), matrix("ffn_up", width, hidden), matrix("ffn_down", hidden, width),
		} {
			t.name = fmt.Sprint("blk.", layer, ".", t.name)
			all = append(all, t)
		}
	}
	return all
}

// WeightBytes is the size of the file, but for its header.
func (m Model) WeightBytes() (total int64) {
	for _, t := range m.tensors() {
		total += t.bytes()
	}
	return total
}

func appendText(out []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint64(out, uint64(len(text))), text...)
}

func (m Model) header() []byte {
	const version, countType, floatType, textType, epsilonBits = 3, 4, 6, 8, 0x3727c5ac // 1e-5
	le, tensors := binary.LittleEndian, m.tensors()
	entry := func(key string, kind uint32) []byte { return le.AppendUint32(appendText(nil, key), kind) }
	count := func(key string, n int) []byte { return le.AppendUint32(entry("llama."+key, countType), uint32(n)) }
	metadata := [][]byte{
		appendText(entry("general.architecture", textType), "llama"), appendText(entry("tokenizer.ggml.model", textType), "none"),
		count("vocab_size", m.Vocabulary), count("context_length", 8192), count("block_count", m.Layers),
		count("embedding_length", m.Width), count("feed_forward_length", m.Hidden), count("rope.dimension_count", m.Width/m.Heads),
		count("attention.head_count", m.Heads), count("attention.head_count_kv", m.KVHeads),
		le.AppendUint32(entry("llama.attention.layer_norm_rms_epsilon", floatType), epsilonBits),
	}
	out := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), version), uint64(len(tensors))), uint64(len(metadata)))
	for _, e := range metadata {
		out = append(out, e...)
	}
	var offset int64
	for _, t := range tensors {
		out = le.AppendUint32(appendText(out, t.name+".weight"), uint32(len(t.shape)))
		for _, length := range t.shape {
			out = le.AppendUint64(out, length)
		}
		out = le.AppendUint64(le.AppendUint32(out, t.format.id), uint64(offset))
		offset += t.bytes() + padding(t.bytes())
	}
	return append(out, make([]byte, padding(int64(len(out))))...)
}

// Write gives the same bytes each time.
func (m Model) Write(to io.Writer) error {
	// The buffer keeps its first error, and returns it from each later call.
	out, random := bufio.NewWriterSize(to, 1<<20), rand.NewChaCha8([32]byte{})
	_, _ = out.Write(m.header())
	for _, t := range m.tensors() {
		block := make([]byte, t.format.blockBytes)
		for range t.bytes() / int64(len(block)) {
			t.format.fill(block, random)
			if _, err := out.Write(block); err != nil {
				return err
			}
		}
		_, _ = out.Write(make([]byte, padding(t.bytes())))
	}
	return out.Flush()
}
