// Package tokenizer turns text into a model's tokens and back, as Hugging Face's tokenizers library does. It covers
// BERT's WordPiece, byte-level BPE (GPT-2, SmolLM2, Llama 3, Qwen), SentencePiece BPE with byte fallback (Llama 2, Mistral)
// and Unigram (XLM-RoBERTa). Any other component of a tokenizer is an error that names it.
//
// It differs from that library on letters and digits newer than Go's Unicode tables, on a few rare marks whose
// category Unicode has changed, and on byte-fallback tokens that spell invalid UTF-8, of which it keeps the valid part.
//
// Two pure-Go modules were considered. github.com/sugarme/tokenizer 0.3.0 gives wrong tokens for accents and Hangul with
// all-MiniLM-L6-v2, and for tabs and special tokens with SmolLM2. github.com/gomlx/go-huggingface needs a newer Go.
package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNone is the error for a model that comes without a tokenizer.
var ErrNone = errors.New("the model has no tokenizer")

const (
	// maxID is far above any real vocabulary, and keeps sizes within 32 bits.
	maxID = 1 << 24
	// maxTokenSize bounds the search at each place in a text. Real tokens have up to a few hundred bytes.
	maxTokenSize = 1 << 12
)

// Tokenizer is safe for concurrent use.
type Tokenizer struct {
	ids     map[string]int32 // the model's own vocabulary
	texts   map[int32]string // with the added tokens
	special map[int32]bool
	// declaredSpecial are the special tokens that the settings name, which may be fewer.
	declaredSpecial map[string]bool
	size            int

	// The stages of encoding, in order.
	rawTokens        addedTokens
	normalizers      []normalizer
	normalizedTokens addedTokens
	splitters        []splitter
	appendWord       func(ids []int32, word string) []int32
	prefix, suffix   []int32
	pair             template // nil if there is none
	givesTypes       bool     // the model is told the types of a pair's tokens

	decoders []decoder

	ends         []int32
	maxLength    int
	truncateLeft bool
}

// Size returns one more than the largest token. A model must have at least so many embeddings.
func (t *Tokenizer) Size() int { return t.size }

// IsEnd reports whether a token ends generation.
func (t *Tokenizer) IsEnd(id int32) bool { return slices.Contains(t.ends, id) }

// MaxLength returns how many tokens sentence-transformers keeps of a text, for a model with so many positions.
func (t *Tokenizer) MaxLength(positions int) int {
	if t.maxLength > 0 {
		return min(t.maxLength, positions)
	}
	return positions
}

// Encode returns the tokens of a text, within those that the model expects around it, such as [CLS] and [SEP].
// Special tokens written in the text are recognised. Invalid UTF-8 is read as U+FFFD.
func (t *Tokenizer) Encode(text string) []int32 {
	return slices.Concat(t.prefix, t.encodeBare(text), t.suffix)
}

func (t *Tokenizer) encodeBare(text string) []int32 {
	var ids []int32
	for i, raw := range t.rawTokens.split(strings.ToValidUTF8(text, replacement)) {
		if raw.isToken {
			ids = append(ids, raw.id)
			continue
		}
		for j, part := range t.normalizedTokens.split(t.normalize(raw.text)) {
			if part.isToken {
				ids = append(ids, part.id)
				continue
			}
			for _, word := range splitAll(t.splitters, part.text, i == 0 && j == 0) {
				ids = t.appendWord(ids, word)
			}
		}
	}
	return ids
}

func newTokenizer(vocabulary map[string]int32) (*Tokenizer, error) {
	if len(vocabulary) == 0 {
		return nil, errors.New("the vocabulary is empty")
	}
	t := &Tokenizer{ids: vocabulary, texts: make(map[int32]string, len(vocabulary)), special: map[int32]bool{}}
	for text, id := range vocabulary {
		if err := t.define(id, text); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Tokenizer) define(id int32, text string) error {
	if id < 0 || id >= maxID {
		return fmt.Errorf("the token %.40q has the impossible id %d", text, id)
	}
	if len(text) > maxTokenSize {
		return fmt.Errorf("the token %.40q has %d bytes, over the limit of %d", text, len(text), maxTokenSize)
	}
	t.texts[id] = text
	t.size = max(t.size, int(id)+1)
	return nil
}

func unsupported(component, name string) error {
	return fmt.Errorf("the %s %.60q is not supported", component, name)
}
