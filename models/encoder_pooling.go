package models

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// poolers reduce x [texts, tokens, width] over the tokens at which mask [texts, tokens, 1] is one.
var poolers = map[string]func(r *pipeline.Recorder, x, mask ops.Tensor) ops.Tensor{
	"cls": func(_ *pipeline.Recorder, x, _ ops.Tensor) ops.Tensor {
		return x.Slice(1, 0, 1).Reshape(x.Shape()[0], -1)
	},
	"max": func(r *pipeline.Recorder, x, mask ops.Tensor) ops.Tensor {
		return ops.Max(r, ops.Select(r, mask, x, ops.Full(r, ops.F32, math.Inf(-1))), 1)
	},
	"mean": func(r *pipeline.Recorder, x, mask ops.Tensor) ops.Tensor {
		weights := ops.Cast(r, mask, ops.F32)
		return ops.Div(r, ops.Sum(r, ops.Mul(r, x, weights), 1), ops.Sum(r, weights, 1))
	},
}

// sentenceModules is what sentence-transformers does before and after the network.
type sentenceModules struct {
	prompt     string
	modes      []string // of poolers, whose results are joined
	normalizes bool
	dimensions int
}

// readSentenceModules gives a plain transformers folder mean pooling, as sentence-transformers does.
func readSentenceModules(folder string, width int) (sentenceModules, error) {
	var modules []struct{ Path, Type string }
	path := filepath.Join(folder, "modules.json")
	if err := checkpoint.ReadJSON(path, &modules); errors.Is(err, fs.ErrNotExist) {
		return sentenceModules{modes: []string{"mean"}, dimensions: width}, nil
	} else if err != nil {
		return sentenceModules{}, err
	}
	order := []string{".Transformer", ".Pooling", ".Normalize"}
	for i, m := range modules {
		if i >= len(order) || !strings.HasPrefix(m.Type, "sentence_transformers.") || !strings.HasSuffix(m.Type, order[i]) {
			return sentenceModules{}, fmt.Errorf("%s: module %d, %.100q, is not supported, only Transformer, Pooling and Normalize in that order", path, i, m.Type)
		}
	}
	if len(modules) < 2 || filepath.Clean(modules[0].Path) != "." || !filepath.IsLocal(modules[1].Path) {
		return sentenceModules{}, fmt.Errorf("%s: there must be a Transformer module in the folder itself, and a Pooling module within it", path)
	}

	var settings struct {
		Prompts       map[string]string `json:"prompts"`
		DefaultPrompt string            `json:"default_prompt_name"`
		Dimensions    int               `json:"truncate_dim"`
	}
	if err := checkpoint.ReadJSON(filepath.Join(folder, "config_sentence_transformers.json"), &settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sentenceModules{}, err
	}
	s := sentenceModules{prompt: settings.Prompts[settings.DefaultPrompt], normalizes: len(modules) == len(order)}
	var pooling map[string]json.RawMessage
	path = filepath.Join(folder, modules[1].Path, checkpoint.ConfigFile)
	if err := checkpoint.ReadJSON(path, &pooling); err != nil {
		return s, err
	}
	if err := s.setPooling(pooling); err != nil {
		return s, fmt.Errorf("%s: %w", path, err)
	}
	if s.dimensions = len(s.modes) * width; settings.Dimensions > 0 {
		s.dimensions = min(s.dimensions, settings.Dimensions)
	}
	return s, nil
}

// setPooling takes the modes from a name, a list of names, or the flags of older versions.
func (s *sentenceModules) setPooling(config map[string]json.RawMessage) error {
	if names, ok := config["pooling_mode"]; ok {
		if names[0] != '[' {
			names = fmt.Appendf(nil, "[%s]", names)
		}
		if err := json.Unmarshal(names, &s.modes); err != nil {
			return fmt.Errorf("pooling_mode: %w", err)
		}
	} else {
		for _, flag := range []string{"cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"} {
			if string(config["pooling_mode_"+flag]) == "true" {
				s.modes = append(s.modes, strings.TrimSuffix(strings.TrimSuffix(flag, "_token"), "_tokens"))
			}
		}
	}
	if len(s.modes) == 0 {
		s.modes = []string{"mean"}
	}
	for _, mode := range s.modes {
		if err := checkSupported("pooling", mode, poolers); err != nil {
			return err
		}
	}
	if s.prompt != "" && string(config["include_prompt"]) == "false" {
		return errors.New("include_prompt: pooling that leaves out the default prompt is not supported")
	}
	return nil
}

// record takes x [texts, tokens, width] and mask [texts, tokens], and returns [texts, dimensions].
func (s *sentenceModules) record(r *pipeline.Recorder, x, mask ops.Tensor) ops.Tensor {
	var parts []ops.Tensor
	for _, mode := range s.modes {
		parts = append(parts, poolers[mode](r, x, mask.Reshape(mask.Shape()[0], -1, 1)))
	}
	pooled := ops.Concat(r, 1, parts...)
	if s.normalizes {
		pooled = ops.Normalize(r, pooled)
	}
	return pooled.Slice(1, 0, s.dimensions)
}
