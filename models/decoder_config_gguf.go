package models

import (
	"cmp"
	"encoding/binary"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
)

func metadataOr[T checkpoint.Value](s *configReader, m checkpoint.Metadata, key string, fallback T) T {
	value, err := checkpoint.GetOr(m, key, fallback)
	s.err = cmp.Or(s.err, err)
	return value
}

func (s *configReader) fromGGUF(files *checkpoint.Checkpoint) llamaConfig {
	m := files.Metadata
	// With no fallback, a key that is missing is an error.
	size := func(key string, fallback int, most int64) int {
		if _, ok := m[key]; !ok && fallback == 0 {
			s.fail("the GGUF metadata has no %s", key)
		}
		return s.size(key, metadataOr(s, m, key, int64(fallback)), most)
	}
	number := func(key string, fallback float64) float64 { return s.positive(key, metadataOr(s, m, key, fallback)) }

	family := metadataOr(s, m, "general.architecture", "")
	s.only("general.architecture", family, "llama", "qwen2", "qwen3")
	if experts := metadataOr[int64](s, m, family+".expert_count", 0); experts != 0 {
		s.fail("%s.expert_count is %d, and a mixture of experts is not supported", family, experts)
	}
	hasBias := func(name string) bool { return files.Has(ggufNames.inLayer(0, name+".bias")) }
	c := llamaConfig{
		layers: size(family+".block_count", 0, mostSize), positions: size(family+".context_length", 0, mostPositions),
		width: size(family+".embedding_length", 0, mostSize), hidden: size(family+".feed_forward_length", 0, mostSize),
		heads:   size(family+".attention.head_count", 0, mostSize),
		epsilon: number(family+".attention.layer_norm_rms_epsilon", 0), tied: !files.Has(ggufNames.head),
		qkvBiases: family == "qwen2" || hasBias(ggufNames.query), projectBias: hasBias(ggufNames.project), headNorms: family == "qwen3",
		pairing: ops.PairHalves,
	}
	if family == "llama" {
		c.pairing = ops.PairAdjacent // its converter reorders the rows of queries and keys
	}
	if window := metadataOr[int64](s, m, family+".attention.sliding_window", 0); window != 0 {
		c.window = s.size(family+".attention.sliding_window", window, mostPositions)
	}
	if !metadataOr(s, m, family+".attention.causal", true) {
		s.fail("%s.attention.causal is false, so the model does not continue texts", family)
	}
	c.kvHeads = size(family+".attention.head_count_kv", c.heads, mostSize)
	c.headDim = size(family+".attention.key_length", c.width/c.heads, mostHeadDim)
	embedding, err := files.Tensor(ggufNames.embedding)
	if c.vocabulary = 1; err == nil && len(embedding.Shape) > 0 { // otherwise loading it says what is wrong
		c.vocabulary = s.size("the vocabulary", int64(embedding.Shape[0]), mostSize)
	}

	turned := size(family+".rope.dimension_count", c.headDim, int64(c.headDim))
	c.frequencies = s.scale(ops.RotaryFrequencies(turned, number(family+".rope.freq_base", defaultRotaryBase)), ropeJSON{
		Type:   metadataOr(s, m, family+".rope.scaling.type", "linear"),
		Factor: cmp.Or(metadataOr(s, m, family+".rope.scaling.factor", 0.0), metadataOr(s, m, family+".rope.scale_linear", 0.0), 1),
	})
	s.slowDown(c.frequencies, files)
	return c
}

// slowDown applies the divisors in which a GGUF file keeps Llama 3's scaling.
func (s *configReader) slowDown(frequencies []float64, files *checkpoint.Checkpoint) {
	const name = "rope_freqs.weight"
	if !files.Has(name) {
		return
	}
	divisors := make([]float32, len(frequencies))
	t, err := files.Tensor(name)
	if err != nil || t.Type != checkpoint.F32 || t.Data.Size() != int64(4*len(divisors)) {
		s.fail("tensor %q must be %d values of F32", name, len(divisors))
		return
	}
	s.err = cmp.Or(s.err, binary.Read(t.Data, binary.LittleEndian, divisors))
	for i, divisor := range divisors {
		frequencies[i] /= s.positive("a value of "+name, float64(divisor))
	}
}
