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

	"github.com/scoria-gpu/scoria/internal/base/crew"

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
	life        *guard.Guard
	loader      *loader
	weightBytes int64 // on one device
	buckets     bucketList
	cut         atomic.Int64

	group *scoria.Group
	// replicas has the network's function for each device of the group, or nil for one that was lost.
	replicas []*pipeline.Function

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
	var err error
	if o.Options, err = o.on(device); err != nil {
		return nil, err
	}
	l, err := openModel(ctx, model, o.Options, hub.Sentences, func(files *checkpoint.Checkpoint) error {
		_, err := readSettings(files)
		return err
	})
	if err != nil {
		return nil, err
	}
	t := &textRunner{
		loader: l, group: o.Group, tokens: pipeline.NewInput[int32]("tokens"), positions: pipeline.NewInput[int32]("positions"),
		kinds: pipeline.NewInput[int32]("kinds"), mask: pipeline.NewInput[uint32]("mask"),
		shares: pipeline.NewInput[float32]("shares"), results: pipeline.NewOutput[float32]("vectors"),
	}
	t.life = guard.New(errClosed, t.close)
	if t.textSettings, err = readSettings(l.files); err != nil {
		return nil, errors.Join(named(err), t.close())
	}
	if err := t.prepare(ctx, o); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

func (t *textRunner) prepare(ctx context.Context, o EncoderOptions) (err error) {
	devices, members := t.group.Devices(), crew.Of(t.group)
	networks, heads := make([]*bert, len(devices)), make([]*head, len(devices))
	for _, member := range members.Working() {
		t.loader.memory = devices[member].Memory()
		networks[member] = loadBERT(t.loader, t.config)
		heads[member] = t.head.loaded(t.loader, networks[member].prefix)
		if t.weightBytes = cmp.Or(t.weightBytes, t.loader.bytes); t.loader.err != nil {
			return named(t.loader.err)
		}
	}
	if len(o.Buckets) == 0 {
		o.Buckets = defaultBuckets(slowestType(t.group), t.maxTokens)
	}
	if t.buckets, err = newBucketList(o.Buckets, t.maxTokens); err != nil {
		return err
	}
	options := pipeline.FunctionOptions{Preparation: o.Preparation, Buckets: true, Sample: t.sample}
	for _, b := range t.buckets {
		options.Shapes = append(options.Shapes, pipeline.Shape{"texts": b.Texts, "tokens": b.Tokens})
	}
	t.replicas = make([]*pipeline.Function, len(devices))
	return members.Each(ctx, func(ctx context.Context, member int) (err error) {
		record := func(r *pipeline.Recorder, s pipeline.Shape) { t.record(r, s, networks[member], heads[member]) }
		t.replicas[member], err = devices[member].Prepare(ctx, record, options)
		return err
	})
}

// functions returns the replicas that there are, of which an open model has at least one.
func (t *textRunner) functions() []*pipeline.Function {
	return slices.DeleteFunc(slices.Clone(t.replicas), func(f *pipeline.Function) bool { return f == nil })
}

func (t *textRunner) close() (err error) {
	for _, f := range t.functions() {
		err = errors.Join(err, f.Close())
	}
	return errors.Join(err, t.loader.close())
}

func (t *textRunner) record(r *pipeline.Recorder, s pipeline.Shape, network *bert, head *head) {
	texts, count, poolings := s["texts"], s["tokens"], len(t.head.poolings)
	integers := func(input pipeline.Input[int32]) ops.Tensor {
		return ops.NewTensor(input.Declare(r, texts, count), ops.I32, texts, count)
	}
	mask := ops.NewTensor(t.mask.Declare(r, texts, count), ops.U32, texts, count)
	shares := ops.NewTensor(t.shares.Declare(r, poolings, texts, count), ops.F32, poolings, texts, count)
	results := ops.NewTensor(t.results.Declare(r, texts, t.head.dimensions), ops.F32, texts, t.head.dimensions)
	x := network.record(r, integers(t.tokens), integers(t.positions), integers(t.kinds), ops.Sum(r, mask, 1))
	ops.Copy(r, results, head.record(r, x, shares))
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
	lengths, rows := make([]int, len(encoded)), make([][]float32, len(encoded))
	for i, s := range encoded {
		lengths[i] = len(s.IDs)
	}
	batches := t.buckets.batches(lengths)
	return rows, crew.Of(t.group).Deal(ctx, crew.Jobs{Count: int64(len(batches))}, func(ctx context.Context, hand *crew.Hand) error {
		return t.takeBatches(ctx, hand, encoded, batches, rows)
	})
}

// startedBatch is a batch on a device. Its zero value is none.
type startedBatch struct {
	pipeline.Pending
	job     int64
	results []float32
}

// takeBatches runs one device's part. The device has the next batch to go on with while the host waits for the last.
func (t *textRunner) takeBatches(ctx context.Context, hand *crew.Hand, encoded []encodedText, batches [][]int, rows [][]float32) (err error) {
	var previous, next startedBatch
	defer func() { previous.Discard(); next.Discard() }()
	for ; ; previous, next = next, (startedBatch{}) {
		job, more := hand.Next()
		if more {
			if next, err = t.start(ctx, hand.Member, job, encoded, batches[job]); err != nil {
				return err
			}
		} else if previous.results == nil {
			return nil
		}
		if previous.results == nil {
			continue
		}
		if err := cmp.Or(previous.Wait(ctx), t.group.Devices()[hand.Member].Runtime().SelfTest(ctx)); err != nil {
			return err
		}
		tokens, width := 0, t.head.dimensions
		for row, i := range batches[previous.job] {
			rows[i], tokens = slices.Clip(previous.results[row*width:][:width]), tokens+len(encoded[i].IDs)
		}
		hand.Done(previous.job, int64(tokens))
	}
}

func (t *textRunner) start(ctx context.Context, member int, job int64, encoded []encodedText, batch []int) (b startedBatch, err error) {
	if err := t.life.Err(); err != nil {
		return b, err
	}
	texts := make([]encodedText, len(batch))
	for row, i := range batch {
		texts[row] = encoded[i]
	}
	b = startedBatch{job: job, results: make([]float32, len(batch)*t.head.dimensions)}
	shape, args := t.inputs(texts)
	b.Pending, err = t.replicas[member].Start(ctx, shape, append(args, t.results.Into(b.results))...)
	return b, err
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
