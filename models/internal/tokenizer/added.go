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

// addedTokens finds tokens at a cost that does not depend on how many there are.
type addedTokens struct {
	byContent     map[string]addedToken
	lengths       [256][]int // of the tokens that start with each byte, in rising order
	ignoreSpecial bool       // a special token that is written in a text stays text
}

func (a *addedTokens) add(token addedToken) {
	if _, taken := a.byContent[token.Content]; taken || token.Content == "" {
		return
	}
	if a.byContent == nil {
		a.byContent = map[string]addedToken{}
	}
	a.byContent[token.Content] = token
	lengths := &a.lengths[token.Content[0]]
	if i, found := slices.BinarySearch(*lengths, len(token.Content)); !found {
		*lengths = slices.Insert(*lengths, i, len(token.Content))
	}
}

// longestAt returns the longest token with which a text starts.
func (a *addedTokens) longestAt(text string) (addedToken, bool) {
	for _, length := range slices.Backward(a.lengths[text[0]]) {
		if length <= len(text) {
			if token, ok := a.byContent[text[:length]]; ok {
				return token, true
			}
		}
	}
	return addedToken{}, false
}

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
		set.add(token)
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
		token, found := a.longestAt(text[next:])
		if !found {
			next++
			continue
		}
		start, end := next, next+len(token.Content)
		next = end
		if token.Special && a.ignoreSpecial || token.SingleWord && touchesWord(text[:start], text[end:]) {
			continue
		}
		// Neither search goes over what is done, or a run of spaces would take quadratic time.
		if token.StripLeft && done < start {
			start = done + len(strings.TrimRightFunc(text[done:start], unicode.IsSpace))
		}
		if token.StripRight {
			end = len(text) - len(strings.TrimLeftFunc(text[max(end, done):], unicode.IsSpace))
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
