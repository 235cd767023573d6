package models

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/crew"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// What changes from run to run. These are Inputs because every layer reads them, and a Binding would be read across the bus.
var (
	// A chunk of a prompt has tokens, and the index of the last that is not padding.
	chunkTokens = pipeline.NewInput[int32]("tokens")
	chunkLast   = pipeline.NewInput[uint32]("last token")
	// The rest have an entry for each sequence. Padding has the length zero, so it writes to no cache.
	firstPositions = pipeline.NewInput[uint32]("positions")
	newLengths     = pipeline.NewInput[uint32]("lengths")
	cacheRows      = pipeline.NewInput[uint32]("cache rows")
)

const tokensAxis, sequencesAxis = "tokens", "sequences"

// decoderPrograms are the recordings of a network, and the buffers that they keep between runs.
type decoderPrograms struct {
	network *llama
	crew    *crew.Crew
	// The last stage ends with the head, and on one device is the only one. Those before it hand on activations.
	*stage
	before []*stage
	// fill stands in for the last stage's prompt on a full chunk that more of its prompt follows.
	fill *pipeline.Function
	// penalise and truncate follow a run, and choose its tokens again.
	penalise, truncate *pipeline.Function
	// latest holds the tokens that the last run chose. The next step takes them, so it can start before the host has seen them.
	latest *scoria.Buffer[int32]
	logits *scoria.Buffer[float32]
	// seen is [sequences, vocabulary], and not zero for the tokens that a sequence with a repetition penalty has had.
	seen  *scoria.Buffer[uint32]
	owned []io.Closer
}

// stages returns all of them, in order.
func (p *decoderPrograms) stages() []*stage {
	if p.stage == nil {
		return nil
	}
	return append(slices.Clip(p.before), p.stage)
}

func (p *decoderPrograms) allocate(network *llama, spans []layerSpan, cache cacheLayout, o DecoderOptions) (err error) {
	last, sequences := len(spans)-1, o.Sequences
	p.crew = crew.Of(o.Group)
	p.network, p.stage = network, &stage{layerSpan: spans[last], embeds: last == 0}
	if last > 0 {
		p.before = []*stage{{layerSpan: layerSpan{device: p.device, member: p.member}, embeds: true}}
	}
	for _, span := range spans[:last] {
		p.before = append(p.before, &stage{layerSpan: span})
	}
	for _, s := range p.stages() {
		if err := s.allocate(cache); err != nil {
			return p.blame(s, err)
		}
	}
	if p.latest, err = scoria.New[int32](p.device, sequences, scoria.WithLabel("latest tokens")); err != nil {
		return err
	}
	p.owned = append(p.owned, p.latest)
	if p.logits, err = scoria.New[float32](p.device, sequences*network.vocabulary, scoria.WithLabel("logits"), scoria.WithUsage(memory.Persistent)); err != nil {
		return err
	}
	p.owned = append(p.owned, p.logits)
	if p.seen, err = scoria.New[uint32](p.device, sequences*network.vocabulary, scoria.WithLabel("seen tokens")); err == nil {
		p.owned = append(p.owned, p.seen)
	}
	return err
}

func (p *decoderPrograms) prepare(ctx context.Context, o DecoderOptions) (err error) {
	function := func(s *stage, body func(*pipeline.Recorder, int), axis string, lengths []int) (f *pipeline.Function) {
		if err == nil {
			f, err = s.device.Prepare(ctx, func(r *pipeline.Recorder, shape pipeline.Shape) { body(r, shape[axis]) },
				pipeline.FunctionOptions{Preparation: o.Preparation, Shapes: pipeline.Combinations(map[string][]int{axis: lengths}), Buckets: true})
			err = p.blame(s, err)
		}
		if err == nil {
			p.owned = append(p.owned, f)
		}
		return f
	}
	// Padding is cheap up to the next eight vectors, or the next tile of a larger product.
	chunks, batches := bucketsUpTo(o.Chunk, 8, 16, 32, 64), bucketsUpTo(o.Sequences, 1, 2, 3, 4, 5, 6, 7, 8)
	for _, s := range p.before {
		s.prompt = function(s, func(r *pipeline.Recorder, n int) { p.handOn(r, s, p.chunkInput(r, s, n), 1) }, tokensAxis, chunks)
		s.step = function(s, func(r *pipeline.Recorder, n int) { p.handOn(r, s, p.stepInput(r, s, n), n) }, sequencesAxis, batches)
	}
	p.prompt = function(p.stage, p.recordPrompt, tokensAxis, chunks)
	p.step = function(p.stage, p.recordStep, sequencesAxis, batches)
	if o.Chunk < o.Context {
		p.fill = function(p.stage, p.recordFill, tokensAxis, []int{o.Chunk})
	}
	p.penalise = function(p.stage, p.recordPenalised, sequencesAxis, batches)
	p.truncate = function(p.stage, p.recordTruncated, sequencesAxis, batches)
	return err
}

// blame names the device of an error, if there are several.
func (p *decoderPrograms) blame(s *stage, err error) error { return p.crew.Blame(s.member, err) }

// bucketsUpTo returns the small lengths, then the multiples of the last of them, as far as most, with which it ends.
func bucketsUpTo(most int, small ...int) []int {
	lengths, gap := small, small[len(small)-1]
	for n := 2 * gap; n < most; n += gap {
		lengths = append(lengths, n)
	}
	return append(slices.DeleteFunc(lengths, func(n int) bool { return n >= most }), most)
}

func (p *decoderPrograms) close() (err error) {
	for _, c := range p.owned {
		err = errors.Join(err, c.Close())
	}
	for _, s := range p.stages() {
		err = errors.Join(err, s.closeCaches())
	}
	return err
}

// chunkInput returns [tokens, width] for a stage to start from.
func (p *decoderPrograms) chunkInput(r *pipeline.Recorder, s *stage, length int) ops.Tensor {
	if !s.embeds {
		return declareFloats(r, activationsIn, length, p.network.width)
	}
	return ops.GatherAs(r, p.network.embedding, ops.NewTensor(chunkTokens.Declare(r, length), ops.I32, length), ops.F32)
}

// stepInput returns [sequences, width].
func (p *decoderPrograms) stepInput(r *pipeline.Recorder, s *stage, sequences int) ops.Tensor {
	if !s.embeds {
		return declareFloats(r, activationsIn, sequences, p.network.width)
	}
	return ops.GatherAs(r, p.network.embedding, ops.NewTensor(p.latest.Slice(0, sequences), ops.I32, sequences), ops.F32)
}

// handOn records a stage that another follows.
func (p *decoderPrograms) handOn(r *pipeline.Recorder, s *stage, x ops.Tensor, sequences int) {
	if r.Err() == nil {
		p.network.through(r, x, s.first, s.declareCaches(r, sequences)).Into(r, activationsOut.Declare(r, x.Shape()...))
	}
}

func (p *decoderPrograms) recordFill(r *pipeline.Recorder, length int) {
	p.network.fill(r, p.chunkInput(r, p.stage, length), p.declareCaches(r, 1))
}

func (p *decoderPrograms) recordPrompt(r *pipeline.Recorder, length int) {
	x, last := p.chunkInput(r, p.stage, length), declareWords(r, chunkLast, 1)
	p.choose(r, 1, p.network.logits(r, x, p.declareCaches(r, 1), func(x ops.Tensor) ops.Tensor { return ops.Gather(r, x, last) }))
}

func (p *decoderPrograms) recordStep(r *pipeline.Recorder, sequences int) {
	x := p.stepInput(r, p.stage, sequences)
	p.choose(r, sequences, p.network.logits(r, x, p.declareCaches(r, sequences), func(x ops.Tensor) ops.Tensor { return x }))
}
