package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/hub"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// textRunner turns batches of texts into a row of numbers for each. An [Encoder] and a [Reranker] differ only in its settings.
type textRunner struct {
	textSettings
	life    *guard.Guard
	loader  *loader
	network *bert
	buckets bucketList
	cut     atomic.Int64

	function                 *pipeline.Function
	tokens, positions, kinds pipeline.Input[int32]
	mask                     pipeline.Input[uint32]  // one at each real token, so that padding with zeroes masks itself
	shares                   pipeline.Input[float32] // of each token in each pooling
	results                  pipeline.Output[float32]
}

// encodedText is the tokens of one row.
type encodedText struct {
	tokenizer.Encoding
	unpooled int // how many of the first tokens pooling leaves out
}

func openTextRunner(ctx context.Context, device *scoria.Device, model string, o EncoderOptions,
	readSettings func(*checkpoint.Checkpoint) (textSettings, error),
) (*textRunner, error) {
	l, err := openAccepted(ctx, device, model, o.Options, hub.Sentences, func(files *checkpoint.Checkpoint) error {
		_, err := readSettings(files)
		return err
	})
	if err != nil {
		return nil, err
	}
	t := &textRunner{
		loader: l, tokens: pipeline.NewInput[int32]("tokens"), positions: pipeline.NewInput[int32]("positions"),
		kinds: pipeline.NewInput[int32]("kinds"), mask: pipeline.NewInput[uint32]("mask"),
		shares: pipeline.NewInput[float32]("shares"), results: pipeline.NewOutput[float32]("vectors"),
	}
	if t.textSettings, err = readSettings(l.files); err == nil {
		t.network = loadBERT(l, t.config)
		t.head.load(l, t.network.prefix)
		err = l.err
	}
	if err = named(err); err == nil {
		err = t.prepare(ctx, device, o)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	t.life = guard.New(errClosed, func() error { return errors.Join(t.function.Close(), l.close()) })
	return t, nil
}

func (t *textRunner) prepare(ctx context.Context, device *scoria.Device, o EncoderOptions) (err error) {
	if len(o.Buckets) == 0 {
		o.Buckets = defaultBuckets(device.Info().Type, t.maxTokens)
	}
	if t.buckets, err = newBucketList(o.Buckets, t.maxTokens); err != nil {
		return err
	}
	options := pipeline.FunctionOptions{Preparation: o.Preparation, Buckets: true, Sample: t.sample}
	for _, b := range t.buckets {
		options.Shapes = append(options.Shapes, pipeline.Shape{"texts": b.Texts, "tokens": b.Tokens})
	}
	t.function, err = device.Prepare(ctx, t.record, options)
	return err
}

func (t *textRunner) record(r *pipeline.Recorder, s pipeline.Shape) {
	texts, count, poolings := s["texts"], s["tokens"], len(t.head.poolings)
	integers := func(input pipeline.Input[int32]) ops.Tensor {
		return ops.NewTensor(input.Declare(r, texts, count), ops.I32, texts, count)
	}
	mask := ops.NewTensor(t.mask.Declare(r, texts, count), ops.U32, texts, count)
	shares := ops.NewTensor(t.shares.Declare(r, poolings, texts, count), ops.F32, poolings, texts, count)
	results := ops.NewTensor(t.results.Declare(r, texts, t.head.dimensions), ops.F32, texts, t.head.dimensions)
	x := t.network.record(r, integers(t.tokens), integers(t.positions), integers(t.kinds), ops.Sum(r, mask, 1))
	ops.Copy(r, results, t.head.record(r, x, shares))
}

// sample gives Startup's check something to compute: with a mask of zeroes, attention would see nothing.
func (t *textRunner) sample(s pipeline.Shape) []pipeline.Arg {
	_, args := t.inputs(slices.Repeat([]encodedText{{Encoding: tokenizer.Encoding{IDs: make([]int32, s["tokens"])}}}, s["texts"]))
	return args
}

// inputs pads some texts to the longest of them. The function pads them further, to a bucket.
func (t *textRunner) inputs(texts []encodedText) (pipeline.Shape, []pipeline.Arg) {
	rows, count := len(texts), 0
	for _, text := range texts {
		count = max(count, len(text.IDs))
	}
	size := rows * count
	tokens, positions, kinds := make([]int32, size), make([]int32, size), make([]int32, size)
	mask, shares := make([]uint32, size), make([]float32, len(t.head.poolings)*size)
	for row, text := range texts {
		at := row * count
		copy(tokens[at:], text.IDs)
		copy(kinds[at:], text.Types)
		t.config.number(positions[at:], text.IDs)
		for i := range text.IDs {
			mask[at+i] = 1
		}
		for i, name := range t.head.poolings {
			poolings[name].fill(shares[i*size+at:][:len(text.IDs)], text.unpooled)
		}
	}
	return pipeline.Shape{"texts": rows, "tokens": count}, []pipeline.Arg{
		t.tokens.With(tokens, rows, count), t.positions.With(positions, rows, count), t.kinds.With(kinds, rows, count),
		t.mask.With(mask, rows, count), t.shares.With(shares, len(t.head.poolings), rows, count),
	}
}

// run returns a row for each text, in their order.
func (t *textRunner) run(ctx context.Context, texts []string, encode func(string) encodedText) ([][]float32, error) {
	if err := t.life.Enter(); err != nil {
		return nil, err
	}
	defer func() { _ = t.life.Leave() }()
	encoded := tokenizeAll(ctx, texts, encode)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows, err := t.runBatches(ctx, encoded)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(rows, func(row []float32) bool { return slices.ContainsFunc(row, isNotFinite) }) {
		return nil, fmt.Errorf("models: %s: the weights give a result that is not finite", t.loader.files.Path)
	}
	for _, s := range encoded {
		if s.Cut {
			t.cut.Add(1)
		}
	}
	return rows, nil
}

func (t *textRunner) runBatches(ctx context.Context, encoded []encodedText) ([][]float32, error) {
	lengths, rows, width := make([]int, len(encoded)), make([][]float32, len(encoded)), t.head.dimensions
	for i, s := range encoded {
		lengths[i] = len(s.IDs)
	}
	var previous pipeline.Pending
	defer func() { previous.Discard() }()
	for _, batch := range t.buckets.batches(lengths) {
		if err := t.life.Err(); err != nil {
			return nil, err
		}
		texts, results := make([]encodedText, len(batch)), make([]float32, len(batch)*width)
		for row, i := range batch {
			texts[row], rows[i] = encoded[i], slices.Clip(results[row*width:][:width])
		}
		// The device has this batch to go on with while the host waits for the last.
		shape, args := t.inputs(texts)
		run, err := t.function.Start(ctx, shape, append(args, t.results.Into(results))...)
		if err == nil {
			err = previous.Wait(ctx)
		}
		if err != nil {
			run.Discard()
			return nil, err
		}
		previous = run
	}
	return rows, cmp.Or(previous.Wait(ctx), t.loader.runtime.SelfTest(ctx))
}

// tokenizeAll uses every core. It stops early if ctx ends.
func tokenizeAll(ctx context.Context, texts []string, encode func(string) encodedText) []encodedText {
	encoded, workers := make([]encodedText, len(texts)), min(runtime.GOMAXPROCS(0), len(texts))
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(texts) && ctx.Err() == nil; i += workers {
				encoded[i] = encode(texts[i])
			}
		})
	}
	group.Wait()
	return encoded
}
