package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	model   modelFlags
	options models.DecoderOptions
	request models.Request
	// hasMaxTokens says that the user gave it. The default gives way to a short context.
	hasMaxTokens bool
}

func generateCommand() *cobra.Command {
	var job generateJob
	command := &cobra.Command{
		Use:     "generate --model M --prompt TEXT",
		Short:   "Continue a text with a Llama model, from a Hugging Face folder or a GGUF file",
		Example: `  scoria generate --model HuggingFaceTB/SmolLM2-135M-Instruct --prompt "The capital of France is" --budget 64MiB`,
		Args:    takesNothing,
	}
	job.model.addTo(command)
	flags := command.Flags()
	flags.StringVar(&job.request.Prompt, "prompt", "", "the `TEXT` to continue; no chat template is added")
	flags.IntVar(&job.request.MaxTokens, "max-tokens", 256, "at most `N` new tokens")
	flags.Float32Var(&job.request.Temperature, "temperature", 0, "the temperature `T` of the draws; 0 takes the likeliest")
	flags.Uint64Var(&job.request.Seed, "seed", 0, "the seed `N` of the draws")
	flags.IntVar(&job.options.Context, "context", 0, "the cache holds `N` tokens (default: enough for the prompt and the new ones)")
	flags.Var(&job.options.Precision, "precision", "the `TYPE` to round to: f32; f16 for a smaller cache and the matrix units; int8 for integer products too")
	flags.BoolVar(&job.options.Preload, "preload", false, "keep the weights in pinned memory too, which is faster when they exceed the budget")
	job.attach(command, func(ctx context.Context, _ []string) error {
		job.hasMaxTokens = flags.Changed("max-tokens")
		return job.run(ctx)
	})
	return command
}

func (j *generateJob) check() error {
	switch q := j.request; {
	case q.Prompt == "":
		return errors.New("give the text to continue with --prompt")
	case q.MaxTokens < 1:
		return fmt.Errorf("--max-tokens is %d, and must be at least 1", q.MaxTokens)
	case !(q.Temperature >= 0 && q.Temperature <= math.MaxFloat32):
		return fmt.Errorf("--temperature is %v, and must be finite and not negative", q.Temperature)
	case j.options.Context < 0:
		return fmt.Errorf("--context is %d, and must not be negative", j.options.Context)
	}
	return nil
}

func (j *generateJob) run(ctx context.Context) error {
	if err := cmp.Or(j.model.check(), j.check()); err != nil {
		return err
	}
	// A token covers at least a byte of the prompt, and a few may come before them.
	const markers = 8
	j.options.Context = cmp.Or(j.options.Context, len(j.request.Prompt)+markers+min(j.request.MaxTokens, math.MaxInt32/2))
	j.options.Options = j.model.options(j.progress)
	w := workload{run: func(device *scoria.Device) (report, error) { return j.generate(ctx, device, j.request) }}
	switch {
	case j.device.strategy.all:
		return j.compareStrategies(ctx, w)
	case j.asJSON:
		return j.perform(w)
	}
	return j.onOneDevice(func(device *scoria.Device) error { return j.stream(ctx, device) })
}

// stream prints the text as it comes, and nothing else to standard output.
func (j *generateJob) stream(ctx context.Context, device *scoria.Device) error {
	var writeErr error
	request, started := j.request, false
	request.OnToken = func(token models.Token) bool {
		_, writeErr = io.WriteString(j.stdout, token.Text)
		started = true
		return writeErr == nil
	}
	r, err := j.generate(ctx, device, request)
	if started && writeErr == nil {
		_, writeErr = io.WriteString(j.stdout, "\n")
	}
	if err := cmp.Or(err, writeErr); err != nil {
		return err
	}
	tell(j.stderr, "%d prompt tokens at %.1f a second, %d new ones at %.1f; peak %s on %s",
		r.PromptTokens, r.PromptSpeed, len(r.Tokens), r.Speed, units.Format(r.Memory.PeakDeviceBytes), r.Device)
	return nil
}

func (j *generateJob) withDecoder(ctx context.Context, device *scoria.Device, o models.DecoderOptions, use func(*models.Decoder) error) error {
	decoder, err := models.OpenDecoder(ctx, device, j.model.name, o)
	if j.progress.clear(); err != nil {
		return err
	}
	return errors.Join(use(decoder), decoder.Close())
}

func (j *generateJob) generate(ctx context.Context, device *scoria.Device, request models.Request) (r *generateReport, err error) {
	err = j.withDecoder(ctx, device, j.options, func(decoder *models.Decoder) error {
		if !j.hasMaxTokens {
			prompt, err := decoder.Tokenize(request.Prompt)
			if err != nil {
				return err
			}
			request.MaxTokens = max(min(request.MaxTokens, decoder.Info().Context-len(prompt)), 1)
		}
		start := clock.Now()
		g, err := decoder.Generate(ctx, request)
		if err == nil {
			r = newGenerateReport(newRunReport(device, start), j.model.name, g, j.options.Precision)
		}
		return err
	})
	return r, err
}

// compareStrategies first opens the model for its size, from which a chunk and a pool follow.
func (j *generateJob) compareStrategies(ctx context.Context, w workload) error {
	lazy, short := j.options, j.request
	lazy.Preparation, lazy.Preload, short.MaxTokens = pipeline.OnDemand, false, min(short.MaxTokens, 2)
	err := j.onDevice(memory.Adaptive, func(device *scoria.Device) error {
		return j.withDecoder(ctx, device, lazy, func(decoder *models.Decoder) error {
			info := decoder.Info()
			// Beside the weights and the cache: their padding, and the temporaries of a chunk.
			w.dataBytes, w.workBytes = info.WeightBytes, info.WeightBytes+info.CacheBytes+info.WeightBytes/4+16*units.MiB
			return nil
		})
	})
	if err != nil {
		return err
	}
	w.warmUp = func(device *scoria.Device) error {
		_, err := j.generate(ctx, device, short)
		return err
	}
	return j.perform(w)
}
