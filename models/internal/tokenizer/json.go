package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// jsonFile is tokenizer.json. Of its truncation and padding only the side that is cut counts: transformers sets the rest for each call.
type jsonFile struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    stage
	PreTokenizer  stage `json:"pre_tokenizer"`
	Model         jsonModel
	PostProcessor stage `json:"post_processor"`
	Decoder       stage
	Truncation    struct{ Direction string }
}

type jsonModel struct {
	Type         string
	Vocab        json.RawMessage // its form depends on the type
	Merges       []mergePair
	Unknown      *string `json:"unk_token"`
	Continuation *string `json:"continuing_subword_prefix"`
	EndOfWord    string  `json:"end_of_word_suffix"`
	MaxRunes     *int    `json:"max_input_chars_per_word"`
	Dropout      float64
	FuseUnknown  bool   `json:"fuse_unk"`
	ByteFallback bool   `json:"byte_fallback"`
	IgnoreMerges bool   `json:"ignore_merges"`
	UnknownID    *int32 `json:"unk_id"`

	ids map[string]int32 // instead of Vocab, from vocab.txt
}

// UnmarshalJSON takes both "a b" and ["a", "b"].
func (m *mergePair) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[2]string)(m))
	}
	var text string
	err := json.Unmarshal(data, &text)
	*m = parseMerge(text)
	return err
}

// build leaves out the added tokens, which the settings may change.
func (file *jsonFile) build() (*Tokenizer, error) {
	if err := cmp.Or(checkGrowth(file.Normalizer, file.PreTokenizer), checkGrowth(file.Decoder)); err != nil {
		return nil, err
	}
	t, err := file.Model.build()
	if err != nil {
		return nil, err
	}
	return t, errors.Join(
		addEach(file.Normalizer, t.addNormalizer),
		addEach(file.PreTokenizer, t.addSplitter),
		addEach(file.PostProcessor, t.addTemplate),
		t.addDecoders(file.Decoder),
	)
}

// kind is the type, which old files leave to be told from the fields.
func (m jsonModel) kind() string {
	switch {
	case m.Type != "":
		return m.Type
	case m.Merges != nil:
		return "BPE"
	case m.MaxRunes != nil:
		return "WordPiece"
	case len(m.Vocab) > 0 && m.Vocab[0] == '[':
		return "Unigram"
	}
	return "of no type"
}

func (m jsonModel) build() (*Tokenizer, error) {
	kind := m.kind()
	if kind == "Unigram" {
		return m.buildUnigram()
	} else if kind != "BPE" && kind != "WordPiece" {
		return nil, unsupported("model", kind)
	}
	ids := m.ids
	if ids == nil {
		if err := json.Unmarshal(m.Vocab, &ids); err != nil {
			return nil, fmt.Errorf("the vocabulary is damaged: %w", err)
		}
	}
	t, err := newTokenizer(ids)
	if err != nil {
		return nil, err
	}
	if kind == "WordPiece" {
		model, err := newWordPiece(ids, valueOr(m.Continuation, bertContinuation), valueOr(m.Unknown, bertUnknown), valueOr(m.MaxRunes, bertMaxRunes))
		t.appendWord = model.appendWord
		return t, err
	}
	model, err := m.bpe(ids)
	t.appendWord = model.appendWord
	return t, err
}

func (m jsonModel) bpe(ids map[string]int32) (_ *bpe, err error) {
	switch {
	case m.Dropout != 0:
		return nil, unsupported("BPE option", "dropout")
	case valueOr(m.Continuation, "") != "":
		return nil, unsupported("BPE option", "continuing_subword_prefix")
	case m.EndOfWord != "":
		return nil, unsupported("BPE option", "end_of_word_suffix")
	}
	model := newBPE(ids)
	model.fuseUnknown, model.byteFallback, model.wholeWords = m.FuseUnknown, m.ByteFallback, m.IgnoreMerges
	if m.Unknown != nil {
		if model.unknown, err = unknownID(ids, *m.Unknown); err != nil {
			return nil, err
		}
	}
	return model, model.addMerges(m.Merges)
}
