package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/models"
)

// decoderFlags are what generate and chat share. Each adds --max-tokens, --temperature and --context with defaults of its own.
type decoderFlags struct {
	model   modelFlags
	options models.DecoderOptions
	request models.Request
	given   func(flag string) bool
}

func (f *decoderFlags) addTo(command *cobra.Command) {
	f.model.addTo(command)
	flags := command.Flags()
	f.given = flags.Changed
	flags.IntVar(&f.request.TopK, "top-k", 0, "draw from the `N` likeliest tokens; 0 means all (default: the model's own)")
	flags.Float32Var(&f.request.TopP, "top-p", 0, "draw from the fewest tokens that have the probability `P`; 1 means all (default: the model's own)")
	flags.Float32Var(&f.request.MinP, "min-p", 0, "draw from the tokens at least `P` times as likely as the best; 0 means all (default: the model's own)")
	flags.Float32Var(&f.request.RepetitionPenalty, "repetition-penalty", 0, "hold back the tokens so far by the factor `F`; 1 means none (default: the model's own)")
	flags.StringArrayVar(&f.request.StopStrings, "stop", nil, "end before this `TEXT`; it may be given several times")
	flags.Uint64Var(&f.request.Seed, "seed", 0, "the seed `N` of the draws")
	flags.Var(&f.options.Precision, "precision", "the `TYPE` to round to: f32; f16 for a smaller cache and the matrix units; int8 for integer products too")
	flags.BoolVar(&f.options.Preload, "preload", false, "keep the weights in pinned memory too, which is faster when they exceed the budget")
}

// settle checks the flags before a model is fetched, and tells a limit that is turned off from one that is left to the model.
func (f *decoderFlags) settle() error {
	switch q, err := f.request, f.model.check(); {
	case err != nil:
		return err
	case q.MaxTokens < 1:
		return fmt.Errorf("--max-tokens is %d, and must be at least 1", q.MaxTokens)
	case !(q.Temperature >= 0 && q.Temperature <= math.MaxFloat32):
		return fmt.Errorf("--temperature is %v, and must be finite and not negative", q.Temperature)
	case f.options.Context < 0:
		return fmt.Errorf("--context is %d, and must not be negative", f.options.Context)
	case q.TopK < 0:
		return fmt.Errorf("--top-k is %d, and must not be negative", q.TopK)
	case f.given("top-p") && !(q.TopP > 0 && q.TopP <= 1):
		return fmt.Errorf("--top-p is %v, and must be above 0 and at most 1", q.TopP)
	case !(q.MinP >= 0 && q.MinP <= 1):
		return fmt.Errorf("--min-p is %v, and must be from 0 to 1", q.MinP)
	case f.given("repetition-penalty") && !(q.RepetitionPenalty > 0):
		return fmt.Errorf("--repetition-penalty is %v, and must be above 0; 1 means none", q.RepetitionPenalty)
	}
	if f.given("top-k") && f.request.TopK == 0 {
		f.request.TopK = -1
	}
	if f.given("min-p") && f.request.MinP == 0 {
		f.request.MinP = -1
	}
	return nil
}

// noteIdleLimits tells a user whose limits narrow a draw that does not take place.
func (j *job) noteIdleLimits(f *decoderFlags, temperature float32) {
	if temperature == 0 && (f.given("top-k") || f.given("top-p") || f.given("min-p")) {
		j.note("at --temperature 0 the likeliest token is taken, so --top-k, --top-p and --min-p change nothing")
	}
}

func (j *job) withDecoder(ctx context.Context, model *modelFlags, o models.DecoderOptions, use func(*models.Decoder) error) error {
	o.Options = model.options(j)
	decoder, err := models.OpenDecoder(ctx, nil, model.name, o)
	if j.progress.clear(); err != nil {
		return err
	}
	return errors.Join(use(decoder), decoder.Close())
}

// tokenPrinter writes one text as it comes.
type tokenPrinter struct {
	to      io.Writer
	started bool
	err     error
}

func (p *tokenPrinter) print(token models.Token) bool {
	_, p.err = io.WriteString(p.to, token.Text)
	p.started = true
	return p.err == nil
}

// end ends the line, also after an error, and returns the first error in writing.
func (p *tokenPrinter) end() error {
	if p.started && p.err == nil {
		_, p.err = io.WriteString(p.to, "\n")
	}
	return p.err
}
