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

// The files of sentence-transformers.
const (
	ModulesFile       = "modules.json"
	SentenceModelFile = "config_sentence_transformers.json"
)

// TransformerModuleFiles are the names that one file has had, in the order in which sentence-transformers tries them.
var TransformerModuleFiles = []string{
	"sentence_bert_config.json", "sentence_roberta_config.json", "sentence_distilbert_config.json", "sentence_camembert_config.json",
	"sentence_albert_config.json", "sentence_xlm-roberta_config.json", "sentence_xlnet_config.json",
}

const maxSuggestions = 12

var errLacks = errors.New("the repository has no")

// provider puts a file into a snapshot, or reports that the repository lacks it.
type provider func(name string) (exists bool, err error)

// gatherer provides files until one fails, and keeps that error.
type gatherer struct {
	snapshot
	provide provider
	// trusts says that the hub is out of reach. A minor file of which the cache knows nothing then counts as absent.
	trusts bool
	err    error
}

// optional provides the first of some files that exists, and returns its name, or none.
func (g *gatherer) optional(names ...string) string {
	for _, name := range names {
		if g.err == nil && !isPlainPath(name) {
			g.err = fmt.Errorf("the file %.80q is outside the model's folder", name)
		}
		if g.err != nil {
			break
		}
		var exists bool
		if exists, g.err = g.provide(name); exists && g.err == nil {
			return name
		}
	}
	return ""
}

func (g *gatherer) required(names ...string) string {
	// Any of them serves, so the cache need not know of the others.
	if i := slices.IndexFunc(names, g.has); g.trusts && i >= 0 {
		names = names[i:]
	}
	name := g.optional(names...)
	if name == "" && g.err == nil {
		g.err = fmt.Errorf("%w %s", errLacks, strings.Join(names, " or "))
	}
	return name
}

// minor provides files that few models have and that other tools may not ask for, and whose absence is seldom silent.
func (g *gatherer) minor(names ...string) {
	for _, name := range names {
		if !g.trusts || g.has(name) {
			g.optional(name)
		}
	}
}

// gather provides the GGUF file, or without one what a model folder needs.
func (g *gatherer) gather(gguf string, o Options) error {
	if gguf != "" {
		g.required(gguf)
		return g.err
	}
	g.required(checkpoint.ConfigFile)
	g.required("tokenizer.json", "vocab.txt")
	g.optional("tokenizer_config.json")
	g.minor("special_tokens_map.json", "added_tokens.json", checkpoint.AdapterFile)
	var moduleWeights []string
	if o.Use == Sentences {
		moduleWeights = g.sentenceFiles()
	} else {
		g.optional("generation_config.json")
		g.minor("chat_template.jinja")
	}
	if g.err == nil && o.Accept != nil {
		g.err = o.Accept(g.folder())
	}
	for _, name := range moduleWeights {
		g.required(name)
	}
	g.weights()
	return g.err
}

// sentenceFiles returns the weights that the modules need.
func (g *gatherer) sentenceFiles() (weights []string) {
	if g.optional(ModulesFile) == "" {
		return nil
	}
	var modules []struct{ Path, Type string }
	g.err = checkpoint.ReadJSON(g.path(ModulesFile), &modules)
	g.optional(SentenceModelFile)
	g.optional(TransformerModuleFiles...)
	for _, module := range modules {
		switch config := path.Join(module.Path, checkpoint.ConfigFile); path.Ext(module.Type) {
		case ".Pooling":
			g.required(config)
		case ".Dense":
			g.required(config)
			weights = append(weights, path.Join(module.Path, checkpoint.WeightsFile))
		case ".Normalize":
			g.minor(config)
		}
	}
	return weights
}

func (g *gatherer) weights() {
	if g.required(checkpoint.WeightsFile, checkpoint.IndexFile) != checkpoint.IndexFile {
		return
	}
	var index checkpoint.Index
	index, g.err = checkpoint.ReadIndex(g.path(checkpoint.IndexFile))
	for _, shard := range index.Shards() {
		g.required(shard)
	}
}

// listing is the files of a commit.
type listing map[string]bool

func (l listing) withExtension(extension string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(name string) bool { return path.Ext(name) != extension })
}

// isOnlyONNX reports whether that is the one form of the weights for which Scoria has a use.
func (l listing) isOnlyONNX() bool {
	return len(l.withExtension(".onnx")) > 0 && len(l.withExtension(".safetensors"))+len(l.withExtension(".gguf")) == 0
}

// suggestGGUF continues an error's message with the GGUF files that could have been named.
func (l listing) suggestGGUF(repository string) string {
	names := l.withExtension(".gguf")
	if len(names) == 0 {
		return ""
	}
	text := fmt.Sprintf("; write %s/FILE with one of %.100q", repository, names[:min(len(names), maxSuggestions)])
	if len(names) > maxSuggestions {
		text += fmt.Sprintf(" or %d more", len(names)-maxSuggestions)
	}
	return text
}
