package models

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
)

// llamaConfig is what a model's files say of its shape, in either format.
type llamaConfig struct {
	layers, width, hidden, vocabulary int
	heads, kvHeads, headDim           int
	positions                         int
	epsilon                           float64
	// frequencies are those of the rotary embedding, in radians a position.
	frequencies []float64
	// tied says that the embeddings serve as the head too.
	tied bool
	ends []int32
}

const (
	// mostSize is far above any real model's sizes, and keeps their products from overflowing.
	mostSize    = 1 << 22
	mostHeadDim = 256
	// mostPositions is what attention can address.
	mostPositions     = 1 << 29
	defaultRotaryBase = 10000
)

// configReader checks the values that a config is made of, and keeps the first error.
type configReader struct{ err error }

func (s *configReader) fail(format string, args ...any) {
	s.err = cmp.Or(s.err, fmt.Errorf(format, args...))
}

// size returns 1 for a value that is out of range, so that reading can go on.
func (s *configReader) size(key string, value, most int64) int {
	if value < 1 || value > most {
		s.fail("%s is %d, and must be from 1 to %d", key, value, most)
		return 1
	}
	return int(value)
}

func (s *configReader) positive(key string, value float64) float64 {
	if !(value > 0 && value <= math.MaxFloat32) {
		s.fail("%s is %v, and must be a finite number above zero", key, value)
	}
	return value
}

func (s *configReader) only(key, value, supported string) {
	if value != supported {
		s.fail("%s is %.40q, and the decoder supports only %q", key, value, supported)
	}
}

func readLlamaConfig(files *checkpoint.Checkpoint) (llamaConfig, error) {
	var s configReader
	read := s.fromGGUF
	if files.Config != nil {
		read = s.fromFolder
	}
	c := read(files)
	if c.heads%c.kvHeads != 0 {
		s.fail("its %d heads cannot share %d key and value heads evenly", c.heads, c.kvHeads)
	}
	if s.err != nil {
		return c, fmt.Errorf("%s: %w", files.Path, s.err)
	}
	return c, nil
}

// ropeJSON is rope_parameters, or in older files rope_scaling.
type ropeJSON struct {
	Type      string  `json:"rope_type"`
	OldType   string  `json:"type"`
	Base      float64 `json:"rope_theta"`
	Factor    float64 `json:"factor"`
	Low       float64 `json:"low_freq_factor"`
	High      float64 `json:"high_freq_factor"`
	Positions int64   `json:"original_max_position_embeddings"`
}

func (s *configReader) fromFolder(files *checkpoint.Checkpoint) llamaConfig {
	j := struct {
		Type       string          `json:"model_type"`
		Activation string          `json:"hidden_act"`
		Layers     int64           `json:"num_hidden_layers"`
		Width      int64           `json:"hidden_size"`
		Hidden     int64           `json:"intermediate_size"`
		Vocabulary int64           `json:"vocab_size"`
		Heads      int64           `json:"num_attention_heads"`
		KVHeads    int64           `json:"num_key_value_heads"`
		HeadDim    int64           `json:"head_dim"`
		Positions  int64           `json:"max_position_embeddings"`
		Epsilon    float64         `json:"rms_norm_eps"`
		Base       float64         `json:"rope_theta"`
		Rope       *ropeJSON       `json:"rope_parameters"`
		OldRope    *ropeJSON       `json:"rope_scaling"`
		Tied       bool            `json:"tie_word_embeddings"`
		Ends       json.RawMessage `json:"eos_token_id"`
	}{Activation: "silu", Positions: 2048, Epsilon: 1e-6, Base: defaultRotaryBase}
	// Another architecture may give these keys other types, and its name is then the better error.
	err := json.Unmarshal(files.Config, &j)
	s.only("model_type", j.Type, "llama")
	if err != nil {
		s.fail("%s: %w", checkpoint.ConfigFile, err)
	}
	s.only("hidden_act", j.Activation, "silu")
	c := llamaConfig{
		layers: s.size("num_hidden_layers", j.Layers, mostSize), vocabulary: s.size("vocab_size", j.Vocabulary, mostSize),
		width: s.size("hidden_size", j.Width, mostSize), hidden: s.size("intermediate_size", j.Hidden, mostSize),
		heads: s.size("num_attention_heads", j.Heads, mostSize), kvHeads: s.size("num_key_value_heads", cmp.Or(j.KVHeads, j.Heads), mostSize),
		positions: s.size("max_position_embeddings", j.Positions, mostPositions),
		epsilon:   s.positive("rms_norm_eps", j.Epsilon), tied: j.Tied,
	}
	c.headDim = s.size("head_dim", cmp.Or(j.HeadDim, int64(c.width/c.heads)), mostHeadDim)
	rope := *cmp.Or(j.OldRope, j.Rope, &ropeJSON{})
	c.frequencies = ops.RotaryFrequencies(c.headDim, s.positive("rope_theta", cmp.Or(rope.Base, j.Base)))
	c.frequencies = s.scale(c.frequencies, rope)
	if j.Ends != nil && json.Unmarshal(j.Ends, &c.ends) != nil && json.Unmarshal(fmt.Appendf(nil, "[%s]", j.Ends), &c.ends) != nil {
		s.fail("eos_token_id is %.40s, and must be a token or a list of them", j.Ends)
	}
	return c
}

func (s *configReader) scale(frequencies []float64, rope ropeJSON) []float64 {
	switch kind := cmp.Or(rope.Type, rope.OldType); kind {
	case "", "default", "none":
	case "linear":
		for i := range frequencies {
			frequencies[i] /= s.positive("the rope scaling's factor", rope.Factor)
		}
	case "llama3":
		s.positive("high_freq_factor less low_freq_factor", rope.High-rope.Low)
		return ops.Llama3Scaling{
			Factor: s.positive("the rope scaling's factor", rope.Factor), LowFrequencyFactor: rope.Low, HighFrequencyFactor: rope.High,
			OriginalPositions: s.size("original_max_position_embeddings", rope.Positions, mostPositions),
		}.Scale(frequencies)
	default:
		s.fail("the rope scaling %.40q is not supported, only linear and llama3", kind)
	}
	return frequencies
}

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

	s.only("general.architecture", metadataOr(s, m, "general.architecture", ""), "llama")
	if experts := metadataOr[int64](s, m, "llama.expert_count", 0); experts != 0 {
		s.fail("llama.expert_count is %d, and a mixture of experts is not supported", experts)
	}
	c := llamaConfig{
		layers: size("llama.block_count", 0, mostSize), positions: size("llama.context_length", 0, mostPositions),
		width: size("llama.embedding_length", 0, mostSize), hidden: size("llama.feed_forward_length", 0, mostSize),
		heads:   size("llama.attention.head_count", 0, mostSize),
		epsilon: number("llama.attention.layer_norm_rms_epsilon", 0), tied: !files.Has(ggufNames.head),
	}
	c.kvHeads = size("llama.attention.head_count_kv", c.heads, mostSize)
	c.headDim = size("llama.attention.key_length", c.width/c.heads, mostHeadDim)
	embedding, err := files.Tensor(ggufNames.embedding)
	if c.vocabulary = 1; err == nil && len(embedding.Shape) > 0 { // otherwise loading it says what is wrong
		c.vocabulary = s.size("the vocabulary", int64(embedding.Shape[0]), mostSize)
	}

	turned := size("llama.rope.dimension_count", c.headDim, int64(c.headDim))
	c.frequencies = s.scale(ops.RotaryFrequencies(turned, number("llama.rope.freq_base", defaultRotaryBase)), ropeJSON{
		Type:   metadataOr(s, m, "llama.rope.scaling.type", "linear"),
		Factor: cmp.Or(metadataOr(s, m, "llama.rope.scaling.factor", 0.0), metadataOr(s, m, "llama.rope.scale_linear", 0.0), 1),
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
