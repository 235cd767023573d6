package models

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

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
	pairing     ops.Pairing
	// window, if not zero, is how far back a token looks. Attention sees all tokens, so the context must end there.
	window int
	// tied says that the embeddings may serve as the head too.
	tied bool
	// Qwen2 adds biases to queries, keys and values, and Qwen3 norms each head of the first two.
	qkvBiases, projectBias, headNorms bool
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

func (s *configReader) only(key, value string, supported ...string) {
	if !slices.Contains(supported, value) {
		s.fail("%s is %.40q, and the decoder supports only %s", key, value, strings.Join(supported, ", "))
	}
}

// refuse fails for the first of some settings that an object has at another value than one of those that change nothing.
func (s *configReader) refuse(object []byte, harmless map[string][]any) {
	var values map[string]any
	s.err = cmp.Or(s.err, json.Unmarshal(object, &values))
	for _, key := range slices.Sorted(maps.Keys(harmless)) {
		if value := values[key]; value != nil && !slices.ContainsFunc(harmless[key], func(v any) bool { return reflect.DeepEqual(v, value) }) {
			s.fail("%s is %.40s, which the decoder does not support", key, fmt.Sprint(value))
		}
	}
}

func readLlamaConfig(files *checkpoint.Checkpoint) (llamaConfig, error) {
	if files.Config != nil {
		return readFolderConfig(files.Path, files.Config)
	}
	var s configReader
	return s.finish(files.Path, s.fromGGUF(files))
}

func (s *configReader) finish(path string, c llamaConfig) (llamaConfig, error) {
	if c.heads%c.kvHeads != 0 {
		s.fail("its %d heads cannot share %d key and value heads evenly", c.heads, c.kvHeads)
	}
	if s.err != nil {
		return c, fmt.Errorf("%s: %w", path, s.err)
	}
	return c, nil
}

// longest returns the most tokens in a sequence, and says for a message what sets that.
func (c llamaConfig) longest() (tokens int, reason string) {
	if c.window != 0 && c.window < c.positions {
		return c.window, fmt.Sprintf("the model's sliding_window is %d, and sliding it is not supported", c.window)
	}
	return c.positions, fmt.Sprint("the model allows ", c.positions)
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
	Partial   float64 `json:"partial_rotary_factor"`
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
