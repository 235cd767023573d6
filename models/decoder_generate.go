package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
)

// Request is a prompt and how to continue it.
type Request struct {
	// Prompt is taken as it is, with no chat template. Special tokens written in it are recognised.
	Prompt string
	// PromptTokens stand in place of Prompt.
	PromptTokens []int32
	// MaxTokens bounds the new tokens, and must fit in the context with the prompt. Zero means all that do.
	MaxTokens int
	// Temperature divides the logits before a token is drawn. Zero takes the likeliest.
	Temperature float32
	// Seed decides the draws, whatever else decodes beside this request.
	Seed uint64
	// EndTokens end the sequence, as the model's own do unless IgnoreModelEnd is set.
	EndTokens      []int32
	IgnoreModelEnd bool
	// OnToken, if not nil, gets each token as it comes, on the goroutine of Generate, and returns whether to go on.
	// It may call Close, but not this decoder's Generate, which would wait for its turn until its context ended.
	OnToken func(Token) bool
	// Logits gives OnToken the logits too, for which each step must wait for the host.
	Logits bool
}

// Token is one step of a sequence.
type Token struct {
	ID int32
	// Text is what the token completes: valid UTF-8, and empty for a special token or in the middle of a character.
	Text string
	// Logits are those that it was chosen from, if they were asked for.
	Logits []float32
}

// Stop says why a sequence ended.
type Stop string

// The reasons. That of a sequence which an error cut short is empty.
const (
	StopEndToken Stop = "end_token"
	StopLength   Stop = "length" // MaxTokens, or the context is full
	StopCaller   Stop = "caller" // OnToken returned false
)

// Completion is what followed a prompt.
type Completion struct {
	// Tokens include the one that ended the sequence. Text is empty if the model has no tokenizer.
	Tokens []int32
	Text   string
	Stop   Stop
}

// Phase is how many tokens a part of the work took, over all sequences, and in what time.
type Phase struct {
	Tokens int
	Time   time.Duration
}

// TokensPerSecond is zero for a phase with no tokens.
func (p Phase) TokensPerSecond() float64 {
	return float64(p.Tokens) / max(p.Time, time.Nanosecond).Seconds()
}

// Generation is the result of Generate.
type Generation struct {
	// Completions are in the order of the requests.
	Completions []Completion
	// Prompts counts the prompts' tokens, and its time ends with the first new token of each. Decoding has the
	// tokens after those. Both include any programs made and weights loaded meanwhile, and the time in OnToken.
	Prompts, Decoding Phase
}

// Generate continues any number of prompts. As many as the decoder has sequences decode together, and the next
// takes the place of one that ends. Requests are checked before any starts. With a later error, such as that
// of ctx, it also returns what there is so far, and the decoder remains usable.
func (d *Decoder) Generate(ctx context.Context, requests ...Request) (Generation, error) {
	if err := d.lifetime().Err(); err != nil {
		return Generation{}, err
	}
	var sequences []*sequence
	for i, request := range requests {
		s, err := d.newSequence(request)
		if err != nil && len(requests) > 1 {
			err = fmt.Errorf("request %d: %w", i, err)
		}
		if err != nil {
			return Generation{}, named(err)
		}
		sequences = append(sequences, s)
	}
	var g Generation
	err := d.inTurn(ctx, sequences, &g)
	for _, s := range sequences {
		g.Completions = append(g.Completions, Completion{Tokens: s.tokens, Text: string(s.text), Stop: s.stop})
	}
	return g, err
}

func (d *Decoder) inTurn(ctx context.Context, sequences []*sequence, g *Generation) error {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := d.life.Enter(); err != nil {
		return err
	}
	defer func() { _ = d.life.Leave() }()
	return (&scheduler{Decoder: d}).schedule(ctx, sequences, g)
}

// sequence is a request on its way.
type sequence struct {
	Request // with PromptTokens and MaxTokens filled in
	isEnd   func(int32) bool
	stream  *tokenizer.Stream
	row     int // in the caches
	// asked counts the new tokens that a run has been started for.
	asked  int
	tokens []int32
	text   []byte
	stop   Stop
}

func (d *Decoder) newSequence(q Request) (s *sequence, err error) {
	if len(q.PromptTokens) == 0 {
		if q.PromptTokens, err = d.tokenize(q.Prompt); err != nil {
			return nil, err
		}
	} else if q.Prompt != "" {
		return nil, errors.New("a request has both a prompt and tokens")
	}
	length, vocabulary := len(q.PromptTokens), d.network.vocabulary
	room := d.options.Context - length
	unknown := slices.IndexFunc(q.PromptTokens, func(id int32) bool { return id < 0 || int(id) >= vocabulary })
	switch {
	case length == 0:
		return nil, errors.New("the prompt has no tokens")
	case unknown >= 0:
		return nil, fmt.Errorf("the prompt has the token %d, and the model's are 0 to %d", q.PromptTokens[unknown], vocabulary-1)
	case !(q.Temperature >= 0 && q.Temperature <= math.MaxFloat32):
		return nil, fmt.Errorf("the temperature is %v, and must be finite and not negative", q.Temperature)
	case q.MaxTokens < 0:
		return nil, fmt.Errorf("the most new tokens is %d, and must not be negative", q.MaxTokens)
	case max(q.MaxTokens, 1) > room:
		return nil, fmt.Errorf("a prompt of %d tokens and %d new ones exceed the context of %d (the model allows %d)",
			length, max(q.MaxTokens, 1), d.options.Context, d.network.positions)
	}
	q.MaxTokens = cmp.Or(q.MaxTokens, room)
	s = &sequence{Request: q, isEnd: func(id int32) bool {
		return slices.Contains(q.EndTokens, id) || !q.IgnoreModelEnd && d.isEnd(id)
	}}
	if d.tokenizer != nil {
		s.stream = d.tokenizer.NewStream(q.PromptTokens)
	}
	return s, nil
}

func (d *Decoder) isEnd(id int32) bool {
	return slices.Contains(d.network.ends, id) || d.tokenizer != nil && d.tokenizer.IsEnd(id)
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
		if token.Text = s.stream.Next(token.ID); s.hasEnded() {
			token.Text += s.stream.Flush()
		}
		s.text = append(s.text, token.Text...)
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
