package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
	"github.com/scoria-gpu/scoria/vk"
)

// MaxSequences is the most sequences that decode together.
const MaxSequences = 32

const (
	defaultContext = 2048
	defaultChunk   = 512
	// A software driver gains nothing from long chunks, and would take minutes to check them at start-up.
	softwareChunk = 64
)

// DecoderOptions set up a decoder. The zero value gives the defaults.
type DecoderOptions struct {
	Options
	// Context is the most tokens in a sequence, its prompt included. The default is 2048, and the model's own limit caps it.
	Context int
	// Sequences is how many decode together, up to MaxSequences. Each has a cache of Context tokens. The default is 1.
	Sequences int
	// Chunk is the most tokens of a prompt in one run. The default is 512, or 64 on a software driver.
	Chunk     int
	Precision Precision
	// Preload keeps the weights in pinned memory too. Those that do not fit the budget
	// then come from there for each token, which is faster than from their file.
	Preload bool
}

// Decoder continues texts with a model of the Llama architecture. Any goroutine may use it; calls of Generate take turns.
type Decoder struct {
	options   DecoderOptions // with the defaults filled in
	loader    *loader
	network   *llama
	tokenizer *tokenizer.Tokenizer // nil if the model has none

	// turn is a lock that a context can stop waiting for. It guards the rest.
	turn     chan struct{}
	programs decoderPrograms
	// inFlight are the runs that have not been waited for, the oldest first.
	inFlight []decoderRun
	closed   bool
}

// OpenDecoder opens a Hugging Face folder, a GGUF file or a hub name. Close it before the device.
func OpenDecoder(ctx context.Context, device *scoria.Device, model string, o DecoderOptions) (*Decoder, error) {
	switch {
	case o.Context < 0 || o.Chunk < 0:
		return nil, fmt.Errorf("models: the context of %d tokens and the chunk of %d must not be negative", o.Context, o.Chunk)
	case o.Sequences < 0 || o.Sequences > MaxSequences:
		return nil, fmt.Errorf("models: %d sequences cannot decode together, only 1 to %d", o.Sequences, MaxSequences)
	case o.Precision > Int8:
		return nil, fmt.Errorf("models: there is no %v", o.Precision)
	}
	l, err := openModel(ctx, device, model, o.Options)
	if err != nil {
		return nil, err
	}
	d := &Decoder{loader: l, turn: make(chan struct{}, 1)}
	if err := d.open(ctx, device, o); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Decoder) open(ctx context.Context, device *scoria.Device, o DecoderOptions) (err error) {
	if d.network, err = loadLlama(d.loader, o.Precision); err != nil {
		return err
	}
	if files := d.loader.files; files.Config != nil {
		d.tokenizer, err = tokenizer.FromFolder(files.Path)
	} else if d.tokenizer, err = tokenizer.FromGGUF(files.Metadata); err != nil {
		err = fmt.Errorf("%s: %w", files.Path, err)
	}
	if err != nil && !errors.Is(err, tokenizer.ErrNone) {
		return err
	}
	for i := 0; o.Preload && i < len(d.loader.weights); i++ {
		if err := d.loader.weights[i].Range().Buffer.Preload(ctx); err != nil {
			return err
		}
	}
	if device.Info().Type == vk.Software {
		o.Chunk = cmp.Or(o.Chunk, softwareChunk)
	}
	o.Context = min(cmp.Or(o.Context, defaultContext), d.network.positions)
	o.Chunk, o.Sequences = min(cmp.Or(o.Chunk, defaultChunk), o.Context), cmp.Or(o.Sequences, 1)
	d.options = o
	return d.programs.prepare(ctx, device, d.network, o)
}

// DecoderInfo describes an open decoder.
type DecoderInfo struct {
	// Vocabulary is the number of tokens, and Context the most in a sequence.
	Vocabulary, Context int
	// WeightBytes is the size of the weights, and CacheBytes that of the keys and values of all sequences.
	WeightBytes, CacheBytes int64
}

// Info describes the decoder.
func (d *Decoder) Info() DecoderInfo {
	return DecoderInfo{
		Vocabulary: d.network.vocabulary, Context: d.options.Context,
		WeightBytes: d.loader.bytes, CacheBytes: int64(len(d.programs.caches)) * d.programs.caches[0].Range().Size,
	}
}

// Tokenize returns the tokens that a prompt becomes. It is an error if the model has no tokenizer.
func (d *Decoder) Tokenize(text string) ([]int32, error) {
	if d.tokenizer == nil {
		return nil, fmt.Errorf("%s: %w, so it takes only token ids", d.loader.files.Path, tokenizer.ErrNone)
	}
	return d.tokenizer.Encode(text), nil
}

// takeTurn waits until the decoder is free and its runs have finished. Unless it fails, the caller must then call endTurn.
func (d *Decoder) takeTurn(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var err error
	if d.closed {
		err = fmt.Errorf("models: the decoder is %w", memory.ErrClosed)
	}
	if err = cmp.Or(err, d.dropRuns(ctx)); err != nil {
		d.endTurn()
	}
	return err
}

func (d *Decoder) endTurn() { <-d.turn }

// dropRuns waits for what a call that failed or was cancelled left running, so that its pinned memory is used again.
func (d *Decoder) dropRuns(ctx context.Context) error {
	for ; len(d.inFlight) > 0; d.inFlight = d.inFlight[1:] {
		if err := d.inFlight[0].Wait(ctx); err != nil && ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// Close waits for a Generate in progress, then frees the model and closes its files. Closing twice is harmless.
func (d *Decoder) Close() error {
	d.turn <- struct{}{}
	defer d.endTurn()
	if d.closed {
		return nil
	}
	d.closed = true
	return errors.Join(d.dropRuns(context.Background()), d.programs.close(), d.loader.close())
}
