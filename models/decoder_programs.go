package models

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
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
	temperatures   = pipeline.NewInput[float32]("temperatures")
	seeds          = pipeline.NewInput[uint32]("seeds")
	chosenTokens   = pipeline.NewOutput[int32]("chosen tokens")
	// A token is chosen even from logits that are not finite. The greatest of them shows that.
	peakLogits = pipeline.NewOutput[float32]("greatest logits")
)

const tokensAxis, sequencesAxis = "tokens", "sequences"

// decoderPrograms are the recordings of a network, and the buffers that they keep between runs.
type decoderPrograms struct {
	network *llama
	// fill takes a full chunk that more of its prompt follows, and prompt the last one. Step takes a token of each sequence.
	fill, prompt, step *pipeline.Function
	// caches has keys and values [2, sequences, kvHeads, context, dim] for each layer.
	caches []ops.Tensor
	// latest holds the tokens that the last run chose. The next step takes them, so it can start before the host has seen them.
	latest *scoria.Buffer[int32]
	logits *scoria.Buffer[float32]
	owned  []io.Closer
}

func (p *decoderPrograms) prepare(ctx context.Context, device *scoria.Device, network *llama, o DecoderOptions) (err error) {
	p.network = network
	if err := p.allocate(device, o); err != nil {
		return fmt.Errorf("models: the cache for %d sequences of %d tokens: %w", o.Sequences, o.Context, err)
	}
	function := func(body func(*pipeline.Recorder, int), axis string, lengths []int) (f *pipeline.Function) {
		if err == nil {
			f, err = device.Prepare(ctx, func(r *pipeline.Recorder, s pipeline.Shape) { body(r, s[axis]) },
				pipeline.FunctionOptions{Preparation: o.Preparation, Shapes: pipeline.Combinations(map[string][]int{axis: lengths}), Buckets: true})
		}
		if err == nil {
			p.owned = append(p.owned, f)
		}
		return f
	}
	// Padding is cheap up to the next eight vectors, or the next tile of a larger product.
	p.prompt = function(p.recordPrompt, tokensAxis, bucketsUpTo(o.Chunk, 8, 16, 32, 64))
	p.step = function(p.recordStep, sequencesAxis, bucketsUpTo(o.Sequences, 1, 2, 3, 4, 5, 6, 7, 8))
	if o.Chunk < o.Context {
		p.fill = function(p.recordFill, tokensAxis, []int{o.Chunk})
	}
	return err
}

// bucketsUpTo returns the small lengths, then the multiples of the last of them, as far as most, with which it ends.
func bucketsUpTo(most int, small ...int) []int {
	lengths, gap := small, small[len(small)-1]
	for n := 2 * gap; n < most; n += gap {
		lengths = append(lengths, n)
	}
	return append(slices.DeleteFunc(lengths, func(n int) bool { return n >= most }), most)
}

func (p *decoderPrograms) allocate(device *scoria.Device, o DecoderOptions) error {
	dtype, shape := ops.F32, []int{2, o.Sequences, p.network.kvHeads, o.Context, p.network.headDim}
	if o.Precision >= F16 {
		dtype = ops.F16
	}
	size, err := dtype.FileBytes(shape...)
	if err != nil {
		return err
	}
	// Buffers get their memory at first use, so nothing else would refuse a cache that the machine cannot hold.
	var heaps int64
	for _, heap := range device.Info().Heaps {
		heaps += heap.Bytes
	}
	if size > heaps/int64(p.network.layers) {
		return fmt.Errorf("it takes %s for each of %d layers, and all the device's heaps, the host's included, have %s",
			units.Format(size), p.network.layers, units.Format(heaps))
	}
	for i := range p.network.layers {
		cache, err := device.Memory().NewBuffer(size, memory.BufferOptions{Usage: memory.State, Label: fmt.Sprint("cache ", i)})
		if err != nil {
			return err
		}
		p.caches, p.owned = append(p.caches, ops.NewTensor(cache, dtype, shape...)), append(p.owned, cache)
	}
	if p.latest, err = scoria.New[int32](device, o.Sequences, scoria.WithLabel("latest tokens")); err != nil {
		return err
	}
	p.owned = append(p.owned, p.latest)
	p.logits, err = scoria.New[float32](device, o.Sequences*p.network.vocabulary, scoria.WithLabel("logits"), scoria.WithUsage(memory.Persistent))
	if err == nil {
		p.owned = append(p.owned, p.logits)
	}
	return err
}

func (p *decoderPrograms) close() (err error) {
	for _, c := range p.owned {
		err = errors.Join(err, c.Close())
	}
	return err
}

// declareCaches says for each layer where the tokens of so many sequences go.
func (p *decoderPrograms) declareCaches(r *pipeline.Recorder, sequences int) (layers []ops.CacheUpdate) {
	declare := func(in pipeline.Input[uint32]) ops.Tensor {
		return ops.NewTensor(in.Declare(r, sequences), ops.U32, sequences)
	}
	update := ops.CacheUpdate{Starts: declare(firstPositions), Lengths: declare(newLengths), Rows: declare(cacheRows)}
	for _, cache := range p.caches {
		half := cache.Shape()[1:]
		update.Keys, update.Values = cache.Slice(0, 0, 1).Reshape(half...), cache.Slice(0, 1, 2).Reshape(half...)
		layers = append(layers, update)
	}
	return layers
}

func (p *decoderPrograms) recordFill(r *pipeline.Recorder, length int) {
	p.network.fill(r, ops.NewTensor(chunkTokens.Declare(r, length), ops.I32, length), p.declareCaches(r, 1))
}

func (p *decoderPrograms) recordPrompt(r *pipeline.Recorder, length int) {
	tokens, last := ops.NewTensor(chunkTokens.Declare(r, length), ops.I32, length), ops.NewTensor(chunkLast.Declare(r, 1), ops.U32, 1)
	p.choose(r, 1, p.network.logits(r, tokens, p.declareCaches(r, 1), func(x ops.Tensor) ops.Tensor { return ops.Gather(r, x, last) }))
}

func (p *decoderPrograms) recordStep(r *pipeline.Recorder, sequences int) {
	tokens := ops.NewTensor(p.latest.Slice(0, sequences), ops.I32, sequences)
	p.choose(r, sequences, p.network.logits(r, tokens, p.declareCaches(r, sequences), func(x ops.Tensor) ops.Tensor { return x }))
}

// choose draws the next tokens, and keeps the logits on the device in case they are asked for.
func (p *decoderPrograms) choose(r *pipeline.Recorder, sequences int, logits ops.Tensor) {
	kept := ops.NewTensor(p.logits.Slice(0, sequences*p.network.vocabulary), ops.F32, sequences, p.network.vocabulary)
	logits.Into(r, kept)
	latest := p.latest.Slice(0, sequences)
	ops.Sample(r, kept,
		ops.NewTensor(temperatures.Declare(r, sequences), ops.F32, sequences),
		ops.NewTensor(seeds.Declare(r, sequences, 2), ops.U32, sequences, 2)).Into(r, latest)
	r.Copy(chosenTokens.Declare(r, sequences), latest)
	ops.Copy(r, ops.NewTensor(peakLogits.Declare(r, sequences), ops.F32, sequences), ops.Max(r, kept, 1))
}
