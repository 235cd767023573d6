package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

const (
	generationFile = "generation_config.json"
	// The bounds of a repetition penalty are far from any in use, and keep a logit finite.
	leastPenalty, mostPenalty = 1e-6, 1e6
)

// generationDefaults are how a model's folder says to choose its tokens.
type generationDefaults struct {
	Samples           bool                         `json:"do_sample"`
	Temperature       *float32                     `json:"temperature"`
	TopK              *int                         `json:"top_k"`
	TopP              *float32                     `json:"top_p"`
	MinP              float32                      `json:"min_p"`
	RepetitionPenalty float32                      `json:"repetition_penalty"`
	StopStrings       checkpoint.OneOrMore[string] `json:"stop_strings"`
	Ends              checkpoint.OneOrMore[int32]  `json:"eos_token_id"`
}

// unsupportedGeneration lists the settings with which transformers chooses other tokens, and their values that change nothing.
var unsupportedGeneration = map[string][]any{
	"num_beams": {1.0}, "penalty_alpha": {0.0}, "dola_layers": nil, "guidance_scale": {1.0}, "token_healing": {false}, "watermarking_config": nil,
	"typical_p": {1.0}, "epsilon_cutoff": {0.0}, "eta_cutoff": {0.0}, "top_h": nil,
	"no_repeat_ngram_size": {0.0}, "encoder_no_repeat_ngram_size": {0.0}, "encoder_repetition_penalty": {1.0},
	"min_length": {0.0, 1.0}, "min_new_tokens": {0.0}, "exponential_decay_length_penalty": nil,
	"bad_words_ids": {[]any{}}, "suppress_tokens": {[]any{}}, "begin_suppress_tokens": {[]any{}}, "sequence_bias": {[]any{}},
	"force_words_ids": nil, "forced_bos_token_id": nil, "forced_eos_token_id": nil,
}

// readGenerationDefaults reads generation_config.json, or as transformers does, config.json in a folder without one.
func readGenerationDefaults(folder string) (g generationDefaults, err error) {
	var own, config json.RawMessage
	path := filepath.Join(folder, generationFile)
	if err := checkpoint.ReadJSON(filepath.Join(folder, checkpoint.ConfigFile), &config); err != nil {
		return g, err
	}
	if err := checkpoint.ReadJSON(path, &own); errors.Is(err, fs.ErrNotExist) {
		path, own = filepath.Join(folder, checkpoint.ConfigFile), config
	} else if err != nil {
		return g, err
	}
	s := configReader{err: json.Unmarshal(own, &g)}
	if s.err == nil {
		if s.refuse(own, unsupportedGeneration); s.err != nil {
			s.err = fmt.Errorf("%w; remove it from a copy of the folder to do without it", s.err)
		}
	}
	if g.Ends == nil {
		var fallback struct {
			Ends checkpoint.OneOrMore[int32] `json:"eos_token_id"`
		}
		s.err = cmp.Or(s.err, json.Unmarshal(config, &fallback))
		g.Ends = fallback.Ends
	}
	if err := cmp.Or(s.err, checkDraws(g.fillIn(Request{Temperature: g.temperature()}))); err != nil {
		return g, fmt.Errorf("%s: %w", path, err)
	}
	return g, nil
}

func (g generationDefaults) temperature() float32 {
	if !g.Samples {
		return 0
	}
	return *cmp.Or(g.Temperature, new(float32(1)))
}

// topK has the default of transformers for a model that asks for draws.
func (g generationDefaults) topK() int {
	if g.TopK == nil && g.Samples {
		return 50
	}
	return *cmp.Or(g.TopK, new(0))
}

// topP keeps a setting of zero, which leaves only the likeliest token, from passing for none.
func (g generationDefaults) topP() float32 {
	if g.TopP == nil {
		return 0
	}
	return cmp.Or(*g.TopP, 1e-30)
}

// fillIn gives a request the model's settings for those that it leaves at zero.
func (g generationDefaults) fillIn(q Request) Request {
	q.TopK, q.TopP, q.MinP = cmp.Or(q.TopK, g.topK()), cmp.Or(q.TopP, g.topP()), cmp.Or(q.MinP, g.MinP)
	q.RepetitionPenalty = cmp.Or(q.RepetitionPenalty, g.RepetitionPenalty, 1)
	if q.StopStrings == nil && !q.IgnoreModelEnd {
		q.StopStrings = g.StopStrings
	}
	return q
}

// checkDraws checks how a request, filled in, chooses its tokens.
func checkDraws(q Request) error {
	isShare := func(p float32) bool { return p == -1 || p >= 0 && p <= 1 }
	switch {
	case !(q.Temperature >= 0 && q.Temperature <= math.MaxFloat32):
		return fmt.Errorf("the temperature is %v, and must be finite and not negative", q.Temperature)
	case q.TopK < -1:
		return fmt.Errorf("top-k is %d, and must be a number of tokens, or -1 for no limit", q.TopK)
	case !isShare(q.TopP):
		return fmt.Errorf("top-p is %v, and must be from 0 to 1, or -1 for no limit", q.TopP)
	case !isShare(q.MinP):
		return fmt.Errorf("min-p is %v, and must be from 0 to 1, or -1 for no limit", q.MinP)
	case !(q.RepetitionPenalty >= leastPenalty && q.RepetitionPenalty <= mostPenalty):
		return fmt.Errorf("the repetition penalty is %v, and must be from %g to %g; 1 is none", q.RepetitionPenalty, leastPenalty, mostPenalty)
	}
	if i := slices.IndexFunc(q.StopStrings, func(text string) bool { return text == "" || !utf8.ValidString(text) }); i >= 0 {
		return fmt.Errorf("the stop string %.40q must be UTF-8, and not empty", q.StopStrings[i])
	}
	return nil
}
