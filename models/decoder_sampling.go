package models

import (
	"context"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// How each sequence's token is chosen.
var (
	temperatures = pipeline.NewInput[float32]("temperatures")
	seeds        = pipeline.NewInput[uint32]("seeds")
	// Each is a pair: what multiplies a negative logit, and a positive one.
	penalties = pipeline.NewInput[float32]("penalties")
	// The limits of top-k, top-p and min-p.
	lastRanks    = pipeline.NewInput[uint32]("last ranks")
	mostMasses   = pipeline.NewInput[float32]("most masses")
	leastWeights = pipeline.NewInput[float32]("least weights")
	chosenTokens = pipeline.NewOutput[int32]("chosen tokens")
	// A token is chosen even from logits that are not finite. The greatest of them shows that.
	peakLogits = pipeline.NewOutput[float32]("greatest logits")
)

// choose draws the next tokens, and keeps the logits on the device in case they are asked for or drawn from again.
func (p *decoderPrograms) choose(r *pipeline.Recorder, sequences int, logits ops.Tensor) {
	kept := p.keptLogits(sequences)
	logits.Into(r, kept)
	p.draw(r, kept, declareFloats(r, temperatures, sequences), sequences)
	ops.Copy(r, ops.NewTensor(peakLogits.Declare(r, sequences), ops.F32, sequences), ops.Max(r, kept, 1))
}

func (p *decoderPrograms) keptLogits(sequences int) ops.Tensor {
	return ops.NewTensor(p.logits.Slice(0, sequences*p.network.vocabulary), ops.F32, sequences, p.network.vocabulary)
}

func (p *decoderPrograms) draw(r *pipeline.Recorder, logits, heat ops.Tensor, sequences int) {
	latest := p.latest.Slice(0, sequences)
	ops.Sample(r, logits, heat, declareWords(r, seeds, sequences, 2)).Into(r, latest)
	r.Copy(chosenTokens.Declare(r, sequences), latest)
}

// redrawFor returns the function that chooses the tokens of some sequences again, or nil if none needs that.
// These are programs of their own so that a plain draw pays for no sort, and the network is recorded only once.
func (p *decoderPrograms) redrawFor(sequences []*sequence) *pipeline.Function {
	switch {
	case slices.ContainsFunc(sequences, (*sequence).isTruncated):
		return p.truncate
	case slices.ContainsFunc(sequences, (*sequence).isPenalised):
		return p.penalise
	}
	return nil
}

func (p *decoderPrograms) recordPenalised(r *pipeline.Recorder, sequences int) {
	p.redraw(r, sequences, func(logits, _ ops.Tensor) ops.Tensor { return logits })
}

func (p *decoderPrograms) recordTruncated(r *pipeline.Recorder, sequences int) {
	p.redraw(r, sequences, func(logits, heat ops.Tensor) ops.Tensor {
		floor := leastAllowed(r, logits, heat.Reshape(sequences, 1), sequences, p.network.vocabulary)
		return ops.Select(r, ops.GreaterEqual(r, logits, floor), logits, ops.Full(r, ops.F32, math.Inf(-1)))
	})
}

// redraw penalises the kept logits, narrows them, draws, and marks the new tokens as seen.
func (p *decoderPrograms) redraw(r *pipeline.Recorder, sequences int, narrow func(logits, heat ops.Tensor) ops.Tensor) {
	logits, heat := p.keptLogits(sequences), declareFloats(r, temperatures, sequences)
	seen := ops.NewTensor(p.seen, ops.U32, p.seen.Len()/p.network.vocabulary, p.network.vocabulary)
	rows, factors := ops.Index{Axis: 0, At: declareWords(r, cacheRows, sequences).Reshape(sequences, 1)}, declareFloats(r, penalties, sequences, 2)
	factor := ops.Select(r, ops.Less(r, logits, ops.Full(r, ops.F32, 0)), factors.Slice(1, 0, 1), factors.Slice(1, 1, 2))
	p.draw(r, narrow(ops.Select(r, ops.GatherAt(r, seen, rows), ops.Mul(r, logits, factor), logits), heat), heat, sequences)
	// Padding has the length zero, so it marks nothing.
	marks, tokens := declareWords(r, newLengths, sequences).Reshape(sequences, 1), ops.NewTensor(p.latest.Slice(0, sequences), ops.I32, sequences, 1)
	ops.ScatterAt(r, seen, ops.CombineMax, marks, rows, ops.Index{Axis: 1, At: tokens})
}

// leastAllowed returns [sequences, 1] with the least logit that top-k, top-p and min-p leave.
func leastAllowed(r *pipeline.Recorder, logits, heat ops.Tensor, sequences, vocabulary int) ops.Tensor {
	sorted := ops.Sort(r, logits, 1, ops.Descending)
	best, zero := sorted.Slice(1, 0, 1), ops.Full(r, ops.F32, 0)
	inTopK := ops.GreaterEqual(r, sorted, ops.GatherAt(r, sorted, ops.Index{Axis: 1, At: declareWords(r, lastRanks, sequences, 1)}))
	const coldest = 1e-20 // stands in for zero, which would give the best token the weight 0/0
	exponents := ops.Div(r, ops.Sub(r, sorted, best), ops.Maximum(r, heat, ops.Full(r, ops.F32, coldest)))
	weights := ops.Select(r, inTopK, ops.Exp(r, exponents), zero)
	sums := ops.PrefixSum(r, weights, 1)
	most := ops.Mul(r, sums.Slice(1, vocabulary-1, vocabulary), declareFloats(r, mostMasses, sequences, 1))
	inTopP := ops.Less(r, ops.Sub(r, sums, weights), most)
	inMinP := ops.GreaterEqual(r, weights, declareFloats(r, leastWeights, sequences, 1))
	allowed := ops.LogicalAnd(r, inTopK, ops.LogicalAnd(r, inTopP, inMinP))
	return ops.Min(r, ops.Select(r, allowed, sorted, best), 1).Reshape(sequences, 1)
}

// markSeen starts a sequence's row of seen tokens from its prompt.
func (p *decoderPrograms) markSeen(ctx context.Context, s *sequence) error {
	if !s.isPenalised() {
		return nil
	}
	row := make([]uint32, p.network.vocabulary)
	for _, id := range s.PromptTokens {
		row[id] = 1
	}
	return p.blame(p.stage, p.seen.Range().Buffer.Write(ctx, p.seen.Slice(s.row*len(row), (s.row+1)*len(row)).Offset, units.Cast[byte](row)))
}

func drawArgs(sequences []*sequence) []pipeline.Arg {
	var counters []uint32
	var heats []float32
	for _, s := range sequences {
		// The upper half of the seed sends the counter far from that of any other.
		const spread = 0x9e3779b9
		counters = append(counters, uint32(s.Seed), uint32(s.Seed>>32)*spread+uint32(s.asked))
		// The noise must not overflow, and at this heat no logit counts any more.
		const hottest = 1e30
		heats = append(heats, min(s.Temperature, hottest))
	}
	return []pipeline.Arg{seeds.With(counters), temperatures.With(heats)}
}

func (p *decoderPrograms) redrawArgs(sequences []*sequence) []pipeline.Arg {
	var ranks []uint32
	var factors, masses, weights []float32
	for _, s := range sequences {
		rank, mass := p.network.vocabulary, float32(2) // not 1, at which rounding would drop the least likely
		if s.TopK > 0 {
			rank = min(rank, s.TopK)
		}
		if s.TopP > 0 && s.TopP < 1 {
			mass = s.TopP
		}
		ranks, masses, weights = append(ranks, uint32(rank-1)), append(masses, mass), append(weights, s.MinP)
		factors = append(factors, s.RepetitionPenalty, 1/s.RepetitionPenalty)
	}
	return []pipeline.Arg{penalties.With(factors), lastRanks.With(ranks), mostMasses.With(masses), leastWeights.With(weights)}
}
