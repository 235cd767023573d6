package tokenizer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// addedToken is a token that is looked for in the text before the text is split into words.
type addedToken struct {
	ID         int32
	Content    string
	Special    bool // decoding leaves it out
	Normalized bool // it is looked for after normalization
	SingleWord bool `json:"single_word"`
	StripLeft  bool `json:"lstrip"`
	StripRight bool `json:"rstrip"`
}

// addedTokens lists the tokens by their first byte, longest first.
type addedTokens [256][]addedToken

// addTokens needs the normalizers to be in place.
func (t *Tokenizer) addTokens(tokens []addedToken) error {
	for _, token := range tokens {
		set := &t.rawTokens
		if token.Normalized {
			set, token.Content = &t.normalizedTokens, t.normalize(token.Content)
		}
		if err := t.define(token.ID, token.Content); err != nil {
			return err
		}
		t.special[token.ID] = token.Special
		if token.Content != "" {
			set[token.Content[0]] = append(set[token.Content[0]], token)
		}
	}
	for _, list := range slices.Concat(t.rawTokens[:], t.normalizedTokens[:]) {
		slices.SortStableFunc(list, func(a, b addedToken) int { return len(b.Content) - len(a.Content) })
	}
	return nil
}

// segment is an added token, or the text between two.
type segment struct {
	text    string
	id      int32
	isToken bool
}

func (a *addedTokens) split(text string) []segment {
	var segments []segment
	done := 0
	for next := 0; next < len(text); {
		candidates := a[text[next]]
		i := slices.IndexFunc(candidates, func(token addedToken) bool { return strings.HasPrefix(text[next:], token.Content) })
		if i < 0 {
			next++
			continue
		}
		token := candidates[i]
		start, end := next, next+len(token.Content)
		next = end
		if token.SingleWord && touchesWord(text[:start], text[end:]) {
			continue
		}
		if token.StripLeft {
			start = len(strings.TrimRightFunc(text[:start], unicode.IsSpace))
		}
		if token.StripRight {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		if done < start {
			segments = append(segments, segment{text: text[done:start]})
		}
		segments, done = append(segments, segment{id: token.ID, isToken: true}), end
	}
	if done < len(text) {
		segments = append(segments, segment{text: text[done:]})
	}
	return segments
}

// wordCharacters is what Unicode's regular expressions mean by \w.
var wordCharacters = []*unicode.RangeTable{
	unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control,
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return unicode.In(last, wordCharacters...) || unicode.In(first, wordCharacters...)
}
