package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// decoderRun is a run that has been started, and the sequences for which it chooses a token.
type decoderRun struct {
	pipeline.Pending
	sequences []*sequence
	tokens    []int32
	// peaks are each sequence's greatest logit, and logits all of them if any sequence asks.
	peaks, logits []float32
}

// scheduler serves one call of Generate.
type scheduler struct {
	*Decoder
	// inFlight are the runs that have not been waited for, the oldest first.
	inFlight []decoderRun
}

// schedule gives waiting sequences the rows of the cache that are free, and decodes until one is free again.
func (d *scheduler) schedule(ctx context.Context, waiting []*sequence, g *Generation) error {
	defer func() {
		for _, run := range d.inFlight {
			run.Discard()
		}
	}()
	var active []*sequence
	for len(waiting)+len(active) > 0 {
		start, phase, err := clock.Now(), &g.Decoding, error(nil)
		if joining := waiting[:min(len(waiting), d.options.Sequences-len(active))]; len(joining) > 0 {
			for _, s := range joining {
				for slices.ContainsFunc(active, func(other *sequence) bool { return other.row == s.row }) {
					s.row++
				}
				active = append(active, s)
			}
			waiting, phase = waiting[len(joining):], &g.Prompts
			err = d.readPrompts(ctx, joining, phase)
		} else {
			err = d.decode(ctx, active, phase)
		}
		if phase.Time += clock.Since(start); err != nil {
			return err
		}
		active = slices.DeleteFunc(active, (*sequence).hasEnded)
	}
	return nil
}

// readPrompts takes each sequence as far as its first new token.
func (d *scheduler) readPrompts(ctx context.Context, sequences []*sequence, phase *Phase) error {
	for _, s := range sequences {
		for first := 0; first < len(s.PromptTokens); first += d.options.Chunk {
			chunk := s.PromptTokens[first:min(first+d.options.Chunk, len(s.PromptTokens))]
			function, choosing := d.programs.fill, []*sequence(nil)
			if first+len(chunk) == len(s.PromptTokens) {
				function, choosing = d.programs.prompt, []*sequence{s}
			}
			var places placement
			places.add(s, first, len(chunk))
			args := append(places.args(), chunkTokens.With(chunk), chunkLast.With([]uint32{uint32(len(chunk) - 1)}))
			if err := d.launch(ctx, function, pipeline.Shape{tokensAxis: len(chunk)}, choosing, args); err != nil {
				return err
			}
			phase.Tokens += len(chunk)
		}
	}
	return d.deliver(ctx, 0)
}

// decode takes steps until one of the sequences has ended.
func (d *scheduler) decode(ctx context.Context, sequences []*sequence, phase *Phase) error {
	var latest []int32
	for _, s := range sequences {
		latest = append(latest, s.tokens[len(s.tokens)-1])
		defer func(before int) { phase.Tokens += len(s.tokens) - before }(len(s.tokens))
	}
	if err := d.programs.latest.Write(ctx, latest); err != nil {
		return err
	}
	for !slices.ContainsFunc(sequences, (*sequence).wantsNoRun) {
		var places placement
		for _, s := range sequences {
			places.add(s, len(s.PromptTokens)+s.asked-1, 1)
		}
		if err := d.launch(ctx, d.programs.step, pipeline.Shape{sequencesAxis: len(sequences)}, sequences, places.args()); err != nil {
			return err
		}
	}
	return d.deliver(ctx, 0)
}

// placement holds a run's inputs for each of its sequences.
type placement struct {
	positions, lengths, rows, seeds []uint32
	temperatures                    []float32
}

func (p *placement) add(s *sequence, position, length int) {
	p.positions, p.lengths, p.rows = append(p.positions, uint32(position)), append(p.lengths, uint32(length)), append(p.rows, uint32(s.row))
	// The upper half of the seed sends the counter far from that of any other.
	const spread = 0x9e3779b9
	p.seeds = append(p.seeds, uint32(s.Seed), uint32(s.Seed>>32)*spread+uint32(s.asked))
	// The noise must not overflow, and at this heat no logit counts any more.
	const hottest = 1e30
	p.temperatures = append(p.temperatures, min(s.Temperature, hottest))
}

func (p *placement) args() []pipeline.Arg {
	return []pipeline.Arg{
		firstPositions.With(p.positions), newLengths.With(p.lengths), cacheRows.With(p.rows),
		seeds.With(p.seeds), temperatures.With(p.temperatures),
	}
}

// launch starts a run and only then waits for the one before, so that the device never waits for the host.
// An end token therefore costs one step whose token is dropped.
func (d *scheduler) launch(ctx context.Context, f *pipeline.Function, shape pipeline.Shape, choosing []*sequence, args []pipeline.Arg) (err error) {
	if err := cmp.Or(d.life.Err(), ctx.Err()); err != nil {
		return err
	}
	run := decoderRun{sequences: choosing, tokens: make([]int32, len(choosing)), peaks: make([]float32, len(choosing))}
	if run.Pending, err = f.Start(ctx, shape, append(args, chosenTokens.Into(run.tokens), peakLogits.Into(run.peaks))...); err != nil {
		return err
	}
	for _, s := range choosing {
		if s.asked++; s.Logits && run.logits == nil {
			run.logits = make([]float32, len(choosing)*d.network.vocabulary)
		}
	}
	d.inFlight = append(d.inFlight, run)
	if run.logits == nil {
		return d.deliver(ctx, 1)
	}
	if err := d.programs.logits.Read(ctx, run.logits); err != nil {
		return err
	}
	return d.deliver(ctx, 0)
}

// deliver waits for all but the last few runs, and hands their tokens to the sequences.
func (d *scheduler) deliver(ctx context.Context, left int) error {
	for len(d.inFlight) > left {
		run := d.inFlight[0]
		if err := run.Wait(ctx); err != nil {
			return err
		}
		d.inFlight = slices.Delete(d.inFlight, 0, 1)
		for i, s := range run.sequences {
			if s.hasEnded() {
				continue
			}
			if err := cmp.Or(d.loader.runtime.SelfTest(ctx), d.checkChoice(run.tokens[i], run.peaks[i])); err != nil {
				return err
			}
			token := Token{ID: run.tokens[i]}
			if n := d.network.vocabulary; s.Logits {
				token.Logits = slices.Clip(run.logits[i*n:][:n])
			}
			if err := s.accept(token, d.life); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkChoice takes a token and the greatest logit, as the device gave them.
func (d *scheduler) checkChoice(token int32, peak float32) error {
	switch {
	case isNotFinite(peak):
		return fmt.Errorf("models: %s: a logit is %v, so a weight is not finite or an activation overflows in %v",
			d.loader.files.Path, peak, d.options.Precision)
	case token < 0 || int(token) >= d.network.vocabulary:
		return fmt.Errorf("models: %w: it chose the token %d of %d", vk.ErrWrongResults, token, d.network.vocabulary)
	}
	return nil
}
