package models

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/hub"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
)

// textSettings is all that the small files of an encoder or a reranker say.
type textSettings struct {
	config        encoderConfig
	tokenizer     *tokenizer.Tokenizer
	maxTokens     int
	prompts       map[string]string
	defaultPrompt string
	head          head
}

// sentenceKind is a class of sentence-transformers, with what its Transformer module must be set to.
type sentenceKind struct{ name, task, output, outputName string }

var (
	encoderKind  = sentenceKind{"SentenceTransformer", "feature-extraction", "last_hidden_state", "token_embeddings"}
	rerankerKind = sentenceKind{"CrossEncoder", "sequence-classification", "logits", "scores"}
)

// sentenceModel is config_sentence_transformers.json, and the modules that follow the Transformer.
type sentenceModel struct {
	Kind          string            `json:"model_type"`
	Prompts       map[string]string `json:"prompts"`
	DefaultPrompt *string           `json:"default_prompt_name"`
	Dimensions    int               `json:"truncate_dim"`
	Activation    string            `json:"activation_fn"`

	isListed bool // by a modules.json, without which sentence-transformers reads none of its files
	modules  []sentenceModule
}

func readSentenceModel(folder string, kind sentenceKind) (sentenceModel, error) {
	var modules []sentenceModule
	list, path := filepath.Join(folder, hub.ModulesFile), filepath.Join(folder, hub.SentenceModelFile)
	if err := checkpoint.ReadOptionalJSON(list, &modules); err != nil || modules == nil {
		return sentenceModel{}, err
	}
	m := sentenceModel{Kind: encoderKind.name, isListed: true}
	switch err := checkpoint.ReadOptionalJSON(path, &m); {
	case err != nil:
		return m, err
	case m.Kind != encoderKind.name && m.Kind != rerankerKind.name:
		return m, fmt.Errorf("%s: the model_type %.60q is not supported, only %q and %q", path, m.Kind, encoderKind.name, rerankerKind.name)
	case m.Kind != kind.name: // only its network is used
		return sentenceModel{}, nil
	case len(modules) == 0 || filepath.Clean(modules[0].Path) != ".":
		return m, fmt.Errorf("%s: the first module must be a Transformer in the folder itself", list)
	case modules[0].class() != "Transformer":
		return m, modules[0].unsupported(folder, "the first must be a Transformer")
	}
	m.modules = modules[1:]
	return m, nil
}

// readTextSettings leaves the head to its caller.
func readTextSettings(files *checkpoint.Checkpoint, kind sentenceKind) (s textSettings, m sentenceModel, err error) {
	if s.config, err = readEncoderConfig(files); err != nil {
		return s, m, err
	}
	folder, overrides := files.Path, tokenizer.Overrides{}
	if m, err = readSentenceModel(folder, kind); err == nil && m.isListed {
		overrides, err = readTransformerModule(folder, kind)
	}
	if err != nil {
		return s, m, err
	}
	s.prompts = map[string]string{"query": "", "document": ""}
	if maps.Copy(s.prompts, m.Prompts); m.DefaultPrompt != nil {
		var ok bool
		if s.defaultPrompt, ok = s.prompts[*m.DefaultPrompt]; !ok {
			return s, m, fmt.Errorf("%s: the default_prompt_name %.60q is not among the prompts", filepath.Join(folder, hub.SentenceModelFile), *m.DefaultPrompt)
		}
	}
	if s.tokenizer, err = tokenizer.FromFolderWith(folder, overrides); err != nil {
		return s, m, err
	}
	s.maxTokens = s.tokenizer.MaxLength(s.config.Positions - s.config.firstPosition())
	if s.tokenizer.Size() > s.config.Vocabulary {
		return s, m, fmt.Errorf("%s: the tokenizer has %d tokens, and the model only %d", folder, s.tokenizer.Size(), s.config.Vocabulary)
	}
	return s, m, nil
}

// checkRoom takes the tokens that go around an empty input.
func (s *textSettings) checkRoom(folder, input string, around []int32) error {
	switch {
	case len(around) == 0:
		return fmt.Errorf("%s: the tokenizer puts no token such as [CLS] around %s", folder, input)
	case s.maxTokens <= len(around):
		return fmt.Errorf("%s: a length of %d tokens leaves no room for text", folder, s.maxTokens)
	}
	return nil
}

func readEncoderSettings(files *checkpoint.Checkpoint) (textSettings, error) {
	s, m, err := readTextSettings(files, encoderKind)
	if err != nil {
		return s, err
	}
	s.head = head{poolings: []string{"mean"}, dimensions: s.config.Width}
	if m.isListed {
		if s.head, err = readModules(files.Path, m.modules, s.config.Width); err != nil {
			return s, err
		}
	} else if len(s.config.Classes) > 0 && strings.HasSuffix(s.config.Classes[0], "ForCausalLM") {
		s.head.poolings = []string{"lasttoken"}
	}
	if m.Dimensions > 0 {
		s.head.dimensions = min(s.head.dimensions, m.Dimensions)
	}
	return s, s.checkRoom(files.Path, "a text", s.tokenizer.Encode(""))
}

// readTransformerModule reads sentence_bert_config.json, or the first of its older names that has any setting.
func readTransformerModule(folder string, kind sentenceKind) (tokenizer.Overrides, error) {
	for _, name := range hub.TransformerModuleFiles {
		var keys map[string]json.RawMessage
		path := filepath.Join(folder, name)
		if err := checkpoint.ReadOptionalJSON(path, &keys); err != nil {
			return tokenizer.Overrides{}, err
		} else if len(keys) == 0 {
			continue
		}
		o := tokenizer.Overrides{Settings: map[string]json.RawMessage{}}
		for _, key := range slices.Sorted(maps.Keys(keys)) { // the arguments come after max_seq_length, and win
			if err := kind.applyKey(&o, key, keys[key]); err != nil {
				return o, fmt.Errorf("%s: %.60s: %w", path, key, err)
			}
		}
		return o, nil
	}
	return tokenizer.Overrides{}, nil
}

// idleArguments of transformers do not change a result that is computed in f32.
var idleArguments = []string{"trust_remote_code", "add_pooling_layer", "attn_implementation", "dtype", "torch_dtype"}

func (kind sentenceKind) applyKey(o *tokenizer.Overrides, key string, text json.RawMessage) error {
	var value any
	if err := json.Unmarshal(text, &value); err != nil || value == nil {
		return err
	}
	object, isObject := value.(map[string]any)
	supported := isObject && len(object) == 0
	switch key {
	case "max_seq_length":
		o.Settings["model_max_length"] = text
		return json.Unmarshal(text, new(float64))
	case "do_lower_case":
		return json.Unmarshal(text, &o.Lowercase)
	case "processor_kwargs", "tokenizer_args":
		return json.Unmarshal(text, &o.Settings)
	case "model_kwargs", "model_args", "config_kwargs", "config_args":
		maps.DeleteFunc(object, func(name string, _ any) bool { return slices.Contains(idleArguments, name) })
		supported = isObject && len(object) == 0
	case "transformer_task":
		supported = value == kind.task
	case "module_output_name":
		supported = value == kind.outputName
	case "modality_config":
		call, _ := object["text"].(map[string]any)
		supported = len(object) == 1 && call["method"] == "forward" && call["method_output_name"] == kind.output
	case "unpad_inputs", "backend":
		supported = true
	}
	if !supported {
		return fmt.Errorf("%.100v is not supported", fmt.Sprint(value))
	}
	return nil
}
