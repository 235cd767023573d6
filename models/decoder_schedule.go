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
	// parts are the network's run, and then that which chooses its tokens again, if there is one.
	parts     []pipeline.Pending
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
			for _, part := range run.parts {
				part.Discard()
			}
		}
	}()
	var active []*sequence
	for len(waiting)+len(active) > 0 {
		start, phase, err := clock.Now(), &g.Decoding, error(nil)
		if joining := waiting[:min(len(waiting), d.options.Sequences-len(active))]; len(joining) > 0 {
			for _, s := range joining {
				d.cached.lend(s, active)
				active = append(active, s)
			}
			waiting, phase = waiting[len(joining):], &g.Prompts
			err = d.readPrompts(ctx, joining, phase)
		} else {
			err = d.decode(ctx, active, phase)
		}
		phase.Time += clock.Since(start)
		for _, s := range active {
			if s.hasEnded() || err != nil {
				d.cached.takeBack(s)
			}
		}
		if err != nil {
			return err
		}
		active = slices.DeleteFunc(active, (*sequence).hasEnded)
	}
	return nil
}

// readPrompts takes each sequence as far as its first new token.
func (d *scheduler) readPrompts(ctx context.Context, sequences []*sequence, phase *Phase) error {
	for _, s := range sequences {
		if err := d.programs.markSeen(ctx, s); err != nil {
			return err
		}
		for first := s.reused; first < len(s.PromptTokens); first += d.options.Chunk {
			chunk := s.PromptTokens[first:min(first+d.options.Chunk, len(s.PromptTokens))]
			function, choosing := d.programs.fill, []*sequence(nil)
			if first+len(chunk) == len(s.PromptTokens) {
				function, choosing = d.programs.prompt, []*sequence{s}
			}
			var places placement
			places.add(s, first, len(chunk))
			args := append(places.args(), chunkTokens.With(chunk), chunkLast.With([]uint32{uint32(len(chunk) - 1)}))
			if err := d.launch(ctx, function, tokensAxis, len(chunk), choosing, args); err != nil {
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
		return d.programs.blame(d.programs.stage, err)
	}
	for !slices.ContainsFunc(sequences, (*sequence).wantsNoRun) {
		var places placement
		for _, s := range sequences {
			places.add(s, len(s.PromptTokens)+s.asked-1, 1)
		}
		if err := d.launch(ctx, d.programs.step, sequencesAxis, len(sequences), sequences, places.args()); err != nil {
			return err
		}
	}
	return d.deliver(ctx, 0)
}

// placement says where each of a run's sequences is.
type placement struct{ positions, lengths, rows []uint32 }

func (p *placement) add(s *sequence, position, length int) {
	p.positions, p.lengths, p.rows = append(p.positions, uint32(position)), append(p.lengths, uint32(length)), append(p.rows, uint32(s.row))
}

func (p *placement) args() []pipeline.Arg {
	return []pipeline.Arg{firstPositions.With(p.positions), newLengths.With(p.lengths), cacheRows.With(p.rows)}
}

// launch takes so many tokens along an axis through the network, of which f is the last stage. It starts that and only then
// waits for the run before, so that the device never waits for the host. An end token therefore costs one step whose token is dropped.
func (d *scheduler) launch(ctx context.Context, f *pipeline.Function, axis string, tokens int, choosing []*sequence, args []pipeline.Arg) error {
	if err := cmp.Or(d.life.Err(), ctx.Err()); err != nil {
		return err
	}
	activations, err := d.runEarlierStages(ctx, axis, tokens, args)
	if err != nil {
		return err
	}
	args = slices.Concat(args, drawArgs(choosing))
	run := decoderRun{sequences: choosing, tokens: make([]int32, len(choosing)), peaks: make([]float32, len(choosing))}
	redraw, chosen := d.programs.redrawFor(choosing), run.tokens
	if redraw != nil {
		chosen = make([]int32, len(choosing))
	}
	for _, s := range choosing {
		if s.asked++; s.Logits && run.logits == nil {
			run.logits = make([]float32, len(choosing)*d.network.vocabulary)
		}
	}
	for _, s := range d.programs.stages() {
		d.programs.crew.Count(s.member, int64(tokens)*int64(s.end-s.first))
	}
	d.inFlight = append(d.inFlight, run)
	err = d.start(ctx, f, pipeline.Shape{axis: tokens}, args, activationsIn.With(activations), chosenTokens.Into(chosen), peakLogits.Into(run.peaks))
	if err == nil && redraw != nil {
		err = d.start(ctx, redraw, pipeline.Shape{sequencesAxis: len(choosing)}, args, append(d.programs.redrawArgs(choosing), chosenTokens.Into(run.tokens))...)
	}
	if err == nil && run.logits != nil {
		err = d.programs.logits.Read(ctx, run.logits)
	}
	switch {
	case err != nil:
		return d.programs.blame(d.programs.stage, err)
	case run.logits != nil:
		return d.deliver(ctx, 0)
	}
	return d.deliver(ctx, 1)
}

// start adds a part to the latest run.
func (d *scheduler) start(ctx context.Context, f *pipeline.Function, shape pipeline.Shape, args []pipeline.Arg, more ...pipeline.Arg) error {
	part, err := f.Start(ctx, shape, slices.Concat(args, more)...)
	if run := &d.inFlight[len(d.inFlight)-1]; err == nil {
		run.parts = append(run.parts, part)
	}
	return err
}

// runEarlierStages returns the activations that the last stage starts from, which on one device are none.
func (d *scheduler) runEarlierStages(ctx context.Context, axis string, tokens int, args []pipeline.Arg) (activations []float32, err error) {
	for _, s := range d.programs.before {
		f, next := s.prompt, make([]float32, tokens*d.network.width)
		if axis == sequencesAxis {
			f = s.step
		}
		if err := f.Run(ctx, pipeline.Shape{axis: tokens}, append(slices.Clip(args), activationsIn.With(activations), activationsOut.Into(next))...); err != nil {
			return nil, d.programs.blame(s, err)
		}
		activations = next
	}
	return activations, nil
}

// deliver waits for all but the last few runs, and hands their tokens to the sequences.
func (d *scheduler) deliver(ctx context.Context, left int) error {
	for len(d.inFlight) > left {
		run := d.inFlight[0]
		for _, part := range run.parts {
			if err := part.Wait(ctx); err != nil {
				return d.programs.blame(d.programs.stage, err)
			}
		}
		d.inFlight = slices.Delete(d.inFlight, 0, 1)
		for i, s := range run.sequences {
			if s.hasEnded() {
				continue
			}
			if err := cmp.Or(d.selfTest(ctx), d.checkChoice(run.tokens[i], run.peaks[i])); err != nil {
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

func (d *scheduler) selfTest(ctx context.Context) (err error) {
	for _, s := range d.programs.stages() {
		err = cmp.Or(err, d.programs.blame(s, s.device.Runtime().SelfTest(ctx)))
	}
	return err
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
