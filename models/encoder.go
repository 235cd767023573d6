package models

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/pipeline"
)

// EncoderOptions say how an encoder is prepared.
type EncoderOptions struct {
	Options
	// Buckets are the shapes that get a program. A text that is longer than all of them is recorded
	// anew each time. The default covers every length, with batches that suit the device.
	Buckets []Bucket
}

// Encoder turns texts into vectors, as sentence-transformers does. Any goroutine may use it.
type Encoder struct {
	runner    *textRunner
	dropsHead bool
}

// OpenEncoder opens a BERT, RoBERTa, XLM-RoBERTa or DistilBERT model from a Hugging Face folder or a hub name.
// Close it before the device.
func OpenEncoder(ctx context.Context, device *scoria.Device, model string, o EncoderOptions) (*Encoder, error) {
	runner, err := openTextRunner(ctx, device, model, o, readEncoderSettings)
	if err != nil {
		return nil, err
	}
	return &Encoder{runner, slices.ContainsFunc(runner.loader.files.Names(), func(name string) bool {
		return strings.HasPrefix(name, "classifier.") || strings.HasPrefix(name, "qa_outputs.")
	})}, nil
}

func (e *Encoder) isOpened() bool { return e != nil && e.runner != nil }

func (e *Encoder) lifetime() *guard.Guard {
	if !e.isOpened() {
		return notOpened()
	}
	return e.runner.life
}

// EncoderInfo describes an open encoder.
type EncoderInfo struct {
	// Dimensions is the length of each vector, and MaxTokens how many tokens of a text count, those around it included.
	Dimensions, MaxTokens int
	// WeightBytes is the size of the weights.
	WeightBytes int64
	// DropsHead says that the model is a classifier, such as a reranker, whose head the encoder leaves out.
	// Its vectors were not trained for search.
	DropsHead bool
}

// Info describes the encoder.
func (e *Encoder) Info() EncoderInfo {
	if !e.isOpened() {
		return EncoderInfo{}
	}
	return EncoderInfo{e.runner.head.dimensions, e.runner.maxTokens, e.runner.weightBytes, e.dropsHead}
}

// Counters say how the batches so far were run, on all devices together.
func (e *Encoder) Counters() (sum pipeline.Counters) {
	if !e.isOpened() {
		return sum
	}
	for _, f := range e.runner.functions() {
		c := f.Counters()
		sum = pipeline.Counters{
			Replayed: sum.Replayed + c.Replayed, EagerOutside: sum.EagerOutside + c.EagerOutside, EagerUnseen: sum.EagerUnseen + c.EagerUnseen,
			EagerRejected: sum.EagerRejected + c.EagerRejected, Captured: sum.Captured + c.Captured, Evicted: sum.Evicted + c.Evicted,
			Rejected: sum.Rejected + c.Rejected, Programs: sum.Programs + c.Programs, Bytes: sum.Bytes + c.Bytes,
		}
	}
	return sum
}

// CutTexts returns how many of the texts embedded so far were cut to the MaxTokens of [Encoder.Info].
func (e *Encoder) CutTexts() int64 {
	if !e.isOpened() {
		return 0
	}
	return e.runner.cut.Load()
}

// CountTokens returns the tokens of an uncut text, with the default prompt and those that go around it.
// [Encoder.Embed] cuts a text if that is more than the MaxTokens of [Encoder.Info].
func (e *Encoder) CountTokens(text string) (int, error) {
	if err := e.lifetime().Err(); err != nil {
		return 0, err
	}
	return len(e.runner.tokenizer.Encode(e.runner.defaultPrompt + text)), nil
}

// Embed returns a vector for each text, in their order, with the model's default prompt if it has one.
// A text is cut to the MaxTokens of [Encoder.Info], and invalid UTF-8 is read as U+FFFD.
// Texts of like length run together, so one call with many is the fastest.
func (e *Encoder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if err := e.lifetime().Err(); err != nil {
		return nil, err
	}
	return e.embed(ctx, e.runner.defaultPrompt, texts)
}

// EmbedAs is [Encoder.Embed] with one of the model's named prompts before each text. Every model has "query" and
// "document", which are empty unless it defines them. Any other name that it lacks is an error that lists its own.
func (e *Encoder) EmbedAs(ctx context.Context, promptName string, texts []string) ([][]float32, error) {
	if err := e.lifetime().Err(); err != nil {
		return nil, err
	}
	prompt, ok := e.runner.prompts[promptName]
	if !ok {
		return nil, fmt.Errorf("models: the model has no prompt named %.60q, only %.60q", promptName, slices.Sorted(maps.Keys(e.runner.prompts)))
	}
	return e.embed(ctx, prompt, texts)
}

func (e *Encoder) embed(ctx context.Context, prompt string, texts []string) ([][]float32, error) {
	t, unpooled := e.runner, 0
	if prompt != "" && t.head.skipsPrompt {
		unpooled = t.tokenizer.PromptLength(prompt, t.maxTokens)
	}
	return t.run(ctx, texts, func(text string) encodedText {
		return encodedText{t.tokenizer.EncodeTruncated(prompt+text, t.maxTokens), unpooled}
	})
}

// Close frees the model and closes its files. Calls in progress end with an error before their next batch,
// and it waits for that. Closing twice is harmless.
func (e *Encoder) Close() error { return e.lifetime().Close() }
