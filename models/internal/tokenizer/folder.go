package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// Overrides are what sentence-transformers changes of a folder's tokenizer.
type Overrides struct {
	// Settings replace those of tokenizer_config.json.
	Settings map[string]json.RawMessage
	// Lowercase comes before the tokenizer's own normalizers.
	Lowercase bool
}

// FromFolder reads the tokenizer of a Hugging Face folder as transformers 5 does: the vocabulary from tokenizer.json
// or else BERT's vocab.txt, and the rest from there too, unless the settings name a class that has its own.
func FromFolder(folder string) (*Tokenizer, error) { return FromFolderWith(folder, Overrides{}) }

// FromFolderWith is [FromFolder] with some settings changed.
func FromFolderWith(folder string, overrides Overrides) (*Tokenizer, error) {
	s, err := readSettings(folder, overrides)
	if err != nil {
		return nil, err
	}
	path, build := filepath.Join(folder, "tokenizer.json"), s.fromJSON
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
	t, err := build(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (s *settings) fromJSON(content []byte) (*Tokenizer, error) {
	var file jsonFile
	if err := checkpoint.DecodeJSON(content, &file); err != nil {
		return nil, err
	}
	return s.build(&file, s.className(&file))
}

// fromVocabulary builds BERT's tokenizer from one token a line.
func (s *settings) fromVocabulary(content []byte) (*Tokenizer, error) {
	file := jsonFile{Model: jsonModel{Type: "WordPiece", ids: map[string]int32{}}}
	id := int32(0)
	for line := range strings.Lines(string(content)) {
		file.Model.ids[strings.TrimRightFunc(line, unicode.IsSpace)] = id
		id++
	}
	name := s.className(&file)
	if c, known := classes[name]; known && c.rebuild == nil {
		name = "BertTokenizer"
	}
	return s.build(&file, name)
}

func (s *settings) build(file *jsonFile, className string) (*Tokenizer, error) {
	c, err := s.applyClass(file, className)
	if err != nil {
		return nil, err
	}
	if s.lowercaseFirst {
		file.Normalizer = slices.Insert(file.Normalizer, 0, &component{Type: "Lowercase"})
	}
	t, err := file.build()
	if err != nil {
		return nil, err
	}
	if err := s.addTokens(t, file.AddedTokens); err != nil {
		return nil, err
	}
	if c.around != nil {
		if err := c.around(t, s); err != nil {
			return nil, err
		}
	}
	if s.SplitSpecial {
		t.rawTokens.ignoreSpecial, t.normalizedTokens.ignoreSpecial = true, true
	}
	if t.givesTypes = c.givesTypes; s.Inputs != nil {
		t.givesTypes = slices.Contains(s.Inputs, "token_type_ids")
	}
	t.maxLength = int(min(cmp.Or(s.MaxLength, s.OldMaxLength), maxID))
	t.truncateLeft = strings.EqualFold(cmp.Or(s.TruncationSide, file.Truncation.Direction), "left")
	if t.ends = s.generation.Ends; t.ends == nil {
		t.ends = t.find(s.named["eos_token"].Content)
	}
	return t, t.checkTemplate()
}

// find returns the tokens, added or not, that have a text.
func (t *Tokenizer) find(text string) []int32 {
	var ids []int32
	for id, candidate := range t.texts {
		if candidate == text && text != "" {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
