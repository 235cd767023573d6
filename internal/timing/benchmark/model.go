package benchmark

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/vk"
)

// Model times a decoder, which needs no tokenizer, on a prompt of random tokens and on generation
// from one token. It uses fewer tokens on a software driver, or if the model's context is short.
func Model(ctx context.Context, device *scoria.Device, path string, o models.DecoderOptions) (results []Result, err error) {
	prompt, generated := 512, 128
	if device.Info().Type == vk.Software {
		prompt, generated = 32, 8
	}
	o.Context = prompt + 1
	decoder, err := models.OpenDecoder(ctx, device, path, o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, decoder.Close()) }()
	info := decoder.Info()
	if info.Context < 2 {
		return nil, fmt.Errorf("%s: a context of %d tokens is too short to time", path, info.Context)
	}
	prompt, generated = min(prompt, info.Context-1), min(generated, info.Context-1)
	tokens := make([]int32, prompt)
	for i := range tokens {
		tokens[i] = int32(scramble(uint64(i)) % uint64(info.Vocabulary))
	}
	for _, phase := range []struct {
		name    string
		tokens  int
		request models.Request
	}{
		{"prompt", prompt, models.Request{PromptTokens: tokens, MaxTokens: 1, IgnoreModelEnd: true}},
		// Each new token takes one step, the first that of the prompt.
		{"generation", generated, models.Request{PromptTokens: tokens[:1], MaxTokens: generated, IgnoreModelEnd: true}},
	} {
		seconds, err := timeRequest(ctx, decoder, stopwatch.For(device.Info()), phase.request)
		if err != nil {
			return nil, err
		}
		problem := Problem{
			Name: phase.name, Family: "model", Operation: phase.name, Type: o.Precision.String(),
			Shape: map[string]int{"tokens": phase.tokens}, Size: fmt.Sprint(phase.tokens), WeightBytes: info.WeightBytes,
		}
		results = append(results, Result{Problem: problem, Seconds: seconds, Bound: Tokens, Rate: float64(phase.tokens) / seconds})
	}
	return results, nil
}

// timeRequest has no reference for the tokens, but they must be as many as were asked for, and the same each time.
func timeRequest(ctx context.Context, decoder *models.Decoder, watch stopwatch.Watch, request models.Request) (float64, error) {
	var first []int32
	samples, err := watch.Time(ctx, func() error {
		g, err := decoder.Generate(ctx, request)
		if err != nil {
			return err
		}
		tokens := g.Completions[0].Tokens
		if first == nil {
			first = tokens
		}
		if len(tokens) != request.MaxTokens || !slices.Equal(tokens, first) {
			return fmt.Errorf("%w: a request for %d tokens gave %v, and at first %v", vk.ErrWrongResults, request.MaxTokens, tokens, first)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return samples.Median(), nil
}
