package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

const (
	bertContinuation = "##"
	bertUnknown      = "[UNK]"
	bertMaxRunes     = 100
)

// settings is what the files beside the vocabulary say.
type settings struct {
	tokenizer struct {
		MaxLength      float64              `json:"model_max_length"` // 1e30 for no limit
		TruncationSide string               `json:"truncation_side"`
		End            tokenText            `json:"eos_token"`
		Lowercase      *bool                `json:"do_lower_case"` // this and the rest count for vocab.txt only
		StripAccents   *bool                `json:"strip_accents"`
		Chinese        *bool                `json:"tokenize_chinese_chars"`
		Unknown        tokenText            `json:"unk_token"`
		Cls            tokenText            `json:"cls_token"`
		Sep            tokenText            `json:"sep_token"`
		Pad            tokenText            `json:"pad_token"`
		Mask           tokenText            `json:"mask_token"`
		Added          map[int32]addedToken `json:"added_tokens_decoder"`
	}
	sentence struct {
		MaxLength float64 `json:"max_seq_length"`
		Lowercase bool    `json:"do_lower_case"`
	}
	generation struct {
		Ends idList `json:"eos_token_id"`
	}
}

// tokenText is written as a string, or as an object with a content.
type tokenText string

func (t *tokenText) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &struct{ Content *string }{(*string)(t)})
	}
	return json.Unmarshal(data, (*string)(t))
}

// idList is written as a list, or as one number.
type idList []int32

func (l *idList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]int32)(l))
}

// FromFolder reads the tokenizer of a Hugging Face folder: tokenizer.json or else BERT's vocab.txt, and where they
// are there, tokenizer_config.json, sentence_bert_config.json and generation_config.json.
func FromFolder(folder string) (*Tokenizer, error) {
	var s settings
	for name, value := range map[string]any{
		"tokenizer_config.json": &s.tokenizer, "sentence_bert_config.json": &s.sentence, "generation_config.json": &s.generation,
	} {
		if err := checkpoint.ReadJSON(filepath.Join(folder, name), value); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	var normalizers []normalizer
	if s.sentence.Lowercase {
		normalizers = append(normalizers, lowercase)
	}
	path, build := filepath.Join(folder, "tokenizer.json"), fromJSON
	content, err := checkpoint.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		path, build = filepath.Join(folder, "vocab.txt"), s.fromVocabulary
		content, err = checkpoint.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w: there is neither tokenizer.json nor vocab.txt", folder, ErrNone)
	} else if err != nil {
		return nil, err
	}
	t, err := build(content, normalizers)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t.maxLength = int(min(cmp.Or(s.sentence.MaxLength, s.tokenizer.MaxLength), maxID))
	t.truncateLeft = s.tokenizer.TruncationSide == "left"
	if t.ends = s.generation.Ends; t.ends == nil {
		t.ends = t.find(s.tokenizer.End)
	}
	return t, nil
}

// find returns the tokens, added or not, that have a text.
func (t *Tokenizer) find(text tokenText) []int32 {
	var ids []int32
	for id, candidate := range t.texts {
		if candidate == string(text) && text != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// fromVocabulary builds BERT's tokenizer from one token a line.
func (s *settings) fromVocabulary(content []byte, normalizers []normalizer) (*Tokenizer, error) {
	ids, id := map[string]int32{}, int32(0)
	for line := range strings.Lines(string(content)) {
		ids[strings.TrimRightFunc(line, unicode.IsSpace)] = id
		id++
	}
	t, err := newTokenizer(ids)
	if err != nil {
		return nil, err
	}
	c := s.tokenizer
	unknown, cls, sep := cmp.Or(c.Unknown, bertUnknown), cmp.Or(c.Cls, "[CLS]"), cmp.Or(c.Sep, "[SEP]")
	model, err := newWordPiece(ids, bertContinuation, string(unknown), bertMaxRunes)
	if err != nil {
		return nil, err
	}
	t.normalizers = append(normalizers, bertNormalizers(true, valueOr(c.Chinese, true), valueOr(c.Lowercase, true), c.StripAccents)...)
	t.splitters, t.appendWord, t.decoders = bertSplitters, model.appendWord, wordPieceDecoders(bertContinuation, true)
	if t.prefix, t.suffix = t.find(cls), t.find(sep); t.prefix == nil || t.suffix == nil {
		return nil, fmt.Errorf("the tokens %.40q and %.40q are not both in the vocabulary", cls, sep)
	}

	added := map[int32]addedToken{}
	for _, text := range []tokenText{unknown, cls, sep, cmp.Or(c.Pad, "[PAD]"), cmp.Or(c.Mask, "[MASK]")} {
		if id, ok := ids[string(text)]; ok {
			added[id] = addedToken{ID: id, Content: string(text), Special: true}
		}
	}
	for id, token := range c.Added {
		token.ID = id
		added[id] = token
	}
	return t, t.addTokens(slices.Collect(maps.Values(added)))
}
