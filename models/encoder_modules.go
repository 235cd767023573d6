package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/hub"
	"github.com/scoria-gpu/scoria/ops"
)

// sentenceModule is an entry of modules.json.
type sentenceModule struct{ Path, Type string }

// class is the same in every version of sentence-transformers, and empty for other people's code.
func (m sentenceModule) class() string {
	if !strings.HasPrefix(m.Type, "sentence_transformers.") {
		return ""
	}
	return m.Type[strings.LastIndex(m.Type, ".")+1:]
}

func (m sentenceModule) unsupported(folder, rule string) error {
	return fmt.Errorf("%s: the module %.100q is not supported: %s", filepath.Join(folder, hub.ModulesFile), m.Type, rule)
}

// moduleConfig is the config.json of a Dense or Normalize module.
type moduleConfig struct {
	Inputs     int    `json:"in_features"`
	Outputs    int    `json:"out_features"`
	Bias       bool   `json:"bias"`
	Activation string `json:"activation_function"`
	Residual   bool   `json:"use_residual"`
	From       string `json:"module_input_name"`
	To         string `json:"module_output_name"`
}

// readModules makes a head of the modules that follow the Transformer.
func readModules(folder string, modules []sentenceModule, width int) (h head, err error) {
	if len(modules) == 0 {
		return h, fmt.Errorf("%s: a Pooling module must follow the Transformer", filepath.Join(folder, hub.ModulesFile))
	}
	for i, m := range modules {
		class, path := m.class(), filepath.Join(folder, m.Path, checkpoint.ConfigFile)
		var keys map[string]json.RawMessage
		c := moduleConfig{Bias: true, Activation: torchTanh}
		switch {
		case !filepath.IsLocal(m.Path):
			return h, m.unsupported(folder, "it needs a folder of its own within the model's")
		case i == 0 && class == "Pooling":
			if err := checkpoint.ReadJSON(path, &keys); err != nil {
				return h, err
			}
			err = h.setPooling(keys, width)
		case i > 0 && class == "Normalize":
			if err := checkpoint.ReadOptionalJSON(path, &c); err != nil {
				return h, err
			}
			h.layers = append(h.layers, headLayer{function: ops.Normalize})
		case i > 0 && class == "Dense":
			if err := checkpoint.ReadJSON(path, &c); err != nil {
				return h, err
			}
			err = h.addDense(filepath.Dir(path), c)
		default:
			return h, m.unsupported(folder, "Pooling must follow the Transformer, and only Dense and Normalize may follow that")
		}
		if err := cmp.Or(c.checkNames(), err); err != nil {
			return h, fmt.Errorf("%s: %w", path, err)
		}
	}
	return h, nil
}

func (c moduleConfig) checkNames() error {
	const pooled = "sentence_embedding"
	if cmp.Or(c.From, pooled) != pooled || cmp.Or(c.To, pooled) != pooled {
		return fmt.Errorf("module_input_name (%.60q) and module_output_name (%.60q) must be %q", c.From, c.To, pooled)
	}
	return nil
}

// oldPoolingFlags are in the order in which their results are joined.
var oldPoolingFlags = [][2]string{
	{"cls_token", "cls"}, {"max_tokens", "max"}, {"mean_tokens", "mean"},
	{"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"}, {"weightedmean_tokens", "weightedmean"}, {"lasttoken", "lasttoken"},
}

// setPooling takes the modes from a name, a list of names, or the flags of older versions.
func (h *head) setPooling(config map[string]json.RawMessage, width int) error {
	if names, ok := config["pooling_mode"]; ok {
		if names[0] != '[' {
			names = fmt.Appendf(nil, "[%s]", names)
		}
		if err := json.Unmarshal(names, &h.poolings); err != nil {
			return fmt.Errorf("pooling_mode: %w", err)
		}
	} else {
		for _, flag := range oldPoolingFlags {
			if string(config["pooling_mode_"+flag[0]]) == "true" {
				h.poolings = append(h.poolings, flag[1])
			}
		}
	}
	if len(h.poolings) == 0 {
		h.poolings = []string{"mean"}
	}
	for _, name := range h.poolings {
		if err := checkSupported("pooling", name, poolings); err != nil {
			return err
		}
	}
	h.skipsPrompt, h.dimensions = string(config["include_prompt"]) == "false", len(h.poolings)*width
	return nil
}

func (h *head) addDense(folder string, c moduleConfig) error {
	switch {
	case c.Residual:
		return errors.New("use_residual is not supported")
	case c.Inputs != h.dimensions || c.Outputs < 1:
		return fmt.Errorf("in_features (%d) must be %d, and out_features (%d) above zero", c.Inputs, h.dimensions, c.Outputs)
	}
	h.dimensions = c.Outputs
	h.layers = append(h.layers, headLayer{
		folder: folder, name: "linear", outputs: c.Outputs, inputs: c.Inputs, hasBias: c.Bias, function: headActivations[c.Activation],
	})
	return checkSupported("activation_function", c.Activation, headActivations)
}
