package models

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/pipeline"
)

// Request is a prompt and how to continue it.
type Request struct {
	// Prompt is taken as it is, with no chat template. Special tokens written in it are recognised.
	Prompt string
	// PromptTokens stand in place of Prompt.
	PromptTokens []int32
	// Messages also stand in place of Prompt: a conversation, which the model's chat template turns into one.
	// Whatever of its start the cache still holds from an earlier request is not computed again.
	Messages []Message
	// MaxTokens bounds the new tokens, and must fit in the context with the prompt. Zero means all that do.
	MaxTokens int
	// Temperature divides the logits before a token is drawn. Zero takes the likeliest.
	Temperature float32
	// These narrow the draw, in this order: to the TopK likeliest tokens, to the fewest that have TopP of the probability,
	// and to those that are at least MinP times as likely as the best. Zero means the model's own setting, from its
	// generation_config.json, and -1 means no limit.
	TopK       int
	TopP, MinP float32
	// RepetitionPenalty divides the positive logits of the tokens so far, the prompt's included, and multiplies their
	// negative ones. It holds at any temperature. Zero means the model's own, and 1 none.
	RepetitionPenalty float32
	// Seed decides the draws, whatever else decodes beside this request.
	Seed uint64
	// EndTokens end the sequence, as the model's own do unless IgnoreModelEnd is set.
	EndTokens      []int32
	IgnoreModelEnd bool
	// StopStrings end the sequence once its text has one of them, which is left out with all that follows.
	// If they are nil, they are the model's own, unless IgnoreModelEnd is set.
	StopStrings []string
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
	// Text that may be the start of a stop string comes with a later token.
	Text string
	// Logits are those that it was chosen from, before any penalty, if they were asked for.
	Logits []float32
}

// Stop says why a sequence ended.
type Stop string

// The reasons. That of a sequence which an error cut short is empty.
const (
	StopEndToken Stop = "end_token"
	StopLength   Stop = "length" // MaxTokens, or the context is full
	StopCaller   Stop = "caller" // OnToken returned false
	StopString   Stop = "stop_string"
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
	// Prompts counts the prompts' tokens that were computed, and its time ends with the first new token of each. Decoding has the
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
	err := (&scheduler{Decoder: d}).schedule(ctx, sequences, g)
	if err != nil && (!errors.Is(err, ctx.Err()) || errors.Is(err, pipeline.ErrPartlyRun)) {
		clear(d.cached) // a run that fails partway may leave anything there
	}
	return err
}
