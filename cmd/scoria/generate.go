package main

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/pipeline"
)

type generateJob struct {
	job
	decoderFlags
}

func generateCommand() *cobra.Command {
	var job generateJob
	command := &cobra.Command{
		Use:     "generate --model M --prompt TEXT",
		Short:   "Continue a text with a model of the Llama family, from a Hugging Face folder or a GGUF file",
		Example: `  scoria generate --model HuggingFaceTB/SmolLM2-135M-Instruct --prompt "The capital of France is" --budget 64MiB`,
		Args:    takesNothing,
	}
	job.addTo(command)
	flags := command.Flags()
	flags.StringVar(&job.request.Prompt, "prompt", "", "the `TEXT` to continue; no chat template is added")
	flags.IntVar(&job.request.MaxTokens, "max-tokens", 256, "at most `N` new tokens")
	flags.Float32Var(&job.request.Temperature, "temperature", 0, "the temperature `T` of the draws; 0 takes the likeliest")
	flags.IntVar(&job.options.Context, "context", 0, "the cache holds `N` tokens (default: enough for the prompt and the new ones)")
	job.attachShared(command, func(ctx context.Context, _ []string) error { return job.run(ctx) })
	return command
}

func (j *generateJob) run(ctx context.Context) error {
	if err := j.settle(); err != nil {
		return err
	}
	if j.request.Prompt == "" {
		return errors.New("give the text to continue with --prompt")
	}
	// A token covers at least a byte of the prompt, and a few may come before them.
	const markers = 8
	j.options.Context = cmp.Or(j.options.Context, len(j.request.Prompt)+markers+min(j.request.MaxTokens, math.MaxInt32/2))
	w := workload{run: func(*scoria.Device) (report, error) { return j.generate(ctx, j.request) }}
	switch {
	case j.device.strategy.all:
		return j.compareStrategies(ctx, w)
	case j.asJSON:
		return j.perform(w)
	}
	return j.onOneDevice(func(*scoria.Device) error { return j.stream(ctx) })
}

// stream prints the text as it comes, and nothing else to standard output.
func (j *generateJob) stream(ctx context.Context) error {
	request, out := j.request, tokenPrinter{to: j.stdout}
	request.OnToken = out.print
	r, err := j.generate(ctx, request)
	if err := cmp.Or(err, out.end()); err != nil {
		return err
	}
	tell(j.stderr, "%d prompt tokens at %.1f a second, %d new ones at %.1f; peak %s on %s",
		r.PromptTokens, r.PromptSpeed, len(r.Tokens), r.Speed, units.Format(r.Memory.PeakDeviceBytes), r.Device)
	for _, row := range r.shares() {
		tell(j.stderr, "%s", row[1])
	}
	return nil
}

// hint says where the model is meant to be used otherwise than it is.
func (j *generateJob) hint(info models.DecoderInfo) {
	if info.Chat {
		j.note("this is a chat model, and generate only continues the text; scoria chat puts a question in the model's template")
	}
	j.noteIdleLimits(&j.decoderFlags, j.request.Temperature)
	if info.Temperature > 0 && !j.given("temperature") {
		j.note("the likeliest tokens are taken; the model's own settings draw them with --temperature %v", info.Temperature)
	}
}

func (j *generateJob) generate(ctx context.Context, request models.Request) (r *generateReport, err error) {
	err = j.withDecoder(ctx, &j.model, j.options, func(decoder *models.Decoder) error {
		j.hint(decoder.Info())
		if !j.given("max-tokens") { // the default gives way to a short context
			prompt, err := decoder.Tokenize(request.Prompt)
			if err != nil {
				return err
			}
			request.MaxTokens = max(min(request.MaxTokens, decoder.Info().Context-len(prompt)), 1)
		}
		start := clock.Now()
		g, err := decoder.Generate(ctx, request)
		if err == nil {
			r = &generateReport{j.model.name, newCompletionReport(g), j.options.Precision.String(), j.runReport(start)}
		}
		return err
	})
	return r, err
}

// compareStrategies first opens the model for its size, from which a chunk and a pool follow.
func (j *generateJob) compareStrategies(ctx context.Context, w workload) error {
	model, lazy, short := j.model, j.options, j.request
	model.preparation, lazy.Preload, short.MaxTokens = pipeline.OnDemand, false, min(short.MaxTokens, 2)
	err := j.onDevice(memory.Adaptive, func(*scoria.Device) error {
		return j.withDecoder(ctx, &model, lazy, func(decoder *models.Decoder) error {
			info := decoder.Info()
			// Beside the weights and the cache: their padding, and the temporaries of a chunk.
			w.dataBytes, w.workBytes = info.WeightBytes, info.WeightBytes+info.CacheBytes+info.WeightBytes/4+16*units.MiB
			return nil
		})
	})
	if err != nil {
		return err
	}
	w.warmUp = func(*scoria.Device) error {
		_, err := j.generate(ctx, short)
		return err
	}
	return j.perform(w)
}
