package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/guard"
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
	life      *guard.Guard
	options   DecoderOptions // with the defaults filled in
	loader    *loader
	network   *llama
	tokenizer *tokenizer.Tokenizer // nil if the model has none
	programs  decoderPrograms

	// turn is a lock that a context can stop waiting for. It guards the buffers of the programs.
	turn chan struct{}
}

// OpenDecoder opens a Hugging Face folder, a GGUF file or a hub name. Close it before the device.
func OpenDecoder(ctx context.Context, device *scoria.Device, model string, o DecoderOptions) (*Decoder, error) {
	switch {
	case o.Context < 0 || o.Chunk < 0:
		return nil, fmt.Errorf("models: the context of %d tokens and the chunk of %d must not be negative", o.Context, o.Chunk)
	case o.Sequences < 0 || o.Sequences > MaxSequences:
		return nil, fmt.Errorf("models: %d sequences cannot decode together, only 1 to %d", o.Sequences, MaxSequences)
	case o.Precision.check() != nil:
		return nil, o.Precision.check()
	}
	l, err := openModel(ctx, device, model, o.Options)
	if err != nil {
		return nil, err
	}
	d := &Decoder{loader: l, turn: make(chan struct{}, 1)}
	d.life = guard.New(errClosed, func() error { return errors.Join(d.programs.close(), l.close()) })
	if err = named(d.load(o.Precision)); err == nil {
		err = d.prepare(ctx, device, o)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Decoder) lifetime() *guard.Guard {
	if d == nil || d.life == nil {
		return notOpened()
	}
	return d.life
}

func (d *Decoder) load(precision Precision) (err error) {
	if d.network, err = loadLlama(d.loader, precision); err != nil {
		return err
	}
	if files := d.loader.files; files.Config != nil {
		d.tokenizer, err = tokenizer.FromFolder(files.Path)
	} else if d.tokenizer, err = tokenizer.FromGGUF(files.Metadata); err != nil {
		err = fmt.Errorf("%s: %w", files.Path, err)
	}
	if errors.Is(err, tokenizer.ErrNone) {
		return nil
	}
	return err
}

func (d *Decoder) prepare(ctx context.Context, device *scoria.Device, o DecoderOptions) error {
	for i := 0; o.Preload && i < len(d.loader.weights); i++ {
		if err := d.loader.weights[i].Range().Buffer.Preload(ctx); err != nil {
			return err
		}
	}
	if device.Info().Type == vk.Software {
		o.Chunk = cmp.Or(o.Chunk, softwareChunk)
	}
	o.Context = min(cmp.Or(o.Context, defaultContext), d.network.positions)
	o.Chunk, o.Sequences = min(cmp.Or(o.Chunk, defaultChunk), o.Context, mostRunTokens), cmp.Or(o.Sequences, 1)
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
	if d == nil || d.life == nil {
		return DecoderInfo{}
	}
	return DecoderInfo{
		Vocabulary: d.network.vocabulary, Context: d.options.Context,
		WeightBytes: d.loader.bytes, CacheBytes: int64(len(d.programs.caches)) * d.programs.caches[0].Range().Size,
	}
}

// Tokenize returns the tokens that a prompt becomes. It is an error if the model has no tokenizer.
func (d *Decoder) Tokenize(text string) ([]int32, error) {
	if err := d.lifetime().Err(); err != nil {
		return nil, err
	}
	tokens, err := d.tokenize(text)
	return tokens, named(err)
}

func (d *Decoder) tokenize(text string) ([]int32, error) {
	if d.tokenizer == nil {
		return nil, fmt.Errorf("%s: %w, so it takes only token ids", d.loader.files.Path, tokenizer.ErrNone)
	}
	return d.tokenizer.Encode(text), nil
}

// Close frees the model and closes its files. A Generate in progress ends with an error before its next run,
// and it waits for that. Closing twice is harmless.
func (d *Decoder) Close() error { return d.lifetime().Close() }
