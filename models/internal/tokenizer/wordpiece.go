package tokenizer

import (
	"fmt"
	"unicode/utf8"
)

const (
	bertContinuation = "##"
	bertUnknown      = "[UNK]"
	bertMaxRunes     = 100
)

// wordPiece covers a word with the longest tokens, from the left.
type wordPiece struct {
	ids          map[string]int32
	continuation string // starts every token but a word's first
	unknown      int32
	maxRunes     int
	longest      int // the bytes of the longest token, past which no search goes
}

func newWordPiece(ids map[string]int32, continuation, unknown string, maxRunes int) (wordPiece, error) {
	id, err := unknownID(ids, unknown)
	longest := 0
	for text := range ids {
		longest = max(longest, len(text))
	}
	return wordPiece{ids, continuation, id, maxRunes, longest}, err
}

func unknownID(ids map[string]int32, unknown string) (int32, error) {
	id, ok := ids[unknown]
	if !ok {
		return 0, fmt.Errorf("the unknown token %.40q is not in the vocabulary", unknown)
	}
	return id, nil
}

func (w wordPiece) appendWord(ids []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > w.maxRunes {
		return append(ids, w.unknown)
	}
	before := len(ids)
	for prefix := ""; word != ""; prefix = w.continuation {
		id, size := w.longestToken(prefix, word)
		if size == 0 {
			return append(ids[:before], w.unknown)
		}
		ids, word = append(ids, id), word[size:]
	}
	return ids
}

func (w wordPiece) longestToken(prefix, word string) (id int32, size int) {
	most := min(len(word), w.longest)
	text := prefix + word[:most]
	for size := most; size > 0; size-- {
		if id, ok := w.ids[text[:len(prefix)+size]]; ok && (size == len(word) || utf8.RuneStart(word[size])) {
			return id, size
		}
	}
	return 0, 0
}
