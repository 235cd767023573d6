package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// EncoderOptions say how an encoder is prepared.
type EncoderOptions struct {
	Options
	// Buckets are the shapes that get a program. A text that is longer than all of them is recorded
	// anew each time. The default covers every length, with batches that suit the device.
	Buckets []Bucket
}

// Encoder turns texts into vectors, as sentence-transformers does. Any goroutine may use it.
type Encoder struct {
	life      *guard.Guard
	loader    *loader
	tokenizer *tokenizer.Tokenizer
	network   *bert
	modules   sentenceModules
	maxTokens int
	buckets   bucketList

	function          *pipeline.Function
	tokens, positions pipeline.Input[int32]
	mask              pipeline.Input[uint32] // one at each real token, so that padding with zeroes masks itself
	vectors           pipeline.Output[float32]
}

// OpenEncoder opens a BERT, RoBERTa or DistilBERT model from a Hugging Face folder or a hub name. Close it before the device.
func OpenEncoder(ctx context.Context, device *scoria.Device, model string, o EncoderOptions) (*Encoder, error) {
	l, err := openModel(ctx, device, model, o.Options)
	if err != nil {
		return nil, err
	}
	e := &Encoder{
		loader: l, tokens: pipeline.NewInput[int32]("tokens"), positions: pipeline.NewInput[int32]("positions"),
		mask: pipeline.NewInput[uint32]("mask"), vectors: pipeline.NewOutput[float32]("vectors"),
	}
	if err = named(e.load()); err == nil {
		err = e.prepare(ctx, device, o)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	e.life = guard.New(errClosed, func() error { return errors.Join(e.function.Close(), l.close()) })
	return e, nil
}

func (e *Encoder) lifetime() *guard.Guard {
	if e == nil || e.life == nil {
		return notOpened()
	}
	return e.life
}

func (e *Encoder) load() error {
	folder := e.loader.files.Path
	config, err := readEncoderConfig(e.loader.files)
	if err != nil {
		return err
	}
	if e.modules, err = readSentenceModules(folder, config.Width); err != nil {
		return err
	}
	if e.tokenizer, err = tokenizer.FromFolder(folder); err != nil {
		return err
	}
	e.maxTokens = e.tokenizer.MaxLength(config.Positions - config.firstPosition())
	switch around := len(e.tokenizer.Encode("")); {
	case e.tokenizer.Size() > config.Vocabulary:
		return fmt.Errorf("%s: the tokenizer has %d tokens, and the model only %d", folder, e.tokenizer.Size(), config.Vocabulary)
	case around == 0:
		return fmt.Errorf("%s: the tokenizer puts no token such as [CLS] around a text", folder)
	case e.maxTokens <= around:
		return fmt.Errorf("%s: a length of %d tokens leaves no room for text", folder, e.maxTokens)
	}
	e.network, err = loadBERT(e.loader, config)
	return err
}

func (e *Encoder) prepare(ctx context.Context, device *scoria.Device, o EncoderOptions) (err error) {
	if len(o.Buckets) == 0 {
		o.Buckets = defaultBuckets(device.Info().Type, e.maxTokens)
	}
	if e.buckets, err = newBucketList(o.Buckets, e.maxTokens); err != nil {
		return err
	}
	options := pipeline.FunctionOptions{Preparation: o.Preparation, Buckets: true, Sample: e.sample}
	for _, b := range e.buckets {
		options.Shapes = append(options.Shapes, pipeline.Shape{"texts": b.Texts, "tokens": b.Tokens})
	}
	e.function, err = device.Prepare(ctx, e.record, options)
	return err
}

func (e *Encoder) record(r *pipeline.Recorder, s pipeline.Shape) {
	texts, count := s["texts"], s["tokens"]
	tokens := ops.NewTensor(e.tokens.Declare(r, texts, count), ops.I32, texts, count)
	positions := ops.NewTensor(e.positions.Declare(r, texts, count), ops.I32, texts, count)
	mask := ops.NewTensor(e.mask.Declare(r, texts, count), ops.U32, texts, count)
	vectors := ops.NewTensor(e.vectors.Declare(r, texts, e.modules.dimensions), ops.F32, texts, e.modules.dimensions)
	ops.Copy(r, vectors, e.modules.record(r, e.network.record(r, tokens, positions, ops.Sum(r, mask, 1)), mask))
}

// sample gives Startup's check something to compute: with a mask of zeroes, attention would see nothing.
func (e *Encoder) sample(s pipeline.Shape) []pipeline.Arg {
	_, args := e.inputs(slices.Repeat([][]int32{make([]int32, s["tokens"])}, s["texts"]))
	return args
}

// inputs pads some texts to the longest of them. The function pads them further, to a bucket.
func (e *Encoder) inputs(texts [][]int32) (pipeline.Shape, []pipeline.Arg) {
	rows, count := len(texts), 0
	for _, text := range texts {
		count = max(count, len(text))
	}
	tokens, positions, mask := make([]int32, rows*count), make([]int32, rows*count), make([]uint32, rows*count)
	for row, text := range texts {
		copy(tokens[row*count:], text)
		e.network.config.number(positions[row*count:], text)
		for i := range text {
			mask[row*count+i] = 1
		}
	}
	return pipeline.Shape{"texts": rows, "tokens": count},
		[]pipeline.Arg{e.tokens.With(tokens, rows, count), e.positions.With(positions, rows, count), e.mask.With(mask, rows, count)}
}

// EncoderInfo describes an open encoder.
type EncoderInfo struct {
	// Dimensions is the length of each vector, and MaxTokens how many tokens of a text count, those around it included.
	Dimensions, MaxTokens int
	// WeightBytes is the size of the weights.
	WeightBytes int64
}

// Info describes the encoder.
func (e *Encoder) Info() EncoderInfo {
	if e == nil || e.life == nil {
		return EncoderInfo{}
	}
	return EncoderInfo{Dimensions: e.modules.dimensions, MaxTokens: e.maxTokens, WeightBytes: e.loader.bytes}
}

// Counters say how the batches so far were run.
func (e *Encoder) Counters() pipeline.Counters {
	if e == nil || e.life == nil {
		return pipeline.Counters{}
	}
	return e.function.Counters()
}

// Embed returns a vector for each text, in their order. A text is cut to the MaxTokens of [Encoder.Info], and invalid
// UTF-8 is read as U+FFFD. Texts of like length run together, so one call with many is the fastest.
func (e *Encoder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if err := e.lifetime().Enter(); err != nil {
		return nil, err
	}
	defer func() { _ = e.life.Leave() }()
	tokens, vectors := e.tokenize(ctx, texts), make([][]float32, len(texts))
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var previous pipeline.Pending
	defer func() { previous.Discard() }()
	for _, batch := range e.buckets.batches(tokens) {
		if err := e.life.Err(); err != nil {
			return nil, err
		}
		rows, results := make([][]int32, len(batch)), make([]float32, len(batch)*e.modules.dimensions)
		for row, i := range batch {
			rows[row], vectors[i] = tokens[i], slices.Clip(results[row*e.modules.dimensions:][:e.modules.dimensions])
		}
		// The device has this batch to go on with while the host waits for the last.
		shape, args := e.inputs(rows)
		run, err := e.function.Start(ctx, shape, append(args, e.vectors.Into(results))...)
		if err == nil {
			err = previous.Wait(ctx)
		}
		if err != nil {
			run.Discard()
			return nil, err
		}
		previous = run
	}
	if err := cmp.Or(previous.Wait(ctx), e.loader.runtime.SelfTest(ctx)); err != nil {
		return nil, err
	}
	for _, vector := range vectors {
		if slices.ContainsFunc(vector, isNotFinite) {
			return nil, fmt.Errorf("models: %s: the weights give a vector that is not finite", e.loader.files.Path)
		}
	}
	return vectors, nil
}

// tokenize uses every core. It stops early if ctx ends.
func (e *Encoder) tokenize(ctx context.Context, texts []string) [][]int32 {
	tokens, workers := make([][]int32, len(texts)), min(runtime.GOMAXPROCS(0), len(texts))
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(texts) && ctx.Err() == nil; i += workers {
				tokens[i] = e.tokenizer.EncodeTruncated(e.modules.prompt+texts[i], e.maxTokens)
			}
		})
	}
	group.Wait()
	return tokens
}

// Close frees the model and closes its files. Calls in progress end with an error before their next batch,
// and it waits for that. Closing twice is harmless.
func (e *Encoder) Close() error { return e.lifetime().Close() }
