package hub

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

const (
	modulesFile    = "modules.json"
	maxSuggestions = 12
)

var errLacks = errors.New("the repository has no")

// optionalFiles are the settings that tokenizers, generation and sentence-transformers read where a model has them.
var optionalFiles = []string{
	"tokenizer_config.json", "generation_config.json", "sentence_bert_config.json", "config_sentence_transformers.json",
}

// provider puts a file into a snapshot, or reports that the repository lacks it.
type provider func(name string) (exists bool, err error)

// first provides the first of some files that exists, and returns its name.
func (provide provider) first(names ...string) (string, error) {
	for _, name := range names {
		if !isPlainPath(name) {
			return "", fmt.Errorf("the file %.80q is outside the model's folder", name)
		}
		if exists, err := provide(name); exists || err != nil {
			return name, err
		}
	}
	return "", fmt.Errorf("%w %s", errLacks, strings.Join(names, " or "))
}

// gather provides the GGUF file, or without one what a model folder needs. The weights come last, being the slowest to fail.
func gather(s snapshot, gguf string, provide provider) error {
	if gguf != "" {
		_, err := provide.first(gguf)
		return err
	}
	for _, choices := range [][]string{{checkpoint.ConfigFile}, {"tokenizer.json", "vocab.txt"}} {
		if _, err := provide.first(choices...); err != nil {
			return err
		}
	}
	for _, name := range optionalFiles {
		if _, err := provide(name); err != nil {
			return err
		}
	}
	if err := gatherPooling(s, provide); err != nil {
		return err
	}
	return gatherWeights(s, provide)
}

func gatherPooling(s snapshot, provide provider) error {
	if exists, err := provide(modulesFile); !exists || err != nil {
		return err
	}
	var modules []struct{ Path, Type string }
	if err := checkpoint.ReadJSON(s.path(modulesFile), &modules); err != nil {
		return err
	}
	for _, module := range modules {
		if strings.HasSuffix(module.Type, ".Pooling") {
			if _, err := provide.first(path.Join(module.Path, checkpoint.ConfigFile)); err != nil {
				return err
			}
		}
	}
	return nil
}

func gatherWeights(s snapshot, provide provider) error {
	name, err := provide.first(checkpoint.WeightsFile, checkpoint.IndexFile)
	if err != nil || name == checkpoint.WeightsFile {
		return err
	}
	index, err := checkpoint.ReadIndex(s.path(name))
	if err != nil {
		return err
	}
	for _, shard := range index.Shards() {
		if _, err := provide.first(shard); err != nil {
			return err
		}
	}
	return nil
}

// suggestGGUF continues an error's message with the GGUF files that could have been named.
func suggestGGUF(repository string, files map[string]bool) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return path.Ext(name) != ".gguf" })
	if len(names) == 0 {
		return ""
	}
	text := fmt.Sprintf("; write %s/FILE with one of %.100q", repository, names[:min(len(names), maxSuggestions)])
	if len(names) > maxSuggestions {
		text += fmt.Sprintf(" or %d more", len(names)-maxSuggestions)
	}
	return text
}
