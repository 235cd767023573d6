package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

const settingsFile = "tokenizer_config.json"

// settings is what the files beside the vocabulary say. Its exported fields are those of tokenizer_config.json.
type settings struct {
	Class          string                 `json:"tokenizer_class"`
	MaxLength      float64                `json:"model_max_length"` // 1e30 for no limit
	OldMaxLength   float64                `json:"max_len"`
	TruncationSide string                 `json:"truncation_side"`
	Inputs         []string               `json:"model_input_names"`
	SplitSpecial   bool                   `json:"split_special_tokens"`
	Added          map[int32]settingToken `json:"added_tokens_decoder"`
	// The class decides which of these count.
	Lowercase    *bool `json:"do_lower_case"`
	StripAccents *bool `json:"strip_accents"`
	Chinese      *bool `json:"tokenize_chinese_chars"`
	PrefixSpace  *bool `json:"add_prefix_space"`
	Legacy       bool  `json:"legacy"`
	FixMistral   bool  `json:"fix_mistral_regex"`

	named          map[string]settingToken // by keys such as cls_token
	extra          []settingToken          // special tokens without a name
	oldAdded       map[string]int32        // added_tokens.json
	lowercaseFirst bool

	model struct {
		Type       string `json:"model_type"`
		Class      string `json:"tokenizer_class"`
		Vocabulary int    `json:"vocab_size"`
	}
	generation struct {
		Ends checkpoint.OneOrMore[int32] `json:"eos_token_id"`
	}
}

// settingToken is written as a string, or as an object.
type settingToken struct {
	addedToken
	Normalized *bool // by default, unless it is special
}

func (t *settingToken) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		type plain settingToken
		return json.Unmarshal(data, (*plain)(t))
	}
	return json.Unmarshal(data, &t.Content)
}

func (t *settingToken) added(id int32, special bool) addedToken {
	token := t.addedToken
	token.ID, token.Special, token.Normalized = id, special, valueOr(t.Normalized, !special)
	return token
}

func readSettings(folder string, overrides Overrides) (*settings, error) {
	s, keys := &settings{lowercaseFirst: overrides.Lowercase}, map[string]json.RawMessage{}
	read := func(name string, value any) error {
		return checkpoint.ReadOptionalJSON(filepath.Join(folder, name), value)
	}
	err := cmp.Or(read(settingsFile, &keys), read(checkpoint.ConfigFile, &s.model), read("generation_config.json", &s.generation))
	if err == nil && keys["added_tokens_decoder"] == nil { // which has replaced these two
		err = cmp.Or(read("special_tokens_map.json", &keys), read("added_tokens.json", &s.oldAdded))
	}
	if err != nil {
		return nil, err
	}
	if err := s.parse(keys, overrides.Settings); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(folder, settingsFile), err)
	}
	return s, nil
}

// parse takes sets of keys, of which the later win.
func (s *settings) parse(sets ...map[string]json.RawMessage) error {
	keys := map[string]json.RawMessage{}
	for _, set := range sets {
		maps.Copy(keys, set)
	}
	s.named = map[string]settingToken{}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		// Keys of these forms also hold other things, such as the flag add_bos_token.
		var token settingToken
		var list []settingToken
		switch {
		case strings.HasSuffix(key, "_token") && json.Unmarshal(keys[key], &token) == nil && token.Content != "":
			s.named[key] = token
		case key != "additional_special_tokens" && key != "extra_special_tokens":
		case json.Unmarshal(keys[key], &list) == nil:
			s.extra = append(s.extra, list...)
		default:
			if err := json.Unmarshal(keys[key], &s.named); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	content, err := json.Marshal(keys)
	return cmp.Or(err, checkpoint.DecodeJSON(content, s))
}

// specialTokens are those with a name and those without.
func (s *settings) specialTokens() []settingToken {
	var tokens []settingToken
	for _, key := range slices.Sorted(maps.Keys(s.named)) {
		tokens = append(tokens, s.named[key])
	}
	return append(tokens, s.extra...)
}

// addTokens joins those of tokenizer.json with those of the settings, and adds any special token that neither lists.
func (s *settings) addTokens(t *Tokenizer, ofFile []addedToken) error {
	special, isSpecial := s.specialTokens(), map[string]bool{}
	for _, token := range special {
		isSpecial[token.Content] = true
	}
	t.declaredSpecial = isSpecial

	byContent, next := map[string]addedToken{}, t.size
	add := func(token addedToken) { byContent[token.Content], next = token, max(next, int(token.ID)+1) }
	for content, id := range s.oldAdded {
		add(addedToken{ID: id, Content: content, Special: isSpecial[content], Normalized: !isSpecial[content]})
	}
	for _, token := range ofFile {
		add(token)
	}
	for _, id := range slices.Sorted(maps.Keys(s.Added)) {
		token := s.Added[id]
		add(token.added(id, token.Special))
	}
	for _, token := range special {
		if _, isAdded := byContent[token.Content]; isAdded || token.Content == "" {
			continue
		}
		if id, ok := t.ids[token.Content]; ok {
			add(token.added(id, true))
		} else if next < s.model.Vocabulary { // or the model has no embedding for it
			add(token.added(int32(next), true))
		}
	}
	return t.addTokens(slices.SortedFunc(maps.Values(byContent), func(a, b addedToken) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Content, b.Content))
	}))
}
