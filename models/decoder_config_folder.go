package models

import (
	"cmp"
	"encoding/json"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
)

// llamaJSON is a folder's config.json. A pointer is for a key whose null differs from its absence.
type llamaJSON struct {
	Type       string    `json:"model_type"`
	Activation string    `json:"hidden_act"`
	Layers     int64     `json:"num_hidden_layers"`
	Width      int64     `json:"hidden_size"`
	Hidden     int64     `json:"intermediate_size"`
	Vocabulary int64     `json:"vocab_size"`
	Heads      int64     `json:"num_attention_heads"`
	KVHeads    *int64    `json:"num_key_value_heads"`
	HeadDim    int64     `json:"head_dim"`
	Positions  int64     `json:"max_position_embeddings"`
	Epsilon    float64   `json:"rms_norm_eps"`
	Base       float64   `json:"rope_theta"`
	Rope       *ropeJSON `json:"rope_parameters"`
	OldRope    *ropeJSON `json:"rope_scaling"`
	Tied       bool      `json:"tie_word_embeddings"`
	Biases     bool      `json:"attention_bias"`
	Window     *int64    `json:"sliding_window"`
	// Qwen's window is off unless it is asked for.
	UsesWindow bool `json:"use_sliding_window"`
}

// llamaDefaults returns what transformers takes for the keys that a family's config lacks.
func llamaDefaults(family string) llamaJSON {
	j := llamaJSON{Activation: "silu", Positions: 2048, Epsilon: 1e-6, Base: defaultRotaryBase}
	switch family {
	case "mistral":
		j.KVHeads, j.Positions, j.Window = new(int64(8)), 131072, new(int64(4096))
	case "qwen3":
		j.HeadDim = 128
		fallthrough
	case "qwen2":
		j.KVHeads, j.Positions, j.Window = new(int64(32)), 32768, new(int64(4096))
	}
	return j
}

// unsupportedConfig lists the settings that would change a result, with their values that do not.
var unsupportedConfig = map[string][]any{
	"mlp_bias": {false}, "is_causal": {true}, "partial_rotary_factor": {1.0},
}

func readFolderConfig(path string, config []byte) (llamaConfig, error) {
	var s configReader
	var j llamaJSON
	// Another architecture may give these keys other types, and its name is then the better error.
	err := json.Unmarshal(config, &j)
	s.only("model_type", j.Type, "llama", "mistral", "qwen2", "qwen3")
	j = llamaDefaults(j.Type)
	if err = cmp.Or(err, json.Unmarshal(config, &j)); err != nil {
		s.fail("%s: %w", checkpoint.ConfigFile, err)
	}
	s.only("hidden_act", j.Activation, "silu", "swish")
	s.refuse(config, unsupportedConfig)
	return s.finish(path, s.fromJSON(j))
}

func (s *configReader) fromJSON(j llamaJSON) llamaConfig {
	biases := j.Biases && (j.Type == "llama" || j.Type == "qwen3")
	c := llamaConfig{
		layers: s.size("num_hidden_layers", j.Layers, mostSize), vocabulary: s.size("vocab_size", j.Vocabulary, mostSize),
		width: s.size("hidden_size", j.Width, mostSize), hidden: s.size("intermediate_size", j.Hidden, mostSize),
		heads:     s.size("num_attention_heads", j.Heads, mostSize),
		kvHeads:   s.size("num_key_value_heads", cmp.Or(*cmp.Or(j.KVHeads, &j.Heads), j.Heads), mostSize),
		positions: s.size("max_position_embeddings", j.Positions, mostPositions),
		epsilon:   s.positive("rms_norm_eps", j.Epsilon), tied: j.Tied, pairing: ops.PairHalves,
		qkvBiases: biases || j.Type == "qwen2", projectBias: biases, headNorms: j.Type == "qwen3",
	}
	c.headDim = s.size("head_dim", cmp.Or(j.HeadDim, int64(c.width/c.heads)), mostHeadDim)
	if j.Window != nil && (j.Type == "mistral" || j.Type != "llama" && j.UsesWindow) {
		c.window = s.size("sliding_window", *j.Window, mostPositions)
	}
	rope := *cmp.Or(j.OldRope, j.Rope, &ropeJSON{})
	if cmp.Or(rope.Partial, 1) != 1 {
		s.fail("partial_rotary_factor is %v, which the decoder does not support", rope.Partial)
	}
	c.frequencies = s.scale(ops.RotaryFrequencies(c.headDim, s.positive("rope_theta", cmp.Or(rope.Base, j.Base))), rope)
	return c
}
