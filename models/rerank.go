package models

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// RerankerOptions say how a reranker is prepared.
type RerankerOptions struct {
	Options
	// Buckets are those of [EncoderOptions], for the tokens of a query and a text together.
	Buckets []Bucket
}

// Reranker reads a query together with each of some texts, and scores how well they match,
// as the CrossEncoder of sentence-transformers does. Any goroutine may use it.
type Reranker struct{ runner *textRunner }

// OpenReranker opens a BERT, RoBERTa, XLM-RoBERTa or DistilBERT classifier with one label,
// from a Hugging Face folder or a hub name. Close it before the device.
func OpenReranker(ctx context.Context, device *scoria.Device, model string, o RerankerOptions) (*Reranker, error) {
	runner, err := openTextRunner(ctx, device, model, EncoderOptions(o), readRerankerSettings)
	if err != nil {
		return nil, err
	}
	return &Reranker{runner}, nil
}

func readRerankerSettings(files *checkpoint.Checkpoint) (textSettings, error) {
	s, m, err := readTextSettings(files, rerankerKind)
	if err != nil {
		return s, err
	}
	c, sample := s.config, s.tokenizer.PairWith("a", s.config.Positions)("a")
	activation := cmp.Or(m.Activation, c.Sentence.Activation, c.OldScoreActivation, torchSigmoid)
	switch isClassifier := func(class string) bool { return strings.HasSuffix(class, "ForSequenceClassification") }; {
	case len(m.modules) > 0:
		return s, m.modules[0].unsupported(files.Path, "a reranker has only a Transformer")
	case len(c.Classes) > 0 && !slices.ContainsFunc(c.Classes, isClassifier):
		err = fmt.Errorf("architectures is %.60q, and a reranker needs a classifier's head, as BertForSequenceClassification has", c.Classes)
	case len(c.Classes) > 0 && c.labels() != 1:
		err = fmt.Errorf("the classifier has %d labels, and a reranker must have one", c.labels())
	case c.TokenTypes != 0 && slices.ContainsFunc(sample.Types, func(kind int32) bool { return kind < 0 || int(kind) >= c.TokenTypes }):
		err = fmt.Errorf("type_vocab_size is %d, but the tokenizer gives a pair the token types %v", c.TokenTypes, sample.Types)
	default:
		err = checkSupported("activation_fn", activation, headActivations)
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", filepath.Join(files.Path, checkpoint.ConfigFile), err)
	}
	names := encoderArchitectures[c.Architecture].classifier
	s.head = head{poolings: []string{"cls"}, dimensions: 1, layers: []headLayer{
		{name: names.hidden, isInNetwork: names.isInNetwork, outputs: c.Width, inputs: c.Width, hasBias: true, function: names.activation},
		{name: names.output, outputs: 1, inputs: c.Width, hasBias: true, function: headActivations[activation]},
	}}
	return s, s.checkRoom(files.Path, "two texts", s.tokenizer.PairWith("", 0)("").IDs)
}

func (r *Reranker) isOpened() bool { return r != nil && r.runner != nil }

func (r *Reranker) lifetime() *guard.Guard {
	if !r.isOpened() {
		return notOpened()
	}
	return r.runner.life
}

// RerankerInfo describes an open reranker.
type RerankerInfo struct {
	// MaxTokens is how many tokens of a query and a text count together, those around them included.
	MaxTokens int
	// WeightBytes is the size of the weights.
	WeightBytes int64
}

// Info describes the reranker.
func (r *Reranker) Info() RerankerInfo {
	if !r.isOpened() {
		return RerankerInfo{}
	}
	return RerankerInfo{r.runner.maxTokens, r.runner.weightBytes}
}

// CutTexts returns how many of the texts scored so far did not fit, with their query, in the MaxTokens of [Reranker.Info].
func (r *Reranker) CutTexts() int64 {
	if !r.isOpened() {
		return 0
	}
	return r.runner.cut.Load()
}

// Score returns a score for each text, in their order: the higher, the better it matches the query.
// If the two exceed the MaxTokens of [Reranker.Info], the longer is cut first. Invalid UTF-8 is read as U+FFFD.
func (r *Reranker) Score(ctx context.Context, query string, texts []string) ([]float32, error) {
	if err := r.lifetime().Err(); err != nil {
		return nil, err
	}
	t := r.runner
	pair := t.tokenizer.PairWith(t.defaultPrompt+query, t.maxTokens)
	rows, err := t.run(ctx, texts, func(text string) encodedText { return encodedText{Encoding: pair(text)} })
	if err != nil {
		return nil, err
	}
	return slices.Concat(rows...), nil
}

// Close frees the model and closes its files. Calls in progress end with an error before their next batch,
// and it waits for that. Closing twice is harmless.
func (r *Reranker) Close() error { return r.lifetime().Close() }
