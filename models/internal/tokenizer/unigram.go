package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// unknownPenalty is how far below the rarest token SentencePiece scores a character that has none.
const unknownPenalty = 10

// unigram covers a word with the tokens whose scores have the largest sum.
type unigram struct {
	ids          map[string]int32
	scores       []float64
	longest      int // the bytes of the longest token, past which no search goes
	unknown      int32
	unknownScore float64
	byteFallback bool
}

// scoredToken is written as ["text", score].
type scoredToken struct {
	text  string
	score float64
}

func (t *scoredToken) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[2]any{&t.text, &t.score})
}

func (m jsonModel) buildUnigram() (*Tokenizer, error) {
	var tokens []scoredToken
	if err := json.Unmarshal(m.Vocab, &tokens); err != nil {
		return nil, fmt.Errorf("the vocabulary is damaged: %w", err)
	}
	u := &unigram{ids: make(map[string]int32, len(tokens)), unknown: valueOr(m.UnknownID, none), byteFallback: m.ByteFallback}
	for id, token := range tokens {
		u.ids[token.text], u.scores, u.longest = int32(id), append(u.scores, token.score), max(u.longest, len(token.text))
	}
	t, err := newTokenizer(u.ids)
	if err != nil {
		return nil, err
	}
	if u.unknown < 0 || int(u.unknown) >= len(tokens) {
		return nil, errors.New("the Unigram model's unk_id names no token")
	}
	u.unknownScore, t.appendWord = slices.Min(u.scores)-unknownPenalty, u.appendWord
	return t, nil
}

// step is the last token of the best way to cover a word up to some byte.
type step struct {
	score       float64
	id          int32
	start       int
	isReachable bool
}

func (u *unigram) bestSteps(word string) []step {
	best := make([]step, len(word)+1)
	offer := func(start, end int, id int32, score float64) {
		if score += best[start].score; !best[end].isReachable || score > best[end].score {
			best[end] = step{score, id, start, true}
		}
	}
	for start, r := range word {
		next := start + utf8.RuneLen(r)
		if _, ok := u.ids[word[start:next]]; !ok {
			offer(start, next, u.unknown, u.unknownScore)
		}
		for end := next; end <= min(len(word), start+u.longest); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			if id, ok := u.ids[word[start:end]]; ok {
				offer(start, end, id, u.scores[id])
			}
		}
	}
	return best
}

func (u *unigram) appendWord(ids []int32, word string) []int32 {
	best, before := u.bestSteps(word), len(ids)
	for end := len(word); end > 0; {
		id, start := best[end].id, best[end].start
		for id == u.unknown && start > 0 && best[start].id == u.unknown { // a run of them is one token
			start = best[start].start
		}
		tokens := []int32{id}
		if _, isToken := u.ids[word[start:end]]; !isToken && u.byteFallback {
			if bytes := byteTokens(u.ids, word[start:end]); bytes != nil {
				tokens = bytes
			}
		}
		slices.Reverse(tokens)
		ids, end = append(ids, tokens...), start
	}
	slices.Reverse(ids[before:])
	return ids
}
