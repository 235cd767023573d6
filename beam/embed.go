package scoriabeam

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"
)

func init() {
	beam.RegisterDoFn(countText)
	beam.RegisterDoFn(&groupTextsFn{})
	beam.RegisterDoFn(&embedFn{})
}

// Text is a text to embed. The ID is yours, and passes to its [Vector].
type Text struct{ ID, Text string }

// Vector is an embedding, or a query for [Nearest].
type Vector struct {
	ID     string
	Values []float32
}

// EmbedOptions set up [Embed]. The zero value gives the defaults.
type EmbedOptions struct {
	Worker Worker
	// PromptName names one of the model's prompts, such as "query", to put before each text. Without it, the model's default applies.
	PromptName string
	// BatchTexts is about how many texts go to the encoder at once. The default is 1,024.
	BatchTexts int
}

// Embed turns a bounded collection of [Text] into one of [Vector]. The model is a hub name or
// a folder that every worker has, as for models.OpenEncoder, and each worker opens it once.
func Embed(s beam.Scope, texts beam.PCollection, model string, o EmbedOptions) (beam.PCollection, error) {
	return transform(s, "Embed", func(s beam.Scope) (none beam.PCollection, err error) {
		switch err := cmp.Or(checkElements[Text](texts, "texts"), o.Worker.check()); {
		case err != nil:
			return none, err
		case model == "":
			return none, errors.New("the model has no name")
		case o.BatchTexts < 0:
			return none, errors.New("the size of a batch is negative")
		}
		count := stats.Sum(s, beam.ParDo(s, countText, texts))
		keyed := beam.ParDo(s, &groupTextsFn{cmp.Or(o.BatchTexts, 1024)}, texts, beam.SideInput{Input: count})
		return beam.ParDo(s, &embedFn{o.Worker, model, o.PromptName}, beam.GroupByKey(s, keyed)), nil
	})
}

func countText(Text) int64 { return 1 }

// groupTextsFn makes groups from the texts alone. A vector's last bits depend
// on the texts that are embedded beside it, so batching by bundle would let a retry change them.
type groupTextsFn struct{ Group int }

func (f *groupTextsFn) ProcessElement(text Text, count int64) (int64, Text) {
	groups := (count-1)/int64(f.Group) + 1
	hash := sha256.Sum256([]byte(text.ID + text.Text))
	return int64(binary.LittleEndian.Uint64(hash[:])>>1) % groups, text
}

type embedFn struct {
	Worker        Worker
	Model, Prompt string
}

func (f *embedFn) ProcessElement(ctx context.Context, _ int64, next func(*Text) bool, emit func(Vector)) error {
	group := slices.SortedFunc(values(next), func(a, b Text) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Text, b.Text)) })
	texts := make([]string, len(group))
	for i, text := range group {
		texts[i] = text.Text
	}
	var vectors [][]float32
	err := f.Worker.do(ctx, func(h *holdings) error {
		encoder, err := h.encoder(ctx, f.Model)
		switch {
		case err != nil:
		case f.Prompt == "":
			vectors, err = encoder.Embed(ctx, texts)
		default:
			vectors, err = encoder.EmbedAs(ctx, f.Prompt, texts)
		}
		return err
	})
	for i, vector := range vectors {
		emit(Vector{group[i].ID, vector})
	}
	return err
}
