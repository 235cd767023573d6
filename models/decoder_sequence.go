package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
)

// sequence is a request on its way.
type sequence struct {
	Request // with PromptTokens, MaxTokens and the model's defaults filled in
	isEnd   func(int32) bool
	stream  *tokenizer.Stream
	// row is its place in the caches, which held the first reused tokens of its prompt already.
	row, reused int
	// asked counts the new tokens that a run has been started for.
	asked  int
	tokens []int32
	// text is all so far, of which released bytes cannot be part of a stop string.
	text     []byte
	released int
	stop     Stop
}

func (d *Decoder) newSequence(q Request) (s *sequence, err error) {
	q = d.defaults.fillIn(q)
	if q.PromptTokens, err = d.promptOf(q); err != nil {
		return nil, err
	}
	length, vocabulary := len(q.PromptTokens), d.network.vocabulary
	room := d.options.Context - length
	unknown := slices.IndexFunc(q.PromptTokens, func(id int32) bool { return id < 0 || int(id) >= vocabulary })
	switch err := checkDraws(q); {
	case length == 0:
		return nil, errors.New("the prompt has no tokens")
	case unknown >= 0:
		return nil, fmt.Errorf("the prompt has the token %d, and the model's are 0 to %d", q.PromptTokens[unknown], vocabulary-1)
	case err != nil:
		return nil, err
	case q.MaxTokens < 0:
		return nil, fmt.Errorf("the most new tokens is %d, and must not be negative", q.MaxTokens)
	case max(q.MaxTokens, 1) > room:
		_, limit := d.network.longest()
		return nil, fmt.Errorf("a prompt of %d tokens and %d new ones exceed the context of %d (%s)", length, max(q.MaxTokens, 1), d.options.Context, limit)
	case len(q.StopStrings) > 0 && d.tokenizer == nil:
		return nil, fmt.Errorf("stop strings: %w", d.needTokenizer())
	}
	q.MaxTokens = cmp.Or(q.MaxTokens, room)
	ends := slices.Concat(q.EndTokens, d.specialAmong(q.StopStrings))
	s = &sequence{Request: q, isEnd: func(id int32) bool { return slices.Contains(ends, id) || !q.IgnoreModelEnd && d.isEnd(id) }}
	if d.tokenizer != nil {
		s.stream = d.tokenizer.NewStream(q.PromptTokens)
	}
	if len(q.Messages) > 0 {
		s.stream = d.tokenizer.NewStream(nil) // an answer is a text of its own, and starts with no space
	}
	return s, nil
}

func (d *Decoder) promptOf(q Request) ([]int32, error) {
	switch {
	case len(q.Messages) > 0 && (q.Prompt != "" || len(q.PromptTokens) > 0):
		return nil, errors.New("a request has both messages and a prompt")
	case len(q.Messages) > 0:
		return d.tokenizeChat(q.Messages)
	case len(q.PromptTokens) == 0:
		return d.tokenize(q.Prompt)
	case q.Prompt != "":
		return nil, errors.New("a request has both a prompt and tokens")
	}
	return q.PromptTokens, nil
}

// specialAmong returns the special tokens that stop strings spell. They leave no text, so only their ids can stop a sequence.
func (d *Decoder) specialAmong(texts []string) (special []int32) {
	for _, text := range texts {
		if ids := d.tokenizer.EncodeChat(text); len(ids) == 1 && d.tokenizer.IsSpecial(ids[0]) {
			special = append(special, ids[0])
		}
	}
	return special
}

func (d *Decoder) isEnd(id int32) bool {
	return slices.Contains(d.defaults.Ends, id) || d.tokenizer != nil && d.tokenizer.IsEnd(id)
}

func (s *sequence) isPenalised() bool { return s.RepetitionPenalty != 1 }

func (s *sequence) isTruncated() bool {
	return s.Temperature > 0 && (s.TopK > 0 || s.TopP > 0 && s.TopP < 1 || s.MinP > 0)
}

func (s *sequence) hasEnded() bool { return s.stop != "" }

// wantsNoRun is true also if the token that must be the last is on its way.
func (s *sequence) wantsNoRun() bool { return s.hasEnded() || s.asked == s.MaxTokens }

func (s *sequence) accept(token Token, life *guard.Guard) error {
	s.tokens = append(s.tokens, token.ID)
	if s.isEnd(token.ID) {
		s.stop = StopEndToken
	} else if len(s.tokens) == s.MaxTokens {
		s.stop = StopLength
	}
	if s.stream != nil {
		if s.text = append(s.text, s.stream.Next(token.ID)...); s.hasEnded() {
			s.text = append(s.text, s.stream.Flush()...)
		}
		token.Text = s.release()
	}
	if s.OnToken == nil {
		return nil
	}
	return life.CallBack(func() {
		if !s.OnToken(token) {
			s.stop = cmp.Or(s.stop, StopCaller)
		}
	})
}

// release ends the sequence at the first stop string, and returns the new text that cannot be the start of one.
func (s *sequence) release() string {
	held := string(s.text[s.released:])
	end := len(held)
	for _, stop := range s.StopStrings {
		if at := strings.Index(held, stop); at >= 0 {
			end, s.stop = min(end, at), StopString
		}
	}
	s.text = s.text[:s.released+end]
	for at := 0; at < end && !s.hasEnded(); at++ {
		if slices.ContainsFunc(s.StopStrings, func(stop string) bool { return strings.HasPrefix(stop, held[at:]) }) {
			end = at
		}
	}
	s.released += end
	return held[:end]
}
